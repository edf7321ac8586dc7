"""What happens at an instant: tables, blocks and controllers run in the order of their needs."""

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.errors import InputError, listing
from plantloop.graphs import is_cycle, strong_components
from plantloop.plan.memory import Op
from plantloop.plan.parts import Parts
from plantloop.system import System
from plantloop.system.nodes import BlockNode, ModelNode, Node, Port, SensorNode


def is_sampled(node: Node) -> bool:
    return not isinstance(node, ModelNode) or node.is_controller


def instant_ops(parts: Parts) -> list[Op]:
    return [*sampled_ops(parts, instant_order(parts.system)), *model_latches(parts)]


def sampled_ops(parts: Parts, order: list[tuple[Node, bool]]) -> list[Op]:
    ops = []
    for node, commit in order:
        ops += parts.memory.every(node.every, [*parts.latch([node]), *parts.evaluate(node, commit)])
    return ops


def model_latches(parts: Parts) -> list[Op]:
    """The end of an instant: the models take the inputs for their next steps."""
    memory, ops = parts.memory, []
    by_period: dict[int, list[Node]] = {}
    for model in parts.system.models:
        if not is_sampled(model):
            by_period.setdefault(model.every, []).append(model)
    for ticks, models in by_period.items():
        ops += memory.every(ticks, parts.latch(models))
    return ops


def instant_order(system: System) -> list[tuple[Node, bool]]:
    """List the calls of an instant, each with whether it commits the node's state."""
    needs = {
        node: [link.source.node for link in system.links_into(node) if not link.source.is_input]
        for node in system.nodes.values()
        if is_sampled(node)
    }
    order = []
    for group in strong_components(needs):
        order += _untangled(system, group) if is_cycle(group, needs) else [(group[0], True)]
    return order


def _untangled(system: System, group: list[Node]) -> list[tuple[Node, bool]]:
    """Open a cycle by first asking blocks for the outputs that do not need their missing inputs."""
    unknown = {port for node in group for port in node.output_ports.values()}
    waiting, order = list(group), []

    def missing(node: Node) -> list[bool]:
        links = (system.links.get(port) for port in node.input_ports.values())
        return [link is not None and link.source in unknown for link in links]

    def early(node: Node) -> set[Port]:
        blocked = (feedthrough(node) & np.array(missing(node))).any(axis=1)
        ports = zip(node.output_ports.values(), blocked, strict=True)
        return {port for port, waits in ports if not waits} & unknown

    while waiting:
        if node := next((node for node in waiting if not any(missing(node))), None):
            waiting.remove(node)
            unknown -= set(node.output_ports.values())
            order.append((node, True))
        elif node := next((node for node in waiting if early(node)), None):
            unknown -= early(node)
            order.append((node, False))
        else:
            links = (link for node in waiting for link in system.links_into(node))
            loop = [f"{link.source} → {link.target}" for link in links if link.source in unknown]
            raise InputError(
                f"These signals form an algebraic loop, each needing another at the same instant: "
                f"{listing(loop)}. Give one connection a delay, as in "
                f'{{ from = "…", delay = {system.grid.step:g} }}.'
            )
    return order


def feedthrough(node: Node) -> NDArray[np.bool_]:
    """Whether each output of a sampled node depends at once on each input."""
    if isinstance(node, BlockNode):
        return node.traced.feedthrough
    delays = isinstance(node, SensorNode) and node.delay > 0
    return np.full((len(node.outputs), len(node.inputs)), not delays)
