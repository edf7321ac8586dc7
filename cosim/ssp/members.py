"""Each component of a system as an FMU, with what an SSP must say about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final

from plantloop.fmu.description import InterfaceName, Variable
from plantloop.fmu.modelica import build
from plantloop.master.collector import Progress
from plantloop.model import Model, open_model
from plantloop.signals import Kind, Signal
from plantloop.ssp.annotations import COMPONENT_KEYS, scenario_names
from plantloop.system import System
from plantloop.system.nodes import BlockNode, ModelNode, Node, Port, TableNode

FMI: Final = 2  # of what is built for the package: OMSimulator and SSP 1.0 know no later one


@dataclass(frozen=True, eq=False)
class Member:
    """An FMU with its parameters. `connectors` gives its own name for ports that it renames."""

    name: str
    model: Model
    connectors: dict[tuple[str, bool], str]
    interface: InterfaceName
    keys: dict[str, Any]  # for our annotation

    def connector(self, port: Port) -> str:
        return self.connectors.get((port.name, port.is_input), port.name)

    def element(self, port: Port) -> tuple[Variable, int]:
        return self.model.description.elements[self.connector(port)]


def exported_member(
    node: Node,
    name: str,
    system: System,
    scratch: Path,
    platforms: Sequence[str] | None,
    progress: Progress | None,
) -> Member:
    """Export a block or a table as an FMU called `name`, into `scratch`."""
    keys: dict[str, Any] = {"name": node.name}
    from plantloop.blocks.export import export_block
    from plantloop.blocks.trace import trace
    from plantloop.ssp.table_block import TableBlock

    period = system.grid.span(node.every)
    if isinstance(node, TableNode):
        traced = trace(TableBlock(node, system.grid.slack), period)
    else:
        assert isinstance(node, BlockNode)
        traced = node.traced
    inputs, outputs = _typed_ports(node, system)
    traced = replace(traced, inputs=inputs, outputs=outputs)
    path = scratch / f"{name}.fmu"
    export_block(
        traced, path, name=name, period=period, fmi=FMI, platforms=platforms, progress=progress
    )
    model = open_model(path)
    ports = [*node.input_ports.values(), *node.output_ports.values()]
    variables = [*model.description.inputs, *model.description.outputs]
    connectors = {(p.name, p.is_input): v.name for p, v in zip(ports, variables, strict=True)}
    if node.every > 1:
        keys["period"] = period
    return Member(name, model, connectors, "cs", keys)


def model_member(node: ModelNode, name: str, interface: InterfaceName) -> Member:
    """Take a model's FMU, or build one from its Modelica source."""
    path, parameters = node.model.fmu.path, node.model.parameters
    if node.model.source:
        built = build(node.model.source, fmi=FMI, parameters=parameters)
        path, parameters = built.fmu, built.remaining
    model = open_model(path, name=node.name, parameters=parameters)
    renames = scenario_names(model.description, node.given.names)
    connectors = {(new, side): own for own, new in renames.items() for side in (True, False)}
    given = {key: value for key, value in node.given.keys_given().items() if key in COMPONENT_KEYS}
    return Member(name, model, connectors, interface, {"name": node.name, **given})


def _typed_ports(node: Node, system: System) -> tuple[tuple[Signal, ...], tuple[Signal, ...]]:
    """Give a block's ports the type of what they are connected to, as other tools insist."""
    kinds: dict[Port, Kind] = {}
    for link in system.links.values():
        if link.source.node is node and link.target.signal.kind in ("integer", "boolean"):
            kinds[link.source] = link.target.signal.kind
        plain = (link.factor, link.offset) == (1, 0)
        if link.target.node is node and plain and link.source.signal.kind in ("integer", "boolean"):
            kinds[link.target] = link.source.signal.kind
    inputs, outputs = (
        tuple(
            replace(port.signal, kind=kinds.get(port, port.signal.kind)) for port in side.values()
        )
        for side in (node.input_ports, node.output_ports)
    )
    return inputs, outputs
