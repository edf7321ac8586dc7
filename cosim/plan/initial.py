"""Consistent values across the connections, while the FMUs are in Initialization Mode."""

from plantloop.graphs import is_cycle, strong_components
from plantloop.plan.exchange import Exchange
from plantloop.plan.instant import is_sampled
from plantloop.plan.memory import Op
from plantloop.plan.parts import Parts
from plantloop.system import System
from plantloop.system.nodes import Link, ModelNode, Node, PythonNode


def initial_ops(parts: Parts) -> list[Op]:
    """Set every connected input, unless it comes from a controller, which first acts afterwards."""
    ready = _taking_part(parts.system)

    def is_live(link: Link) -> bool:
        node = link.source.node
        if isinstance(node, ModelNode) and not link.source.is_input:
            variable = node.variable(link.source)
            return node in ready and not (variable.clock or variable.clocks)
        return node in ready or link.source.is_input

    inputs = {}
    for node in parts.drivers:
        live = {
            node.variable(link.target) for link in parts.system.links_into(node) if is_live(link)
        }
        inputs[node] = [v for v in node.model.description.inputs if v in live and not v.clock]
    return Exchange(parts, is_live, initially=True).ops(inputs)


def _taking_part(system: System) -> set[Node]:
    """Models, tables, and the blocks and sensors that are neither in nor behind a feedback loop."""
    needs = {
        node: [link.source.node for link in system.links_into(node) if not link.source.is_input]
        for node in system.nodes.values()
    }
    ready: set[Node] = {node for node in system.models if not is_sampled(node)}
    for group in strong_components(needs):
        for node in group:
            acts_later = isinstance(node, PythonNode) or is_cycle(group, needs)
            if not acts_later and ready.issuperset(needs[node]):
                ready.add(node)
    return ready
