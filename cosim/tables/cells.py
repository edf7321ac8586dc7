"""A column of unread cells, held by Arrow.

Arrow's own conversions to and from NumPy import pandas, which would add half a second to a run;
the ones here do not.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plantloop.tables.columns import Column, Fault

MOST_COLUMNS = 100_000
MOST_CELLS = 200_000_000


@dataclass(frozen=True, eq=False)
class Cells:
    """The filled cells of a column, trimmed, and which rows they belong to."""

    name: str
    strings: pa.Array
    filled: NDArray[np.bool_]  # one for each row

    @classmethod
    def of(cls, name: str, strings: pa.Array) -> Cells:
        """Take one trimmed string for each row."""
        filled = to_numpy(pc.binary_length(strings)) > 0
        return cls(name, keep(strings, filled), filled)

    def __getitem__(self, index: int) -> str:
        return str(self.strings[index].as_py())

    def match(self, pattern: str) -> NDArray[np.bool_]:
        return to_numpy(pc.match_substring_regex(self.strings, f"^(?:{pattern})$"))

    def without(self, unwanted: NDArray[np.bool_]) -> Cells:
        filled = self.filled.copy()
        filled[self.filled] = ~unwanted
        return Cells(self.name, keep(self.strings, ~unwanted), filled)

    def spread(self, values: NDArray[Any], filler: Any = 0) -> NDArray[Any]:
        """Give one value for each row, from one for each filled cell."""
        rows = np.full(len(self.filled), filler, values.dtype)
        rows[self.filled] = values
        return rows

    def as_text(self, fault: Fault | None = None) -> Column:
        encoded = self.strings.dictionary_encode()
        places = self.spread(to_numpy(encoded.indices) + 1)
        texts = ("", *encoded.dictionary.to_pylist())
        return Column(self.name, "text", places, ~self.filled, texts=texts, fault=fault)

    def refuse(self, wrong: NDArray[np.bool_], cause: str) -> Column:
        """Leave the column as text, with a fault that quotes the first `wrong` cell."""
        index = int(wrong.argmax())
        row = int(np.flatnonzero(self.filled)[index])
        return self.as_text(Fault(row, f"{self[index][:60]!r} {cause}"))


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """View numbers or truth values, with no nulls among them."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(np.bool_)
    return np.from_dlpack(array)


def keep(array: pa.Array, wanted: NDArray[np.bool_]) -> pa.Array:
    """Return the `wanted` elements."""
    return array if wanted.all() else take(array, np.flatnonzero(wanted))


def take(array: pa.Array, places: NDArray[np.integer[Any]]) -> pa.Array:
    """Return the elements at some places."""
    buffer = pa.py_buffer(np.ascontiguousarray(places, np.int64))
    return array.take(pa.Array.from_buffers(pa.int64(), len(places), [None, buffer]))


def from_strings(strings: list[str]) -> pa.Array:
    """Hand some strings to Arrow."""
    encoded = [string.encode() for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(strings), buffers)
