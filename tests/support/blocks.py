"""Running a block by hand, through its compiled code."""

import ctypes

import numpy as np

from plantloop.blocks.compile import compile_block, trace


class Stepper:
    """Call it with (t, y) to get u; it keeps the state."""

    def __init__(self, block, period=0.1):
        self.traced = trace(block, period)
        self.native = compile_block(self.traced).native
        self.state = self.traced.state.copy()
        self.weights = self.traced.packed_weights
        self.period = period

    def __call__(self, t, y=()):
        native, again = self.native, np.ones(1)
        u = np.empty(len(self.traced.outputs))
        integers, reals = np.empty(native.integers, np.int64), np.empty(native.reals)
        while again[0]:
            following = np.empty_like(self.state)
            given = [np.array([t], float), np.array(y, float), self.state, self.weights]
            status = native.library.block(
                (ctypes.c_void_p * native.arguments)(*(a.ctypes.data for a in given)),
                (ctypes.c_void_p * native.results)(*(a.ctypes.data for a in (u, following, again))),
                ctypes.c_void_p(integers.ctypes.data),
                ctypes.c_void_p(reals.ctypes.data),
                native.memory,
            )
            assert status == 0
            self.state = following
        return u

    def run(self, inputs):
        """Return the outputs for one row of inputs at each sample, from t = 0."""
        return np.array([self(k * self.period, y) for k, y in enumerate(inputs)])
