"""Cells that a logger left without a reading."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.tables import spelling
from plantloop.tables.columns import Column
from plantloop.tables.grid import read_grid


def without_words(column: Column, decimal: str | None) -> Column:
    """Take words among numbers, such as "Bad" or "Timeout", for missing cells.

    A number that cannot be read, such as "(3.5)", stays a fault: losing those would bias the rest.
    """
    if not column.fault:
        return column
    texts = np.array([text if _is_reading(text) else "NaN" for text in column.texts])
    if (texts == "NaN").all():
        return column
    read = read_grid({"cells": texts[column.values].tolist()}, decimal=decimal).columns[0]
    return replace(read, name=column.name, unit=column.unit)


def _is_reading(text: str) -> bool:
    return spelling.is_scalar(text) or bool(re.match(r"\W*\d", text))


def filled(
    time: NDArray[np.float64], values: NDArray[Any], missing: NDArray[np.bool_], hold: bool
) -> NDArray[Any]:
    """Interpolate the missing values, or `hold` the last one. At least one must be known."""
    known = np.flatnonzero(~missing)
    if hold or (values[known] % 1 == 0).all():  # a switch or a count stays whole
        before = np.searchsorted(known, np.arange(len(values)), "right") - 1
        return values[known[np.maximum(before, 0)]]
    return np.where(missing, np.interp(time, time[known], values[known]), values)


def completed(
    columns: list[Column], time: NDArray[np.float64], decimal: str | None, hold: bool
) -> list[Column]:
    """Fill the columns of numbers, and leave out those that have none."""
    done = []
    for column in (without_words(column, decimal) for column in columns):
        if column.kind in ("text", "date"):
            done.append(column)
        elif not (missing := column.missing | ~np.isfinite(column.values)).all():
            values = filled(time, column.values, missing, hold)
            done.append(replace(column, values=values, missing=np.zeros_like(missing)))
    return done
