"""Plants, blocks and connections in one form: a state, inputs, outputs and their slopes."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

import casadi
import numpy as np

from plantloop.blocks.trace import branches
from plantloop.dynamics import Dynamics
from plantloop.dynamics.point import Array
from plantloop.fmu.errors import InputError
from plantloop.system.nodes import BlockNode, ModelNode, Node, Port, SensorNode
from plantloop.timing import Grid


class Element(ABC):
    """(change, y) = respond(x, u), where the change is dx/dt, or x[k+1] − x[k] if it is sampled."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.inputs: list[Port] = list(node.input_ports.values())
        self.outputs: list[Port] = list(node.output_ports.values())
        self.x0: Array = np.zeros(0)
        self.u0: Array = np.array([signal.start or 0.0 for signal in node.inputs], dtype=float)

    @abstractmethod
    def respond(self, x: Array, u: Array) -> Array:
        """Return the change followed by y."""

    @abstractmethod
    def slopes(self, x: Array, u: Array) -> Array:
        """Return the derivative of `respond` by (x, u)."""


class Plant(Element):
    def __init__(self, node: ModelNode, time: float, resources: ExitStack) -> None:
        super().__init__(node)
        if "me" not in node.model.description.interfaces:
            raise InputError(f"{node.name} has no Model Exchange, so its states cannot be reached.")
        # The FMU's own slopes will do, and translating a large source could take long.
        self._dynamics = dynamics = Dynamics(replace(node.model, source=None))
        resources.enter_context(dynamics)
        self._time, self.x0, self.u0 = time, dynamics.x0, dynamics.u0
        self.inputs = [Port(node, name, True) for name in dynamics.inputs.elements]
        self.state_names = dynamics.states.elements
        self.outputs = [
            Port(node, name, False) for name in (*dynamics.outputs.elements, *self.state_names)
        ]

    def respond(self, x: Array, u: Array) -> Array:
        rates = self._dynamics.derivative(self._time, x, u)
        return np.concatenate([rates, self._dynamics.output(self._time, x, u), x])

    def slopes(self, x: Array, u: Array) -> Array:
        A, B, C, D = self._dynamics.jacobians(self._time, x, u)
        return np.block([[A, B], [C, D], [np.eye(len(x)), np.zeros_like(B)]])


class Law(Element):
    """A block with its limits lifted, for a saturated one would show no gain."""

    def __init__(self, node: BlockNode, time: float) -> None:
        super().__init__(node)
        if node.traced.repeats or branches(node.traced.function):
            raise InputError(f"{node.name} iterates at each instant, so it has no plain slopes.")
        self._traced, self._time, self.x0 = node.traced, time, node.traced.state
        weights = dict(node.traced.weights)
        for name in {"bounds", "rate"} if node.origin == "rate_limit" else {"bounds"}:
            if name in weights and weights[name].shape[-1:] == (2,):
                weights[name] = np.broadcast_to([-np.inf, np.inf], weights[name].shape)
            elif name == "rate":
                weights[name] = np.array(np.inf)
        self._weights = replace(node.traced, weights=weights).packed_weights

    def respond(self, x: Array, u: Array) -> Array:
        return self._respond(x, u, self._weights)

    def is_limited(self, x: Array, u: Array) -> bool:
        """Whether its limits change its answer here."""
        limited = self._respond(x, u, self._traced.packed_weights)
        return not np.allclose(limited[len(x) :], self.respond(x, u)[len(x) :], 1e-6, 1e-9)

    def slopes(self, x: Array, u: Array) -> Array:
        return np.asarray(self._slopes(x, u).full(), dtype=float)

    def _respond(self, x: Array, u: Array, weights: Array) -> Array:
        y, following, _ = self._traced.function(self._time, u, x, weights)
        return np.concatenate([following.full().ravel() - x, y.full().ravel()])

    @cached_property
    def _slopes(self) -> casadi.Function:
        x, u = casadi.MX.sym("x", len(self.x0)), casadi.MX.sym("u", len(self.u0))
        y, following, _ = self._traced.function(self._time, u, x, self._weights)
        # In forward mode an infinite slope spoils its own entry only.
        results, arguments = casadi.vertcat(following - x, y), casadi.vertcat(x, u)
        slopes = casadi.jacobian(results, arguments, {"allow_reverse": False})
        return casadi.Function("slopes", [x, u], [slopes])


class Sensor(Element):
    """A connection without its faults. Its delay plays no part in a steady state."""

    def respond(self, x: Array, u: Array) -> Array:
        return u

    def slopes(self, x: Array, u: Array) -> Array:
        return np.ones((1, 1))


def element_of(node: Node, grid: Grid, resources: ExitStack) -> Element:
    """Plants are taken as they start, and blocks, whose set points may step, in the last step."""
    if isinstance(node, ModelNode):
        return Plant(node, grid.start, resources)
    if isinstance(node, SensorNode):
        return Sensor(node)
    assert isinstance(node, BlockNode)
    return Law(node, grid.stop - grid.step)
