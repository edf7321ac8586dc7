"""What the networks read. It has one size, whatever the protocol and the spacing of the rows."""

import numpy as np

from plantloop.control.hysteresis.base import Floats
from plantloop.control.hysteresis.history import History

PHASES = np.array([0.04, 0.1, 0.18, 0.28, 0.39, 0.5, 0.61, 0.72, 0.83, 0.92, 0.99])
STAGES = np.linspace(0.15, 1, 7)  # square roots of the share of the travel: early loops are small
_AMPLITUDES = np.array([0.02, 0.04, 0.08, 0.14, 0.22, 0.32, 0.45, 0.6, 0.8, 1])
_SEQUENCE = np.linspace(0, 1, 97)[1:]


def curve_features(history: History, f: Floats) -> Floats:
    """Describe a scaled curve by its typical half cycles and its envelope.

    First comes the force by direction, stage of the test and phase of the half cycle. Then the
    envelope of each side, where those half cycles begin and end, and the length of the test.
    """
    ends = history.travel[history.ends]
    lengths, d = np.diff(ends), history.directions[:, None]
    halves = d * history.at(ends[:-1, None] + lengths[:, None] * PHASES, f)
    limits = d * np.c_[history.u[history.ends[:-1]], history.u[history.ends[1:]]]
    stages = np.sqrt((ends[:-1] + lengths / 2) / ends[-1])
    nearness = np.exp(-0.5 * ((STAGES[:, None] - stages) / 0.07) ** 2) * lengths + 1e-300
    shares = np.stack([nearness * (history.directions == side) for side in (1, -1)])
    shares /= shares.sum(axis=-1, keepdims=True)
    envelopes = [_envelope(side * history.u, side * f) for side in (1, -1)]
    size = np.log([ends[-1], len(lengths)])
    return np.concatenate([(shares @ halves).ravel(), *envelopes, (shares @ limits).ravel(), size])


def sequence(history: History, forces: Floats) -> Floats:
    """Return u and each model's force [point, column] at points evenly spaced in travel."""
    travel = _SEQUENCE * history.travel[-1]
    return np.column_stack([history.at(travel, values) for values in (history.u, *forces)])


def _envelope(u: Floats, f: Floats) -> Floats:
    new = (u >= np.maximum.accumulate(u)) & (u > 0)
    return np.asarray(np.interp(_AMPLITUDES, np.r_[0, u[new]], np.r_[0, f[new]]))
