"""Signals over time, from a grid of columns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError, listing
from plantloop.names import Names
from plantloop.signals import Signal
from plantloop.tables import records
from plantloop.tables.columns import Column
from plantloop.tables.grid import Grid, Source, read_grid
from plantloop.tables.holes import completed
from plantloop.tables.timeline import seconds, time_columns


@dataclass(frozen=True, eq=False)
class Table:
    """Signals sampled at times that never decrease; a repeated time makes a jump."""

    time: NDArray[np.float64]  # s
    signals: tuple[Signal, ...]
    values: NDArray[np.float64]  # [rows, floats]: one for each signal, two for a wide one
    texts: list[str]  # what the values of text signals point at


def read_table(
    source: Source,
    *,
    time: str | None = None,
    units: Mapping[str, str] = MappingProxyType({}),
    decimal: str | None = None,
    dt: float | None = None,
    zone: str | None = None,
    unit: str | None = None,
    column: str | int | None = None,
    scale: float = 1.0,
    time_scale: float = 1.0,
    record: bool = False,
    fill: str | None = None,
) -> Table:
    """Read a table of signals over time.

    Parameters
    ----------
    source
        A CSV or other text file, a Parquet file, a spreadsheet, a data frame, or lists by name.
    time
        The time column. By default the one called `time` or `t`, or else the first.
        Dates and clock times become seconds from the first row.
    units
        Units by column, in place of those that the file gives. Time is in seconds unless stated.
    decimal
        `"."` or `","`. Needed only where no number in the file shows which it is.
    dt
        The step in seconds, for a table without a time column. Its first row is at time 0.
    zone
        Where dates without a zone were written, such as "Europe/Berlin".
    unit
        The unit of the signals, for a file that states none.
    column
        The one signal to keep: its name, or its place among the file's columns, from 1.
    scale, time_scale
        Factors on the values and on the times. A `time_scale` of 0.2 plays five times faster.
    record
        Read one channel of ground motion, as `acceleration` in m/s² from time 0. A file in a
        strong-motion format, or with an acceleration as `unit`, is read so in any case.
    fill
        Fill cells without a number, rather than refuse them: "linear" or "hold".
    """
    grid = with_units(read_grid(source, decimal=decimal), units)
    if zone:
        from plantloop.tables.zones import in_zone

        grid = in_zone(grid, zone, time)
    is_record = bool(record or grid.dt or (unit and records.in_metres(unit)))
    if is_record:
        grid, clock, times = records.record_times(grid, time, dt)
    elif dt is None:
        clock = time_columns(grid, time)
        times = seconds(grid, clock)
    else:
        clock, times = (), _even_times(grid, time, dt)
    columns = [each for each in grid.columns if each not in clock]
    if not columns:
        raise InputError(
            f"{grid.label} has no column besides its time, {clock[0].name!r}. "
            "If that column is a signal, give the step between its rows as dt."
        )
    if column is not None:
        columns = [_chosen(grid, columns, column)]
    if fill:
        columns = completed(columns, times, decimal, hold=fill == "hold") or columns
    if is_record:
        columns = records.accelerations(grid, columns, unit, one=record)
    elif unit:
        columns = [_in_unit(grid, each, unit) for each in columns]
    if scale != 1:
        columns = [replace(c, values=c.values * scale) if c.kind == "real" else c for c in columns]
    if not 0 < time_scale < math.inf:
        raise InputError(f"{grid.label}: time_scale must be a positive number, not {time_scale}.")
    times = times * time_scale
    texts: dict[str, int] = {}
    signals, floats = zip(*(_signal(grid, column, texts) for column in columns), strict=True)
    values = np.column_stack([part for parts in floats for part in parts])
    return Table(times, signals, np.ascontiguousarray(values), list(texts))


def _chosen(grid: Grid, signals: list[Column], key: str | int) -> Column:
    if isinstance(key, str):
        chosen = grid.column(key)
    elif 1 <= key <= len(grid.columns):
        chosen = grid.columns[key - 1]
    else:
        raise InputError(f"{grid.label} has the columns 1 to {len(grid.columns)}, and no {key}.")
    if chosen not in signals:
        raise InputError(
            f"{grid.label}: column {key!r} is the time. "
            f"Choose from: {listing(signal.name for signal in signals)}."
        )
    return chosen


def _in_unit(grid: Grid, column: Column, unit: str) -> Column:
    if column.unit not in (None, unit):
        raise InputError(
            f"{grid.label}: column {column.name!r} is in {column.unit}, not in {unit}. "
            "Leave 'unit' out, or overrule the file with 'units'."
        )
    return replace(column, unit=unit) if column.kind == "real" else column


def with_units(grid: Grid, units: Mapping[str, str]) -> Grid:
    names = Names((column.name for column in grid.columns), f"a column of {grid.label}")
    columns = list(grid.columns)
    for name, unit in units.items():
        for place in names.positions(name):
            columns[place] = replace(columns[place], unit=unit)
    return replace(grid, columns=tuple(columns))


def _even_times(grid: Grid, time: str | None, dt: float) -> NDArray[np.float64]:
    if not 0 < dt < math.inf:
        raise InputError(f"{grid.label}: dt must be a positive number of seconds, not {dt}.")
    if time or any(c.name.lower() == "time" or c.name == "t" for c in grid.columns):
        raise InputError(f"{grid.label} has a time column, so it takes no dt. Leave dt out.")
    return np.arange(len(grid.columns[0].values), dtype=np.float64) * dt


def _signal(
    grid: Grid, column: Column, texts: dict[str, int]
) -> tuple[Signal, list[NDArray[np.float64]]]:
    grid.check(column)
    values, kind = column.values, column.kind
    if kind == "text":
        places = np.array([texts.setdefault(text, len(texts)) for text in column.texts], float)
        return Signal(column.name, "text"), [places[values]]
    if kind == "date":
        spelt, inverse = np.unique(np.datetime_as_string(values, "auto"), return_inverse=True)
        text = replace(column, kind="text", values=inverse, texts=tuple(spelt.tolist()))
        return _signal(grid, text, texts)
    grid.check_complete(column, ' Or give the table missing = "fill".')
    unit = Unit(column.unit) if column.unit else None
    if kind in ("int64", "uint64"):
        high, low = (values >> 32).astype(float) * 2**32, (values & 0xFFFFFFFF).astype(float)
        nearest = high + low
        return Signal(column.name, kind, unit), [nearest, high - nearest + low]
    if kind == "clock":
        return Signal(column.name, "real", Unit("s")), [values]
    return Signal(column.name, kind, unit), [values.astype(np.float64, copy=False)]
