"""Running a block by hand, through its compiled code."""

import ctypes
from pathlib import Path

import numpy as np

from plantloop.blocks.compile import compile_block, trace
from plantloop.names import Names
from plantloop.signals import Signal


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


class FakeContext:
    """A scenario as a recipe sees it: some signals by full name, and perhaps a plant."""

    name = "control"
    folder = Path()

    def __init__(self, signals=(), period=0.1, plant=None, connect=None, seed=0):
        self.period, self.plant, self.connect, self.seed = period, plant, connect or {}, seed
        listed = [Signal(s) if isinstance(s, str) else s for s in signals]
        self._signals = {signal.name: signal for signal in listed}

    def rng(self):
        return np.random.default_rng(self.seed)

    def dynamics(self, component):
        return self.plant

    def signals(self, name):
        return [self._signals[n] for n in Names(self._signals, "a signal").expand([name])]

    def source_of(self, name):
        return self.connect.get(name)


def stepper_of(recipe, signals=(), period=0.1, **more):
    return Stepper(recipe.design(FakeContext(signals, period, **more)).component, period)
