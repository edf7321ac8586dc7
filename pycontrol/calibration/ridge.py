"""Ridge regression on standardised inputs: the baseline, and the surrogate's linear part."""

import numpy as np

from plantloop.control.calibration.folds import Integers
from plantloop.control.calibration.matrix import Array, is_constant

_PENALTIES = 10.0 ** np.arange(-4, 4.1, 0.5)


def standard(values: Array) -> tuple[Array, Array]:
    """Return the mean and the SD of each column; for a constant one, 1."""
    constant = np.apply_along_axis(is_constant, 0, values)
    return values.mean(axis=0), np.where(constant, 1.0, values.std(axis=0))


def ridge(x: Array, y: Array, penalties: Array) -> tuple[Array, Array]:
    """For each α, minimise |y − b − x w|² + α|w|². Return w [inputs, α] and b [α]."""
    centre = x.mean(axis=0)
    values, vectors = np.linalg.eigh((x - centre).T @ (x - centre))
    projected = vectors.T @ ((x - centre).T @ (y - y.mean()))
    slopes = vectors @ (projected[:, None] / (values[:, None] + penalties))
    return slopes, y.mean() - centre @ slopes


def best_penalty(x: Array, y: Array, folds: Integers) -> Array:
    """Return the one α that predicts best across the folds."""
    misses = np.zeros(len(_PENALTIES))
    for fold in np.unique(folds):
        out = folds == fold
        slopes, offsets = ridge(x[~out], y[~out], _PENALTIES)
        misses += ((x[out] @ slopes + offsets - y[out, None]) ** 2).sum(axis=0)
    return _PENALTIES[[misses.argmin()]]


def baseline(x: Array, y: Array, folds: Integers) -> Array:
    """Predict each fold from the others, with α = 1."""
    predicted = np.empty(len(y))
    for fold in np.unique(folds):
        out = folds == fold
        mean, sd = standard(x[~out])
        slopes, offsets = ridge((x[~out] - mean) / sd, y[~out], np.ones(1))
        predicted[out] = ((x[out] - mean) / sd) @ slopes[:, 0] + offsets[0]
    return predicted
