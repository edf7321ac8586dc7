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


def cycle_ends(history: History) -> Floats:
    """Return where the test starts and where each cycle ends, in rows and parts of a row.

    A cycle has two turning points. It ends where the displacement is back at zero; if it turns
    before that, or never passed zero, at its second turning point. The last one may be incomplete.
    """
    u, turns = history.u, history.ends
    ends = [0.0]
    for turn, following in zip(turns[2::2], turns[3::2], strict=False):
        back = u[turn : following + 1] >= 0
        if following == turns[-1] and not back.any():
            break
        row = turn + int(back.argmax())
        ends.append(row - u[row] / (u[row] - u[row - 1]) if row > turn else row)
    if history.travel[-1] - history.travel[int(np.ceil(ends[-1]))] < 0.05 and len(ends) > 1:
        ends.pop()
    return np.array([*ends, len(u) - 1])


def energies(u: Floats, f: Floats, ends: Floats) -> Floats:
    """Return ∫ f du between each two of some `cycle_ends`."""
    work = np.r_[0, np.cumsum(np.diff(u) * (f[1:] + f[:-1]) / 2)]
    return np.diff(np.interp(ends, np.arange(len(u)), work))
