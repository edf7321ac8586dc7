"""How well predictions match measurements, and the limits of ASHRAE Guideline 14."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_MONTH = 28 * 86_400.0


@dataclass(frozen=True)
class Scores:
    """With e = measured − predicted: RMSE = √mean(e²), CV(RMSE) = RMSE/|ȳ| and NMBE = mean(e)/ȳ.

    `cv_rmse` and `nmbe` are in percent, and NaN if ȳ is zero.
    """

    r2: float
    rmse: float
    cv_rmse: float
    nmbe: float

    def meets(self, limits: tuple[float, float]) -> bool:
        return self.cv_rmse <= limits[0] and abs(self.nmbe) <= limits[1]


def score(measured: ArrayLike, predicted: ArrayLike) -> Scores:
    """Compare two series of one length."""
    y = np.asarray(measured, dtype=float)
    error = y - np.asarray(predicted, dtype=float)
    rmse, mean, variance = math.sqrt(np.mean(error**2)), float(y.mean()), float(y.var())
    percent = 100 / mean if mean else math.nan
    r2 = 1 - rmse**2 / variance if variance else math.nan
    return Scores(r2, rmse, rmse * abs(percent), float(error.mean()) * percent)


def guideline_14(step: float) -> tuple[float, float]:
    """Return the most CV(RMSE) and |NMBE| in percent: monthly for such a step, else hourly."""
    return (15.0, 5.0) if step >= _MONTH else (30.0, 10.0)
