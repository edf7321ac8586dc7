"""The values that a loop is given from outside: set points, loads and scheduled gains."""

import numpy as np

from plantloop.dynamics import Dynamics
from plantloop.graphs import reachable, strong_components
from plantloop.system import System
from plantloop.system.nodes import BlockNode, ModelNode, Node, Port, SensorNode, TableNode


class Surroundings:
    """Tables and blocks count as at the end of the run, and all else as at its start."""

    def __init__(self, system: System, loop: list[Node]) -> None:
        self._system = system
        self._values: dict[Port, float] = {}
        needs = {
            node: [link.source.node for link in system.links_into(node)]
            for node in system.nodes.values()
        }
        upstream = reachable(loop, needs) - set(loop)
        for group in strong_components({node: needs[node] for node in needs if node in upstream}):
            for node in group:
                outputs = self._outputs(node).items()
                self._values.update({Port(node, name, False): value for name, value in outputs})

    def value(self, target: Port) -> float:
        """Return what an input is given."""
        link = self._system.links.get(target)
        if link is None:
            return _start(target)
        source = self._values[link.source] if link.source in self._values else _start(link.source)
        return link.factor * source + link.offset

    def _outputs(self, node: Node) -> dict[str, float]:
        stop = self._system.grid.stop
        if isinstance(node, TableNode):
            time, values = node.table.time, node.table.values
            row = max(int(np.searchsorted(time, stop, side="right")) - 1, 0)
            firsts = np.cumsum([0, *(1 + signal.wide for signal in node.outputs)])
            return {
                s.name: float(values[row, i] if s.held else np.interp(stop, time, values[:, i]))
                for s, i in zip(node.outputs, firsts, strict=False)
            }
        if isinstance(node, ModelNode):
            with Dynamics(node.model) as dynamics:
                return dynamics.start().as_dict()
        inputs = [self.value(port) for port in node.input_ports.values()]
        if isinstance(node, SensorNode):
            return {"measured": inputs[0]}
        if isinstance(node, BlockNode):
            traced, last_step = node.traced, stop - self._system.grid.step
            outputs = traced.function(last_step, inputs, traced.state, traced.packed_weights)[0]
            return dict(zip(node.output_ports, outputs.nonzeros(), strict=True))
        return {}


def _start(port: Port) -> float:
    if not isinstance(port.node, ModelNode):
        return port.signal.start or 0.0
    variable, index = port.node.model.description.elements[port.name]
    return float(port.node.model.start_of(variable)[index]) if port.signal.kind != "text" else 0.0
