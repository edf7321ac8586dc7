"""Connecting inputs to their sources, with units converted and every mismatch named."""

from collections.abc import Mapping
from dataclasses import replace

from plantloop.faults import Faults
from plantloop.fmu.errors import InputError
from plantloop.fmu.units import conversion
from plantloop.graphs import reachable
from plantloop.recipe import Design
from plantloop.scenario import Connection
from plantloop.system.nodes import Link, ModelNode, Node, Port, SensorNode
from plantloop.system.system import System, locate_component


def wire(system: System, designs: Mapping[str, Design], faults: Faults) -> None:
    """Fill in `links` and `wires` from `[connect]` and from the designs that wire themselves."""
    for target, connection in system.scenario.connect.items():
        with faults.collect(f'Connection "{target}" = "{connection.source}"'):
            for pair in _pairs(system, connection.source, target):
                _connect(system, *pair, connection)
    explicit = set(system.wires)
    for name, design in designs.items():
        for target, source in design.reads.items():
            with faults.collect(f"Component {name!r}"):
                for pair in _pairs(system, source, f"{name}.{target}"):
                    if pair[1] not in explicit:
                        _connect(system, *pair, _PLAIN)
    taken = []  # judged last, since the way to them may lead through other designs
    for name, design in designs.items():
        for target, source in design.drives.items():
            with faults.collect(f"Component {name!r}"):
                for pair in _pairs(system, f"{name}.{source}", target):
                    if pair[1] in explicit:
                        taken.append((name, pair))
                    else:
                        _connect(system, *pair, _PLAIN)
    for name, pair in taken:
        with faults.collect(f"Component {name!r}"):
            if not _already_drives(system, *pair):
                _connect(system, *pair, _PLAIN)
    for port, link in system.links.items():
        with faults.collect(f"Connection to {str(port)!r}"):
            system.links[port] = _followed(system, link)


_PLAIN = Connection.model_construct(source="")


def _pairs(system: System, source: str, target: str) -> list[tuple[Port, Port]]:
    owners = [locate_component(name, system.scenario)[0] for name in (target, source)]
    if not all(owner in system.nodes for owner in owners):
        return []  # that component's own fault is reported
    node, name = system.owner(target)
    problems = []
    if name not in node.input_names and name in node.names:
        raise InputError(f"{target} is not an input. The input goes on the left: input = output.")
    try:
        targets = node.inputs_named(name)
    except InputError as error:
        problems.append(str(error))
    try:
        sources = system.ports(source)
    except InputError as error:
        problems.append(str(error))
    if problems:
        raise InputError(" ".join(problems))
    origin, output = system.owner(source)
    gives, takes = _size(origin.names.shape(output)), _size(node.input_names.shape(name))
    if gives != takes:
        raise InputError(f"The sizes differ: {source} has {gives} and {target} has {takes}.")
    return list(zip(sources, targets, strict=True))


def _size(shape: tuple[int, ...]) -> str:
    sizes = "×".join(str(size) for size in shape if size > 1)
    return f"{sizes} elements" if sizes else "1 element"


def _already_drives(system: System, source: Port, target: Port) -> bool:
    """Whether `[connect]` leads the controller to the input itself, say through an actuator."""
    needs: dict[Node, list[Node]] = {}
    for to, origin in system.wires.items():
        if to.node is not target.node:
            needs.setdefault(to.node, []).append(origin.node)
    return source.node in reachable([system.wires[target].node], needs)


def _connect(system: System, source: Port, target: Port, connection: Connection) -> None:
    if target in system.wires:
        raise InputError(
            f"{target} has two sources, {system.wires[target]} and {source}. An input has one; "
            'to add them, put a component with use = "expression" between. A controller drives '
            "every free input of its plant unless 'actuate' names some."
        )
    _check_kinds(source, target, connection)
    factor, offset = 1.0, 0.0
    if connection.convert_units:
        relative = source.signal.relative or target.signal.relative
        try:
            factor, offset = conversion(source.signal.unit, target.signal.unit, relative)
        except InputError as error:
            hint = "To pass the number on as it is, give the connection convert_units = false."
            raise InputError(f"{error} {hint}") from None
    link = Link(
        source, target, connection.gain * factor, connection.gain * offset + connection.offset
    )
    system.wires[target] = source
    if connection.faulty:
        sensor = _sensor(system, target, connection)
        system.links[sensor.input_ports["true"]] = link._replace(target=sensor.input_ports["true"])
        link = Link(sensor.output_ports["measured"], target)
    system.links[target] = link


def _check_kinds(source: Port, target: Port, connection: Connection) -> None:
    gives, takes = source.signal.kind, target.signal.kind
    # Tables and controllers know only real numbers; the run checks that theirs are whole.
    rounds = isinstance(source.node, ModelNode) and gives == "real" != takes
    if (gives == "text") != (takes == "text") or rounds:
        raise InputError(f"The types differ: {source} is {gives} and {target} is {takes}.")
    altered = connection.noise or connection.bias or connection.offset or connection.gain != 1
    if (takes == "text" and altered) or (takes != "real" and connection.noise):
        raise InputError(
            f"{target} is {takes}, so it cannot take that noise, bias, gain or offset."
        )


def _sensor(system: System, target: Port, connection: Connection) -> SensorNode:
    delay = system.grid.ticks("'delay'", connection.delay) if connection.delay else 0
    if connection.during and connection.during[0] >= connection.during[1]:
        raise InputError("'during' is [from, to], with the earlier time first.")
    kind = "real" if target.signal.wide else target.signal.kind
    sensor = SensorNode(
        name=f"the connection to {target}",
        every=1,
        inputs=(replace(target.signal, name="true", kind=kind),),
        outputs=(replace(target.signal, name="measured", kind=kind, held=True),),
        origin="sensor",
        faults=connection,
        delay=min(delay, system.grid.steps + 1),
    )
    system.nodes[sensor.name] = sensor
    return sensor


def _followed(system: System, link: Link) -> Link:
    """Where the source is another component's input, go on to what feeds that."""
    passed = {link.target}
    while link.source in system.links:
        if link.source in passed:
            raise InputError(f"It leads only to inputs, and from {link.source} back to itself.")
        passed.add(link.source)
        before = system.links[link.source]
        offset = link.factor * before.offset + link.offset
        link = Link(before.source, link.target, link.factor * before.factor, offset)
    return link
