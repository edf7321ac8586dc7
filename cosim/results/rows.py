"""Two stores of rows of floats: in memory, and in a temporary file."""

import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.errors import SimulationError

Floats = NDArray[np.float64]

_FLOATS_A_BLOCK = 2**18  # fits a processor's cache, with room for what is computed from it
_FEWEST_ROWS = 64
_MOST_FLOATS_RESERVED = 2**29
_SPOOL_BYTES_IN_MEMORY = 2**24


def block_rows(width: int) -> int:
    """Return how many rows of `width` floats are handled at a time."""
    return max(_FEWEST_ROWS, _FLOATS_A_BLOCK // width)


def selector(places: list[int]) -> slice | NDArray[np.intp]:
    """Return an index for some columns: a slice, which copies nothing, if they are adjacent."""
    adjacent = places == list(range(places[0], places[0] + len(places)))
    return slice(places[0], places[-1] + 1) if adjacent else np.array(places)


class Rows:
    """Rows in memory. A row never changes once written, so forks can share it."""

    def __init__(self, width: int, expected: int = 0) -> None:
        self.width = width
        self._full: tuple[Floats, ...] = ()
        self._open = np.empty((min(expected, _MOST_FLOATS_RESERVED // width), width))
        self._used = 0
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[Any, ...]:
        return _holding, (self.array(),)

    def append(self, rows: Floats) -> None:
        end = self._used + len(rows)
        if end > len(self._open):
            self._full = self._segments()
            self._used, end = 0, len(rows)
            self._open = np.empty((max(end, 2 * len(self._open), _FEWEST_ROWS), self.width))
        self._open[self._used : end] = rows
        self._used = end
        self._count += len(rows)

    def fork(self) -> Rows:
        """Return a store with the same rows, which grows on its own."""
        twin = Rows(self.width)
        twin._full, twin._count = self._segments(), self._count
        return twin

    def array(self) -> Floats:
        """Return all the rows, without a copy if no more came than were expected."""
        segments = self._segments() or (self._open[:0],)
        if len(segments) > 1:
            segments = (np.concatenate(segments),)
            self._full, self._open, self._used = segments, np.empty((0, self.width)), 0
        return segments[0]

    def blocks(self, size: int) -> Iterator[Floats]:
        everything = self.array()
        return (everything[first : first + size] for first in range(0, self._count, size))

    def _segments(self) -> tuple[Floats, ...]:
        return (*self._full, self._open[: self._used]) if self._used else self._full


def _holding(array: Floats) -> Rows:
    rows = Rows(array.shape[1])
    rows._full, rows._count = (array,), len(array)
    return rows


class Spool:
    """Rows in a temporary file that has no name, so nothing is left whatever happens."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._count = 0
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[Any, ...]:
        return _holding, (self.array(),)

    def append(self, rows: Floats) -> None:
        try:
            self._file.write(np.ascontiguousarray(rows).data)
        except OSError as error:
            raise SimulationError(
                f"Cannot hold the rows in {tempfile.gettempdir()}: {error.strerror}. "
                "Record fewer signals or less often, or set TMPDIR to a folder with more room."
            ) from error
        self._count += len(rows)

    def array(self) -> Floats:
        return self._read(0, self._count)

    def blocks(self, size: int) -> Iterator[Floats]:
        for first in range(0, self._count, size):
            yield self._read(first, min(size, self._count - first))

    def _read(self, first: int, count: int) -> Floats:
        rows = np.empty((count, self.width))
        self._file.seek(first * self.width * rows.itemsize)
        self._file.readinto(rows.data)
        return rows
