"""The base class of controllers written in Python."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Controller(ABC):
    """A sampled law (u, state) = step(t, y, state), called once a period.

    Settings live on the controller; whatever evolves travels in `state`, so that a simulation can
    be reset, saved and restored. `inputs` and `outputs` name the elements of `y` and `u`. Ports
    named `x[1]`, `x[2]`, … form an array that can be connected as `x`.
    """

    inputs: Sequence[str]
    outputs: Sequence[str]

    def init(self) -> Any:
        """Return the first state."""
        return None

    def remarks(self, state: Any) -> Sequence[str]:
        """Return what a run should tell its user, given the state at its end."""
        return ()

    @abstractmethod
    def step(self, t: float, y: NDArray[np.float64], state: Any) -> tuple[ArrayLike, Any]:
        """Return the outputs that hold from `t` on, and the next state."""
