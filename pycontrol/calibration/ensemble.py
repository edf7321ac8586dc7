"""The surrogate's function, for NumPy and CasADi: members that are a linear part plus a network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plantloop.control.calibration.matrix import Array
from plantloop.control.training.networks import Activation, Dense

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The estimate is the members' mean, kept within the weight `limits`."""

    members: int
    activations: tuple[Activation, ...]
    weights: Mapping[str, Array]

    def parts(self, member: int) -> tuple[Dense, Dense]:
        return Dense(f"linear{member}", ("linear",)), Dense(f"network{member}", self.activations)

    def outputs(self, weights: Mapping[str, Any], x: Any) -> list[Any]:
        """Return each member's output, before the limits."""
        parts = map(self.parts, range(self.members))
        return [linear(weights, x) + network(weights, x) for linear, network in parts]

    def each(self, x: Array) -> Array:
        """Map [rows, inputs] to [members, rows]."""
        return np.clip(self._unlimited(x), *self.weights["limits"])

    def __call__(self, x: Array) -> Array:
        """Map [rows, inputs] to [rows]."""
        return np.clip(self._unlimited(x).mean(axis=0), *self.weights["limits"])

    def _unlimited(self, x: Array) -> Array:
        chunks = np.array_split(x, len(x) // _ROWS_AT_ONCE + 1)
        return np.hstack([np.hstack(self.outputs(self.weights, chunk)).T for chunk in chunks])
