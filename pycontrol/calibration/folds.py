"""Splitting rows for scoring. Neighbours in time are alike, so whole blocks are held out."""

import numpy as np
from numpy.typing import NDArray

from plantloop.control.calibration.log import usual_step
from plantloop.control.calibration.matrix import Array

Integers = NDArray[np.intp]

_DAY = 86_400.0
_FEWEST_STEPS = 24  # in a block
_FEWEST_BLOCKS = 10
_BLOCKS_WITHOUT_TIME = 20


def blocks_of(time: Array | None, rows: int, length: float | None = None) -> tuple[Integers, str]:
    """Number each row's block, and say what a block is.

    Blocks are days from the first row, or 24 steps if that is longer. A log with fewer than ten of
    them is cut into ten equal parts, and one without time into twenty.
    """
    count = _BLOCKS_WITHOUT_TIME
    if time is not None:
        span = length or max(_DAY, _FEWEST_STEPS * usual_step(time))
        found, blocks = np.unique(np.floor((time - time[0]) / span + 1e-9), return_inverse=True)
        if length or len(found) >= _FEWEST_BLOCKS:
            return blocks, "days" if span == _DAY else f"blocks of {span:g} s"
        count = _FEWEST_BLOCKS
    return np.arange(rows) * count // rows, f"blocks of about {rows // count} rows"


def deal(blocks: Integers, folds: int) -> Integers:
    """Deal the blocks to the folds in turn."""
    return np.unique(blocks, return_inverse=True)[1] % folds
