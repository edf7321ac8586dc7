"""`Dynamics`: a plant's equations, by name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from numpy.typing import ArrayLike

from plantloop.dynamics.linearisation import Linearisation
from plantloop.dynamics.point import Array, OperatingPoint
from plantloop.model import Model
from plantloop.names import Names
from plantloop.signals import Signal


class Dynamics:
    """dx/dt = f(t, x, u) and y = g(t, x, u) of a plant. A black box has no `states`."""

    name: str
    states: Names
    inputs: Names
    outputs: Names
    parameters: Names
    x0: Array
    u0: Array
    p0: Array
    level: Literal["symbolic", "derivatives", "black box"]
    limit: str | None
    fingerprint: str

    def __init__(self, model: Model) -> None:
        raise NotImplementedError

    @classmethod
    def load(
        cls, model: str | Path, parameters: Mapping[str, Any] = {}, class_name: str | None = None
    ) -> Self:
        raise NotImplementedError

    def signal(self, name: str) -> Signal:
        raise NotImplementedError

    def nominal(self, name: str) -> float:
        raise NotImplementedError

    def bounds(self, name: str) -> tuple[float, float]:
        """Return the least and greatest value of a scalar; infinite where there is none."""
        raise NotImplementedError

    def start(self) -> OperatingPoint:
        """Return the point at which a run starts."""
        raise NotImplementedError

    def trim(
        self,
        fixed: Mapping[str, ArrayLike] = {},
        free: Sequence[str] | None = None,
        t: float = 0.0,
    ) -> OperatingPoint:
        """Find the steady state nearest to the start with `fixed` values, moving `free` inputs."""
        raise NotImplementedError

    def linearise(
        self, point: OperatingPoint | None = None, *, period: float | None = None
    ) -> Linearisation:
        """Linearise at `point` (default: the start). A black box needs a `period`."""
        raise NotImplementedError

    def sampled(self, period: float, point: OperatingPoint | None = None) -> Linearisation:
        """Return the discrete linear model, at every level; see `Linearisation.physical`."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
