"""Solving r(z) = 0 nearest to a start, with more or fewer equations than unknowns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from plantloop.dynamics.point import Array

_MOST_ITERATIONS = 100
_HALVINGS = 30
_RESTART_SPREADS = (1e-2, 0.1, 0.1, 1.0, 1.0, 3.0)
_MOST_UNKNOWNS_RESTARTED = 200


@dataclass(frozen=True)
class Solution:
    """`misses` says how far each equation is from holding, as a distance in units of z."""

    z: Array
    misses: Array

    @property
    def miss(self) -> float:
        return float(np.nan_to_num(self.misses, nan=np.inf).max(initial=0.0))


@dataclass(frozen=True)
class Problem:
    """Equations in scaled unknowns, for which 0 is the start and 1 a large change.

    `residual` and `jacobian` return NaN where they are not defined.
    """

    residual: Callable[[Array], Array]
    jacobian: Callable[[Array], Array]
    lower: Array
    upper: Array
    tolerance: float

    def solves(self, solution: Solution) -> bool:
        return solution.miss <= self.tolerance

    def solve(self) -> Solution:
        """Return the solution within the bounds that is nearest to 0, or else the best attempt."""
        attempts = []
        for guess in self._guesses():
            attempts.append(self._descend(guess))
            if self.solves(attempts[-1]):
                return self._approach_start(attempts[-1])
        return min(attempts, key=lambda attempt: attempt.miss)

    def _guesses(self) -> Iterator[Array]:
        """The start itself may be singular, as an empty tank is."""
        size, random = len(self.lower), np.random.default_rng(0)
        yield np.clip(0.0, self.lower, self.upper)
        for spread in _RESTART_SPREADS if 0 < size <= _MOST_UNKNOWNS_RESTARTED else ():
            shift = spread * random.uniform(0.5, 1, size)
            for signed in (shift, -shift, shift * random.choice([-1, 1], size)):
                yield np.clip(signed, self.lower, self.upper)

    def _descend(self, z: Array) -> Solution:
        """Damped Newton iteration with the shortest step, each equation scaled by its slope."""
        r = self.residual(z)
        for _ in range(_MOST_ITERATIONS):
            if not r.any() or not np.isfinite(r).all():
                return Solution(z, np.abs(r))
            slopes, weights = self._scaled_jacobian(z)
            reached = Solution(z, np.abs(r * weights))
            if reached.miss <= 1e-5 * self.tolerance or not np.isfinite(slopes).all():
                break
            step = self._step(z, slopes, -r * weights)
            for length in 0.5 ** np.arange(1 if self.solves(reached) else _HALVINGS):
                trial = np.clip(z + length * step, self.lower, self.upper)
                trial_r = self.residual(trial)
                if _norm(trial_r * weights) < (1 - 1e-4 * length) * _norm(r * weights):
                    z, r = trial, trial_r
                    break
            else:
                break
        return reached

    def _approach_start(self, solution: Solution) -> Solution:
        """Slide along the solutions, if there are many, towards the start."""
        for _ in range(_MOST_ITERATIONS):
            z = solution.z
            if not z.any() or not np.isfinite(slopes := self._scaled_jacobian(z)[0]).all():
                break
            slide = self._step(z, slopes, np.zeros(len(slopes)), wish=-z)
            if _norm(slide) <= self.tolerance * max(1.0, _norm(z)):
                break
            for length in (1.0, 0.3, 0.1):
                trial = self._descend(np.clip(z + length * slide, self.lower, self.upper))
                if self.solves(trial) and _norm(trial.z) < _norm(z):
                    solution = trial
                    break
            else:
                break
        return solution

    def _scaled_jacobian(self, z: Array) -> tuple[Array, Array]:
        slopes = self.jacobian(z)
        sizes = np.linalg.norm(slopes, axis=1)
        # An equation that nothing moves counts as it is; an infinite slope must not hide a miss.
        weights = 1 / np.where((sizes > 0) & np.isfinite(sizes), sizes, 1.0)
        return slopes * weights[:, None], weights

    def _step(self, z: Array, slopes: Array, change: Array, wish: Array | None = None) -> Array:
        """Solve slopes @ step = change nearest to `wish`, holding what presses on a bound."""
        from scipy.linalg import lstsq

        moving = np.ones(len(z), bool)
        while True:
            step = np.zeros(len(z)) if wish is None else wish * moving
            if moving.any() and len(change):
                remaining = change - slopes @ step
                step[moving] += lstsq(slopes[:, moving], remaining, 1e-12, lapack_driver="gelsy")[0]
            pressing = ((z <= self.lower) & (step < 0)) | ((z >= self.upper) & (step > 0))
            if not pressing.any():
                return step
            moving &= ~pressing


def _norm(vector: Array) -> float:
    return float(np.linalg.norm(vector))
