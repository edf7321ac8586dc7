"""The shape of a displacement history: where it turns, and how far it has come."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plantloop.control.hysteresis.base import Floats

Rows = NDArray[np.intp]

BANDS = (0.01, 0.02, 0.04, 0.08)  # shares of the peak displacement
_FEWEST_ZIGZAGS = 10
_JITTERY = 0.04  # share of the moves; fewer zigzags are glitches, and no noise


@dataclass(frozen=True, eq=False)
class History:
    """A history cut into half cycles, with the reversals smaller than `band` left out."""

    u: Floats
    band: float
    ends: Rows  # the first row, each turning point, and the last row
    directions: Floats  # of each half cycle
    travel: Floats  # at each row; it never falls

    @classmethod
    def of(cls, u: Floats, band: float) -> History:
        turns, first = _turning_points(u, band)
        ends = np.array([0, *turns, len(u) - 1])
        directions = first * (-1.0) ** np.arange(len(ends) - 1)
        moves = np.diff(u) * np.repeat(directions, np.diff(ends))
        return cls(u, band, ends, directions, np.maximum.accumulate(np.r_[0, np.cumsum(moves)]))

    def at(self, travel: Floats, values: Floats) -> Floats:
        """Interpolate values that are given for each row."""
        return np.asarray(np.interp(travel, self.travel, values))

    def thinned(self, count: int) -> Rows:
        """Choose the turning points and about `count` rows, half by number and half by travel."""
        if len(self.u) <= count:
            return np.arange(len(self.u))
        shares = np.linspace(0, 1, count // 2)
        by_number = np.round(shares * (len(self.u) - 1)).astype(np.intp)
        by_travel = np.searchsorted(self.travel, shares * self.travel[-1])
        return np.unique(np.concatenate([self.ends, by_number, by_travel]))


def noise_band(u: Floats) -> float:
    """Return the smallest band that covers the jitter and leaves few reversals for a wider one.

    The history is scaled to |u| ≤ 1.
    """
    counts = [len(_turning_points(u, band)[0]) for band in (*BANDS, 2 * BANDS[-1])]
    settled = (b for b, n, m in zip(BANDS, counts, counts[1:], strict=False) if n <= 1.5 * m + 4)
    least = _jitter(u)
    return next((band for band in settled if band >= least), BANDS[-1])


def _jitter(u: Floats) -> float:
    """Return about the furthest that noise retreats, judged by the moves that turn at both ends."""
    moves = np.diff(u)
    moves = moves[moves != 0]
    turns = moves[1:] * moves[:-1] < 0
    zigzags = np.abs(moves[1:-1][turns[1:] & turns[:-1]])
    if len(zigzags) < max(_FEWEST_ZIGZAGS, _JITTERY * len(moves)):
        return 0.0
    size = float(np.quantile(zigzags, 0.9))
    return 2 * size if size < 2 * BANDS[-1] else 0.0  # larger ones are a record of the peaks alone


def _turning_points(u: Floats, band: float) -> tuple[list[int], float]:
    """Return the rows at which the history turns back by `band`, and its first direction."""
    moves = np.diff(u)
    moving = np.flatnonzero(moves)
    up = moves[moving] > 0
    candidates = np.r_[moving[1:][up[1:] != up[:-1]], len(u) - 1]
    turns: list[int] = []
    direction, furthest, extreme = 0.0, 0, float(u[0])
    for row, value in zip(candidates.tolist(), u[candidates].tolist(), strict=True):
        if direction * (value - extreme) <= 0:
            if abs(value - extreme) < band:
                continue
            turns += [furthest] * (direction != 0)
            direction = 1.0 if value > extreme else -1.0
        furthest, extreme = row, value
    return turns, (direction or 1.0) * (-1) ** len(turns)
