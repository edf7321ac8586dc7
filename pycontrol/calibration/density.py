"""A log-posterior and its gradient, in coordinates that make it nearly round."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import casadi as ca
import numpy as np

from plantloop.control.calibration.errors import Errors, split_values
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.priors import Priors

Evaluate = Callable[[Array], tuple[float, Array]]

_MOST_UNROLLED = 1_000  # numbers of data, below which scalar code is the faster
_PROBE = 0.5  # of the curvature, in standard deviations


@dataclass(frozen=True, eq=False)
class Density:
    """`function` maps (u, centre, factor, *data) to log p and its slopes; z = centre + factor u."""

    priors: Priors
    function: ca.Function
    data: Sequence[Array]
    centre: Array
    factor: Array
    unwarp: ca.Function | None = None  # if given, it maps centre + factor u to z

    def z(self, u: Array) -> Array:
        points = self.centre + u @ self.factor.T
        if self.unwarp is None:
            return points
        rows = points.reshape(-1, len(self.centre))
        return np.asarray(self.unwarp.map(len(rows))(rows.T)[0].full().T).reshape(points.shape)

    def evaluator(self) -> Evaluate:
        """Return a function for one thread, which reuses its gradient's array.

        An ordinary CasADi call takes longer than most of these functions do.
        """
        buffer, trigger = self.function.buffer()
        u, value, gradient = np.zeros(len(self.centre)), np.zeros(1), np.zeros(len(self.centre))
        constants = [np.ravel(each, "F") for each in (self.centre, self.factor, *self.data)]
        for place, argument in enumerate([u, *constants]):
            buffer.set_arg(place, argument.data)
        buffer.set_res(0, value.data)
        buffer.set_res(1, gradient.data)

        def evaluate(point: Array, _alive: Any = (buffer, constants)) -> tuple[float, Array]:
            u[:] = point
            trigger()
            found = value.item()
            return found if found == found else -math.inf, gradient

        return evaluate

    def rounded(self) -> Density:
        """Move the centre to the peak, and scale by the curvature there."""
        from scipy.optimize import minimize

        evaluate, size = self.evaluator(), len(self.centre)

        def loss(u: Array) -> tuple[float, Array]:
            value, gradient = evaluate(u)
            usable = math.isfinite(value) and np.isfinite(gradient).all()
            return (-value, -gradient) if usable else (1e30, np.zeros(size))

        peak = minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B").x
        steps = _PROBE * np.eye(size)
        hessian = np.array([loss(peak + s)[1] - loss(peak - s)[1] for s in steps]) / (2 * _PROBE)
        values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
        # The scaling that it came with is a fair guess, and overrules a wild curvature.
        factor = self.factor @ vectors / np.sqrt(np.clip(values, 1e-2, 1e2))
        return replace(self, centre=self.z(peak), factor=factor)


def density_of(
    priors: Priors,
    errors: Sequence[Errors],
    sums: Callable[..., Sequence[Any]],
    data: Sequence[Array],
    centre: Array,
    factor: Array,
) -> Density:
    """Build the posterior of some parameters, followed in `priors` by those of the `errors`.

    `sums(parameters, *data)` returns what `Errors.sums` does for each series.
    """
    size = len(priors)
    count = size - sum(len(each.priors()) for each in errors)
    u, shift, scale = ca.MX.sym("u", size), ca.MX.sym("c", size), ca.MX.sym("f", size, size)
    symbols = [ca.MX.sym("data", *each.shape) for each in data]
    z = shift + scale @ u
    values = priors.function(z)
    parts = split_values(errors, values[count:])
    series = zip(errors, sums(values[:count], *symbols), parts, strict=True)
    total = sum(each.log_likelihood(found, own) for each, found, own in series) - ca.sumsqr(z) / 2
    results = [total, ca.densify(ca.gradient(total, u))]
    function = ca.Function("density", [u, shift, scale, *symbols], results)
    compiled = any(part.is_a("External", True) for part in function.find_functions())
    if not compiled and sum(each.size for each in data) <= _MOST_UNROLLED:
        function = function.expand()
    return Density(priors, function, data, centre, factor)


def first_scaling(slopes: Array, errors: Sequence[Errors]) -> Array:
    """Guess `factor` from the slopes by z of the residuals, whitened and divided by σ."""
    from scipy.linalg import block_diag

    noise = [0.5 / math.sqrt(e.weight * len(e.time)) for e in errors for _ in e.priors()]
    return np.asarray(block_diag(laplace_factor(slopes), np.diag(noise)), dtype=float)


def laplace_factor(slopes: Array) -> Array:
    """Return F with F Fᵀ = (JᵀJ + I)⁻¹, the Gauss-Newton covariance of z."""
    stacked = np.vstack([slopes, np.eye(slopes.shape[1])])
    _, sizes, directions = np.linalg.svd(stacked, full_matrices=False)
    return np.asarray(directions.T / sizes, dtype=float)
