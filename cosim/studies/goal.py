"""What tuning aims at: a metric to minimise, and limits on others."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from plantloop.expressions import constant
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, suggestion
from plantloop.results.rows import Floats
from plantloop.scenario import Scenario
from plantloop.studies.batch import Outcome


class Limit(NamedTuple):
    text: str
    metric: str
    sign: int  # 1 for an upper limit
    bound: float

    def excess(self, value: float) -> float:
        """Return by what share of the bound a value breaks the limit; negative if it keeps it."""
        return self.sign * (value - self.bound) / (abs(self.bound) or 1.0)


class Goal:
    def __init__(self, scenario: Scenario, minimise: str, limits: Iterable[str]) -> None:
        self.metric = minimise
        self.limits = [_limit(text) for text in ([limits] if isinstance(limits, str) else limits)]
        for name in (minimise, *(limit.metric for limit in self.limits)):
            if name not in scenario.metrics:
                hint = suggestion(name, scenario.metrics)
                raise InputError(f"{scenario.title} has no {name!r} in its [metrics]. {hint}")

    def scores(self, outcome: Outcome) -> Floats:
        """Return the metric, then each limit's excess; infinity for what failed or is undefined."""
        values = outcome.metrics
        excesses = (limit.excess(values.get(limit.metric, math.nan)) for limit in self.limits)
        scores = np.array([values.get(self.metric, math.nan), *excesses])
        return np.where(np.isnan(scores), np.inf, scores)

    def rank(self, outcome: Outcome) -> tuple[bool, float, float]:
        """Order outcomes: first by how far they break the limits, then by the metric."""
        value, *excesses = self.scores(outcome).tolist()
        return math.isinf(value), sum(max(excess, 0.0) for excess in excesses), value

    def broken(self, outcome: Outcome) -> list[Limit]:
        excesses = self.scores(outcome)[1:]
        return [limit for limit, excess in zip(self.limits, excesses, strict=True) if excess > 0]


def _limit(text: str) -> Limit:
    parts = re.fullmatch(r"([^<>]+)([<>])=?([^<>=]+)", text)
    if not parts:
        raise InputError(f"A limit reads 'effort <= 2' or 'margin >= 0.5', not {text!r}.")
    with blaming(f"The limit {text!r}"):
        return Limit(text, parts[1].strip(), 1 if parts[2] == "<" else -1, constant(parts[3]))
