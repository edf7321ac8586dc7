"""The components of a system, their ports and the links between them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from plantloop.components import ModelComponent, TableComponent
from plantloop.controller import Controller
from plantloop.fmu.description import Variable
from plantloop.model import Model
from plantloop.names import Names
from plantloop.scenario import Connection
from plantloop.signals import Kind, Signal

if TYPE_CHECKING:
    from plantloop.blocks.trace import Traced
    from plantloop.tables import Table

EXPORTED_CONTROLLER = "plantloop controller"
_KINDS: Mapping[str, Kind] = {
    "Float64": "real",
    "Float32": "real",
    "Boolean": "boolean",
    "Clock": "boolean",
    "String": "text",
    "Binary": "text",
    "Int64": "int64",
    "UInt64": "uint64",
}


@dataclass(eq=False, kw_only=True)
class Node:
    """One component."""

    name: str
    every: int  # its period, in steps
    inputs: tuple[Signal, ...]
    outputs: tuple[Signal, ...]
    origin: str  # the file, recipe or class that it came from
    facts: dict[str, str] = field(default_factory=dict)

    @cached_property
    def input_ports(self) -> Mapping[str, Port]:
        return {signal.name: Port(self, signal.name, True) for signal in self.inputs}

    @cached_property
    def output_ports(self) -> Mapping[str, Port]:
        return {signal.name: Port(self, signal.name, False) for signal in self.outputs}

    @cached_property
    def input_names(self) -> Names:
        return Names(self.input_ports, f"an input of {self.name}")

    @cached_property
    def names(self) -> Names:
        """All that can be read."""
        return Names({**self.output_ports, **self.input_ports}, f"a signal of {self.name}")

    def inputs_named(self, name: str) -> list[Port]:
        """Return an input, or all the elements of an array of inputs."""
        return [
            self.input_ports[self._base(element)] for element in self.input_names.expand([name])
        ]

    def _base(self, element: str) -> str:
        return element

    def port(self, name: str) -> Port:
        """Return what reading `name` gives: an output wins over an input of the same name."""
        if name not in self.output_ports and self._base(name) in self.input_ports:
            return self.input_ports[self._base(name)]
        return Port(self, name, False)

    def signal(self, port: Port) -> Signal:
        return self._signals[port.name, port.is_input]

    @cached_property
    def _signals(self) -> dict[tuple[str, bool], Signal]:
        sides = ((self.outputs, False), (self.inputs, True))
        return {(signal.name, side): signal for signals, side in sides for signal in signals}


class Port(NamedTuple):
    """One scalar of a node: an input, or an output or other variable."""

    node: Node
    name: str
    is_input: bool

    def __str__(self) -> str:
        return f"{self.node.name}.{self.name}"

    @property
    def signal(self) -> Signal:
        return self.node.signal(self)


class Link(NamedTuple):
    """target = factor × source + offset. The source is an input only if that is unconnected."""

    source: Port
    target: Port
    factor: float = 1.0
    offset: float = 0.0


@dataclass(eq=False, kw_only=True)
class ModelNode(Node):
    model: Model
    given: ModelComponent

    @cached_property
    def names(self) -> Names:
        return self.model.names

    @cached_property
    def input_names(self) -> Names:
        aliases = (e for v in self.model.description.inputs if v.alias_of for e in v.elements)
        return Names([*self.input_ports, *aliases], f"an input of {self.name}")

    def _base(self, element: str) -> str:
        variable = self.model.description.elements[element][0]
        return (variable.alias_of or variable.name) + element.removeprefix(variable.name)

    @property
    def is_controller(self) -> bool:
        """Whether it is a controller that we exported, which answers at the instant."""
        return self.model.description.tool == EXPORTED_CONTROLLER

    @property
    def is_foreign(self) -> bool:
        """Whether its code is not of our own making, and may write files or keep global state."""
        built = self.model.built
        return not self.is_controller and not (built and built.compiler == "rumoca")

    def variable(self, port: Port) -> Variable:
        return self.model.description.elements[port.name][0]

    def signal(self, port: Port) -> Signal:
        key = (port.name, port.is_input)
        if key not in self._signals:
            self._signals[key] = signal_of(self.variable(port), port.name)
        return self._signals[key]

    def needs(self, variable: Variable, initially: bool = False) -> frozenset[str] | None:
        """Name the inputs that a variable depends on at once; None if the FMU does not say."""
        description = self.model.description
        graph = description.initial_feedthrough if initially else description.feedthrough
        if (name := variable.alias_of or variable.name) in graph:
            return graph[name]
        settled = variable.variability in ("constant", "fixed", "tunable")
        return frozenset() if settled or (not initially and name in self._states) else None

    @cached_property
    def _states(self) -> set[str]:
        return {state for state, _ in self.model.description.states}


@dataclass(eq=False, kw_only=True)
class TableNode(Node):
    table: Table
    given: TableComponent

    def hold(self, columns: list[str]) -> None:
        """Stop interpolating some columns."""
        self.outputs = tuple(replace(s, held=s.held or s.name in columns) for s in self.outputs)
        vars(self).pop("_signals", None)


@dataclass(eq=False, kw_only=True)
class BlockNode(Node):
    traced: Traced
    remarks: Callable[[Sequence[float]], Sequence[str]] = lambda _: ()
    stopwatch: str | None = None


@dataclass(eq=False, kw_only=True)
class PythonNode(Node):
    controller: Controller


@dataclass(eq=False, kw_only=True)
class SensorNode(Node):
    """The faults on one connection, between its input `true` and its output `measured`."""

    faults: Connection
    delay: int  # in steps


def is_continuous(variable: Variable) -> bool:
    return variable.variability == "continuous" and _KINDS.get(variable.type) == "real"


def signal_of(variable: Variable, element: str) -> Signal:
    return Signal(
        element,
        _KINDS.get(variable.type, "integer"),
        variable.unit,
        variable.description,
        held=not is_continuous(variable),
        relative=variable.relative,
    )


def held(signals: tuple[Signal, ...]) -> tuple[Signal, ...]:
    return tuple(replace(signal, held=True) for signal in signals)
