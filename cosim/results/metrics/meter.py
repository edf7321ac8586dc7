"""Computing the metrics of one run as its rows arrive."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from plantloop.fmu.errors import InputError
from plantloop.results.layout import Layout, is_held
from plantloop.results.metrics.definitions import Metrics
from plantloop.results.metrics.folds import advance
from plantloop.results.metrics.terms import Reduction
from plantloop.results.rows import Floats, Rows, Spool, block_rows, selector

_MOST_ROWS_A_BLOCK = 2**13  # keeps NumPy's temporary arrays in the processor's cache


class Meter:
    """Most reductions keep only a running value. One that needs another's result, such as
    `max(x - final(x))`, has its signals stored and is computed at the end.

    Rows are reduced in blocks of one fixed size, so that no rounding depends on how they came.
    """

    def __init__(self, metrics: Metrics, layout: Layout, *, in_memory: bool) -> None:
        signals = [layout.signals[name] for name in metrics.signals]
        for signal in signals:
            if signal.kind == "text":
                raise InputError(f"A metric reads {signal.name!r}, which is text, not a number.")
        self._metrics = metrics
        self._index = selector([0, *(layout.places[name] for name in metrics.signals)])
        self._held = np.array([False, *map(is_held, signals)])
        self._size = min(block_rows(len(self._held)), _MOST_ROWS_A_BLOCK)
        self._block = Rows(len(self._held))
        folded = [reduction for reduction in metrics.reductions if reduction.fold]
        self._states: dict[Reduction, Any] = {each: None for each in folded if not each.waits}
        reread = [{0, *each.term.columns} for each in folded if each.waits]
        self._stored = sorted(set[int]().union(*reread))
        self._history: Rows | Spool | None = None
        if reread:
            self._history = (Rows if in_memory else Spool)(len(self._stored))

    def append(self, rows: Floats) -> None:
        """Take rows in the layout's form."""
        if not self._metrics.reductions:
            return
        while len(rows) > (room := self._size - len(self._block)):
            self._block.append(rows[:room, self._index])
            block = self._block.array()
            self._states = self._advanced(block)
            if self._history is not None:
                self._history.append(block[:-1, self._stored])
            self._block, rows = Rows(self._block.width, self._size), rows[room:]
            self._block.append(block[-1:])
        self._block.append(rows[:, self._index])

    def fork(self) -> Meter:
        """Return a meter that goes on from here on its own."""
        twin = copy.copy(self)
        twin._block = self._block.fork()
        if self._history is not None:
            assert isinstance(self._history, Rows)
            twin._history = self._history.fork()
        return twin

    def values(self) -> dict[str, float]:
        """Return the metrics of the rows so far; NaN for one that is undefined."""
        states = self._advanced(self._block.array()) if len(self._block) else self._states
        known: dict[Reduction, Floats] = {}
        with np.errstate(all="ignore"):
            for reduction in self._metrics.reductions:
                if not reduction.fold:
                    known[reduction] = reduction.term.fixed(known)
                    continue
                state = self._replayed(reduction, known) if reduction.waits else states[reduction]
                undefined = np.full(reduction.term.size, np.nan)
                result = undefined if state is None else reduction.fold.result(state)
                known[reduction] = result[:, None]
        found = {name: term.fixed(known).item() for name, term in self._metrics.terms.items()}
        return {name: value if math.isfinite(value) else math.nan for name, value in found.items()}

    def _advanced(self, block: Floats) -> dict[Reduction, Any]:
        data = np.ascontiguousarray(block.T)
        with np.errstate(all="ignore"):
            return {
                reduction: advance(reduction, state, data, self._held, {})
                for reduction, state in self._states.items()
            }

    def _replayed(self, reduction: Reduction, known: dict[Reduction, Floats]) -> Any:
        state = None
        for block in self._stored_blocks():
            data = np.zeros((len(self._held), len(block)))
            data[self._stored] = block.T
            state = advance(reduction, state, data, self._held, known)
        return state

    def _stored_blocks(self) -> Iterator[Floats]:
        """Yield the stored rows in blocks, each starting with the last row of the one before."""
        assert self._history is not None
        last = np.empty((0, len(self._stored)))
        for block in self._history.blocks(self._size):
            yield np.concatenate([last, block])
            last = block[-1:]
        if len(self._block):
            yield np.concatenate([last, self._block.array()[:, self._stored]])
