"""Other parameters and another seed for the next run of a machine, without planning it again."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from plantloop.faults import blaming
from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica import build
from plantloop.fmu.opened import open_fmu
from plantloop.master.changes import Changes
from plantloop.model import Model, start_assignment
from plantloop.plan.parts import Parts
from plantloop.plan.sampled import random_key
from plantloop.renaming import translate
from plantloop.system.nodes import BlockNode, ModelNode, PythonNode


@dataclass(frozen=True)
class Variation:
    """Checked, and ready for `Machine.restart`. Controllers keep the designs that they have."""

    models: Mapping[ModelNode, Model]
    actions: tuple[Callable[[], object], ...] = ()


class Variations:
    def __init__(self, parts: Parts, changes: Changes) -> None:
        self._parts, self._changes, self._system = parts, changes, parts.system
        self._compiled_in: dict[tuple[ModelNode, str], bool] = {}

    def prepare(self, values: Mapping[str, Any], seed: int | None = None) -> Variation:
        """Check parameters, start values, free inputs, weights and controllers' attributes."""
        models: dict[ModelNode, Model] = {}
        actions: list[Callable[[], object]] = [] if seed is None else [partial(self.reseed, seed)]
        for name, value in values.items():
            node, rest = self._system.owner(name)
            if isinstance(node, ModelNode):
                with blaming(f"Cannot set {name!r}"):
                    models[node] = self._with(node, models.get(node, node.model), rest, value)
            if not isinstance(node, ModelNode) or rest in node.input_names:
                actions.append(self._changes.prepare(name, value))
        return Variation(models, tuple(actions))

    def needs_new_build(self, node: ModelNode, name: str, value: Any) -> bool:
        """Whether a parameter sets a size, or is otherwise part of the compiled code."""
        if (node, name) not in self._compiled_in:
            model, variable = node.model, node.model.description.variables.get(name)
            fixed = variable is not None and variable.causality == "structuralParameter"
            if model.source is not None:
                own = translate(
                    {name: value}, node.given.names, open_fmu(model.fmu.path).description
                )
                remaining = build(model.source, parameters={**model.parameters, **own}).remaining
                fixed = not remaining.keys() >= own.keys()
            self._compiled_in[node, name] = fixed
        return self._compiled_in[node, name]

    def reseed(self, seed: int) -> None:
        """Draw all that is random anew. Call it before the first instant."""
        system, parts = self._system, self._parts
        values = parts.memory.values
        system.seed = seed
        for sensor, call in parts.sensors.items():
            values[call.key] = random_key(system, sensor)
        for name, redesign in system.seeded.items():
            node = system.nodes[name]
            component: Any = copy.copy(redesign().component)
            if isinstance(node, PythonNode):
                parts.controllers[node].use(component)
            elif isinstance(node, BlockNode):
                object.__setattr__(component, "period", system.grid.span(node.every))
                drawn = [component.init(), *component.weights().values()]
                floats = np.concatenate([np.ravel(each) for each in drawn])
                first = parts.blocks[node].state
                values[first : first + len(floats)] = floats

    def _with(self, node: ModelNode, model: Model, name: str, value: Any) -> Model:
        if self.needs_new_build(node, name, value):
            raise InputError("It is compiled into the model. Make a new scenario with it instead.")
        given = start_assignment(model.description, name, value, model.values)
        return replace(model, values={**model.values, **given})
