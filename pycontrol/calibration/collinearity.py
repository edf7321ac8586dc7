"""Screening inputs by their variance inflation factors."""

import math
from dataclasses import dataclass

import numpy as np

from plantloop.control.calibration.matrix import Array, Inputs, matrix_of

_EXACT = 1e10  # beyond it, a factor is rounding error


@dataclass(frozen=True)
class Screening:
    """The factors of the inputs that stay, and of the others when they went, in that order."""

    kept: dict[str, float]
    dropped: dict[str, float]


def screen(inputs: Inputs, limit: float = 10.0) -> Screening:
    """Drop the input with the worst factor, and repeat until none is above `limit`.

    VIFⱼ = 1/(1 − Rⱼ²), where input j is regressed on the others and an intercept. An input that
    the others give exactly goes under any limit. Of equals, the later one goes.
    """
    names, x = matrix_of(inputs)
    correlation = np.atleast_2d(np.corrcoef(x, rowvar=False))
    dropped: dict[str, float] = {}
    while True:
        factors = _factors(correlation)
        worst = int(np.flatnonzero(factors >= factors.max() * (1 - 1e-9))[-1])
        if len(names) == 1 or (factors[worst] <= limit and factors[worst] < math.inf):
            return Screening(dict(zip(names, factors.tolist(), strict=True)), dropped)
        dropped[names.pop(worst)] = float(factors[worst])
        correlation = np.delete(np.delete(correlation, worst, 0), worst, 1)


def _factors(correlation: Array) -> Array:
    """They are the diagonal of the inverse, which eigenvalues give for a singular matrix too."""
    values, vectors = np.linalg.eigh(correlation)
    factors = (vectors**2 / np.maximum(values, 1e-15)).sum(axis=1)
    return np.where(factors > _EXACT, np.inf, factors)
