"""A compiled block on recorded inputs, for fitting its weights."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from plantloop.blocks.compiled import CompiledBlock
from plantloop.kernel.library import SIGNATURE, routine


def replay(
    block: CompiledBlock, inputs: NDArray[np.float64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return outputs [set, row, output] for inputs [row, input] and packed weights [set, :].

    Each set starts from the block's first state, and t stays 0. A failed step gives NaN.
    """
    native, size = block.native, block.state.size
    given = [np.ascontiguousarray(each, np.float64) for each in (block.state, inputs, weights)]
    outputs = np.empty((len(weights), len(inputs), len(block.outputs)))
    spaces = (native.arguments, native.results, native.integers, native.reals, 2 + 2 * size)
    work = np.zeros(sum(spaces))
    starts = work.ctypes.data + 8 * np.cumsum((0, *spaces[:-1]))
    addresses = [each.ctypes.data for each in (*given, outputs)]
    places = np.array([native.address, native.memory, *starts.tolist(), *addresses], np.int64)
    widths = (len(block.inputs), len(block.outputs), size, weights.shape[1])
    sizes = np.array([len(weights), len(inputs), *widths, block.most_repeats], np.int64)
    _rows()(sizes.ctypes.data, places.ctypes.data)
    return outputs


@cache
def _rows() -> Callable[[int, int], int]:
    return ctypes.CFUNCTYPE(*SIGNATURE)(routine("replay.rows"))
