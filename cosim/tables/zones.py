"""Read dates that were written in local time, with its changes to and from summer time."""

import zoneinfo
from dataclasses import replace

import numpy as np

from plantloop.fmu.errors import InputError, suggestion
from plantloop.tables.columns import Column
from plantloop.tables.grid import Grid
from plantloop.tables.timeline import time_columns


def dates(clock: tuple[Column, ...]) -> Column:
    """Return the dates of `time_columns`: the one column, or its days plus its clock times."""
    if len(clock) == 1:
        return clock[0]
    day, time = clock
    since_midnight = np.round(np.nan_to_num(time.values) * 1e6).astype("timedelta64[us]")
    missing = day.missing | time.missing
    stamps = np.where(missing, np.datetime64("NaT"), day.values + since_midnight)
    return replace(day, values=stamps, missing=missing)


def in_zone(grid: Grid, zone: str, time: str | None = None) -> Grid:
    """Turn the time column from the local time of `zone` into UTC, unless it names its own zones.

    The order of the rows tells the two passes through the repeated hour of autumn apart.
    """
    if zone not in (known := zoneinfo.available_timezones()):
        hint = suggestion(zone, sorted(known))
        raise InputError(f"{zone!r} is not a time zone such as 'Europe/Berlin'. {hint}")
    clock = time_columns(grid, time)
    grid.check(clock[0])
    if clock[0].kind != "date":
        raise InputError(f"{grid.label}: {clock[0].name!r} holds no dates, so it takes no zone.")
    if clock[0].zoned:
        return grid
    universal = _universal(grid, dates(clock), zone)
    others = [column for column in grid.columns if column not in clock[1:]]
    return replace(grid, columns=tuple(universal if c is clock[0] else c for c in others))


def _universal(grid: Grid, column: Column, zone: str) -> Column:
    import pandas as pd

    rows = np.flatnonzero(~column.missing)
    if len(rows) and column.values[rows[0]] > column.values[rows[-1]]:  # the newest row is first
        rows = rows[::-1]
    local = pd.DatetimeIndex(column.values[rows])
    early, late = (
        local.tz_localize(zone, ambiguous=np.full(len(local), summer), nonexistent="NaT")
        .tz_convert(None)
        .to_numpy("datetime64[us]")
        for summer in (True, False)
    )
    if np.isnat(early).any():
        place = int(np.isnat(early).argmax())
        cause = f"there was no {local[place]} in {zone}: the clocks skipped it. Check the zone."
        raise grid.error(column, int(rows[place]), cause)
    early, late = np.minimum(early, late), np.maximum(early, late)
    twice = np.flatnonzero(early != late)
    for hour in np.split(twice, np.flatnonzero(np.diff(early[twice]) > np.timedelta64(1, "D")) + 1):
        back = np.flatnonzero(np.diff(early[hour]) <= np.timedelta64(0, "s"))
        if len(back):
            early[hour[back[0] + 1 :]] = late[hour[back[0] + 1 :]]
    values = column.values.copy()
    values[rows] = early
    return replace(column, values=values, zoned=True)
