"""Bayesian calibration of a linear relation, and of the inputs' own averages."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from plantloop.control.calibration.density import density_of, first_scaling
from plantloop.control.calibration.errors import Errors, quadratic_forms
from plantloop.control.calibration.matrix import Array, Inputs, matrix_of, vector_of
from plantloop.control.calibration.posterior import Posterior
from plantloop.control.calibration.priors import Prior, Priors
from plantloop.control.calibration.sampling import Sampling, sample
from plantloop.fmu.errors import InputError, suggestion

NormalPriors = Mapping[str, tuple[float, float]]

_FINEST_NOISE = 1e-6  # of the target's SD: an exact relation would drive σ to zero


def calibrate_linear(
    inputs: Inputs,
    target: ArrayLike,
    *,
    priors: NormalPriors | None = None,
    noise_scale: float | None = None,
    sigma: float | None = None,
    standardise: bool = False,
    time: ArrayLike | None = None,
    **sampling: Any,
) -> Posterior:
    """Sample the posterior of y = intercept + Σ slopeⱼ xⱼ + e by NUTS.

    Parameters
    ----------
    priors
        (mean, SD) of the normal prior of an input's slope, or of "intercept". By default a slope
        has mean 0, and an SD with which one SD of its input spans the target's range.
    noise_scale
        Of the half-Cauchy prior of σ. By default the target's SD.
    sigma
        σ itself, if it is known.
    standardise
        Give the slopes for one SD of each input, and the intercept at the inputs' means.
    time
        Of each row, so that autocorrelated errors fade across gaps.
    sampling
        The keys of `Sampling`.
    """
    names, x = matrix_of(inputs)
    y = vector_of("The target", target, len(x))
    if standardise:
        x = (x - x.mean(axis=0)) / x.std(axis=0)
    widths = np.ptp(y) / x.std(axis=0)
    usual = {
        _unused("intercept", names): (y.mean(), np.ptp(y) + widths @ np.abs(x.mean(axis=0))),
        **{name: (0.0, width) for name, width in zip(names, widths, strict=True)},
    }
    errors = _errors(y, time, noise_scale, sigma)
    design = np.column_stack([np.ones(len(y)), x])
    return _regress(_normals(usual, priors), {"": (design, y, errors)}, Sampling(**sampling))


def calibrate_averages(
    inputs: Inputs,
    *,
    priors: NormalPriors | None = None,
    noise_scale: float | None = None,
    time: ArrayLike | None = None,
    **sampling: Any,
) -> Posterior:
    """Sample the posterior of each input's own average: xⱼ = μⱼ + eⱼ.

    The keys are those of `calibrate_linear`. By default a prior is centred on its input's range,
    which is its SD too.
    """
    names, x = matrix_of(inputs)
    usual, series = {}, {}
    for name, column, unit in zip(names, x.T, np.eye(len(names)), strict=True):
        usual[name] = (column.min() + np.ptp(column) / 2, np.ptp(column))
        errors = _errors(column, time, noise_scale, None)
        series[f"({name})"] = (np.broadcast_to(unit, x.shape), column, errors)
    return _regress(_normals(usual, priors), series, Sampling(**sampling))


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _errors(y: Array, time: ArrayLike | None, scale: float | None, sigma: float | None) -> Errors:
    if not all(value is None or 0 < value < np.inf for value in (scale, sigma)):
        raise InputError("'noise_scale' and 'sigma' must be positive numbers.")
    times = np.arange(len(y), dtype=float) if time is None else vector_of("The time", time, len(y))
    spread = float(y.std())
    return Errors(times, sigma or scale or spread, _FINEST_NOISE * spread, known=bool(sigma))


def _normals(usual: Mapping[str, Any], given: NormalPriors | None) -> dict[str, Prior]:
    for name, (mean, sd) in (given or {}).items():
        if name not in usual:
            raise InputError(f"{name!r} has a prior, but is no input. {suggestion(name, usual)}")
        if not (np.isfinite(mean) and 0 < sd < np.inf):
            raise InputError(f"The prior of {name!r} needs a finite mean and a positive SD.")
    pairs = {**usual, **(given or {})}
    return {name: Prior("normal", float(mean), float(sd)) for name, (mean, sd) in pairs.items()}


def _regress(
    priors: dict[str, Prior], series: Mapping[str, tuple[Array, Array, Errors]], settings: Sampling
) -> Posterior:
    """The rows are summed once, so a gradient costs the same for any number of them."""
    means, widths = np.array([(prior.a, prior.b) for prior in priors.values()]).T
    design = np.vstack([x * widths / errors.scale for x, _, errors in series.values()])
    wanted = np.concatenate([(y - x @ means) / errors.scale for x, y, errors in series.values()])
    z = np.linalg.lstsq(design, wanted)[0]
    best = means + widths * z

    everything, all_errors, grams, slopes, start = dict(priors), [], [], [], list(z)
    for suffix, (x, y, errors) in series.items():
        residuals = y - x @ best
        errors = replace(errors, correlated=errors.shows_correlation(residuals, settings.errors))
        for name, prior in errors.priors().items():
            everything[_unused(name + suffix, list(everything))] = prior
        sigma, rho = errors.estimate(residuals)
        all_errors.append(errors)
        grams.append(errors.grams(np.column_stack([residuals, -x])))
        slopes.append(errors.whiten(x * widths, rho) / sigma)
        start += errors.start(residuals)

    def sums(values: Any, *symbols: Any) -> list[Any]:
        return [quadratic_forms(gram, ca.vertcat(1, values - best)) for gram in symbols]

    factor = first_scaling(np.vstack(slopes), all_errors)
    density = density_of(Priors(everything), all_errors, sums, grams, np.array(start), factor)
    return sample(density.rounded(), settings)
