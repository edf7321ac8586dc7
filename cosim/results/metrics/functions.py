"""The functions that a metric may call. docs/results.md defines each."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plantloop.expressions import Functions
from plantloop.expressions.expression import ELEMENTARY, binary, unary
from plantloop.fmu.errors import InputError
from plantloop.results.metrics import folds
from plantloop.results.metrics.terms import (
    Reduction,
    Term,
    Value,
    across,
    as_term,
    combine,
    signals,
)

TIME = signals([0])
Edge = Value | None

_SHORTEST_STAY = 0.1  # of the window: a signal is always near its own final value at the very end
_OF_ONE = (*ELEMENTARY, "abs", "sign", "negative", "logical_not")
_OF_TWO = (
    *("add", "subtract", "multiply", "divide", "power", "mod", "atan2", "logical_and"),
    *("logical_or", "less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
)


def _norm(x: Value) -> Term:
    return combine(np.sqrt, across(np.sum, combine(np.square, x)))


def _array(*elements: Value) -> Term:
    size = sum(as_term(element).size for element in elements)
    return combine(lambda *rows: np.vstack(np.broadcast_arrays(*rows)), *elements, size=size)


_AT_AN_INSTANT: Functions = {
    **{name: unary(functools.partial(combine, getattr(np, name))) for name in _OF_ONE},
    **{name: binary(functools.partial(combine, getattr(np, name))) for name in _OF_TWO},
    "where": lambda condition, a, b: combine(np.where, condition, a, b),
    "clip": lambda x, low, high: combine(np.clip, x, low, high),
    "sum": lambda x: across(np.sum, x),
    "norm": _norm,
    "array": _array,
}


class Reducer:
    """The functions over time. Each call adds to `reductions`, after those that it needs."""

    def __init__(self) -> None:
        self.reductions: list[Reduction] = []

    def functions(self) -> Functions:
        over_time: list[Callable[..., Term]] = [
            *(self.max, self.min, self.mean, self.rms, self.std, self.integral),
            *(self.initial, self.final, self.at, self.settling_time, self.rise_time),
            self.overshoot,
        ]
        return {**_AT_AN_INSTANT, **{function.__name__: function for function in over_time}}

    def remember(self, term: Term) -> Term:
        """Have a term that does not vary computed once, however often it is used."""
        self.reductions.append(Reduction(term))
        return self.reductions[-1].result()

    def max(self, x: Value, *more: Value, start: Edge = None, stop: Edge = None) -> Term:
        return self._extreme(np.maximum, folds.MAXIMUM, x, more, start, stop)

    def min(self, x: Value, *more: Value, start: Edge = None, stop: Edge = None) -> Term:
        return self._extreme(np.minimum, folds.MINIMUM, x, more, start, stop)

    def mean(self, x: Value, start: Edge = None, stop: Edge = None) -> Term:
        return self._over(folds.MEAN, across(np.mean, x), start, stop)

    def rms(self, x: Value, start: Edge = None, stop: Edge = None) -> Term:
        return combine(np.sqrt, self.mean(combine(np.square, x), start, stop))

    def std(self, x: Value, start: Edge = None, stop: Edge = None) -> Term:
        return self.rms(combine(np.subtract, x, self.mean(x, start, stop)), start, stop)

    def integral(self, x: Value, start: Edge = None, stop: Edge = None) -> Term:
        return self._over(folds.INTEGRAL, across(np.sum, x), start, stop)

    def initial(self, x: Value, start: Edge = None, stop: Edge = None) -> Term:
        return self._over(folds.INITIAL, x, start, stop)

    def final(self, x: Value, start: Edge = None, stop: Edge = None) -> Term:
        return self._over(folds.FINAL, x, start, stop)

    def at(self, x: Value, t: Value) -> Term:
        return self.final(x, t, t)

    def settling_time(
        self,
        x: Value,
        band: Value = 0.02,
        target: Edge = None,
        *,
        tolerance: Edge = None,
        start: Edge = None,
        stop: Edge = None,
    ) -> Term:
        if isinstance(band, float) and not 0 < band < 1:
            raise InputError(
                f"settling_time(): band is a fraction such as 0.02, not {band:g}. "
                "For a band in the signal's own unit, write tolerance=…."
            )
        goal = self.final(x, start, stop) if target is None else target
        error = combine(lambda a, b: np.abs(a - b), x, goal)
        if tolerance is None:
            tolerance = combine(np.multiply, band, self._over(folds.MAXIMUM, error, start, stop))
        inside = self._over(folds.LAST_FALL, combine(np.subtract, error, tolerance), start, stop)
        latest = 1 - _SHORTEST_STAY if target is None else math.inf

        def delay(settled: Any, first: Any, last: Any) -> Any:
            return np.where(settled - first > latest * (last - first), np.nan, settled - first)

        ends = self.initial(TIME, start, stop), self.final(TIME, start, stop)
        return combine(delay, across(np.max, inside), *ends)

    def overshoot(
        self, x: Value, target: Edge = None, *, start: Edge = None, stop: Edge = None
    ) -> Term:
        peak = self.max(self._progress(x, target, start, stop), start=start, stop=stop)
        return combine(lambda share: 100 * np.maximum(share - 1, 0), peak)

    def rise_time(
        self, x: Value, target: Edge = None, *, start: Edge = None, stop: Edge = None
    ) -> Term:
        progress = self._progress(x, target, start, stop)
        early, late = (
            self._over(folds.FIRST_FALL, combine(np.subtract, level, progress), start, stop)
            for level in (0.1, 0.9)
        )
        return across(np.max, combine(np.subtract, late, early))

    def _progress(self, x: Value, target: Edge, start: Edge, stop: Edge) -> Term:
        """Scale a step response to run from 0 to 1; NaN if there is no step."""
        first = self.initial(x, start, stop)
        goal = self.final(x if target is None else target, start, stop)
        return combine(lambda y, a, b: (y - a) / np.where(a == b, np.nan, b - a), x, first, goal)

    def _extreme(
        self,
        pick: np.ufunc,
        fold: folds.Fold,
        x: Value,
        more: tuple[Value, ...],
        start: Edge,
        stop: Edge,
    ) -> Term:
        if not more:
            return self._over(fold, across(pick.reduce, x), start, stop)
        if start is not None or stop is not None:
            raise InputError("max() and min() of several values take no start or stop.")
        return combine(lambda *values: functools.reduce(pick, values), x, *more)

    def _over(self, fold: folds.Fold, x: Value, start: Edge, stop: Edge) -> Term:
        term = as_term(x)
        if not term.varies and fold in (folds.MAXIMUM, folds.MINIMUM, folds.MEAN, folds.FINAL):
            return term
        self.reductions.append(Reduction(term, fold, _window(start, stop)))
        return self.reductions[-1].result()


def _window(start: Edge, stop: Edge) -> tuple[Term, Term] | None:
    if start is None and stop is None:
        return None
    if isinstance(start, float) and isinstance(stop, float) and start > stop:
        raise InputError(f"The window starts at {start:g} s, after it stops at {stop:g} s.")
    edges = (
        as_term(-math.inf if start is None else start),
        as_term(math.inf if stop is None else stop),
    )
    if any(edge.varies or edge.size > 1 for edge in edges):
        raise InputError("start and stop must each be one number, in seconds.")
    return edges
