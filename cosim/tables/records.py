"""A grid as a record of acceleration: from time 0, in m/s², with no unit or step guessed."""

import math
import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.errors import InputError, listing
from plantloop.fmu.units import parse_unit
from plantloop.tables.accelerograms import check_length
from plantloop.tables.columns import Column
from plantloop.tables.grid import Grid
from plantloop.tables.timeline import seconds, time_columns

OUTPUT = "acceleration"
GRAVITY = 9.80665  # m/s²

# Elsewhere, g is a gram and gal a gallon.
_SEISMIC_UNITS = {"g": GRAVITY, "mg": GRAVITY / 1000, "%g": GRAVITY / 100, "gal": 0.01}
_STEP_SLACK = 1e-3  # relative; files round their times
_LONGEST_PROFILE = 100  # rows; more are a recording, which is sampled many times a second


def in_metres(unit: str) -> float | None:
    """Return the size of a unit of acceleration in m/s²; None for any other unit."""
    plain = re.sub(r"/s(?:ec)?(?:/s(?:ec)?|\^?2|\*\*2|²)$", "/s2", unit.strip().lower())
    if plain in _SEISMIC_UNITS:
        return _SEISMIC_UNITS[plain]
    parsed = parse_unit(plain)
    return parsed.factor if parsed.exponents == parse_unit("m/s2").exponents else None


def record_times(
    grid: Grid, time: str | None, dt: float | None
) -> tuple[Grid, tuple[Column, ...], NDArray[np.float64]]:
    """Return the grid of samples, those of its columns that count time, and the times from 0."""
    if grid.dt is None:
        grid = _without_size_line(grid)
    clock = () if grid.dt else _clock(grid, time)
    rows = len(grid.columns[0].values)
    if rows < 2:
        raise InputError(f"{grid.label} has one sample. A record needs two or more.")
    if clock and not _counts_rows(clock[0]):
        times = seconds(grid, clock)
        times = np.round(times - times[0], 12)
        step = times[-1] / (rows - 1)
        if rows > _LONGEST_PROFILE and step >= 1 and clock[0].kind == "real" and not clock[0].unit:
            raise InputError(
                f"{grid.label}: the times are {step:.6g} apart, which in seconds is too slow for a "
                f'record. Give their unit, as in units = {{ "{clock[0].name}" = "ms" }}.'
            )
        _check_step(grid, dt, step)
        return grid, clock, times
    if grid.dt:
        _check_step(grid, dt, grid.dt)
    elif dt is None:
        raise InputError(
            f"{grid.label} does not state its step, and has no column of times that rise. "
            "Give the step in seconds, as in dt = 0.02."
        )
    return grid, clock, np.arange(rows, dtype=np.float64) * (grid.dt or dt or 0.0)


def accelerations(grid: Grid, channels: list[Column], unit: str | None, one: bool) -> list[Column]:
    """Convert channels to m/s². A single one is renamed; with `one`, there must be no more."""
    if one and len(channels) > 1:
        channels = _motions(channels)
    if one and len(channels) > 1:
        bare = channels[0] is grid.columns[0] and channels[0].name == "column1"
        raise InputError(
            f"{grid.label} has several channels: {listing(c.name for c in channels)}. "
            f'Choose one, as in column = "{channels[0].name}".'
            + " If they are one record that runs along the rows, put one value on each line."
            * bare
        )
    converted = []
    for channel in channels:
        grid.check_complete(channel)
        if channel.kind != "real":
            raise grid.error(channel, 0, "an acceleration is a number. Choose another column.")
        values = channel.values * _factor(grid, channel.unit, unit)
        name = OUTPUT if len(channels) == 1 else channel.name
        converted.append(replace(channel, name=name, values=values, unit="m/s2"))
    return converted


def _motions(columns: list[Column]) -> list[Column]:
    """Leave out remarks, row numbers, and a velocity or displacement beside an acceleration."""
    kept = [c for c in columns if c.fault or (c.kind == "real" and not _counts_rows(c))]
    if any(c.unit and in_metres(c.unit) for c in kept):
        kept = [c for c in kept if not c.unit or in_metres(c.unit)]
    return kept or columns


def _factor(grid: Grid, stated: str | None, given: str | None) -> float:
    if not stated and not given:
        raise InputError(
            f"{grid.label} does not state its unit. Give it, as in "
            'unit = "g", "gal", "cm/s2" or "m/s2".'
        )
    factors = []
    for unit in filter(None, (stated, given)):
        if (factor := in_metres(unit)) is None:
            raise InputError(
                f"{grid.label}: {unit!r} is no unit of acceleration, such as g, gal or m/s2. "
                "Correct it, or choose a record of acceleration."
            )
        factors.append(factor)
    if not math.isclose(factors[0], factors[-1], rel_tol=1e-9):
        raise InputError(f"{grid.label} is in {stated}, not in {given}. Leave 'unit' out.")
    return factors[0]


def _clock(grid: Grid, name: str | None) -> tuple[Column, ...]:
    """Find the time. A first column that is not called so must rise from row to row."""
    if len(grid.columns) == 1 and not name:
        return ()
    clock = time_columns(grid, name)
    first = clock[0]
    if name or first.kind != "real" or _called_time(first):
        return clock
    rises = np.diff(first.values) > 0
    # A few faults among times are reported by line; a channel rises about half of the time.
    return clock if rises.size and rises.mean() > 0.9 else ()


def _called_time(column: Column) -> bool:
    return column.name.lower() in ("time", "t") or column.unit in ("s", "sec", "ms")


def _counts_rows(column: Column) -> bool:
    is_plain = column.kind == "real" and not _called_time(column)
    return is_plain and bool((np.diff(column.values) == 1).all())


def _check_step(grid: Grid, given: float | None, stated: float) -> None:
    if given is not None and not math.isclose(given, stated, rel_tol=_STEP_SLACK):
        raise InputError(
            f"{grid.label} has a step of {stated:.6g} s, not {given:.6g} s. Leave 'dt' out. "
            "To play it faster or slower, set 'time_scale'."
        )


def _without_size_line(grid: Grid) -> Grid:
    """Take off a first line that holds the number of samples and the step, and looks like data."""
    if len(grid.columns) > 2 or any(c.kind != "real" or len(c.values) < 3 for c in grid.columns):
        return grid
    if len(grid.columns) == 1:
        _refuse_count(grid)
        return grid
    first, second = grid.columns
    length, step = first.values[0], second.values[0]
    alone = bool(second.missing[1:].all())  # the values stand in the first column, without times
    if alone and length < 1:
        length, step = step, length
    if not (length >= 2 and length.is_integer() and step > 0):
        return grid
    spacing = first.values[2] - first.values[1]
    timed = length > first.values[1] and math.isclose(spacing, step, rel_tol=_STEP_SLACK)
    if not (alone or timed):
        return grid
    check_length(grid.label, len(first.values) - 1, length)
    columns = tuple(
        replace(column, values=column.values[1:], missing=column.missing[1:])
        for column in grid.columns[: 1 if alone else 2]
    )
    lines = None if grid.lines is None else grid.lines[1:]
    return Grid(grid.label, columns, lines, float(step) if alone else None)


def _refuse_count(grid: Grid) -> None:
    """Above a lone column, the number of samples would pass for a violent jolt."""
    (column,) = grid.columns
    values = column.values
    if len(values) <= _LONGEST_PROFILE:
        return
    for row, value in enumerate(values[:2]):
        # A record starts gently, so this also finds the count of one that is cut short.
        if value >= max(len(values) - 2, 10 * np.abs(values[2:5]).max()) and value.is_integer():
            cause = "looks like the number of samples. Start each line of a header with #."
            raise grid.error(column, row, f"{value:.0f} {cause}")
