"""A block that cannot be compiled, run by CasADi's interpreter."""

import time
from collections.abc import Sequence

import numpy as np

from plantloop.blocks.block import Block
from plantloop.blocks.trace import trace
from plantloop.control.nmpc.prediction import Array
from plantloop.controller import Controller


class Interpreted(Controller):
    def __init__(self, block: Block, period: float, why_not_compiled: str) -> None:
        self.why_not_compiled = why_not_compiled
        self._block, self._traced = (
            block,
            trace(block, period),
        )  # the block keeps its callbacks alive
        self.inputs, self.outputs = self._traced.inputs, self._traced.outputs  # type: ignore[assignment]
        self._timed = np.array([signal.name == block.stopwatch for signal in self._traced.outputs])

    def init(self) -> Array:
        return self._traced.state

    def remarks(self, state: Array) -> Sequence[str]:
        return self._block.remarks(state.tolist())

    def step(self, t: float, y: Array, state: Array) -> tuple[Array, Array]:
        began = time.perf_counter()
        u, following, _ = self._traced.function(t, y, state, self._traced.packed_weights)
        seconds = time.perf_counter() - began
        return np.where(self._timed, seconds, u.full().ravel()), following.full().ravel()
