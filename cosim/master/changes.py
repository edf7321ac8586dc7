"""Reading and changing a running system from outside: by `Simulation`, or at set times."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantloop.faults import blaming
from plantloop.fmu.description import Variable, element_names
from plantloop.fmu.errors import InputError, suggestion
from plantloop.fmu.values import coerce
from plantloop.kernel import layout
from plantloop.model import assignment
from plantloop.names import Names
from plantloop.plan.driver import Driver
from plantloop.plan.memory import Op
from plantloop.plan.parts import Parts
from plantloop.system.nodes import BlockNode, ModelNode, Node, Port, PythonNode
from plantloop.system.user_code import user_object

Action = Callable[[], object]


class Pending(NamedTuple):
    """A value that an FMU gets just before its step to `due`: FMI allows no get after a set."""

    due: int
    driver: Driver
    variable: Variable
    values: NDArray[Any]


class Changes:
    def __init__(self, parts: Parts, frame: np.void) -> None:
        self._parts, self._memory, self._frame = parts, parts.memory, frame
        system = parts.system
        self._timed: list[tuple[int, Action]] = []
        for change in sorted(system.scenario.changes, key=lambda change: change.at):
            with blaming(f"The change at {change.at:g} s"):
                tick = system.grid.tick_at("'at'", change.at)
                self._timed += [(tick, self.prepare(*item)) for item in change.set.items()]
        self.rewind()

    def hooks(self) -> tuple[list[Op], list[Op]]:
        """Return what the kernel calls at the step alarm and at the instant alarm."""
        hook = partial(self._memory.hook, "A change of a parameter", "setting it")
        return [hook(self._pass_pending)], [hook(self._make_timed)] if self._timed else []

    def rewind(self, done: int = 0, pending: tuple[Pending, ...] = ()) -> None:
        self.done, self.pending = done, pending
        self._set_alarms()

    def prepare(self, name: str, value: Any) -> Action:
        """Check `name = value`, and return the call that makes it so."""
        with blaming(f"Cannot set {name!r}"):
            node, rest = self._parts.system.owner(name)
            if rest in node.input_names:
                return self._input(node, rest, value)
            if isinstance(node, ModelNode):
                return self._parameter(self._parts.drivers[node], rest, value)
            if isinstance(node, BlockNode):
                slots = self._weight_slots(node, rest)
                return partial(
                    self._store, slots.ravel().tolist(), _numbers(rest, slots.shape, value)
                )
            if isinstance(node, PythonNode):
                call, folder = self._parts.controllers[node], self._parts.system.scenario.folder
                user_object(node.controller, {rest: value}, folder)
                return lambda: call.use(user_object(call.controller, {rest: value}, folder))
            raise InputError("A table cannot be changed in a run.")

    def read(self, name: str) -> Any:
        """Return a signal, variable or weight: one value, or an array in its own shape."""
        node, rest = self._parts.system.owner(name)
        if isinstance(node, BlockNode) and rest not in node.names:
            return self._memory.values[self._weight_slots(node, rest)].copy()[()]
        elements = node.names.expand([rest])
        values = [self._value(node.port(element)) for element in elements]
        return np.reshape(values, node.names.shape(rest)) if node.names.shape(rest) else values[0]

    def real_slot(self, name: str, to_set: bool) -> int | None:
        """Return the one slot that is a real scalar signal, if there is such a short cut."""
        system = self._parts.system
        node, rest = system.owner(name)
        if rest not in node.input_ports and (to_set or rest not in node.output_ports):
            return None
        port = node.input_ports[rest] if to_set else node.port(rest)
        if port.signal.kind != "real":
            return None
        if not port.is_input or port in system.links:
            return None if to_set else self._memory.known_slot(port)
        at_once = not isinstance(node, ModelNode) or node.every == 1
        return self._memory.outside(port) if at_once or not to_set else None

    def _value(self, port: Port) -> Any:
        memory, node = self._memory, port.node
        if port.is_input:
            linked = port in self._parts.system.links
            return memory.decode(port, memory.slot(port) if linked else memory.outside(port))
        if isinstance(node, ModelNode):
            variable, index = node.model.description.elements[port.name]
            if memory.known_slot(port) is None or variable.causality == "parameter":
                return self._current(self._parts.drivers[node], variable).tolist()[index]
        return memory.decode(port, memory.slot(port))

    def _current(self, driver: Driver, variable: Variable) -> NDArray[Any]:
        waiting = [p.values for p in self.pending if p.driver is driver and p.variable is variable]
        return waiting[-1] if waiting else driver.instance.get(variable)

    def _input(self, node: Node, name: str, value: Any) -> Action:
        system, memory = self._parts.system, self._memory
        ports = node.inputs_named(name)
        if driven := next((port for port in ports if port in system.wires), None):
            raise InputError(
                f"It is driven by {system.wires[driven]}, and an input has one source."
            )
        shape = node.input_names.shape(name)
        if isinstance(node, ModelNode):
            values = coerce(
                replace(node.variable(ports[0]), name=name, shape=shape), value
            ).tolist()
        else:
            values = _numbers(name, shape, value)
        floats = [x for port, v in zip(ports, values, strict=True) for x in memory.encode(port, v)]
        if not np.isfinite(floats).all():
            raise InputError("An input must be finite.")
        outside = [memory.outside(p) + half for p in ports for half in range(1 + p.signal.wide)]

        def change() -> None:
            self._store(outside, floats)
            if isinstance(node, ModelNode) and self._frame["tick"] % node.every == 0:
                self._store(memory.slots(ports), floats)
            if isinstance(node, ModelNode) and ports[0].signal.kind == "text":
                driver = self._parts.drivers[node]
                for variable in dict.fromkeys(map(node.variable, ports)):
                    texts = [self._value(port) for port in driver.ports(variable)]
                    self._queue(driver, variable, np.array(texts, dtype=object))

        return change

    def _parameter(self, driver: Driver, name: str, value: Any) -> Action:
        description = driver.description
        for variable in assignment(description, name, value, driver.node.model.start_of):
            if (variable.causality, variable.variability) != ("parameter", "tunable"):
                raise InputError(
                    "Only an unconnected input or a tunable parameter can change during a run. "
                    "Give it in the component's 'parameters', or by --set."
                )

        def change() -> None:
            current = partial(self._current, driver)
            for variable, values in assignment(description, name, value, current).items():
                self._queue(driver, variable, values)

        return change

    def _weight_slots(self, node: BlockNode, name: str) -> NDArray[np.int64]:
        firsts, weights = self._parts.blocks[node].weights, node.traced.weights
        array = name if name in weights else name.rpartition("[")[0]
        if array not in weights:
            known = [*weights, *node.names.elements]
            raise InputError(
                f"{node.name} has no signal or weight {name!r}. {suggestion(name, known)}"
            )
        shape = weights[array].shape
        if name == array:
            return firsts[array] + np.arange(weights[array].size).reshape(shape)
        (position,) = Names(element_names(array, shape), f"an element of {array}").positions(name)
        return np.array(firsts[array] + position)

    def _store(self, slots: list[int], floats: list[float]) -> None:
        self._memory.values[slots] = floats

    def _queue(self, driver: Driver, variable: Variable, values: NDArray[Any]) -> None:
        if driver.node.is_controller:
            driver.instance.set(variable, values)
            return
        every = driver.node.every
        due = -(-int(self._frame["tick"]) // every) * every + every
        self.rewind(self.done, (*self.pending, Pending(due, driver, variable, values)))

    def _pass_pending(self) -> None:
        tick, values = self._frame["tick"], self._memory.values
        for due, driver, variable, given in self.pending:
            if due <= tick:
                self._frame["site"] = driver.site
                if driver.instance.interface == "me" and not values[driver.in_event_mode]:
                    driver.instance.call("EnterEventMode")
                    values[driver.in_event_mode] = 1.0
                driver.instance.set(variable, given)
        self.rewind(self.done, tuple(waiting for waiting in self.pending if waiting.due > tick))

    def _make_timed(self) -> None:
        while self.done < len(self._timed) and self._timed[self.done][0] <= self._frame["tick"]:
            self._timed[self.done][1]()
            self.done += 1
        self._set_alarms()

    def _set_alarms(self) -> None:
        upcoming = self._timed[self.done : self.done + 1]
        self._frame["instant_alarm"] = upcoming[0][0] if upcoming else layout.NEVER
        self._frame["step_alarm"] = min((p.due for p in self.pending), default=layout.NEVER)


def _numbers(name: str, shape: tuple[int, ...], value: Any) -> list[float]:
    numbers: list[float] = coerce(Variable(name, 0, "Float64", "", "", shape=shape), value).tolist()
    return numbers
