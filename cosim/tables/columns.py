"""One named, typed column of a file."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

ColumnKind = Literal["real", "int64", "uint64", "boolean", "text", "date", "clock"]

LARGEST_EXACT = 2**53  # beyond it, floats skip whole numbers


@dataclass(frozen=True, eq=False)
class Fault:
    """Why a column cannot be trusted, and the row that shows it."""

    row: int
    cause: str


@dataclass(frozen=True, eq=False)
class Column:
    """A column. Where `missing` is true, `values` holds NaN, NaT or zero.

    The `values` of a `text` column are places in `texts`. Those of a `date` column are
    `datetime64[us]`, in UTC if the file gives zones; those of a `clock` column are seconds.
    A column with a `fault`, such as a word among numbers, is left as text: it stops only
    the readers that need it.
    """

    name: str
    kind: ColumnKind
    values: NDArray[Any]
    missing: NDArray[np.bool_]
    unit: str | None = None
    texts: tuple[str, ...] = ()
    fault: Fault | None = None
    zoned: bool = False  # whether its dates are in UTC, rather than as written


def number_column(name: str, values: NDArray[Any], missing: NDArray[np.bool_]) -> Column:
    """Make a column of floats, or of 64-bit integers where a float would round one."""
    if values.dtype.kind in "iu" and values.size:
        low, high = int(values.min()), int(values.max())
        if max(-low, high) > LARGEST_EXACT:
            if high < 2**63:
                return Column(name, "int64", values.astype(np.int64), missing)
            return Column(name, "uint64", values.astype(np.uint64), missing)
    floats = values.astype(np.float64)
    floats[missing] = np.nan
    return Column(name, "real", floats, np.isnan(floats))
