"""The base class of controllers that are compiled into the loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from plantloop.signals import Signal

type Symbol = Any  # a casadi.MX; CasADi is imported late
type Weights = Mapping[str, Symbol]


class Block(ABC):
    """A sampled law (u, state) = step(t, y, state, weights), written in CasADi operations.

    `step` is called once, on symbols. What it computes is compiled to C, runs in the loop without
    Python, and can be exported as an FMU.

    Attributes
    ----------
    inputs, outputs
        The elements of `y` and `u`: names, or `Signal`s where units or start values matter. Ports
        named `x[1]`, `x[2]`, … form an array that can be connected as `x`.
    period
        The time between two samples. It is set before `init`, `weights` and `step` are called.
    most_repeats
        For a block that asks to be repeated, the calls at one instant past which the run fails.
    stopwatch
        An output that a run overwrites with the seconds that each sample took.

    Examples
    --------
    >>> class PI(Block):
    ...     inputs = ("error",)
    ...     outputs = ("force",)
    ...
    ...     def init(self):
    ...         return [0.0]
    ...
    ...     def weights(self):
    ...         return {"kp": 2.0, "ki": 0.5}
    ...
    ...     def step(self, t, y, state, weights):
    ...         return weights["kp"] * y + state, state + weights["ki"] * self.period * y
    """

    inputs: Sequence[str | Signal]
    outputs: Sequence[str | Signal]
    period: float
    most_repeats: int = 10_000
    stopwatch: str | None = None

    def init(self) -> ArrayLike:
        """Return the first state, a vector. By default it is empty."""
        return ()

    def weights(self) -> Mapping[str, ArrayLike]:
        """Return the numbers, vectors and matrices that can be changed without compiling again."""
        return {}

    def remarks(self, state: Sequence[float]) -> Sequence[str]:
        """Return what a run should tell its user, given the state at its end."""
        return ()

    @abstractmethod
    def step(self, t: Symbol, y: Symbol, state: Symbol, weights: Weights) -> tuple[Symbol, ...]:
        """Return the outputs that hold from `t` on, and the next state.

        The arguments are `casadi.MX` symbols; vectors are columns. Each result is an expression or
        a list of them. A third result, `again`, is optional: while it is not zero, the block is
        called again at the same instant on the state that it returned, and the last outputs count.
        """
