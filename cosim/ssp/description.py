"""Arrange members and joints into a system description that OMSimulator, too, can run."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from lxml import etree

from plantloop.fmu.description import InterfaceName
from plantloop.ssp.annotations import OURS, Keys
from plantloop.ssp.documents import Element
from plantloop.ssp.elements import NAMESPACES, Elements, End, Joint, add, connections
from plantloop.ssp.members import Member
from plantloop.timing import Grid

SUBSYSTEM = "ModelExchange"
_TOLERANCE = 1e-6


def description(
    members: Sequence[Member],
    joints: Sequence[Joint],
    sources: Mapping[Path, str],
    grid: Grid,
    keys: Keys,
) -> Element:
    """Return the root of the description; `keys` are the scenario's, for our annotation.

    OMSimulator runs all FMUs of a system through one interface. So where Model Exchange and
    Co-Simulation are mixed, the former get a subsystem, unless a unit would have to be converted
    at its border: OMSimulator would pass the number on as it is.
    """
    version = "2.0" if any(each.model.description.fmi == 3 for each in members) else "1.0"
    root = etree.Element(
        f"{{{NAMESPACES['ssd']}}}SystemStructureDescription",
        {"name": "model", "version": version, "generationTool": "plantloop"},
        nsmap=NAMESPACES,
    )
    solved = [each for each in members if each.interface == "me"]
    all_solved = len(solved) == len(members)
    inner = {each.name: each for each in solved}
    crossing = (j for j in joints if (j.source.element in inner) != (j.target.element in inner))
    if all_solved or any(joint.converts for joint in crossing):
        inner = {}
    used = defaultdict(set)
    for joint in joints:
        for end in (joint.source, joint.target):
            used[end.element].add(end.connector)

    elements = Elements(version, sources, used)
    top = add(root, "ssd:System", name="root")
    holder = add(top, "ssd:Elements")
    if inner:
        joints = _subsystem(holder, elements, inner, joints, grid.step)
    for each in members:
        if each.name not in inner:
            elements.component(holder, each)
    connections(top, joints)
    _tell_omsimulator(top, "me" if all_solved else "cs", members, grid.step)
    elements.definitions(root)

    # The components' keys stand here too, since OMSimulator refuses annotated components.
    own = {f"{SUBSYSTEM}.{m.name}" if m.name in inner else m.name: m.keys for m in members}
    experiment = add(root, "ssd:DefaultExperiment", startTime=grid.start, stopTime=grid.stop)
    annotation = add(experiment, "ssd:Annotations/ssc:Annotation", type=OURS)
    add(annotation, "plantloop:Keys").text = json.dumps(keys | {"components": own})
    return root


def _subsystem(
    holder: Element,
    elements: Elements,
    inner: Mapping[str, Member],
    joints: Sequence[Joint],
    step: float,
) -> list[Joint]:
    """Add the subsystem, and return the joints that remain outside it."""
    gates: dict[End, str] = {}
    inside, outside = [], []

    def gate(end: End, inward: bool) -> End:
        if end not in gates:
            gates[end] = f"{'in' if inward else 'out'}{len(gates) + 1}"
            ends = (End("", gates[end]), end)
            inside.append(Joint(*(ends if inward else ends[::-1])))
        return End(SUBSYSTEM, gates[end])

    for joint in joints:
        source, target = joint.source, joint.target
        if source.element in inner and target.element in inner:
            inside.append(joint)
            continue
        source = gate(source, inward=False) if source.element in inner else source
        target = gate(target, inward=True) if target.element in inner else target
        outside.append(joint._replace(source=source, target=target))

    system = add(holder, "ssd:System", name=SUBSYSTEM)
    if gates:
        connectors = add(system, "ssd:Connectors")
        for end, name in gates.items():
            elements.connector(connectors, inner[end.element], end.connector, gate=name)
    contents = add(system, "ssd:Elements")
    for each in inner.values():
        elements.component(contents, each)
    connections(system, inside)
    _tell_omsimulator(system, "me", list(inner.values()), step)
    return outside


def _tell_omsimulator(
    system: Element, interface: InterfaceName, members: Sequence[Member], step: float
) -> None:
    """OMSimulator takes its step, and which interface to use, from this annotation alone."""
    annotation = add(system, "ssd:Annotations/ssc:Annotation", type="org.openmodelica")
    information = add(annotation, "oms:Annotations/oms:SimulationInformation")
    given = filter(None, (each.keys.get("tolerance") for each in members))
    tolerance = min(given, default=_TOLERANCE)
    tolerances = {"absoluteTolerance": tolerance, "relativeTolerance": tolerance}
    if interface == "me":
        steps = {"minimumStepSize": 1e-12, "maximumStepSize": step, "initialStepSize": step * 1e-6}
        add(information, "oms:VariableStepSolver", description="cvode", **tolerances, **steps)
    else:
        add(information, "oms:FixedStepMaster", description="oms-ma", stepSize=step, **tolerances)
