"""The values that a metric's formula is evaluated on: recipes that meet the rows later."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plantloop.fmu.errors import InputError
from plantloop.results.rows import Floats, selector

Known = Mapping["Reduction", Floats]


@dataclass(frozen=True, eq=False)
class Term:
    """A number or an array of `size` elements, which may vary in time.

    `compute(data, known)` gives it as (size, rows), or as (size, 1) if it does not vary. `data`
    holds the time and each signal in a row of its own, and `known` the finished reductions.
    """

    compute: Callable[[Floats, Known], Floats]
    size: int = 1
    columns: frozenset[int] = frozenset()  # the rows of `data` that it reads
    waits: bool = False  # whether it reads `known`

    @property
    def varies(self) -> bool:
        return bool(self.columns)

    def fixed(self, known: Known) -> Floats:
        """Return the value of a term that does not vary."""
        return self.compute(_NO_DATA, known)


Value = Term | float
_NO_DATA = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Reduction:
    """One pass over a term within a window of time; see `folds`. Without a fold, a copy."""

    term: Term
    fold: Any = None
    window: tuple[Term, Term] | None = None

    @property
    def waits(self) -> bool:
        """Whether it needs another reduction, and so the rows a second time."""
        return any(term.waits for term in (self.term, *(self.window or ())))

    def result(self) -> Term:
        return Term(lambda _, known: known[self], self.term.size, waits=True)


def as_term(value: Value) -> Term:
    if isinstance(value, Term):
        return value
    array = np.full((1, 1), value)
    return Term(lambda data, known: array)


def signals(columns: list[int]) -> Term:
    """Return the term that reads some rows of the data."""
    index = selector(columns)
    return Term(lambda data, _: data[index], len(columns), frozenset(columns))


def combine(function: Callable[..., Any], *values: Value, size: int | None = None) -> Term:
    """Apply a function to terms: element by element, unless the result's `size` is given."""
    terms = [as_term(value) for value in values]
    if size is None:
        sizes = {term.size for term in terms} - {1}
        if len(sizes) > 1:
            raise InputError(f"It combines arrays of {min(sizes)} and {max(sizes)} elements.")
        size = max(sizes, default=1)

    def compute(data: Floats, known: Known) -> Floats:
        return np.asarray(function(*[term.compute(data, known) for term in terms]), dtype=float)

    columns = frozenset[int]().union(*(term.columns for term in terms))
    return Term(compute, size, columns, any(term.waits for term in terms))


def across(function: Callable[..., Floats], value: Value) -> Term:
    """Reduce an array's elements to one at each instant, by `np.sum` or its kin."""
    term = as_term(value)
    if term.size == 1:
        return term
    return combine(lambda values: function(values, axis=0, keepdims=True), term, size=1)
