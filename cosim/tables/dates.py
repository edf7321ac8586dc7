"""Read dates and clock times."""

import re
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plantloop.tables import spelling
from plantloop.tables.cells import Cells, from_strings, to_numpy
from plantloop.tables.columns import Column

_ISO = "Write dates as 2024-01-31 13:05:00."
_DAY_AND_MONTH = re.compile(r"[0-9]{1,2}([-/.])[0-9]{1,2}[-/.]([0-9]+)")
_ZONE_NAME = re.compile(r" [A-Z]{3,5}$")
_END_OF_DAY = re.compile(r"(?<=[T ])24:00(?!:[0-9]*[1-9])")
_UNIVERSAL = {" UTC", " GMT"}
_BEFORE_OFFSET = re.compile(r" ?(?:UTC|GMT) ?([-+])([0-9]{1,2})(?::?([0-9]{2}))?$")
# The names of winter and summer time, and the winter's hours ahead of UTC.
_SEASONS = {
    (" PST", " PDT"): -8,
    (" MST", " MDT"): -7,
    (" CST", " CDT"): -6,
    (" EST", " EDT"): -5,
    (" GMT", " BST"): 0,
    (" WET", " WEST"): 0,
    (" CET", " CEST"): 1,
    (" EET", " EEST"): 2,
    (" AEST", " AEDT"): 10,
    (" NZST", " NZDT"): 12,
}


def date_column(cells: Cells) -> Column:
    """Read dates, refusing those in which day and month can be told apart in no row."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            stamps = cells.strings.cast(pa.timestamp("us", zone)).cast(pa.int64())
            return _column(cells, to_numpy(stamps).view("datetime64[us]"), bool(zone))
    plain = _with_offsets(cells)
    zoned = plain.match(r".*:[0-9.,]+ ?(?i:[ap]m)? ?(?:Z|UTC|GMT|[-+][0-9:]+)")
    if zoned.any() and not zoned.all():
        return cells.refuse(~zoned, "has no time zone, though other cells do. Add it.")
    readings = [_parse(plain, order) for order in _orders(cells[0])]
    best = min(readings, key=lambda stamps: int(np.isnat(stamps).sum()))
    if np.isnat(best).any():
        return cells.refuse(np.isnat(best), f"is not a valid date like the others. {_ISO}")
    for other in readings:
        if not np.isnat(other).any() and (other != best).any():
            return cells.refuse(other != best, f"reads two ways, day or month first. {_ISO}")
    if (match := _DAY_AND_MONTH.match(cells[0])) and len(match[2]) == 2:
        # Taken for the year, the day would spread a few days over as many years.
        other = _parse(plain, match[1].join(["%y", "%m", "%d"]))
        if not np.isnat(other).any() and np.ptp(other) < np.ptp(best):
            return cells.refuse(other != best, f"reads two ways, year first or last. {_ISO}")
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


def _with_offsets(cells: Cells) -> Cells:
    """Spell zones as `+02:00`. pandas knows few names, and takes `UTC+2` to lie behind UTC."""
    texts = cells.strings.to_pylist()
    names = {match[0] for match in map(_ZONE_NAME.search, texts) if match}
    # Alone, a name such as CST stands for several places, so those dates are taken as written.
    spelt = dict.fromkeys(names - _UNIVERSAL, "") if len(names) == 1 else {}
    for pair, hours in _SEASONS.items():
        if names == set(pair):
            spelt = {name: f"{hours + summer:+03}:00" for summer, name in enumerate(pair)}
    texts = [_ZONE_NAME.sub(lambda name: spelt.get(name[0], name[0]), text) for text in texts]
    texts = [_BEFORE_OFFSET.sub(lambda m: f"{m[1]}{m[2]:0>2}:{m[3] or '00'}", t) for t in texts]
    return replace(cells, strings=from_strings(texts))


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
    day_ends = strings.str.contains(_END_OF_DAY).to_numpy(bool)
    strings = strings.str.replace(_END_OF_DAY, "00:00", regex=True)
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
    result[day_ends] += np.timedelta64(1, "D")
    return result
