"""Read dates and clock times."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plantloop.tables import spelling
from plantloop.tables.cells import Cells, to_numpy
from plantloop.tables.columns import Column

_ISO = "Write dates as 2024-01-31 13:05:00."
_DAY_AND_MONTH = re.compile(r"[0-9]{1,2}([-/.])[0-9]{1,2}[-/.]([0-9]+)")


def date_column(cells: Cells) -> Column:
    """Read dates, refusing those in which day and month can be told apart in no row."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            stamps = cells.strings.cast(pa.timestamp("us", zone)).cast(pa.int64())
            return _column(cells, to_numpy(stamps).view("datetime64[us]"), bool(zone))
    zoned = cells.match(r".*:[0-9.,]+ ?(?:Z|UTC|GMT|[-+][0-9:]+)")
    if zoned.any() and not zoned.all():
        return cells.refuse(~zoned, "has no time zone, though other cells do. Add it.")
    readings = [_parse(cells, order) for order in _orders(cells[0])]
    best = min(readings, key=lambda stamps: int(np.isnat(stamps).sum()))
    if np.isnat(best).any():
        return cells.refuse(np.isnat(best), f"is not a valid date like the others. {_ISO}")
    for other in readings:
        if not np.isnat(other).any() and (other != best).any():
            return cells.refuse(other != best, f"reads two ways, day or month first. {_ISO}")
    return _column(cells, best, bool(zoned.any()))


def clock_column(cells: Cells) -> Column:
    """Read `13:05`, `1:05:30.5 PM` or a stopwatch's `05:30.5` as seconds."""
    pattern = re.compile(spelling.CLOCK)
    seconds = []
    for cell in cells.strings.to_pylist():
        match = pattern.fullmatch(cell)
        assert match
        hour, minute, second, fraction, half = match.groups()
        if fraction and not second:
            hour, minute, second = "0", hour, minute
        hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
        whole = 3600 * hours + 60 * int(minute) + int(second or 0)
        seconds.append(float(f"{whole}.{(fraction or '.')[1:]}"))
    return Column(cells.name, "clock", cells.spread(np.array(seconds), np.nan), ~cells.filled)


def _column(cells: Cells, stamps: NDArray[np.datetime64], zoned: bool) -> Column:
    return Column(cells.name, "date", cells.spread(stamps, "NaT"), ~cells.filled, zoned=zoned)


def _orders(first: str) -> list[str | None]:
    """List the formats that a date's first part may have; None if it reads one way only."""
    if not (match := _DAY_AND_MONTH.match(first)):
        return [None]
    mark, year = match[1], "%Y" if len(match[2]) == 4 else "%y"
    day_first, month_first = (mark.join([*two, year]) for two in (("%d", "%m"), ("%m", "%d")))
    return [day_first] if mark == "." else [day_first, month_first]


def _parse(cells: Cells, order: str | None) -> NDArray[Any]:
    """Parse the day in a fixed order, and leave the forms of the time to pandas."""
    import pandas as pd

    strings = pd.Series(cells.strings.to_pylist(), dtype=str)
    if order:
        parts = strings.str.extract(r"^([-/.0-9]+)[T, ]*(.*)")
        days = pd.to_datetime(parts[0], format=order, errors="coerce")
        strings = (days.dt.strftime("%Y-%m-%d") + " " + parts[1]).str.strip()
    stamps = pd.to_datetime(strings, format="ISO8601", errors="coerce", utc=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about zone names; those cells come back as NaT
        rest = pd.to_datetime(strings[stamps.isna()], format="mixed", errors="coerce", utc=True)
    result = stamps.to_numpy("datetime64[us]", copy=True)
    result[stamps.isna().to_numpy()] = rest.to_numpy("datetime64[us]")
    return result
