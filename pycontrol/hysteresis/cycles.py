"""What engineers read off a cyclic test: the backbone, and the energy of each cycle."""

import numpy as np

from plantloop.control.hysteresis.base import Floats
from plantloop.control.hysteresis.history import History, Rows

_FURTHER = 1.05  # a peak that passes the last by less repeats it


def backbone_rows(history: History) -> Rows:
    """Return the first peak at each new amplitude, from the lowest displacement to the highest."""
    rows, reached = [], {1.0: history.band, -1.0: history.band}
    for row, side in zip(history.ends[1:], history.directions, strict=True):
        if side * history.u[row] > _FURTHER * reached[side]:
            reached[side] = side * history.u[row]
            rows.append(row)
    return np.array(sorted(rows, key=lambda row: history.u[row]), dtype=np.intp)


def cycle_rows(history: History) -> Rows:
    """Return the first row, and the last row of each cycle.

    A cycle has two turning points. It ends where the displacement is back at zero; if it turns
    before that, or never passed zero, at its second turning point. The last one may be incomplete.
    """
    u, ends = history.u, history.ends
    rows = [0]
    for turn, following in zip(ends[2::2], ends[3::2], strict=False):
        rows.append(turn + int(np.argmax(u[turn : following + 1] >= 0)))
    if history.travel[-1] - history.travel[rows[-1]] < 0.05 and len(rows) > 1:
        rows.pop()
    return np.array([*rows, len(u) - 1], dtype=np.intp)


def energies(u: Floats, f: Floats, rows: Rows) -> Floats:
    """Return ∫ f du between each two of some rows."""
    work = np.r_[0, np.cumsum(np.diff(u) * (f[1:] + f[:-1]) / 2)]
    return np.diff(work[rows])
