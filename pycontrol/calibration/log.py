"""A trend log as it comes, turned into sorted columns of numbers. Whatever is lost is counted."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from plantloop.control.calibration.matrix import Array
from plantloop.control.keys import NameList
from plantloop.fmu.errors import InputError, listing, suggestion
from plantloop.fmu.units import conversion, parse_unit
from plantloop.settings import Interval, Settings
from plantloop.tables import Column, Grid, read_grid, spelling
from plantloop.tables.grid import Source
from plantloop.tables.headers import name_and_unit
from plantloop.tables.holes import without_words
from plantloop.tables.stamps import STAMP_NAMES
from plantloop.tables.table import with_units
from plantloop.tables.timeline import seconds, time_columns
from plantloop.tables.zones import dates, in_zone

_TIME_NAMES = ("time", *STAMP_NAMES)
_GAP = 1.5  # in usual steps
_NO_READING = (-99_999, -32_768, -9999, -999.9, -999, 9999, 32_767, 65_535, 99_999)


def in_seconds(value: Any) -> Any:
    if isinstance(value, str) and (span := re.fullmatch(r"([0-9]*\.?[0-9]+) ?([a-z]+)", value)):
        unit = parse_unit(span[2])
        if unit.exponents is not None:
            return float(span[1]) * conversion(unit, parse_unit("s"), relative=True)[0]
    return value


Span = Annotated[Interval, BeforeValidator(in_seconds)]  # seconds, or as "15min"


class LogSettings(Settings):
    """How a log is read.

    Parameters
    ----------
    time
        The time column. By default the one of dates, or the one called `time` or `t`.
    zone
        Where dates without a zone were written, such as "Europe/Berlin".
    resample, sum
        A longer step, such as "1h". Columns are averaged over it, but for those that `sum` names
        (`*` matches anything): these are added up, and are missing where one of the rows is.
    weather
        An EPW file, whose fields join the log by the time of year.
    """

    time: str | None = None
    zone: str | None = None
    decimal: Literal[".", ","] | None = None
    resample: Span | None = None
    sum: NameList | None = None
    weather: Path | None = None


@dataclass(frozen=True, eq=False)
class Log:
    """Columns of numbers in the order of time, with NaN where a cell is missing."""

    label: str
    columns: dict[str, Array]
    time: Array  # s; without a time column, the number of the row
    timed: bool
    rows_read: int
    origin: np.datetime64 | None = None  # the date at time 0
    zoned: bool = False
    units: dict[str, str] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)  # other columns, and why
    lost: dict[str, int] = field(default_factory=dict)  # rows left out, by reason
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return Path(self.label).name.replace("The table", "a table")

    def named(self, header: str) -> str:
        """Return the name of the column that a header such as `T [degC]` stands for."""
        name, unit = name_and_unit(header)
        return name if unit and self.units.get(name) == unit else header

    def column(self, name: str) -> Array:
        if name in self.unusable:
            raise InputError(f"{self.label}: {name!r} cannot be used: {self.unusable[name]}.")
        if name not in self.columns:
            hint = suggestion(name, self.columns)
            raise InputError(f"{self.label} has no column {name!r}. {hint}")
        return self.columns[name]

    def matching(self, patterns: tuple[str, ...]) -> list[str]:
        """Return the columns that some names stand for, in which `*` matches anything."""
        found: list[str] = []
        for pattern in map(self.named, patterns):
            literal = pattern.replace("[", "[[]").replace("?", "[?]")
            names = [n for n in (*self.columns, *self.unusable) if fnmatchcase(n, literal)]
            if not names:
                self.column(pattern)
            found += names
        return list(dict.fromkeys(found))

    def keeping(self, rows: NDArray[np.bool_], reason: str) -> Log:
        """Leave out the other rows, and count them."""
        if rows.all():
            return self
        columns = {name: values[rows] for name, values in self.columns.items()}
        lost = {**self.lost, reason: int((~rows).sum())}
        return replace(self, columns=columns, time=self.time[rows], lost=lost)

    def dates(self, time: Array) -> NDArray[np.datetime64]:
        assert self.origin is not None
        return np.asarray(self.origin + np.round(time * 1e6).astype("timedelta64[us]"))


def usual_step(time: Array) -> float:
    steps = np.diff(time)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 1.0


def read_log(
    source: Source,
    *,
    needs_time: bool = False,
    units: Mapping[str, str] | None = None,
    dt: float | None = None,
    **keys: Any,
) -> Log:
    """Read a trend log: a file, a data frame or columns by name.

    With `needs_time`, the first column is the time if no other is, and no date may occur twice.
    `units` and `dt` are as for a table, and `keys` are those of `LogSettings`.
    """
    settings = LogSettings(**keys)
    grid, renamed = _distinct(read_grid(source, decimal=settings.decimal, repeats=True))
    grid = with_units(grid, units or {})
    time = settings.time or _time_name(grid)
    if settings.zone:
        grid = in_zone(grid, settings.zone, time)
    clock = time_columns(grid, time) if (time or needs_time) and not dt else ()
    log = _noting(_numbers(grid, clock, settings.decimal), *renamed)
    if clock:
        log = _in_order(_timed(log, grid, clock), needs_time)
    elif dt:
        log = replace(log, time=dt * log.time, timed=True)
    if settings.resample:
        log = _resampled(log, settings.resample, log.matching(settings.sum or ()))
    elif settings.sum:
        raise InputError("'sum' names the columns that 'resample' adds up. Give that too.")
    if settings.weather:
        log = _with_weather(log, settings.weather)
    if gaps := int((np.diff(log.time) > _GAP * usual_step(log.time)).sum() * log.timed):
        log = _noting(log, f"The log has {counted(gaps, 'gap')} in time.")
    return log


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _noting(log: Log, *notes: str) -> Log:
    return replace(log, notes=(*log.notes, *notes))


def _distinct(grid: Grid) -> tuple[Grid, list[str]]:
    """Of columns with one name, leave out the copies, and number those that differ."""
    groups: dict[str, list[Column]] = {}
    for column in grid.columns:
        groups.setdefault(column.name, []).append(column)
    columns, notes = [], []
    for name, group in groups.items():
        own = list({(c.values.tobytes(), tuple(c.texts), c.unit): c for c in group}.values())
        if copies := len(group) - len(own):
            notes.append(f"Left out {counted(copies, 'column')} repeating {name}.")
        if len(own) > 1:
            own = [replace(c, name=f"{name}#{number}") for number, c in enumerate(own, 1)]
            notes.append(f"The columns called {name} differ: {listing(c.name for c in own)}.")
        columns += own
    return replace(grid, columns=tuple(columns)), notes


def _time_name(grid: Grid) -> str | None:
    def dated(column: Column) -> bool:
        doubtful = column.fault is not None and re.fullmatch(spelling.DATE, column.texts[1])
        return column.kind in ("date", "clock") or bool(doubtful)

    named = [c for c in grid.columns if c.name.lower() in _TIME_NAMES or c.name == "t"]
    return next((column.name for column in (*filter(dated, grid.columns), *named)), None)


def _numbers(grid: Grid, clock: tuple[Column, ...], decimal: str | None) -> Log:
    columns, unusable, notes = {}, {column.name: "it is the time" for column in clock}, []
    for column in (column for column in grid.columns if column not in clock):
        read = without_words(column, decimal)
        if read.kind in ("text", "date", "clock"):
            cause = read.fault or column.fault
            unusable[column.name] = cause.cause.rstrip(".") if cause else "it holds no numbers"
            continue
        usable = ~read.missing & np.isfinite(read.values)
        values = np.where(usable, read.values, np.nan).astype(float)
        if (marks := _marks(values)).any():
            cells = f"{counted(int(marks.sum()), 'cell')} of {values[marks][0]:g}"
            notes.append(f"{column.name}: {cells}, a logger's mark for no reading, so missing.")
        columns[column.name] = np.where(marks, np.nan, values)
        if count := int((~usable & ~column.missing).sum()):
            notes.append(f"{column.name}: {counted(count, 'cell')} without a number, so missing.")
    rows = len(grid.columns[0].values)
    units = {column.name: column.unit for column in grid.columns if column.unit}
    time = np.arange(rows, dtype=float)
    return Log(
        grid.label, columns, time, False, rows, units=units, unusable=unusable, notes=tuple(notes)
    )


def _marks(values: Array) -> NDArray[np.bool_]:
    """Find codes such as −9999, where they lie further off than the readings range."""
    coded = np.isin(values, _NO_READING)
    readings = values[~coded & ~np.isnan(values)]
    if not len(readings):
        return np.zeros_like(coded)
    span = np.ptp(readings)
    return np.asarray(coded & ((values < readings.min() - span) | (values > readings.max() + span)))


def _timed(log: Log, grid: Grid, clock: tuple[Column, ...]) -> Log:
    for column in clock:
        grid.check(column)
    column = dates(clock)
    log = log.keeping(~column.missing, "no time")
    if not len(log.time):
        raise InputError(f"{grid.label}: the time column {column.name!r} is empty.")
    values = column.values[~column.missing]
    # Clock times that step back have passed midnight, so they cannot be sorted.
    order = np.arange(len(values)) if column.kind == "clock" else values.argsort(kind="stable")
    lines = None if grid.lines is None else grid.lines[~column.missing][order]
    ordered = replace(column, values=values[order], missing=np.zeros(len(values), np.bool_))
    return replace(
        log,
        columns={name: cells[order] for name, cells in log.columns.items()},
        time=seconds(replace(grid, lines=lines), (ordered,)),
        timed=True,
        origin=ordered.values[0] if column.kind == "date" else None,
        zoned=column.zoned,
    )


def _in_order(log: Log, needs_time: bool) -> Log:
    repeated = np.diff(log.time, prepend=-np.inf) == 0
    copied = repeated.copy()
    for values in log.columns.values():
        copied[1:] &= (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    others = repeated & ~copied
    if others.any() and log.origin is not None and not log.zoned:
        first = np.datetime_as_string(log.dates(log.time[others][:1])[0], "s").replace("T", " ")
        cause = (
            f"{counted(int(others.sum()), 'row')} with a time used before, first {first}. "
            "If the clocks were put back, give the 'zone', such as Europe/Berlin."
        )
        if needs_time:
            raise InputError(f"{log.label}: {cause}")
        log = _noting(log, cause)
    return log.keeping(~copied, "a copy of the row before")


def _resampled(log: Log, step: float, summed: list[str]) -> Log:
    if not log.timed:
        raise InputError(f"{log.label} has no time column, so it cannot be resampled. Name 'time'.")
    before = usual_step(log.time)
    if step < before * (1 - 1e-6):
        raise InputError(f"{log.label} has a row every {before:g} s. Resample to no less.")
    past_midnight = 0.0
    if log.origin is not None:
        past_midnight = (log.origin - log.origin.astype("datetime64[D]")) / np.timedelta64(1, "s")
    bins, place = np.unique(np.floor((log.time + past_midnight) / step + 1e-9), return_inverse=True)
    columns, partial = {}, Counter[str]()
    for name, values in log.columns.items():
        counts = np.bincount(place, ~np.isnan(values))
        totals = np.bincount(place, np.nan_to_num(values))
        if name in summed:
            whole = counts >= int(step / before + 1e-6)
            columns[name] = np.where(whole, totals, np.nan)
            partial[name] = int((~whole).sum())
        else:
            columns[name] = totals / np.where(counts > 0, counts, np.nan)
    log = _noting(log, f"Resampled {len(log.time):,} rows to {len(bins):,}, one every {step:g} s.")
    for name, count in (+partial).items():
        log = _noting(log, f"{name}: {counted(count, 'sum')} would lack a row, so missing.")
    return replace(log, columns=columns, time=bins * step - past_midnight)


def _with_weather(log: Log, path: Path) -> Log:
    from plantloop.tables.weather import read_weather

    if log.origin is None:
        raise InputError(f"{log.label} has no dates, so the weather in {path} cannot join it.")
    weather = read_weather(path)
    taken = {*log.columns, *log.unusable}
    columns, units = dict(log.columns), dict(log.units)
    found = weather.at(log.dates(log.time), log.zoned)
    for column, unit in weather.fields:
        name = f"weather_{column.name}" if column.name in taken else column.name
        columns[name], units[name] = found[column.name], unit
    return replace(log, columns=columns, units=units)
