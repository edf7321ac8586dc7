"""Checking a scenario's metrics, and finding what they need of a run."""

from collections.abc import Mapping
from typing import Any

from plantloop.expressions import Expression
from plantloop.fmu.errors import InputError, suggestion
from plantloop.names import Names
from plantloop.results.metrics.functions import TIME, Reducer
from plantloop.results.metrics.terms import Term, as_term, signals


class Metrics:
    """Named formulas, checked before the run. One object serves any number of runs.

    Parameters
    ----------
    definitions
        Name → formula. A formula may use an earlier metric, unless a signal has that name.
    available
        The signals that can be recorded.

    Attributes
    ----------
    signals : list of str
        The scalar signals that the formulas read.
    """

    def __init__(self, definitions: Mapping[str, str], available: Names) -> None:
        self.definitions = dict(definitions)
        self.terms: dict[str, Term] = {}
        self._available = available
        self._columns: dict[str, int] = {}
        reducer = Reducer()
        functions = reducer.functions()
        for name, text in self.definitions.items():
            try:
                expression = Expression(text)
                term = as_term(expression.evaluate(self._lookup, functions))
                _check_one_number(expression, term)
            except InputError as error:
                raise InputError(f"Metric {name!r}: {error}") from None
            self.terms[name] = reducer.remember(term)
        self.reductions = reducer.reductions
        self.signals = list(self._columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return Metrics, (self.definitions, self._available)

    def _lookup(self, name: str) -> Term:
        if name == "time":
            return TIME
        if name not in self._available:
            if name in self.terms:
                return self.terms[name]
            if name in self.definitions:
                raise InputError(f"The metric {name!r} must be defined before it is used.")
            if (hint := suggestion(name, self.terms)).startswith("Did") and "." not in name:
                raise InputError(f"{name!r} is not a signal or an earlier metric. {hint}")
        elements = self._available.expand([name])
        columns = self._columns
        return signals([columns.setdefault(element, len(columns) + 1) for element in elements])


def _check_one_number(expression: Expression, term: Term) -> None:
    if term.varies:
        raise expression.error(
            "It varies in time, and a metric is one number. "
            "Put it in max(), min(), mean(), rms(), integral() or final()."
        )
    if term.size > 1:
        raise expression.error(
            f"It has {term.size} elements, and a metric is one number. "
            "Pick an element, or put it in max(), min(), mean(), sum() or norm()."
        )
