"""A state of a plant with its inputs and outputs, readable by name."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plantloop.names import Names

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class OperatingPoint:
    """The states `x`, inputs `u` and outputs `y` at time `t`.

    `point["level"]` is a number, and `point["angle"]` an array if `angle` is one.
    """

    x: Array
    u: Array
    y: Array
    states: Names
    inputs: Names
    outputs: Names
    t: float = 0.0

    def __getitem__(self, name: str) -> float | Array:
        values = self.as_dict()
        names = Names(values, "a state, input or output of the operating point")
        found = np.array([values[element] for element in names.expand([name])])
        return float(found[0]) if name.replace(", ", ",") in values else found

    def as_dict(self) -> dict[str, float]:
        """Return every element by name."""
        names = self.states.elements + self.inputs.elements + self.outputs.elements
        return dict(zip(names, np.concatenate([self.x, self.u, self.y]).tolist(), strict=True))

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value:.6g}" for name, value in self.as_dict().items())
        return f"OperatingPoint({values})"
