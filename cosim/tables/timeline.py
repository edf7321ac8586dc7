"""Find a grid's time column, and read it as seconds."""

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError
from plantloop.fmu.units import conversion
from plantloop.tables.columns import Column
from plantloop.tables.grid import Grid
from plantloop.tables.stamps import STAMP_NAMES


def time_columns(grid: Grid, name: str | None) -> tuple[Column, ...]:
    """Return the time column, or a column of days and one of clock times that belong together."""
    chosen = grid.column(name) if name else _default(grid)
    days = [c for c in grid.columns if c.kind == "date" and _whole_days(c)]
    clocks = [c for c in grid.columns if c.kind == "clock"]
    if days and clocks and chosen in (days[0], clocks[0]):
        return days[0], clocks[0]
    return (chosen,)


def seconds(grid: Grid, columns: tuple[Column, ...]) -> NDArray[np.float64]:
    """Read time in seconds, and check that it never goes backwards."""
    time = _seconds(grid, columns[0])
    if len(columns) > 1:
        time = time + _seconds(grid, columns[1])
    if (backwards := time[1:] < time[:-1]).any():
        row = int(backwards.argmax()) + 1
        fix = {
            "clock": "Sort the rows by time, or add the date if they pass midnight.",
            "date": "Sort the rows by time, or add the zone (+01:00) if the clocks were put back.",
        }.get(columns[0].kind, "Sort the rows by time, or name another time column.")
        cause = f"time goes backwards, from {time[row - 1]:.15g} s to {time[row]:.15g} s. {fix}"
        raise grid.error(columns[0], row, cause)
    return time


def _default(grid: Grid) -> Column:
    first = grid.columns[0]
    by_name = {column.name: column for column in grid.columns}
    for column in grid.columns:
        if column.name.lower() == "time":
            return by_name.get("time", column)
    if "t" in by_name:
        return by_name["t"]
    for column in grid.columns:
        if column.kind in ("date", "clock") or column.name.lower() in STAMP_NAMES:
            return column
    # T is as often a temperature.
    capital = by_name.get("T", first)
    if capital is first or not _could_be_time(capital):
        return first
    if capital.unit or not _could_be_time(first):
        return capital
    raise InputError(
        f"{grid.label}: either {first.name!r} or 'T' could be the time. "
        f'Name the time column, as in time = "{first.name}".'
    )


def _in_seconds(unit: str) -> float | None:
    try:
        return conversion(Unit(unit), Unit("s"), relative=True)[0]
    except InputError:
        return None


def _could_be_time(column: Column) -> bool:
    if column.unit and not _in_seconds(column.unit):
        return False
    values = column.values
    return column.kind == "real" and values[-1] > values[0] and bool((np.diff(values) >= 0).all())


def _whole_days(column: Column) -> bool:
    return bool((column.values == column.values.astype("datetime64[D]")).all())


def _seconds(grid: Grid, column: Column) -> NDArray[np.float64]:
    grid.check_complete(column)
    values = column.values
    if column.kind == "date":
        return np.asarray((values - values[0]) / np.timedelta64(1, "s"))
    if column.kind == "clock":
        return np.asarray(np.round(values - values[0], 9))
    if column.kind in ("text", "boolean"):
        shown = column.texts[values[0]][:60] if column.texts else str(values[0]).lower()
        cause = f"{shown!r} is not a time. Name the time column, or give the step as dt."
        raise grid.error(column, 0, cause)
    if not column.unit and column.name.lower() in STAMP_NAMES and 20_000 < values[0] < 80_000:
        cause = (
            f"{values[0]:.15g} may be seconds, or a date as spreadsheets count it in days. "
            f"Format the cells as dates, or give the unit: '{column.name} [s]'."
        )
        raise grid.error(column, 0, cause)
    if not (factor := _in_seconds(column.unit or "s")):
        raise InputError(
            f"{grid.label}: the time column {column.name!r} is in {column.unit!r}, which is not "
            "a unit of time such as s, ms, min or h. Correct it, or name another time column."
        )
    # Dividing by 1000 is exact to the last digit where multiplying by 0.001 is not.
    scaled: NDArray[np.float64] = values / round(1 / factor) if factor < 1 else values * factor
    return scaled
