"""A scenario as an SSP package."""

import json
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from lxml import etree

from plantloop.faults import Faults, blaming
from plantloop.fmu.errors import InputError, listing
from plantloop.fmu.export.writer import PLATFORMS
from plantloop.fmu.packaging import pack
from plantloop.fmu.storage import atomic
from plantloop.fmu.units import conversion
from plantloop.scenario import Scenario
from plantloop.ssp.annotations import OURS, SCENARIO_KEYS
from plantloop.ssp.documents import DEFAULT_FILE, Element
from plantloop.ssp.elements import NAMESPACES, Elements, Joint, add, connection
from plantloop.ssp.members import Member, member
from plantloop.system import System, resolve
from plantloop.system.nodes import Link, ModelNode, Node, PythonNode

_Members = dict[Node, Member]


def write_ssp(
    scenario: Scenario, path: str | Path, *, platforms: Sequence[str] = PLATFORMS
) -> list[str]:
    """Write a scenario as an SSP package of FMUs, and return what its user should know.

    Controllers are designed as for a run. They and tables become FMUs for `platforms`.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file to write, such as system.ssp.")
    with resolve(scenario) as system, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "resources").mkdir()
        members: _Members = {}
        with blaming(f"{scenario.title} cannot be exported"):
            _refuse_what_ssp_lacks(system)
            for node, name in _identifiers(system).items():
                with blaming(f"Component {node.name!r}"):
                    members[node] = member(node, name, system, folder / "resources", platforms)
        joints = list(_joints(system, members))
        root = _description(system, members, joints, _stow(members, folder))
        root.getroottree().write(
            str(folder / DEFAULT_FILE), encoding="UTF-8", xml_declaration=True, pretty_print=True
        )
        with atomic(path) as draft:
            pack(folder, draft)
        return [*system.notes, *_notes(system, members, joints)]


def _refuse_what_ssp_lacks(system: System) -> None:
    faults = Faults()
    for node in system.components:
        if isinstance(node, PythonNode):
            with faults.collect(f"Component {node.name!r}"):
                raise InputError("It runs in Python. Write it as a plantloop.Block.")
    for target, given in system.scenario.connect.items():
        if given.faulty:
            with faults.collect(f"Connection to {target!r}"):
                raise InputError("SSP has no noise, delay or other sensor faults. Remove them.")
    for link in system.links.values():
        if link.source.is_input:
            with faults.collect(f"Connection to {str(link.target)!r}"):
                raise InputError(f"It reads {link.source}, an input. Connect it to an output.")
    if system.scenario.changes:
        with faults.collect("'changes'"):
            raise InputError("SSP has no timed changes. Drive an input from a table instead.")
    faults.refuse()


def _identifiers(system: System) -> dict[Node, str]:
    """Name each component as every tool and file system can take it."""
    names, taken = {}, set()
    for node in system.components:
        name = re.sub(r"\W", "_", node.name, flags=re.ASCII)
        name = name if name[:1].isalpha() else f"c{name}"
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        names[node] = name
    return names


def _stow(members: _Members, folder: Path) -> dict[Path, str]:
    """Put each FMU into the package once, and return where it lies."""
    sources: dict[Path, str] = {}
    for each in members.values():
        path = each.model.fmu.path
        if path not in sources:
            sources[path] = f"resources/{each.name}.fmu"
            if path.is_dir():
                pack(path, folder / sources[path])
            elif path != folder / sources[path]:
                shutil.copyfile(path, folder / sources[path])
    return sources


def _joints(system: System, members: _Members) -> Iterator[Joint]:
    """Turn links into connections; those that join two arrays alike become one."""
    groups = defaultdict(list)
    for link in system.links.values():
        source, target = members[link.source.node], members[link.target.node]
        ends = source.connector(link.source), target.connector(link.target)
        (start, i), (end, j) = (
            each.model.description.elements[name]
            for each, name in zip((source, target), ends, strict=True)
        )
        linear = _linear(link)
        whole = Joint(source, start.name, target, end.name, linear)
        alike = i == j and start.shape == end.shape
        groups[whole, end.size if alike else 0].append(
            Joint(source, ends[0], target, ends[1], linear)
        )
    for (whole, size), parts in groups.items():
        yield from [whole] if len(parts) == size else parts


def _linear(link: Link) -> tuple[float, float] | None:
    source, target = link.source.signal, link.target.signal
    try:
        usual = conversion(source.unit, target.unit, source.relative or target.relative)
    except InputError:
        usual = None
    return None if (link.factor, link.offset) == usual else (link.factor, link.offset)


def _description(
    system: System, members: _Members, joints: list[Joint], sources: dict[Path, str]
) -> Element:
    version = "2.0" if any(m.model.description.fmi == 3 for m in members.values()) else "1.0"
    root = etree.Element(
        f"{{{NAMESPACES['ssd']}}}SystemStructureDescription",
        {"name": "model", "version": version, "generationTool": "plantloop"},
        nsmap=NAMESPACES,
    )
    top, elements = add(root, "ssd:System", name="root"), Elements(version)
    used = defaultdict(set)
    for joint in joints:
        used[joint.source].add(joint.output)
        used[joint.target].add(joint.input)
    parent = add(top, "ssd:Elements")
    for each in members.values():
        elements.component(parent, each, sources[each.model.fmu.path], used[each])
    if joints:
        parent = add(top, "ssd:Connections")
        for joint in joints:
            connection(parent, joint)
    _annotate_for_omsimulator(top, system, members)
    elements.definitions(root)
    grid = system.grid
    experiment = add(root, "ssd:DefaultExperiment", startTime=grid.start, stopTime=grid.stop)
    _annotate_for_us(experiment, system, members)
    return root


def _annotate_for_us(experiment: Element, system: System, members: _Members) -> None:
    """The components' keys stand here too, since OMSimulator refuses annotated components."""
    lost = {"record", "metrics"} if _renames_columns(system, members) else set()
    keys = system.scenario.model_dump(include=set(SCENARIO_KEYS) - lost, exclude_unset=True)
    keys["components"] = {each.name: each.keys for each in members.values() if each.keys}
    annotation = add(experiment, "ssd:Annotations/ssc:Annotation", type=OURS)
    add(annotation, "plantloop:Keys").text = json.dumps(keys)


def _annotate_for_omsimulator(top: Element, system: System, members: _Members) -> None:
    """OMSimulator takes its step, and which interface to use, from here alone."""
    annotation = add(top, "ssd:Annotations/ssc:Annotation", type="org.openmodelica")
    information = add(annotation, "oms:Annotations/oms:SimulationInformation")
    step = system.grid.step
    given = [node.given.tolerance for node in system.models if node.given.tolerance]
    tolerances = dict.fromkeys(("absoluteTolerance", "relativeTolerance"), min(given, default=1e-6))
    if all(each.interface == "me" for each in members.values()):
        steps = {"minimumStepSize": 1e-12, "maximumStepSize": step, "initialStepSize": step * 1e-3}
        add(information, "oms:VariableStepSolver", description="cvode", **tolerances, **steps)
    else:
        add(information, "oms:FixedStepMaster", description="oms-ma", stepSize=step, **tolerances)


def _renames_columns(system: System, members: _Members) -> bool:
    """Whether a block has an input and an output of one name, which an FMU cannot."""
    return any(
        not isinstance(port.node, ModelNode) and members[port.node].connector(port) != port.name
        for port in system.columns
    )


def _notes(system: System, members: _Members, joints: list[Joint]) -> Iterator[str]:
    links = system.links.values()
    if scaled := [str(k.target) for k in links if k.offset or _linear(k) not in (None, (1, 0))]:
        yield (
            f"The connections to {listing(scaled)} need a tool that transforms values. "
            "OMSimulator 2 drops gains and offsets, that of degC too, without a word."
        )
    if slow := [node.name for node in system.models if node.every > 1]:
        yield f"SSP has no periods: other tools will step {listing(slow)} at every step."
    ends = [end for j in joints for end in ((j.source, j.output), (j.target, j.input))]
    if parts := [f"{m.name}.{n}" for m, n in ends if n not in m.model.description.variables]:
        yield f"Other tools may refuse connectors that are elements of arrays: {listing(parts)}."
    if _renames_columns(system, members):
        yield "An output named like an input was renamed, so 'record' and 'metrics' are left out."
