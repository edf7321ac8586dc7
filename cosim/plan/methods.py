"""Choosing how each FMU runs: its interface, with whom it is integrated, how its loops close."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, field

from plantloop.faults import blaming
from plantloop.fmu.description import InterfaceName
from plantloop.fmu.errors import InputError, listing
from plantloop.graphs import connected, is_cycle, strong_components
from plantloop.plan.exchange import is_real
from plantloop.plan.instant import feedthrough
from plantloop.plan.probe import loop_gain
from plantloop.system import System
from plantloop.system.nodes import Link, ModelNode, Node, Port
from plantloop.timing import RELATIVE_SLACK

# Below this gain in one step, a cycle of FMUs that declare no dependencies is plain feedback.
_NEGLIGIBLE_GAIN = 0.1


@dataclass
class Methods:
    interfaces: dict[ModelNode, InterfaceName]
    # What is advanced as one: a Co-Simulation FMU, or Model Exchange FMUs that feed each other.
    units: list[list[ModelNode]] = field(default_factory=list)
    rollback_loops: list[list[Link]] = field(default_factory=list)
    probed: set[ModelNode] = field(default_factory=set)  # whose parameters decided a method

    def event_mode(self, node: ModelNode) -> bool:
        """Clocks need Event Mode. Without them an FMU handles its own events, unless asked."""
        if self.interfaces[node] != "cs":
            return False
        description = node.model.description
        if node.given.event_mode and not description.interfaces["cs"].event_mode:
            raise InputError(f"Component {node.name!r}: {node.origin} has no Event Mode.")
        clocked = any(variable.clock for variable in description.variables.values())
        return description.interfaces["cs"].event_mode and (clocked or bool(node.given.event_mode))

    def saves_state(self, node: ModelNode) -> bool:
        return node.model.description.interfaces[self.interfaces[node]].saves_state


def model_links(system: System) -> list[Link]:
    """The links from one stepped FMU straight to another."""
    return [
        link
        for link in system.links.values()
        if _is_stepped(link.source.node)
        and _is_stepped(link.target.node)
        and not link.source.is_input
    ]


def choose_methods(system: System) -> Methods:
    methods = Methods({node: _interface(system, node) for node in system.models})
    links = model_links(system)
    loops = []
    if system.scenario.coupling.algebraic_loops == "solve":
        loops = _loops([link for link in links if is_real(link)], declared_only=False)
    loops = [loop for loop in loops if _needs_solving(system, methods, loop)]
    for loop in loops:
        nodes = _nodes(loop)
        if all(_may_integrate(node) and _solver(node) == _solver(nodes[0]) for node in nodes):
            if any(methods.interfaces[node] == "cs" for node in nodes):
                names = listing(node.name for node in nodes)
                system.notes.append(
                    f"{names} run as Model Exchange, to solve their algebraic loop."
                )
            methods.interfaces.update(dict.fromkeys(nodes, "me"))
    pairs = [_nodes([link]) for link in links]
    together = [(pair[0], pair[-1]) for pair in pairs if _one_solver(methods, pair)]
    methods.units = connected(system.models, together)
    for loop in loops:
        if not _one_solver(methods, _nodes(loop)):
            _plan_rollback(system, methods, loop)
    _note_sampled_loops(system)
    return methods


def _note_sampled_loops(system: System) -> None:
    """Say so where a loop would be algebraic, were it not for a sampled component in it."""
    needs: dict[Port, list[Port]] = {}
    for source, target, _, _ in system.links.values():
        needs[target] = [source]
        if source not in needs and not source.is_input:
            needs[source] = _direct_inputs(source)
    for group in strong_components(needs):
        nodes = dict.fromkeys(port.node for port in group)
        sampled = [node.name for node in nodes if not _is_stepped(node)]
        if sampled and len(sampled) < len(nodes):
            system.notes.append(
                f"The loop through {listing(node.name for node in nodes)} has feedthrough all the "
                f"way round. It is sampled, so it has a period of delay and diverges if its gain "
                f"is above 1. To have it solved instead, make {listing(sampled)} part of a model."
            )


def _direct_inputs(port: Port) -> list[Port]:
    node = port.node
    if isinstance(node, ModelNode):
        names = node.needs(node.variable(port)) or ()
        variables = (node.model.description.variables[name] for name in names)
        return [
            Port(node, element, True) for variable in variables for element in variable.elements
        ]
    row = feedthrough(node)[list(node.output_ports).index(port.name)] if node.inputs else ()
    return list(itertools.compress(node.input_ports.values(), row))


def _is_stepped(node: Node) -> bool:
    return isinstance(node, ModelNode) and not node.is_controller


def _interface(system: System, node: ModelNode) -> InterfaceName:
    given, description = node.given, node.model.description
    # OpenModelica's Co-Simulation misplaces events, and by default integrates by Euler's method.
    prefer_me = description.tool.startswith("OpenModelica") and "me" in description.interfaces
    asks_solver = bool(given.solver or given.solver_step)
    default: InterfaceName = "cs"
    if asks_solver or prefer_me or "cs" not in description.interfaces:
        default = "me"
    interface = given.interface or default
    if prefer_me and not (given.interface or asks_solver):
        system.notes.append(
            f"{node.name} runs as Model Exchange, which is the more exact for OpenModelica's FMUs."
        )
    with blaming(f"Component {node.name!r}"):
        node.model.fmu.require_binary(interface)
        if asks_solver and interface == "cs":
            raise InputError('A Co-Simulation FMU has its own solver. Use interface = "me".')
        _check_internal_step(system, node, interface)
    return interface


def _check_internal_step(system: System, node: ModelNode, interface: InterfaceName) -> None:
    internal = node.model.description.interfaces[interface].fixed_internal_step
    if interface != "cs" or not internal:
        return
    period = system.grid.span(node.every)
    ratio = internal / period if node.is_controller else period / internal
    if abs(ratio - round(ratio)) <= RELATIVE_SLACK * ratio:
        return
    if node.is_controller:
        raise InputError(f"It samples every {internal:g} s, which is no multiple of {period:g} s.")
    system.notes.append(
        f"{node.name} takes fixed steps of {internal:g} s inside, which do not divide its period "
        f"of {period:g} s, so its outputs lag. A 'period' that they divide avoids that."
    )


def _nodes(links: list[Link]) -> list[ModelNode]:
    ends = (port.node for link in links for port in (link.source, link.target))
    return [node for node in dict.fromkeys(ends) if isinstance(node, ModelNode)]


def _loops(links: list[Link], declared_only: bool) -> list[list[Link]]:
    """Find the cycles in which each output depends at once on the input before it."""
    inputs: dict[tuple[Node, str | None], list[Hashable]] = {}
    needs: dict[Hashable, list[Hashable]] = {}
    for link in links:
        source, target = link.source.node, link.target.node
        assert isinstance(source, ModelNode) and isinstance(target, ModelNode)
        for name in (target.variable(link.target).name, None):
            inputs.setdefault((target, name), []).append(link)
        names = source.needs(source.variable(link.source))
        everything = [] if declared_only else [(source, None)]
        needs[link] = everything if names is None else [(source, name) for name in names]  # type: ignore[assignment]
    needs.update(inputs)  # type: ignore[arg-type]
    groups = (group for group in strong_components(needs) if is_cycle(group, needs))
    return [[vertex for vertex in group if isinstance(vertex, Link)] for group in groups]


def _needs_solving(system: System, methods: Methods, loop: list[Link]) -> bool:
    """An FMU that declares no dependencies only may have feedthrough, so that is measured."""
    nodes = _nodes(loop)
    if _one_solver(methods, nodes) or _loops(loop, declared_only=True):
        return True
    methods.probed.update(nodes)
    gain = loop_gain(system, methods.interfaces, loop)
    solvable = all(map(_may_integrate, nodes)) or not _obstacles(methods, nodes)
    if _NEGLIGIBLE_GAIN <= gain < 1 and not solvable:
        system.notes.append(
            f"The loop {_signals(loop)} has a gain of {gain:.2g} within one step and cannot be "
            "solved, so its values lag. Try 'plantloop check --coupling' and a smaller step."
        )
    return gain >= (_NEGLIGIBLE_GAIN if solvable else 1.0)


def _may_integrate(node: ModelNode) -> bool:
    return node.given.interface != "cs" and "me" in node.model.description.interfaces


def _solver(node: ModelNode) -> tuple[object, ...]:
    return node.every, node.given.solver or "cvode", node.given.solver_step


def _one_solver(methods: Methods, nodes: list[ModelNode]) -> bool:
    return all(methods.interfaces[n] == "me" and _solver(n) == _solver(nodes[0]) for n in nodes)


def _obstacles(methods: Methods, nodes: list[ModelNode]) -> str:
    """Say why these FMUs cannot repeat a step together, if so."""
    if stateless := [node.name for node in nodes if not methods.saves_state(node)]:
        return f"{listing(stateless)} cannot save state to repeat a step"
    return "their periods differ" if len({node.every for node in nodes}) > 1 else ""


def _plan_rollback(system: System, methods: Methods, loop: list[Link]) -> None:
    looped = set(_nodes(loop))
    nodes = [node for unit in methods.units if not looped.isdisjoint(unit) for node in unit]
    if obstacle := _obstacles(methods, nodes):
        raise InputError(
            f"The signals {_signals(loop)} form an algebraic loop that cannot be solved: "
            f"{obstacle}, and they do not all run as Model Exchange. Export them for Model "
            "Exchange, or accept one step of delay in the loop with "
            '[coupling] algebraic_loops = "delay".'
        )
    system.notes.append(f"The algebraic loop {_signals(loop)} is solved by repeating each step.")
    methods.rollback_loops.append(loop)


def _signals(loop: list[Link]) -> str:
    return listing(f"{link.source} → {link.target}" for link in loop)


def has_feedthrough(node: ModelNode, port: Port) -> bool:
    """Whether the FMU declares that one of its outputs depends at once on an input."""
    name = node.variable(port).name
    return any(name in inputs for inputs in node.model.description.feedthrough.values() if inputs)
