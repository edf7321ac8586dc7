"""The memory in which the kernel shows where it is and leaves its rows.

A supervisor shares it, and so knows both after a crash, at no cost to a step.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.errors import InputError
from plantloop.kernel import layout

MOST_THREADS = 64
_FRAME_BYTES = (1 + MOST_THREADS) * layout.FRAME.itemsize
_NOTE_BYTES = 512
HEADER_BYTES = _FRAME_BYTES + _NOTE_BYTES


class Board:
    def __init__(self, memory: Any) -> None:
        raw = np.frombuffer(memory, np.uint8)
        self.frames = raw[:_FRAME_BYTES].view(layout.FRAME)
        self.frame = self.frames[0]  # the main thread's
        self._note = raw[_FRAME_BYTES:HEADER_BYTES].view(f"S{_NOTE_BYTES}")
        self.buffer = raw[HEADER_BYTES:].view(np.float64)

    @classmethod
    def private(cls, width: int) -> Board:
        """Return a board whose rows stay in the processor's cache."""
        floats = max(2**16, 16 * (width + 1))
        return cls(np.zeros(HEADER_BYTES // 8 + floats)).cleared()

    def cleared(self) -> Board:
        self.frames["site"] = layout.NOWHERE
        return self

    def lay_out(self, width: int) -> None:
        """Divide the buffer into rows of the time and `width` values."""
        if width >= len(self.buffer):
            raise InputError(f"A run can record at most {len(self.buffer) - 1} signals.")
        self.frame["buffer"], self.frame["width"] = self.buffer.ctypes.data, width
        self.frame["capacity"] = len(self.buffer) // (width + 1)

    def word(self, field: str) -> memoryview:
        """Return a view whose one item is an integer field of the frame: the quickest to read."""
        return self.frames[field][:1].data

    def take_rows(self) -> NDArray[np.float64]:
        """Return the rows recorded so far. The kernel will write over them."""
        count, size = int(self.frame["rows"]), int(self.frame["width"]) + 1
        self.frame["rows"] = 0
        return self.buffer[: count * size].reshape(count, size)

    def watch(self, component: str, call: str | None) -> None:
        """Note an FMI call that is made from Python, or that it has returned."""
        self._note[0] = f"{component}\n{call}".encode() if call else b""

    @property
    def python_call(self) -> tuple[str, str] | None:
        component, _, call = bytes(self._note[0]).decode(errors="ignore").rpartition("\n")
        return (component, call) if component else None
