"""Inputs that read a table ahead of time.

If a controller has an input X that a table drives, its free inputs `ahead.X[1]`, `ahead.X[2]`, …
get the change of X from now to one, two, … periods later. Left at zero, they say that X stays.
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from plantloop.components import TableComponent
from plantloop.signals import Signal
from plantloop.system.nodes import Link, ModelNode, Node, Port, SensorNode, TableNode
from plantloop.system.system import System

_AHEAD = re.compile(r"ahead\.(.+)([\[,])(\d+)\]")


def ahead_names(name: str, count: int) -> list[str]:
    """Name the inputs that look ahead of the scalar input `name`."""
    stem = name.removesuffix("]") + "," if name.endswith("]") else name + "["
    return [f"ahead.{stem}{k}]" for k in range(1, count + 1)]


def looks_ahead(name: str) -> bool:
    return bool(_AHEAD.fullmatch(name))


def add_previews(system: System) -> None:
    """Give each controller that reads ahead a table of its own, with a row for each sample."""
    for node in list(system.components):
        if wanted := list(_wanted(system, node)):
            _add_table(system, node, wanted)


def _wanted(system: System, node: Node) -> Iterator[tuple[Port, Link, int]]:
    if isinstance(node, ModelNode) and not node.is_controller:
        return
    for port in node.input_ports.values():
        if port not in system.links and (match := _AHEAD.fullmatch(port.name)):
            present = Port(node, match[1] + "]" * (match[2] == ","), True)
            link = system.links.get(present)
            if link and isinstance(sensor := link.source.node, SensorNode):
                link = system.links[sensor.input_ports["true"]]
            if link and isinstance(link.source.node, TableNode):
                yield port, link, int(match[3])


def _add_table(system: System, node: Node, wanted: list[tuple[Port, Link, int]]) -> None:
    from plantloop.tables import Table

    grid, period = system.grid, node.every
    if isinstance(node, ModelNode):  # it keeps its own period, however often it is called
        period = grid.ticks("Its period", node.model.description.experiment.step)
    ticks, step = np.arange(0, grid.steps + 1, node.every), grid.span(1)
    values = np.empty((len(ticks), len(wanted)))
    for column, (_, link, periods) in enumerate(wanted):
        later, now = (_sample(system, link.source, ticks + k * period) for k in (periods, 0))
        values[:, column] = link.factor * (later - now)
    signals = tuple(
        Signal(port.name, unit=port.signal.unit, held=True, relative=True) for port, *_ in wanted
    )
    name = f"{node.name}_preview"
    while name in system.nodes:
        name += "_"
    table = TableNode(
        name=name,
        every=node.every,
        inputs=(),
        outputs=signals,
        origin=", ".join(dict.fromkeys(link.source.node.origin for _, link, _ in wanted))
        + ", read ahead",
        table=Table(grid.start + (ticks - 0.25) * step, signals, values, []),
        given=TableComponent(table=name, interpolate="hold"),
    )
    system.nodes = {name: table, **system.nodes}
    for port, *_ in wanted:
        source = system.wires[port] = table.output_ports[port.name]
        system.links[port] = Link(source, port)


def _sample(system: System, column: Port, ticks: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return what a table gives at some steps. Past its end, the last row holds."""
    node, grid = column.node, system.grid
    assert isinstance(node, TableNode)
    place = list(node.output_ports).index(column.name)
    place += sum(signal.wide for signal in node.outputs[:place])
    time, values = node.table.time, node.table.values[:, place]
    at = grid.start + (ticks - ticks % node.every) * grid.span(1)
    row = np.maximum(np.searchsorted(time, at + grid.slack, side="right") - 1, 0)
    if column.signal.held:
        return values[row]
    following = np.minimum(row + 1, len(time) - 1)
    span = time[following] - time[row]
    share = np.clip((at - time[row]) / np.where(span > 0, span, np.inf), 0, 1)
    return np.asarray(values[row] + share * (values[following] - values[row]))
