"""Reductions over time that take the rows a block at a time, each element on its own.

Between two rows a term runs in a straight line from its value in the first to its `end`: what
it is with continuous signals at the second row, and held ones still at the first. Consecutive
spans share a row. A state is never changed in place, so a snapshot can keep it.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.results.metrics.terms import Known, Reduction, Term
from plantloop.results.rows import Floats

_SAME_TIME = 1e-12  # relative; 3 × 0.1 and 0.3 are one instant


@dataclass
class Span:
    """A term over some consecutive rows."""

    term: Term
    data: Floats
    held: NDArray[np.bool_]
    known: Known

    @property
    def time(self) -> Floats:
        return np.asarray(self.data[0])

    @functools.cached_property
    def values(self) -> Floats:
        values = self.term.compute(self.data, self.known)
        return values if self.term.varies else values.repeat(len(self.time), axis=1)

    @property
    def ends(self) -> Floats:
        held = self.held[list(self.term.columns)]
        if not held.any():
            return self.values[:, 1:]
        if held.all():
            return self.values[:, :-1]
        mixed = np.where(self.held[:, None], self.data[:, :-1], self.data[:, 1:])
        return self.term.compute(mixed, self.known)


@dataclass(frozen=True)
class Fold:
    """`update(state, span)` starts from None; `result(state)` has one value an element."""

    update: Callable[[Any, Span], Any]
    result: Callable[[Any], Floats] = lambda state: state


def advance(
    reduction: Reduction, state: Any, data: Floats, held: NDArray[np.bool_], known: Known
) -> Any:
    """Return a reduction's state after one more block of data."""
    if reduction.window:
        start, stop = (edge.fixed(known).item() for edge in reduction.window)
        data = _within(data, held, start, stop)
    if not data.shape[1]:
        return state
    return reduction.fold.update(state, Span(reduction.term, data, held, known))


def _within(data: Floats, held: NDArray[np.bool_], start: float, stop: float) -> Floats:
    """Cut the data to a window, with new rows at edges that fall between two."""
    time = data[0]
    start, stop = _snapped(time, start), _snapped(time, stop)
    if not (start <= stop and start <= time[-1] and stop >= time[0]):
        return data[:, :0]
    first, end = int(np.searchsorted(time, start)), int(np.searchsorted(time, stop, "right"))

    def between(after: int, edge: float) -> Floats:
        share = (edge - time[after - 1]) / (time[after] - time[after - 1])
        before = data[:, after - 1]
        return np.where(held, before, before + share * (data[:, after] - before))[:, None]

    head = [between(first, start)] if first > 0 and time[first] > start else []
    tail = [between(end, stop)] if end < len(time) and time[end - 1] < stop else []
    inner = data[:, first:end]
    return np.hstack([*head, inner, *tail]) if head or tail else inner


def _snapped(time: Floats, edge: float) -> float:
    row = int(np.searchsorted(time, edge - _SAME_TIME * abs(edge)))
    nearest = float(time[min(row, len(time) - 1)])
    return nearest if abs(nearest - edge) <= _SAME_TIME * abs(nearest) else edge


def _extreme(pick: np.ufunc) -> Fold:
    def update(state: Floats | None, span: Span) -> Any:
        best = pick.reduce(span.values, axis=1)
        return best if state is None else pick(state, best)

    return Fold(update)


def _area(state: tuple[Floats, float, Floats] | None, span: Span) -> tuple[Floats, float, Floats]:
    """The state is the area, the time it covers, and the last value."""
    area, duration, _ = state or (0.0, 0.0, None)
    time = span.time
    more = ((span.values[:, :-1] + span.ends) * (time[1:] - time[:-1])).sum(axis=1) / 2
    return area + more, duration + (time[-1] - time[0]), span.values[:, -1].copy()


def _fall(span: Span, row: NDArray[np.intp]) -> Floats:
    """Return when each element, positive in its `row` and not in the next, reaches zero."""
    if len(span.time) == 1:
        return np.full(len(row), span.time[0])
    element, row = np.arange(len(row)), row.clip(0, len(span.time) - 2)
    start, end = span.values[element, row], span.ends[element, row]
    share = np.where(end < 0, start / (start - end), 1.0)
    return np.asarray(span.time[row] + share * (span.time[row + 1] - span.time[row]))


def _last_fall(state: Floats | None, span: Span) -> Floats:
    above = ~(span.values <= 0)
    last = above.shape[1] - 1 - above[:, ::-1].argmax(axis=1)
    earlier = span.time[0] if state is None else state
    return np.where(above[:, -1], np.nan, np.where(above.any(axis=1), _fall(span, last), earlier))


def _first_fall(state: Floats | None, span: Span) -> Floats:
    below = span.values <= 0
    found = np.where(below[:, 0], span.time[0], _fall(span, below.argmax(axis=1) - 1))
    found = np.where(below.any(axis=1), found, np.nan)
    return found if state is None else np.where(np.isnan(state), found, state)


MAXIMUM = _extreme(np.maximum)
MINIMUM = _extreme(np.minimum)
INTEGRAL = Fold(_area, lambda state: state[0])
MEAN = Fold(_area, lambda state: state[0] / state[1] if state[1] else state[2])
INITIAL = Fold(lambda state, span: span.values[:, 0].copy() if state is None else state)
FINAL = Fold(lambda _, span: span.values[:, -1].copy())
FIRST_FALL = Fold(_first_fall)  # when the term is first zero or less
LAST_FALL = Fold(_last_fall)  # from when on it stays so
