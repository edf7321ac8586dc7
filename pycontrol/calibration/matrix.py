"""Checked arrays from the named columns that each stage takes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plantloop.fmu.errors import InputError

if TYPE_CHECKING:
    import pandas

Array = NDArray[np.float64]
type Inputs = Mapping[str, ArrayLike] | pandas.DataFrame


def vector_of(name: str, values: ArrayLike, rows: int | None = None) -> Array:
    """Refuse what is not a complete column of numbers that vary."""
    try:
        vector = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only.") from error
    if vector.ndim != 1 or len(vector) != (rows or len(vector)) or len(vector) < 2:
        raise InputError(f"{name} must be one column of {rows or 'two or more'} numbers.")
    if not np.isfinite(vector).all():
        raise InputError(f"{name} has missing or infinite values. Leave those rows out.")
    if is_constant(vector):
        raise InputError(f"{name} is constant, at {vector[0]:g}. Nothing can be learnt from it.")
    return vector


def matrix_of(inputs: Inputs) -> tuple[list[str], Array]:
    """Return the names and the matrix [rows, inputs] of a mapping or a data frame."""
    columns: dict[str, Array] = {}
    for name, values in inputs.items():
        rows = next(map(len, columns.values()), None)
        columns[str(name)] = vector_of(f"The input {name!r}", values, rows)
    if not columns:
        raise InputError("There are no inputs. Give at least one column.")
    return list(columns), np.column_stack(list(columns.values()))


def is_constant(values: Array) -> bool:
    """Averaging leaves rounding errors in a constant."""
    return bool(np.ptp(values) <= 1e-13 * np.abs(values).max())
