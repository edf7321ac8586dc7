"""A scenario with everything resolved, ready to be planned."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from plantloop.fmu.errors import InputError, suggestion
from plantloop.fmu.storage import digest
from plantloop.names import split_owner
from plantloop.recipe import Design
from plantloop.scenario import Scenario
from plantloop.signals import Signal
from plantloop.system.nodes import Link, ModelNode, Node, Port, SensorNode
from plantloop.timing import Grid


@dataclass(eq=False)
class System:
    """Nodes and links. As a context manager, it releases what the designs hold open."""

    scenario: Scenario
    grid: Grid
    nodes: dict[str, Node]
    links: dict[Port, Link] = field(default_factory=dict)  # by target
    wires: dict[Port, Port] = field(default_factory=dict)  # source by target, as the user sees it
    shown: list[Port] = field(default_factory=list)  # in the result
    measured: list[Port] = field(default_factory=list)  # needed by the metrics
    stride: int = 1
    seed: int = field(init=False)  # of the present run
    seeded: dict[str, Callable[[], Design]] = field(default_factory=dict)  # to draw again
    designed_on: dict[str, list[str]] = field(default_factory=dict)  # plants by controller
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    resources: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        self.seed = self.scenario.seed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.resources.close()

    @property
    def components(self) -> Iterator[Node]:
        """The nodes that the scenario names."""
        return (node for node in self.nodes.values() if not isinstance(node, SensorNode))

    @property
    def models(self) -> list[ModelNode]:
        return [node for node in self.nodes.values() if isinstance(node, ModelNode)]

    @property
    def columns(self) -> list[Port]:
        """What each row holds, after the time."""
        return list(dict.fromkeys([*self.shown, *self.measured]))

    @property
    def unconnected(self) -> list[Port]:
        ports = (port for node in self.components for port in node.input_ports.values())
        return [port for port in ports if port not in self.links]

    def links_into(self, node: Node) -> list[Link]:
        return [self.links[port] for port in node.input_ports.values() if port in self.links]

    def owner(self, name: str) -> tuple[Node, str]:
        """Split "component.signal"."""
        component, rest = locate_component(name, self.scenario)
        return self.nodes[component], rest

    def ports(self, name: str) -> list[Port]:
        """Return the scalar that a name stands for, or all the elements of an array."""
        node, rest = self.owner(name)
        return [node.port(element) for element in node.names.expand([rest])]

    def label(self, port: Port) -> str:
        return port.name if port.node.name == self.scenario.lone else str(port)

    def column(self, port: Port) -> Signal:
        """Describe a port as a column of the result. An input is held if its source is."""
        link = self.links.get(port)
        source = (link.source if link else port).signal
        held = port.signal.held or source.held or (port.is_input and link is None)
        plain = link is not None and (link.factor, link.offset) == (1.0, 0.0)
        unit = port.signal.unit or (source.unit if plain else None)
        return replace(port.signal, name=self.label(port), held=held, unit=unit)

    def rng(self, name: str) -> np.random.Generator:
        """Return a stream that depends on the seed and `name` alone, not on other components."""
        return np.random.default_rng([self.seed, int(digest(name), 16)])


def locate_component(name: str, scenario: Scenario) -> tuple[str, str]:
    components: Mapping[str, object] = scenario.components
    component, rest = split_owner(name, components)
    if component is not None:
        return component, rest
    if scenario.lone:
        return scenario.lone, name
    head = name.partition(".")[0]
    if head in components:
        raise InputError(f"{name!r} is a component. Name one of its signals, as '{name}.SIGNAL'.")
    if "." not in name:
        raise InputError(f"{name!r} needs its component in front, as 'COMPONENT.{name}'.")
    raise InputError(f"There is no component {head!r}. {suggestion(head, components)}")
