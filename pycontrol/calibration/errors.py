"""Gaussian errors, independent or autocorrelated: e[k] = ρ e[k−1] + σ ε[k].

Across a gap of g usual steps the correlation is φ = ρ^g, and the first error of a series has the
stationary variance σ²/(1 − ρ²). Rows with like gaps share their φ, so the likelihood needs only
three sums for each kind of gap.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from statistics import NormalDist
from typing import Any, Literal

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from plantloop.control.calibration.log import usual_step
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.priors import Prior

Choice = Literal["auto", "independent", "ar1"]

_UNRELATED = 1e9  # steps before the first row
_SIGNIFICANT = 2.0  # standard errors of the autocorrelation
_KINDS_AN_OCTAVE = 2
_FEWEST_INDEPENDENT = 10  # rows
_UNIT = NormalDist()


@dataclass(frozen=True, eq=False)
class Errors:
    """The errors of one measured series."""

    time: Array
    scale: float  # of the half-Cauchy prior of σ
    floor: float = 0.0  # below which σ is not believed
    known: bool = False  # σ is `scale`
    correlated: bool = False
    weight: float = 1.0  # what one row counts for

    def priors(self) -> dict[str, Prior]:
        sigma = {} if self.known else {"sigma": Prior("halfcauchy", self.floor, self.scale)}
        return {**sigma, **({"rho": Prior("uniform", 0.0, 1.0)} if self.correlated else {})}

    def unpack(self, values: Any) -> tuple[Any, Any]:
        """Return σ and ρ from the values of `priors`."""
        sigma = self.scale if self.known else values[0]
        return sigma, values[int(not self.known)] if self.correlated else 0.0

    def autocorrelation(self, residuals: Array) -> float:
        """Estimate ρ from the rows that follow each other without a gap."""
        close = (np.diff(self.time) < 1.5 * usual_step(self.time)) & (np.diff(self.time) > 0)
        later, earlier = residuals[1:][close], residuals[:-1][close]
        size = (later @ later + earlier @ earlier) / 2
        return float(later @ earlier / size) if size > len(later) * self.floor**2 else 0.0

    def shows_correlation(self, residuals: Array, choice: Choice) -> bool:
        if choice != "auto":
            return choice == "ar1"
        return self.autocorrelation(residuals) > _SIGNIFICANT / math.sqrt(len(residuals))

    def as_fewer_rows(self, residuals: Array) -> Errors:
        """Return independent errors that tell as much of a slow effect as these do."""
        rho = self.estimate(residuals)[1]
        weight = max((1 - rho) / (1 + rho), _FEWEST_INDEPENDENT / len(residuals))
        return replace(self, correlated=False, weight=min(weight, 1.0))

    def estimate(self, residuals: Array) -> tuple[float, float]:
        """Return σ and ρ that suit some residuals."""
        rho = min(max(self.autocorrelation(residuals), 0.05), 0.999) if self.correlated else 0.0
        sigma = math.hypot(math.sqrt(np.mean(self.whiten(residuals, rho) ** 2)), self.floor)
        return self.scale if self.known else sigma, rho

    def start(self, residuals: Array) -> list[float]:
        """Return the z of `priors` for `estimate`."""
        sigma, rho = self.estimate(residuals)
        share = math.atan(max(sigma - self.floor, 0.01 * sigma) / self.scale) * 2 / math.pi
        shares = [share] * (not self.known) + [rho] * self.correlated
        return [_UNIT.inv_cdf(min(max(share, 1e-12), 1 - 1e-12)) for share in shares]

    def whiten(self, residuals: Array, rho: float) -> Array:
        """Return σ ε from e, along the first axis."""
        if not rho:
            return residuals
        gaps, kinds = self._gaps
        phi = (rho**gaps)[kinds].reshape(-1, *[1] * (residuals.ndim - 1))
        fresh = residuals - phi * np.roll(residuals, 1, axis=0)
        return np.asarray(fresh * np.sqrt((1 - rho**2) / (1 - phi**2)))

    def sums(self, residuals: Any) -> Any:
        """Return Σe[k]², Σe[k]e[k−1] and Σe[k−1]² for each kind of gap, from a CasADi column."""
        if not self.correlated:
            return ca.sumsqr(residuals)
        gaps, kinds = self._gaps
        pattern = ca.Sparsity.triplet(len(gaps), len(kinds), kinds.tolist(), [*range(len(kinds))])
        member, before = ca.DM(pattern, 1.0), ca.vertcat(0, residuals[:-1])
        return ca.vertcat(*(member @ p for p in (residuals**2, residuals * before, before**2)))

    def grams(self, basis: Array) -> Array:
        """Return the stacked matrices G with which each of `sums` is fᵀGf, where e = basis f."""
        if not self.correlated:
            return np.asarray(basis.T @ basis)
        gaps, kinds = self._gaps
        before = np.roll(basis, 1, axis=0)
        pairs = ((basis, basis), (basis, before), (before, before))
        rows = [kinds == kind for kind in range(len(gaps))]
        return np.vstack([left[row].T @ right[row] for left, right in pairs for row in rows])

    def log_likelihood(self, sums: Any, values: Any) -> Any:
        """Return it up to a constant, for CasADi symbols of `sums` and of the `priors`' values."""
        sigma, rho = self.unpack(values)
        total = -len(self.time) * ca.log(sigma)
        if not self.correlated:
            return self.weight * (total - sums / (2 * sigma**2))
        gaps, kinds = self._gaps
        phi = ca.exp(ca.DM(gaps) * ca.log(rho))
        growth = (1 - phi**2) / (1 - rho**2)
        now, both, before = ca.vertsplit(sums, len(gaps))
        squares = ca.sum1((now - 2 * phi * both + phi**2 * before) / growth)
        spread = ca.dot(ca.DM(np.bincount(kinds).astype(float)), ca.log(growth))
        return total - spread / 2 - squares / (2 * sigma**2)

    @cached_property
    def _gaps(self) -> tuple[Array, NDArray[np.intp]]:
        """The mean length of each kind of gap, in usual steps, and the kind before each row."""
        steps = np.diff(self.time) / usual_step(self.time)
        steps = np.concatenate([[_UNRELATED], np.where(steps > 0, np.maximum(steps, 0.01), 1)])
        kinds = np.unique(np.round(_KINDS_AN_OCTAVE * np.log2(steps)), return_inverse=True)[1]
        return np.bincount(kinds, steps) / np.bincount(kinds), kinds


def quadratic_forms(grams: Any, features: Any) -> Any:
    """Return fᵀGf for each of the stacked `grams`."""
    return ca.reshape(grams @ features, features.numel(), -1).T @ features


def split_values(errors: Sequence[Errors], values: Any) -> list[Any]:
    """Share out the values of several series' `priors`."""
    ends = np.cumsum([0, *(len(each.priors()) for each in errors)]).tolist()
    return [values[first:last] for first, last in pairwise(ends)]
