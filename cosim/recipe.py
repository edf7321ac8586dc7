"""Recipes: what `use = "…"` names. A recipe turns its settings into a component."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from plantloop.controller import Controller
from plantloop.settings import Interval, Settings
from plantloop.signals import Signal

if TYPE_CHECKING:
    from plantloop.blocks.block import Block
    from plantloop.dynamics import Dynamics
    from plantloop.scenario import Scenario


class Context(Protocol):
    """What a recipe may ask of the scenario that it is part of."""

    name: str  # of the component being designed
    period: float
    folder: Path  # where the scenario's relative paths start

    scenario: Scenario

    def rng(self) -> np.random.Generator:
        """Return a generator seeded by the scenario's seed and this component's name.

        A block keeps what it draws in its weights or first state, where a new seed replaces it.
        """

    def dynamics(self, component: str) -> Dynamics:
        """Return a model's equations, with the parameters that the design is to assume."""

    def signals(self, name: str) -> Sequence[Signal]:
        """Return the signal `component.signal`, or all elements of that array, by full name."""

    def source_of(self, name: str) -> str | None:
        """Return what `[connect]` wires to the scalar input `component.signal`, if anything."""


@dataclass(frozen=True)
class Design:
    """A recipe's answer: the component, and how it wires itself.

    `reads` maps its inputs, and `drives` the inputs of others, to where the value comes from: for
    example `reads={"level": "plant.level"}` and `drives={"plant.inflow": "inflow"}`. An entry of
    the scenario's `[connect]` for one of its own inputs takes the place of that in `reads`.
    """

    component: Block | Controller
    reads: Mapping[str, str] = field(default_factory=dict)
    drives: Mapping[str, str] = field(default_factory=dict)
    facts: Mapping[str, str] = field(default_factory=dict)  # shown in the report


class Recipe(Settings):
    """The keys of a component with `use`. Register one in the group `plantloop.recipes`."""

    period: Interval | None = None

    @abstractmethod
    def design(self, context: Context) -> Design:
        """Make the component."""
