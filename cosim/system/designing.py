"""Turning recipes and the user's objects into nodes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from plantloop.blocks.block import Block
from plantloop.components import recipe_name
from plantloop.faults import Faults
from plantloop.fmu.errors import InputError, suggestion
from plantloop.model import Model, open_component
from plantloop.recipe import Design, Recipe
from plantloop.scenario import Scenario
from plantloop.signals import Signal
from plantloop.system.nodes import BlockNode, ModelNode, Node, PythonNode, held
from plantloop.system.system import System, locate_component
from plantloop.system.user_code import running_user_code

if TYPE_CHECKING:
    from plantloop.dynamics import Dynamics


def sampled_node(system: System, name: str, every: int, component: Any, origin: str) -> Node:
    """Wrap a `Block` or a `Controller`."""
    if isinstance(component, Block):
        from plantloop.blocks.trace import trace

        with running_user_code("Its step"):
            traced = trace(component, system.grid.span(every))
        ports = {"inputs": traced.inputs, "outputs": held(traced.outputs)}
        node = BlockNode(name=name, every=every, origin=origin, traced=traced, **ports)  # type: ignore[arg-type]
        node.remarks, node.stopwatch = component.remarks, component.stopwatch
        return node
    if not callable(getattr(component, "step", None)):
        raise InputError(f"{origin} is not a plantloop.Controller or plantloop.Block.")
    return PythonNode(
        name=name,
        every=every,
        origin=origin,
        inputs=_signals(component, "inputs"),
        outputs=held(_signals(component, "outputs")),
        controller=component,
    )


def _signals(controller: Any, side: str) -> tuple[Signal, ...]:
    names = getattr(controller, side, None)
    names = (names,) if isinstance(names, str) else names  # ("speed") for ("speed",)
    if not isinstance(names, Sequence) or not all(isinstance(n, str | Signal) for n in names):
        raise InputError(f'It needs `{side}`, a tuple of names such as ("speed",), or () for none.')
    signals = tuple(Signal(name) if isinstance(name, str) else name for name in names)
    for name, count in Counter(signal.name for signal in signals).items():
        if count > 1:
            raise InputError(f"Its `{side}` name {name!r} twice.")
    return signals


class _Waiting(Exception):
    """A design needs the signals of a component that is not designed yet."""


class Designer:
    """Designs recipes, each after those whose signals it asks for, and adds their nodes."""

    def __init__(self, system: System, faults: Faults) -> None:
        self.system, self.faults = system, faults
        components = system.scenario.components
        self.begun: list[str] = []
        self.dynamics: dict[Model, Dynamics] = {}
        self._waiting = {n: given for n, given in components.items() if isinstance(given, Recipe)}
        self._designs: dict[str, Design] = {}

    def design_all(self) -> dict[str, Design]:
        for name in list(self._waiting):
            self.design(name)
        return self._designs

    def design(self, first: str) -> None:
        """A stack takes the place of recursion, since chains of components can be long."""
        depth = len(self.begun)
        self.begun += [first] * (first in self._waiting)
        while len(self.begun) > depth:
            name = self.begun[-1]
            try:
                with self.faults.collect(f"Component {name!r}"):
                    self._designs[name] = self._design(name, self._waiting[name])
            except _Waiting as waiting:
                if waiting.args[0] in self._waiting:  # if not, its own fault is reported
                    self.begun.append(waiting.args[0])
                    continue
            del self._waiting[self.begun.pop()]

    def context(self, name: str, at_once: bool = False) -> _Context:
        """With `at_once`, what it asks for is designed on the spot."""
        scenario, grid = self.system.scenario, self.system.grid
        self.begun += [name] * at_once
        period = grid.span(grid.ticks("'period'", scenario.components[name].period))
        return _Context(self, name, period, scenario.folder, scenario, at_once)

    def _design(self, name: str, recipe: Recipe) -> Design:
        system, context = self.system, self.context(name)
        design = recipe.design(context)
        every = system.grid.ticks("'period'", recipe.period)
        node = sampled_node(system, name, every, design.component, recipe_name(recipe))
        node.facts.update(design.facts)
        system.nodes[name] = node
        if context.drew:
            system.seeded[name] = partial(recipe.design, context)
        system.designed_on[name] = list(context.plants)
        frozen = name in system.scenario.frozen
        for plant in context.plants:
            system.notes.append(
                f"{name} is frozen: it was designed on {plant} as it was before the overrides."
                if frozen
                else f"{name} was designed on {plant} as it runs here."
            )
        return design


@dataclass
class _Context:
    """Implements `plantloop.recipe.Context`."""

    designer: Designer
    name: str
    period: float
    folder: Path
    scenario: Scenario
    at_once: bool
    drew: bool = False
    plants: dict[str, Model] = field(default_factory=dict)

    def rng(self) -> np.random.Generator:
        self.drew = True
        return self.designer.system.rng(self.name)

    def dynamics(self, component: str) -> Dynamics:
        from plantloop.dynamics import Dynamics

        system, known = self.designer.system, self.designer.dynamics
        node = system.nodes.get(component)
        if not isinstance(node, ModelNode):
            models = [model.name for model in system.models]
            raise InputError(f"There is no model {component!r}. {suggestion(component, models)}")
        if component not in self.plants:
            frozen = system.scenario.frozen.get(self.name, {}).get(component)
            model = open_component(component, frozen, self.folder) if frozen else node.model
            self.plants[component] = model
        model = self.plants[component]
        if model not in known:
            known[model] = system.resources.enter_context(Dynamics(model))
        return known[model]

    def signals(self, name: str) -> Sequence[Signal]:
        system = self.designer.system
        component, _ = locate_component(name, system.scenario)
        if self.at_once and component not in self.designer.begun:
            self.designer.design(component)
            self.designer.faults.refuse()
        if component in system.nodes:
            return [replace(port.signal, name=str(port)) for port in system.ports(name)]
        if component in self.designer.begun:  # they read each other; wiring checks the guess
            return [Signal(name)]
        raise _Waiting(component)

    def source_of(self, name: str) -> str | None:
        connect = self.designer.system.scenario.connect
        array, bracket, index = name.rpartition("[")
        if name not in connect and array in connect:
            source = connect[array].source
            return source if source.endswith("]") else source + bracket + index
        return connect[name].source if name in connect else None
