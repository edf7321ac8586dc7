"""The best fit of a model's parameters, and the errors that it leaves."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from plantloop.control.calibration.density import Density, density_of, first_scaling
from plantloop.control.calibration.errors import Errors
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.priors import Priors
from plantloop.control.calibration.problem import Problem
from plantloop.control.calibration.runs import Simulator

_FINEST_NOISE = 1e-3  # of the measurements' SD: data that a model made would drive σ to zero
_MOST_ROUNDS = 8
_MOST_STEPS = 40
_SETTLED = 0.1  # change of log σ in a round
_RIVAL = 4.0  # in log p, below the best
_MOST_WORSE = 1.05  # RMSE of the AR(1) fit, over that of least squares


@dataclass(frozen=True, eq=False)
class Fit:
    """A peak of the posterior. `slopes` are those of the signals by z, [rows, parameters]."""

    problem: Problem
    errors: list[Errors]
    z: Array
    signals: Array
    slopes: Array

    @property
    def residuals(self) -> list[Array]:
        return self.problem.split(self.problem.measured - self.signals)

    @property
    def noise(self) -> list[tuple[float, float]]:
        """σ and ρ of each series."""
        return [each.estimate(r) for each, r in zip(self.errors, self.residuals, strict=True)]

    def whiten(self, rows: Array, noise: Sequence[tuple[float, float]]) -> Array:
        """Scale residuals or slopes so that −½ their squares are their part of log p."""
        series = zip(self.errors, self.problem.split(rows), noise, strict=True)
        return np.concatenate(
            [e.whiten(r, rho) * math.sqrt(e.weight) / sigma for e, r, (sigma, rho) in series]
        )

    def density(self, sums: Callable[..., Sequence[Any]], data: Sequence[Array]) -> Density:
        """Return the posterior around here; `sums` and `data` are as for `density_of`."""
        priors, start = dict(self.problem.priors.by_name), list(self.z)
        for series, errors, r in zip(self.problem.series, self.errors, self.residuals, strict=True):
            suffix = f"({series.signal})" * (len(self.errors) > 1)
            priors |= {name + suffix: prior for name, prior in errors.priors().items()}
            start += errors.start(r)
        factor = first_scaling(self.whiten(self.slopes, self.noise), self.errors)
        return density_of(
            Priors(priors), self.errors, sums, data, np.array(start), factor
        ).rounded()


class Search(NamedTuple):
    fit: Fit  # the peak of the posterior, with errors that suit it
    best: Array  # z of the values to simulate with
    rivals: list[Array]  # z of the other searches that ended as well


def best_fit(problem: Problem, simulate: Simulator, starts: Array, moving: Sequence[int]) -> Search:
    """Descend from each start by least squares, and choose the errors from the residuals."""
    settings, plain = problem.settings, []
    for series in problem.series:
        spread, time = float(series.values[: series.fitted].std()), series.time[: series.fitted]
        plain.append(Errors(time, settings.noise_scale or spread, _FINEST_NOISE * spread))
    fits = []
    for start in starts:
        z = np.where(np.isin(np.arange(len(start)), moving), start, 0.0)
        if np.isfinite(signals := simulate(z[None])[0]).all():
            slopes = np.zeros((len(signals), len(z)))
            fits.append(_descend(Fit(problem, plain, z, signals, slopes), simulate, moving))
    best = min(fits, key=lambda fit: _cost(fit, plain))

    pairs = list(zip(plain, best.residuals, strict=True))
    correlated = [replace(e, correlated=e.shows_correlation(r, settings.errors)) for e, r in pairs]
    if not any(errors.correlated for errors in correlated):
        return Search(best, best.z, _rivals(fits, best, plain))
    fewer = [e.as_fewer_rows(r) for e, r in zip(correlated, best.residuals, strict=True)]
    rivals = _rivals(fits, best, fewer)
    fit = _descend(replace(best, errors=correlated), simulate, moving)
    # AR(1) errors make a fit care for the next row. A model that lacks some physics then gives up
    # following the log, which is what it is for.
    sizes = zip(fit.residuals, best.residuals, strict=True)
    worse = any(np.linalg.norm(new) > _MOST_WORSE * np.linalg.norm(old) for new, old in sizes)
    if worse and settings.errors == "auto":
        return Search(_descend(replace(best, errors=fewer), simulate, moving), best.z, rivals)
    return Search(fit, fit.z, rivals)


def _cost(fit: Fit, errors: Sequence[Errors]) -> float:
    """Return −log p for independent errors of the best size."""
    pairs = zip(errors, fit.residuals, strict=True)
    logs = (e.weight * len(r) * math.log(e.estimate(r)[0]) for e, r in pairs)
    return sum(logs) + float(fit.z @ fit.z) / 2


def _rivals(fits: list[Fit], best: Fit, errors: Sequence[Errors]) -> list[Array]:
    return [fit.z for fit in fits if _cost(fit, errors) < _cost(best, errors) + _RIVAL]


def _descend(fit: Fit, simulate: Simulator, moving: Sequence[int]) -> Fit:
    """Fit the parameters for the noise as it seems, in turn, until that no longer changes."""
    for _ in range(_MOST_ROUNDS):
        before, fit = fit.noise, _least_squares(fit, simulate, moving)
        changes = (math.log(old[0] / new[0]) for old, new in zip(before, fit.noise, strict=True))
        if max(map(abs, changes)) < _SETTLED:
            break
    return fit


def _least_squares(fit: Fit, simulate: Simulator, moving: Sequence[int]) -> Fit:
    from scipy.optimize import least_squares

    noise, axes = fit.noise, np.eye(len(fit.z))[moving]
    tried, kept = fit, fit

    def residuals(step: Array) -> Array:
        nonlocal tried
        z = fit.z + step @ axes
        tried = replace(fit, z=z, signals=simulate(z[None])[0]) if step.any() else fit
        with np.errstate(all="ignore"):
            misses = fit.whiten(tried.signals - fit.problem.measured, noise)
        return np.concatenate([np.where(np.abs(misses) < 1e100, misses, np.nan), z[moving]])

    def jacobian(_: Array) -> Array:
        """It is asked for at each point that is accepted, right after its residuals."""
        nonlocal kept
        slopes = simulate.slopes(tried.z, tried.signals, moving)
        slopes = np.where(np.isfinite(slopes), slopes, 0.0)
        kept = replace(tried, slopes=slopes @ axes)
        return np.vstack([fit.whiten(slopes, noise), np.eye(len(moving))])

    enough = 0.02 / len(fit.signals)  # a hundredth in log p
    least_squares(residuals, np.zeros(len(moving)), jacobian, ftol=enough, max_nfev=_MOST_STEPS)
    return kept
