"""What a base model is: some parameters, some memory, and the force after one move."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from plantloop.blocks.block import Symbol

type Floats = NDArray[np.float64]
type Symbols = Mapping[str, Symbol]


@dataclass(frozen=True)
class Parameter:
    """A parameter, with its range for a test scaled to peak |u| = peak |f| = 1.

    Attributes
    ----------
    log
        Whether it is searched evenly in the logarithm. `low` and `high` then have one sign.
    scale
        What it is measured in, if it has a unit.
    """

    name: str
    low: float
    high: float
    meaning: str = ""
    log: bool = False
    scale: Literal["displacement", "force"] | None = None

    def value(self, place: Floats) -> Floats:
        """Map a place between 0 and 1 to the range."""
        if self.log:
            return np.asarray(self.low * (self.high / self.low) ** place)
        return self.low + (self.high - self.low) * place

    def place(self, value: float) -> float:
        """The inverse of `value`."""
        if self.log:
            return float(np.log(value / self.low) / np.log(self.high / self.low))
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Move:
    """A move from the point (`u_last`, `f_last`) to a displacement `u` that differs from it."""

    u: Symbol
    u_last: Symbol
    f_last: Symbol
    direction: Symbol  # +1 or −1
    first: Symbol  # whether no move came before
    reverses: Symbol  # whether the one before went the other way


class BaseModel(ABC):
    """A rate-independent law from a history of displacement to force, starting at u = f = 0.

    `move` is called once, on symbols, and compiled. That code generates training data, is fitted,
    runs in the loop and is exported.

    Attributes
    ----------
    name
        Names its column and its weights: letters, digits and underscores.
    parameters
        The force must be proportional to those with `scale = "force"`, taken together.
    memory
        The names of what it remembers from move to move. All start at zero.

    Examples
    --------
    >>> class Slider(BaseModel):
    ...     name = "slider"
    ...     parameters = (
    ...         Parameter("uy", 0.01, 0.8, log=True, scale="displacement"),
    ...         Parameter("fy", 0.1, 1.5, scale="force"),
    ...     )
    ...
    ...     def move(self, move, memory, p):
    ...         trial = move.f_last + p["fy"] / p["uy"] * (move.u - move.u_last)
    ...         return casadi.fmin(casadi.fmax(trial, -p["fy"]), p["fy"]), {}
    """

    name: str
    parameters: Sequence[Parameter]
    memory: Sequence[str] = ()

    @abstractmethod
    def move(self, move: Move, memory: Symbols, p: Symbols) -> tuple[Symbol, Symbols]:
        """Return the force at `move.u` and the new memory, in CasADi operations."""

    def longest_move(self, p: Symbols) -> Symbol | None:
        """Return the length past which a move is split into equal parts, if there is one."""
        return None

    def values(self, places: Floats) -> Floats:
        """Map places between 0 and 1 to parameter values, along the last axis."""
        return np.stack([p.value(places[..., j]) for j, p in enumerate(self.parameters)], axis=-1)

    def middle(self) -> Floats:
        """Return places that suit no test in particular: mid-range, with a ductility near 7."""
        places = [p.place(0.15) if p.scale == "displacement" else 0.5 for p in self.parameters]
        return np.clip(places, 0, 1)
