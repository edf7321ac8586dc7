"""What the recipes' blocks are made of: values that are weights or inputs, and their wiring."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import casadi
import numpy as np
from numpy.typing import ArrayLike

from plantloop.blocks.block import Block, Symbol, Weights
from plantloop.control.keys import NameList
from plantloop.faults import blaming
from plantloop.fmu.description import Unit, element_names
from plantloop.fmu.errors import InputError
from plantloop.recipe import Context, Design, Recipe
from plantloop.signals import Signal

# (t, inputs and weights by name, state) → (outputs, next state)
Law = Callable[[Symbol, Weights, Symbol], tuple[Symbol, Symbol]]
Remarks = Callable[[Sequence[float]], Sequence[str]]  # as `Block.remarks`

UNKNOWN = Signal("")


def saturate(value: Symbol, low: Symbol, high: Symbol) -> Symbol:
    """Limit each element. Unlike `fmin` and `fmax`, this does not turn NaN into a bound."""
    return casadi.if_else(value < low, low, casadi.if_else(value > high, high, value))


def ports(name: str, like: Sequence[Signal]) -> list[Signal]:
    """Return one real port, or an array of them, with the units of some signals."""
    names = element_names(name, (len(like),) if len(like) != 1 else ())
    return [
        Signal(element, unit=signal.unit, relative=signal.relative)
        for element, signal in zip(names, like, strict=True)
    ]


class Parts:
    """Collects a block's inputs, weights and wiring, so that its law can take each by name."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.weights: dict[str, ArrayLike] = {}
        self._inputs: dict[str, Sequence[Signal]] = {}
        self._reads: dict[str, str] = {}

    def connected(self, key: str) -> str | None:
        """Return what `[connect]` wires to one of the block's own inputs."""
        return self.context.source_of(f"{self.context.name}.{key}")

    def add(self, key: str, inputs: Sequence[Signal], sources: Sequence[str] = ()) -> None:
        """Add inputs that the law sees as one vector, each reading one of `sources`."""
        self._inputs[key] = inputs
        self._reads.update(zip((port.name for port in inputs), sources, strict=False))

    def read(self, key: str, source: str | None, like: Sequence[Signal] = ()) -> list[Signal]:
        """Add an input with the size of its source, and with the units of `like` or the source."""
        found: Sequence[Signal] = [UNKNOWN]
        if name := self.connected(key) or source:
            with blaming(repr(key)):
                found = self.context.signals(name)
        if like:
            _check_size(key, len(found), len(like))
        inputs = ports(key, like[: len(found)] or found)
        self.add(key, inputs, [signal.name for signal in found] if source else ())
        return inputs

    def value(self, key: str, given: float | list[float] | str, like: Sequence[Signal]) -> None:
        """Add one value, or one for each of `like`: an input if a signal gives it, or a weight."""
        if isinstance(given, str):
            self.read(key, given, like)
        elif self.connected(key):
            self.read(key, None, like)
        else:
            _check_size(key, np.size(given), len(like))
            self.weights[key] = given

    def design(
        self,
        law: Law,
        outputs: Sequence[Signal],
        *,
        state: ArrayLike = (),
        drives: Sequence[str] = (),
        facts: Mapping[str, str] | None = None,
        remarks: Remarks = lambda _: (),
    ) -> Design:
        """Finish the block. Its outputs go to `drives` in turn, as often as they fit."""
        block = _Assembled(law, self._inputs, outputs, state, self.weights, remarks)
        targets = {name: outputs[at % len(outputs)].name for at, name in enumerate(drives)}
        return Design(block, self._reads, targets, facts or {})


class Element(Recipe):
    """A recipe whose block has one `output`, a scalar or an array.

    `actuate` names the inputs that it drives, in place of lines in `[connect]`.
    """

    actuate: NameList | None = None

    def _targets(self, context: Context, size: int) -> list[Signal]:
        targets: list[Signal] = []
        with blaming("'actuate'"):
            for name in self.actuate or ():
                found = context.signals(name)
                if size not in (1, len(found)):
                    raise InputError(f"The output has {size} elements, and {name} {len(found)}.")
                targets += found
        return targets

    def _finish(
        self, parts: Parts, law: Law, like: Sequence[Signal], state: ArrayLike = ()
    ) -> Design:
        drives = [target.name for target in self._targets(parts.context, len(like))]
        return parts.design(law, ports("output", like), state=state, drives=drives)


def in_unit(unit: str | None) -> Signal:
    """Return a nameless signal in the unit that a key names."""
    return Signal("", unit=Unit(unit) if unit else None)


def _check_size(key: str, size: int, needed: int) -> None:
    if size not in (1, needed):
        wanted = "one" if needed == 1 else f"one, or {needed}"
        raise InputError(f"{key!r} has {size} elements. It needs {wanted}.")


@dataclass
class _Assembled(Block):
    law: Law
    groups: Mapping[str, Sequence[Signal]]
    outputs: Sequence[Signal]
    first_state: ArrayLike
    values: Mapping[str, ArrayLike]
    tell: Remarks

    def __post_init__(self) -> None:
        self.inputs = [port for group in self.groups.values() for port in group]

    def init(self) -> ArrayLike:
        return self.first_state

    def weights(self) -> Mapping[str, ArrayLike]:
        return self.values

    def remarks(self, state: Sequence[float]) -> Sequence[str]:
        return self.tell(state)

    def step(self, t: Symbol, y: Symbol, state: Symbol, weights: Weights) -> tuple[Symbol, ...]:
        values, start = dict(weights), 0
        for key, group in self.groups.items():
            values[key] = y[start : start + len(group), 0]
            start += len(group)
        return self.law(t, values, state)
