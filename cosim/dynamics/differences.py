"""Jacobians by extrapolated differences."""

from collections.abc import Callable

import numpy as np

from plantloop.dynamics.point import Array

_LARGEST_STEP = 1e-3
_SHRINK = 4.0
_LEVELS = 12
_GOOD_ENOUGH = 1e-10


def difference_jacobian(function: Callable[[Array], Array], point: Array, scale: Array) -> Array:
    """Differentiate `function`, which may return NaN where it is not defined.

    The step shrinks until two extrapolations agree, so a poor `scale` costs time, not accuracy.
    """
    centre = function(point)
    columns = [
        _slope(lambda step, e=e: function(point + step * e), centre, _LARGEST_STEP * size)  # type: ignore[misc]
        for e, size in zip(np.eye(len(point)), np.maximum(scale, np.abs(point)), strict=True)
    ]
    return np.column_stack([np.zeros((len(centre), 0)), *columns])


def _slope(shifted: Callable[[float], Array], centre: Array, step: float) -> Array:
    best, least = np.full(len(centre), np.nan), np.full(len(centre), np.inf)
    coarse = previous = np.full(len(centre), np.nan)
    for _ in range(_LEVELS):
        fine = _difference(shifted, centre, step)
        estimate = fine + (fine - coarse) / (_SHRINK**2 - 1)
        rounding = 4 * np.finfo(float).eps * np.abs(centre) / step
        error = np.abs(estimate - previous) + rounding
        better = error < least
        best[better], least[better] = previous[better], error[better]
        if (least <= np.maximum(_GOOD_ENOUGH * np.abs(best), rounding)).all():
            break
        coarse, previous, step = fine, estimate, step / _SHRINK
    return best


def _difference(shifted: Callable[[float], Array], centre: Array, step: float) -> Array:
    """A difference of second order: central, or one-sided at the edge of the function's domain."""
    above, below = shifted(step), shifted(-step)
    if np.isfinite(above).all() == np.isfinite(below).all():
        return (above - below) / (2 * step)
    near, step = (above, step) if np.isfinite(above).all() else (below, -step)
    return (4 * near - shifted(2 * step) - 3 * centre) / (2 * step)
