"""What an FMU says about itself, in one form for FMI 2 and FMI 3."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

InterfaceName = Literal["cs", "me"]
Scalar = float | int | bool | str | bytes


def element_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """Name an array's elements row by row, as Modelica does: `x[1,1]`, `x[1,2]`, …"""
    if not shape:
        return [name]
    indices = itertools.product(*(range(1, size + 1) for size in shape))
    return [f"{name}[{','.join(map(str, index))}]" for index in indices]


@dataclass(frozen=True)
class Unit:
    """A unit: SI value = factor × value + offset."""

    name: str
    exponents: tuple[int, ...] | None = None  # of kg, m, s, A, K, mol, cd; None if not defined
    factor: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Clock:
    """The attributes of an FMI 3 clock."""

    interval_variability: str  # constant, fixed, tunable, changing, countdown or triggered
    interval: float | None = None
    shift: float = 0.0


@dataclass(frozen=True, eq=False)
class Variable:
    """One variable of an FMU, with the defaults of the standard and of its type filled in."""

    name: str
    reference: int
    type: str  # as FMI 3 names it: FMI 2's Real is Float64 and its Integer is Int32
    causality: str
    variability: str
    initial: str | None = None
    shape: tuple[int, ...] = ()
    start: tuple[Scalar, ...] | None = None  # one for each element, row by row
    unit: Unit | None = None
    relative: bool = False  # a difference, to which a unit's offset does not apply
    description: str = ""
    nominal: float | None = None
    minimum: float | None = None
    maximum: float | None = None
    items: Mapping[str, int] = field(default_factory=dict)  # of an enumeration
    clocks: tuple[str, ...] = ()  # the clocks that it belongs to
    clock: Clock | None = None
    dimensions: tuple[int | str, ...] = ()  # sizes, or names of the variables that hold them
    alias_of: str | None = None  # for an FMI 3 alias, the variable that it names

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def elements(self) -> list[str]:
        return element_names(self.name, self.shape)


@dataclass(frozen=True)
class Interface:
    """The abilities of an FMU's Co-Simulation or Model Exchange side."""

    identifier: str
    saves_state: bool = False
    once_per_process: bool = False
    directional_derivatives: bool = False
    variable_step: bool = False
    fixed_internal_step: float | None = None
    interpolates_inputs: bool = False
    event_mode: bool = False
    early_return: bool = False
    needs_completed_step: bool = False


@dataclass(frozen=True)
class Experiment:
    """The default experiment."""

    start: float | None = None
    stop: float | None = None
    step: float | None = None
    tolerance: float | None = None


@dataclass(frozen=True, eq=False)
class Description:
    """An FMU's model description. FMI 3 aliases appear as variables of their own."""

    fmi: Literal[2, 3]
    model_name: str
    token: str
    variables: Mapping[str, Variable]
    interfaces: Mapping[InterfaceName, Interface]
    # For each output, the inputs that it depends on directly; None where the FMU does not say.
    feedthrough: Mapping[str, frozenset[str] | None]
    initial_feedthrough: Mapping[str, frozenset[str] | None]
    states: tuple[tuple[str, str], ...] = ()  # (state, derivative), in the state vector's order
    event_indicators: int = 0
    experiment: Experiment = Experiment()
    description: str = ""
    tool: str = ""
    indicator_names: tuple[str, ...] = ()  # FMI 3 only
    log_categories: tuple[str, ...] = ()
    scheduled_execution: bool = False

    @cached_property
    def state_count(self) -> int:
        """The length of the state vector."""
        return sum(self.variables[derivative].size for _, derivative in self.states)

    @cached_property
    def inputs(self) -> tuple[Variable, ...]:
        return tuple(v for v in self.variables.values() if v.causality == "input")

    @cached_property
    def outputs(self) -> tuple[Variable, ...]:
        return tuple(v for v in self.variables.values() if v.causality == "output")

    @cached_property
    def elements(self) -> Mapping[str, tuple[Variable, int]]:
        """Every scalar and array element by name, as its variable and its place in it."""
        return {
            element: (variable, index)
            for variable in self.variables.values()
            for index, element in enumerate(variable.elements)
        }
