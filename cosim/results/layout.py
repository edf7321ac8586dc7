"""Where each signal stands in a row of floats, and how it gets its own type back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.results.rows import Floats
from plantloop.signals import Signal


class Layout:
    """A row is the time, then one float for each signal, or two for a wide one."""

    def __init__(self, signals: Sequence[Signal], texts: list[str]) -> None:
        self.signals = {signal.name: signal for signal in signals}
        self.texts = texts
        self.places: dict[str, int] = {}
        self.width = 1
        for signal in signals:
            self.places[signal.name] = self.width
            self.width += 1 + signal.wide

    def values(self, rows: Floats, signal: Signal) -> NDArray[Any]:
        """Return a signal's column in its own type; for a text, its places in `texts`."""
        place = self.places[signal.name]
        column = rows[:, place]
        if signal.kind == "real":
            return column
        if signal.kind == "boolean":
            return np.asarray(column != 0)
        with np.errstate(invalid="ignore"):
            if not signal.wide:
                return column.astype(np.int64)
            # In halves, because the nearest float may itself be too large for the type.
            high = np.floor(column / 2**32)
            low = column - high * 2**32 + rows[:, place + 1]
            bits = (high.astype(np.int64) << 32) + low.astype(np.int64)
        return np.asarray(bits.view(signal.kind))


def is_held(signal: Signal) -> bool:
    """Whether a signal keeps its value until the next row; all but real ones do."""
    return signal.held or signal.kind != "real"


def unit_name(signal: Signal) -> str:
    return signal.unit.name if signal.unit else ""
