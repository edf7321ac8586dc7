"""Real runs of the scenario, at points z of the priors."""

import math
from collections.abc import Sequence
from typing import Any, Protocol, Self

import numpy as np

from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.problem import Problem
from plantloop.recipe import Recipe
from plantloop.studies.engine import Outcome, Pool

_NUDGE = 1e-3  # of z, for slopes


class Simulator(Protocol):
    """The measured signals at the fitted rows. All are NaN where the model fails."""

    def __call__(self, points: Array) -> Array:
        """Map [points, parameters] to [points, rows]."""

    def slopes(self, z: Array, at: Array, moving: Sequence[int]) -> Array:
        """Return [rows, moving], by z, where the signals are `at`."""


class Runs:
    """A `Simulator` on the pool, as a context manager. `options` are the pool's."""

    def __init__(self, problem: Problem, **options: Any) -> None:
        self.problem, self.count, self.cause = problem, 0, ""
        signals = [series.signal for series in problem.series]
        scenario = problem.scenario.replace(record_interval=problem.grid.span(_stride(problem)))
        self._pool = Pool(scenario, signals=signals, freeze=designed(problem), **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def __call__(self, points: Array) -> Array:
        return self.whole(points)[:, self.problem.fitted]

    def whole(self, points: Array) -> Array:
        """Return the held-out rows too."""
        rows = np.empty((len(points), len(self.problem.fitted)))
        for number, outcome in self._pool.completed([self.problem.case(z) for z in points]):
            rows[number] = self._rows(outcome)
        self.count += len(points)
        return rows

    def slopes(self, z: Array, at: Array, moving: Sequence[int]) -> Array:
        return (self(z + _NUDGE * np.eye(len(z))[moving]) - at).T / _NUDGE

    def _rows(self, outcome: Outcome) -> Array | float:
        if not outcome.ok:
            self.cause = outcome.status
            return math.nan
        time, series = outcome.signals["time"], self.problem.series
        if time[-1] < self.problem.log.time[-1] - self.problem.grid.slack:
            self.cause = f"The run ended at t = {time[-1]:g}, before the log does."
            return math.nan
        return np.concatenate([np.interp(s.time, time, outcome.signals[s.signal]) for s in series])


def designed(problem: Problem) -> list[str]:
    """Name the controllers to freeze: the one that made the log did not follow our guesses."""
    components = problem.scenario.components
    return [name for name, given in components.items() if isinstance(given, Recipe)]


def _stride(problem: Problem) -> int:
    """Return the most steps between recorded rows with which none that is measured is missed."""
    ticks = (problem.log.time - problem.grid.start) / problem.grid.step
    whole = np.round(ticks)
    return int(np.gcd.reduce(whole.astype(int))) if np.allclose(ticks, whole, 0, 1e-6) else 1
