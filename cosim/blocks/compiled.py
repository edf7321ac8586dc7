"""A block in the form that the kernel runs."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plantloop.signals import Signal


@dataclass(frozen=True, eq=False)
class Native:
    """A loaded CasADi C function `int f(arg, res, iw, w, mem)` and the work space it needs.

    Its arguments are (t, y, state, weights) and its results (u, next state, again), all dense
    columns. While `again` is not zero, it is called again at the same instant on the new state.
    """

    library: ctypes.CDLL
    address: int
    memory: int  # the `mem` argument
    arguments: int
    results: int
    integers: int
    reals: int


@dataclass(frozen=True, eq=False)
class CompiledBlock:
    native: Native
    inputs: tuple[Signal, ...]
    outputs: tuple[Signal, ...]
    state: NDArray[np.float64]
    weights: Mapping[str, NDArray[np.float64]]  # passed in this order, each one row by row
    feedthrough: NDArray[np.bool_]  # [output, input]: whether the one depends on the other at once
    most_repeats: int  # calls at one instant, past which the run fails
