"""Dates that a logger wrote as numbers: Unix time, or digits run together."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from plantloop.tables.columns import Column

STAMP_NAMES = ("timestamp", "datetime", "date")

_FIRST_UNIX, _LAST_UNIX = 1e9, 4e9  # seconds: 2001 to 2096
_TICKS_A_SECOND = (1, 10**3, 10**6, 10**9)
_LONGEST_RUN = 1e11  # seconds; a simulation's own time stays below it
_DIGITS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def as_dates(column: Column) -> Column:
    """Return a column of such numbers as dates, if its name says so and it states no unit."""
    name = column.name.lower()
    if name not in (*STAMP_NAMES, "time") or column.unit or column.kind not in ("real", "int64"):
        return column
    numbers = column.values[~column.missing]
    if not len(numbers) or (name == "time" and numbers.min() < _LONGEST_RUN):
        return column
    for read, zoned in ((_run_together, False), (_unix, True)):
        if (stamps := read(numbers)) is not None:
            values = np.full(len(column.values), "NaT", "datetime64[us]")
            values[~column.missing] = stamps
            return replace(column, kind="date", values=values, zoned=zoned)
    return column


def _run_together(numbers: NDArray[np.number]) -> NDArray[np.datetime64] | None:
    digits = f"{numbers.max():.0f}"
    if len(digits) not in _DIGITS or digits[:2] not in ("19", "20") or (numbers % 1).any():
        return None
    import pandas as pd

    texts = numbers.astype(np.int64).astype(str)
    stamps = pd.to_datetime(texts, format=_DIGITS[len(digits)], errors="coerce")
    return None if stamps.hasnans else stamps.to_numpy("datetime64[us]")


def _unix(numbers: NDArray[np.number]) -> NDArray[np.datetime64] | None:
    for ticks in _TICKS_A_SECOND:
        if _FIRST_UNIX * ticks <= numbers.min() and numbers.max() < _LAST_UNIX * ticks:
            seconds, rest = np.divmod(numbers, ticks)
            micro = seconds.astype(np.int64) * 10**6 + np.round(rest * 1e6 / ticks).astype(np.int64)
            return np.asarray(micro, "datetime64[us]")
    return None
