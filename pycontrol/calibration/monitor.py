"""What a virtual sensor learns from held-out residuals: its interval, and when to raise a flag."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from plantloop.control.calibration.matrix import Array

LEVEL = 0.9  # of the interval
CLIP = 4.0  # scales: no single reading counts for more, so only a lasting residual tells
MEMORY = 12  # rows of the log, the time constant of the residual's running mean

_KNOTS = 4
_LEAST_SCALE = 0.2  # of the residuals' RMS
_RARE = 0.995  # quantile of the running mean on the training log
_HEADROOM = 1.25
_MOST_THRESHOLD = 0.9 * CLIP
_MARGIN = 0.1  # of an input's range, on either side


def scale_at(weights: Mapping[str, Any], estimate: Any, limit: Any) -> Any:
    """Interpolate the residuals' RMS at an estimate. `limit(x, low, high)` is a library's clip."""
    knots, scales = weights["knots"], weights["scales"]
    scale = scales[0]
    for k in range(_KNOTS - 1):
        share = limit((estimate - knots[k]) / (knots[k + 1] - knots[k]), 0, 1)
        scale = scale + share * (scales[k + 1] - scales[k])
    return scale


def learn_monitor(x: Array, measured: Array, held_out: Array) -> dict[str, Array]:
    """Return the sensor's weights beyond those of its ensemble."""
    from scipy.signal import lfilter

    residuals, finest = measured - held_out, 1e-3 * measured.std()
    knots = np.linspace(held_out.min(), held_out.max() + finest, _KNOTS)
    nearness = np.array([np.interp(held_out, knots, unit) for unit in np.eye(_KNOTS)])
    overall = np.mean(residuals**2) + finest**2
    # One imaginary row of the usual size stands in at a knot that has no rows near it.
    scales = np.sqrt((nearness @ residuals**2 + overall) / (nearness.sum(axis=1) + 1))
    weights = {"knots": knots, "scales": np.maximum(scales, _LEAST_SCALE * math.sqrt(overall))}
    scaled = residuals / scale_at(weights, held_out, np.clip)

    keep = math.exp(-1 / MEMORY)
    drift = lfilter([1 - keep], [1, -keep], np.clip(scaled, -CLIP, CLIP))
    by_chance = 4 * math.sqrt((1 - keep) / (1 + keep))  # four SDs, were the residuals independent
    threshold = max(_HEADROOM * np.quantile(np.abs(drift), _RARE), by_chance)
    margin = _MARGIN * np.ptp(x, axis=0)
    return {
        **weights,
        "interval": np.quantile(scaled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]),
        "threshold": np.array(min(threshold, _MOST_THRESHOLD)),
        "lowest": x.min(axis=0) - margin,
        "highest": x.max(axis=0) + margin,
    }
