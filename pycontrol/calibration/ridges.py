"""Coordinates in which parameters that undo each other trade off along a straight line.

In z such a ridge bends wherever a prior is a range, and NUTS then crawls along it. It is straight
in the values if they act as a sum, and in their logarithms if they act as a product or a ratio.
There the ends of a range are walls, at which a trajectory stops.
"""

import math
from dataclasses import replace
from typing import Any

import casadi as ca
import numpy as np

from plantloop.control.calibration.density import Density
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.posterior import MOST_DIVERGENT, Posterior
from plantloop.control.calibration.priors import Prior, Priors
from plantloop.control.calibration.sampling import Sampling, sample

_TRIAL = {"chains": 4, "tune": 40, "draws": 40}
_EASY_STEPS = 15  # in a trajectory; a round posterior takes half as many


def sample_along_ridges(density: Density, settings: Sampling) -> Posterior:
    """Sample a density; in such coordinates, if a short trial finds it hard going."""
    if any(prior.is_range for prior in density.priors.by_name.values()):
        trial = sample(density, settings.replace(**_TRIAL))
        if trial.statistics["n_steps"].mean() > _EASY_STEPS or trial.divergent > MOST_DIVERGENT:
            found = sample(_straightened(density, np.vstack(list(trial.z))), settings)
            if found.converged:
                return found
    return sample(density, settings)


def _straightened(density: Density, z: Array) -> Density:
    """Return the density in whichever of the two makes some draws [draws, z] the more normal."""
    found = [_in(density, z, logarithms) for logarithms in (True, False)]
    return min(found, key=lambda pair: pair[0])[1]


def _in(density: Density, z: Array, logarithms: bool) -> tuple[float, Density]:
    """Return the entropy, in z, of a normal distribution fitted there; and the density."""
    size = len(density.priors)
    w, unwarp = _warped(density.priors, z, logarithms)
    sizes = w.std(axis=0) + 1e-14 * np.abs(w).max(axis=0)
    spreads, directions = np.linalg.eigh(np.cov((w / sizes).T))
    factor = sizes[:, None] * directions * np.sqrt(np.maximum(spreads, 1e-14))
    stretch = unwarp.map(len(w))(w.T)[1].full()
    entropy = np.linalg.slogdet(factor)[1] + stretch[np.isfinite(stretch)].mean()

    u, shift, scale, *data = (ca.MX.sym("x", each.sparsity()) for each in density.function.mx_in())
    point = shift + scale @ u
    own, log_slope = unwarp(point)
    value, by_z = density.function(own, np.zeros(size), np.eye(size), *data)
    gradient = ca.jtimes(own, u, by_z, True) + ca.gradient(log_slope, u)
    function = ca.Function("straight", [u, shift, scale, *data], [value + log_slope, gradient])
    if density.function.is_a("SXFunction"):
        function = function.expand()
    keys = {"function": function, "centre": w.mean(axis=0), "factor": factor, "unwarp": unwarp}
    return float(entropy), replace(density, **keys)


def _warped(priors: Priors, z: Array, logarithms: bool) -> tuple[Array, ca.Function]:
    """Return the draws as w, and the function w → (z, log |dz/dw|)."""
    w, values, symbols = z.copy(), priors.values(z), ca.SX.sym("w", len(priors))
    own = ca.vertsplit(symbols)
    for k, prior in enumerate(priors.by_name.values()):
        if prior.is_range:
            logarithm = logarithms and prior.a >= 0
            w[:, k] = np.log(np.maximum(values[:, k], 1e-300)) if logarithm else values[:, k]
            own[k] = _z_of(prior, ca.exp(own[k]) if logarithm else own[k])
    back = ca.vertcat(*own)
    log_slope = ca.sum1(ca.log(ca.diag(ca.jacobian(back, symbols))))
    return w, ca.Function("unwarp", [symbols], [back, log_slope])


def _z_of(prior: Prior, value: Any) -> Any:
    """NaN outside the range."""
    if prior.kind == "uniform":
        share = (value - prior.a) / (prior.b - prior.a)
    else:
        share = ca.log(value / prior.a) / math.log(prior.b / prior.a)
    return math.sqrt(2) * ca.erfinv(2 * share - 1)
