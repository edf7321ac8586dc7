"""Turning recipes and the user's objects into nodes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from plantloop.blocks.block import Block
from plantloop.components import recipe_name
from plantloop.faults import Faults
from plantloop.fmu.errors import InputError, suggestion
from plantloop.model import Model, open_component
from plantloop.recipe import Design, Recipe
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
        return BlockNode(name=name, every=every, origin=origin, traced=traced, **ports)  # type: ignore[arg-type]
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


@dataclass
class _Designer:
    system: System
    begun: list[str] = field(default_factory=list)
    dynamics: dict[Model, "Dynamics"] = field(default_factory=dict)


@dataclass
class _Context:
    """Implements `plantloop.recipe.Context`."""

    designer: _Designer
    name: str
    period: float
    folder: Path
    plants: dict[str, Model] = field(default_factory=dict)

    def rng(self) -> np.random.Generator:
        return self.designer.system.rng(self.name)

    def dynamics(self, component: str) -> "Dynamics":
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


def design_all(system: System, faults: Faults) -> dict[str, Design]:
    """Design every recipe, each after those whose signals it asks for, and add the nodes."""
    components = system.scenario.components
    recipes = {name: given for name, given in components.items() if isinstance(given, Recipe)}
    designer, designs = _Designer(system), {}
    failed: set[str] = set()
    for first in recipes:
        designer.begun = [] if first in designs or first in failed else [first]
        while designer.begun:
            name = designer.begun[-1]
            try:
                with faults.collect(f"Component {name!r}"):
                    designs[name] = _design(designer, name, recipes[name])
            except _Waiting as waiting:
                (needed,) = waiting.args
                if needed in recipes and needed not in failed:
                    designer.begun.append(needed)
                    continue
            if designer.begun.pop() not in designs:
                failed.add(name)
    return designs


def _design(designer: _Designer, name: str, recipe: Recipe) -> Design:
    system = designer.system
    every = system.grid.ticks("'period'", recipe.period)
    context = _Context(designer, name, system.grid.span(every), system.scenario.folder)
    design = recipe.design(context)
    node = sampled_node(system, name, every, design.component, recipe_name(recipe))
    node.facts.update(design.facts)
    system.nodes[name] = node
    for plant in context.plants:
        if name in system.scenario.frozen:
            system.notes.append(f"{name} is frozen: it was designed on {plant} before overrides.")
        else:
            system.notes.append(
                f"{name} was designed on {plant} as it runs here, overrides and all."
            )
    return design
