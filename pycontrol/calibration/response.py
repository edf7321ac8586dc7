"""The posterior of a black box, through a polynomial that is refined until real runs agree.

Each row's signal is a polynomial of the parameters, so the likelihood's sums are quadratic forms
of its terms, and a gradient costs the same for any length of log.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import casadi as ca
import numpy as np

from plantloop.control.calibration.checking import GOOD_MATCH, Checked, check
from plantloop.control.calibration.density import Density, laplace_factor
from plantloop.control.calibration.errors import quadratic_forms
from plantloop.control.calibration.fitting import Fit
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.priors import Priors
from plantloop.control.calibration.ridges import sample_along_ridges
from plantloop.control.calibration.runs import Runs

_MOST_ROUNDS = 5
_MOST_TERMS = 130  # past the second degree
_RUNS_A_TERM = 2
_FEWEST_RUNS = 24  # in a round
_WIDER = 1.4  # than the posterior, the runs are spread
_WIDE_MISS = 10.0  # in log p; the calibration fails well below it
_GLANCE = {"chains": 2, "tune": 60, "draws": 60}


@dataclass(frozen=True, eq=False)
class Response:
    """The signals at the fitted rows are `terms(values)` times `coefficients`."""

    priors: Priors
    terms: ca.Function
    coefficients: Array  # [terms, rows]

    def __call__(self, points: Array) -> Array:
        return _at(self.terms, self.priors.values(points)) @ self.coefficients

    def density(self, fit: Fit) -> Density:
        basis = -self.coefficients.T
        basis[:, 0] += fit.problem.measured
        series = zip(fit.errors, fit.problem.split(basis), strict=True)

        def sums(values: Any, *grams: Any) -> list[Any]:
            terms = self.terms(values)
            return [quadratic_forms(gram, terms) for gram in grams]

        return fit.density(sums, [errors.grams(own) for errors, own in series])


def sample_response(
    fit: Fit, runs: Runs, moving: Sequence[int], tell: Callable[[str], None]
) -> Checked:
    """Return the first posterior with which real runs agree, or else the nearest to that."""
    problem, degree, tried = fit.problem, 2, list[Checked]()
    random = np.random.default_rng(problem.settings.seed)
    factor = laplace_factor(fit.whiten(fit.slopes, fit.noise))
    cloud = fit.z + random.standard_normal((4000, len(fit.z))) @ factor.T
    points, signals = fit.z[None], fit.signals[None]
    for number in range(1, _MOST_ROUNDS + 1):
        tell(f"Sampling the posterior on a surrogate, round {number}")
        count = max(_RUNS_A_TERM * math.comb(len(moving) + degree, degree), _FEWEST_RUNS)
        fresh = fit.z + _WIDER * (random.choice(cloud, count, replace=len(cloud) < count) - fit.z)
        points, signals = np.vstack([points, fresh]), np.vstack([signals, runs(fresh)])
        response = _fitted(fit, moving, degree, cloud, points, signals)
        density = response.density(fit)
        # After a wide miss, a few draws tell whether this polynomial is worth sampling in full.
        stages = [problem.settings]
        if tried and tried[-1].mismatch > _WIDE_MISS:
            stages.insert(0, problem.settings.replace(**_GLANCE))
        for settings in stages:
            posterior = sample_along_ridges(density, settings)
            found = check(posterior, density.centre, fit, response, runs)
            if found.mismatch > _WIDE_MISS:
                break
        tried.append(found)
        if found.mismatch <= GOOD_MATCH:
            break
        points = np.vstack([points, found.points])
        signals = np.vstack([signals, found.signals[:, problem.fitted]])
        if found is min(tried, key=lambda each: each.mismatch):
            cloud = found.posterior.z[:, :, : len(fit.z)].reshape(-1, len(fit.z))
            fit = replace(fit, z=found.peak, signals=response(found.peak[None])[0])
        degree += math.comb(len(moving) + degree + 1, degree + 1) <= _MOST_TERMS
    return min(tried, key=lambda each: each.mismatch)


def _fitted(
    fit: Fit, moving: Sequence[int], degree: int, cloud: Array, points: Array, signals: Array
) -> Response:
    """Fit the runs by least squares, those near the `cloud` and the log above all."""
    priors, ran = fit.problem.priors, np.isfinite(signals).all(axis=1)
    values, signals = priors.values(points[ran]), signals[ran]
    # In logarithms, parameters that act as a product or a ratio trade off along a straight line.
    symbols, kinds = ca.SX.sym("values", len(priors)), list(priors.by_name.values())
    axes = ca.vertcat(*(ca.log(symbols[i]) if kinds[i].positive else symbols[i] for i in moving))
    spots = _at(ca.Function("axes", [symbols], [axes]), priors.values(cloud))
    centre, sizes = spots.mean(axis=0), spots.std(axis=0) + 1e-14 * np.abs(spots).max(axis=0)
    spreads, directions = np.linalg.eigh(np.atleast_2d(np.cov((spots - centre).T / sizes[:, None])))
    rounding = (directions / np.sqrt(np.maximum(spreads, 1e-12))).T / sizes
    local = ca.vertsplit(ca.DM(rounding) @ (axes - centre))
    products = [
        math.prod(factors, start=ca.SX(1))
        for order in range(degree + 1)
        for factors in combinations_with_replacement(local, order)
    ]
    terms = ca.Function("terms", [symbols], [ca.vertcat(*products)], {"cse": True})
    design = _at(terms, values)
    away = (fit.whiten((signals - fit.signals).T, fit.noise) ** 2).sum(axis=0)
    away = np.maximum(away, (design[:, 1 : len(moving) + 1] ** 2).sum(axis=1))
    weights = (1 + away[:, None] / (4 * len(moving))) ** (-(degree + 1) / 2)
    coefficients = np.linalg.lstsq(weights * design, weights * (signals - fit.signals))[0]
    coefficients[0] += fit.signals
    return Response(priors, terms, coefficients)


def _at(function: ca.Function, rows: Array) -> Array:
    return np.asarray(function.map(len(rows))(rows.T).full().T)
