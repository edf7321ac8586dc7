"""What an agent sees, what it drives and what that costs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator

from plantloop.components import ModelComponent, dotted
from plantloop.control.keys import Bounds, NameList, expecting
from plantloop.control.objective import distinct
from plantloop.controller import Controller
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError
from plantloop.names import Names, split_owner
from plantloop.recipe import Context, Design, Recipe
from plantloop.settings import Number
from plantloop.signals import Signal

if TYPE_CHECKING:
    from plantloop.scenario import Scenario

Cost = Annotated[str | Callable[[Any], float], expecting("a formula or a function")]
_Dotted = BeforeValidator(lambda keys: dotted(keys))
_Draw = Annotated[
    tuple[Number, Number] | Callable[[np.random.Generator], Any],
    expecting("[low, high], both finite, or a function of a random generator"),
]


@dataclass(frozen=True, eq=False)
class Ports:
    """An agent's ports, by the full names of the signals that they read and drive."""

    inputs: dict[str, Signal]
    outputs: dict[str, Signal]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


class Task(Recipe):
    """The keys that environments and learners share.

    Parameters
    ----------
    observe, actuate
        The signals that the agent reads and the inputs that it drives, in this order. An array's
        name covers all its elements.
    design_on
        The component whose signals may go by their bare names, and give these to the agent's
        ports. By default it is that of the first input in `actuate`.
    bounds
        [low, high] of each action. One that is not named keeps the `min` and `max` of its model.
    cost
        Of one period: a formula, a function `cost(signals)` or "file.py:function". It sees the
        outputs at the end of the period, and the actions that were held over it.
    terminate, fail
        Formulas that end an episode when they are true: at no further cost, or as a failure.
    failure_cost
        The cost of the step in which an episode fails. By default it is ten times the number of
        steps in a whole episode times the largest |cost| so far, or times 1 if that is more.
    vary
        Parameters, start values and weights to draw for each episode: uniformly from
        [low, high], each element by itself, or by a function of a NumPy generator.
    """

    observe: NameList
    actuate: NameList
    design_on: str | None = None
    bounds: Annotated[dict[str, Bounds], _Dotted] = Field(default_factory=dict)
    cost: Cost
    terminate: str | None = None
    fail: str | None = None
    failure_cost: Number | None = None
    vary: Annotated[dict[str, _Draw], _Dotted] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for name, how in self.vary.items():
            if not callable(how) and how[0] > how[1]:
                raise InputError(f"'vary': {name} needs [low, high], and {how[0]:g} > {how[1]:g}.")
        return self

    def task(self) -> Task:
        """Return these keys alone, without those of a learner."""
        return Task(**{k: v for k, v in self.keys_given().items() if k in Task.model_fields})

    def in_full(self, name: str, scenario: Scenario) -> str:
        """Return a signal's full name, which may be given bare."""
        plant, (owner, _) = self._plant(scenario), split_owner(name, scenario.components)
        return name if owner or not plant else f"{plant}.{name}"

    def ports(self, context: Context) -> Ports:
        """Check the signals and bounds against the scenario."""
        plant = self._plant(context.scenario)
        in_full = partial(self.in_full, scenario=context.scenario)

        def named(key: str) -> dict[str, Signal]:
            with blaming(repr(key)):
                found = [s for name in getattr(self, key) for s in context.signals(in_full(name))]
                distinct([signal.name for signal in found])
            return {s.name: replace(s, name=s.name.removeprefix(f"{plant}.")) for s in found}

        outputs, inputs = named("actuate"), named("observe")
        for name, signal in outputs.items():
            if signal.kind != "real":
                raise InputError(f"'actuate': {name} is {signal.kind}, and actions are real.")
        with blaming("'bounds'"):
            actions, given = Names(outputs, "in 'actuate'"), dict[str, tuple[float, float]]()
            for name in sorted(self.bounds, key=lambda n: -len(actions.positions(in_full(n)))):
                given |= dict.fromkeys(actions.expand([in_full(name)]), self.bounds[name])
        low, high = np.array([_bounds(context, name, given.get(name)) for name in outputs]).T
        return Ports(_real(inputs), _real(outputs), low, high)

    def design(self, context: Context) -> Design:
        ports = self.ports(context)
        return Design(
            StandIn(ports),
            reads={port.name: source for source, port in ports.inputs.items()},
            drives={target: port.name for target, port in ports.outputs.items()},
        )

    def _plant(self, scenario: Scenario) -> str | None:
        return self.design_on or split_owner(self.actuate[0], scenario.components)[0]


class StandIn(Controller):
    """Holds the agent's place in the wiring. An environment writes its outputs."""

    def __init__(self, ports: Ports) -> None:
        self.ports = ports
        self.inputs: Any = tuple(ports.inputs.values())
        self.outputs: Any = tuple(ports.outputs.values())

    def step(self, t: float, y: NDArray[np.float64], state: Any) -> tuple[Any, Any]:
        raise InputError('A task has no policy. Step it as an Env, or train it with use = "sac".')


def _real(ports: dict[str, Signal]) -> dict[str, Signal]:
    return {n: Signal(s.name, unit=s.unit, relative=s.relative) for n, s in ports.items()}


def _bounds(context: Context, name: str, given: tuple[float, float] | None) -> tuple[float, float]:
    components = context.scenario.components
    owner, rest = split_owner(name, components)
    if given is None and owner and isinstance(components[owner], ModelComponent):
        plant = context.dynamics(owner)
        if rest not in plant.inputs:
            raise InputError(f"'actuate': {name} is not an input.")
        given = plant.bounds(rest)
    low, high = given or (-math.inf, math.inf)
    if not 0 < high - low < 1e30:
        raise InputError(
            f"The action {name} lies in [{low:g}, {high:g}]. An agent explores all of its range, "
            f'so give it finite bounds with room between, as in bounds = {{ "{name}" = [-1, 1] }}.'
        )
    return low, high
