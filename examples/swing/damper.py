"""A controller in plain Python."""

from dataclasses import dataclass

import numpy as np

import plantloop


@dataclass
class Damper(plantloop.Controller):
    """u = −gain × ω. Near a gain of 1 it absorbs the waves that run along the chain."""

    inputs = ("omega",)
    outputs = ("u",)

    gain: float = 1.0

    def step(self, t: float, y: np.ndarray, state: None) -> tuple[np.ndarray, None]:
        return -self.gain * y, state
