"""A scenario as an SSP package."""

import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from plantloop.faults import Faults, blaming
from plantloop.fmu.errors import InputError, listing
from plantloop.fmu.packaging import pack
from plantloop.fmu.storage import atomic
from plantloop.fmu.units import conversion
from plantloop.master.collector import Progress
from plantloop.plan.methods import choose_methods
from plantloop.scenario import Scenario
from plantloop.ssp.annotations import SCENARIO_KEYS
from plantloop.ssp.description import SUBSYSTEM, description
from plantloop.ssp.documents import DEFAULT_FILE
from plantloop.ssp.elements import End, Joint
from plantloop.ssp.members import Member, exported_member, model_member
from plantloop.system import System, resolve
from plantloop.system.nodes import Link, ModelNode, Node, PythonNode, TableNode

_Members = dict[Node, Member]


def write_ssp(
    scenario: Scenario,
    path: str | Path,
    *,
    platforms: Sequence[str] | None = None,
    progress: Progress | None = None,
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
            interfaces = choose_methods(system).interfaces
            for node, name in _identifiers(system).items():
                with blaming(f"Component {node.name!r}"):
                    members[node] = (
                        model_member(node, name, interfaces[node])
                        if isinstance(node, ModelNode)
                        else exported_member(
                            node, name, system, folder / "resources", platforms, progress
                        )
                    )
        joints = list(_joints(system, members))
        lost = {"record", "metrics"} if _renames_columns(system, members) else set()
        keys = scenario.model_dump(include=set(SCENARIO_KEYS) - lost, exclude_unset=True)
        sources = _stow(members, folder)
        root = description(list(members.values()), joints, sources, system.grid, keys)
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
    names, taken = {}, {SUBSYSTEM.lower()}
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
        (start, i), (end, j) = (members[port.node].element(port) for port in link[:2])
        source, target = (End(members[p.node].name, members[p.node].connector(p)) for p in link[:2])
        linear = _linear(link)
        part = Joint(source, target, linear, converts=not linear and link.factor != 1)
        whole = part._replace(
            source=End(source.element, start.name), target=End(target.element, end.name)
        )
        alike = i == j and start.shape == end.shape
        groups[whole, end.size if alike else 0].append(part)
    for (whole, size), parts in groups.items():
        yield from [whole] if len(parts) == size else parts


def _linear(link: Link) -> tuple[float, float] | None:
    source, target = link.source.signal, link.target.signal
    try:
        usual = conversion(source.unit, target.unit, source.relative or target.relative)
    except InputError:
        usual = None
    return None if (link.factor, link.offset) == usual else (link.factor, link.offset)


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
    smooth = (k for k in links if isinstance(k.source.node, TableNode) and not k.source.signal.held)
    if stepped := {str(k.source): 0 for k in smooth if members[k.target.node].interface == "me"}:
        yield (
            f"In the package {listing(stepped)} will hold over each step, while here Model "
            "Exchange sees every value between. A smaller 'step' narrows the difference."
        )
    if slow := [node.name for node in system.models if node.every > 1]:
        yield f"SSP has no periods: other tools will step {listing(slow)} at every step."
    variables = {each.name: each.model.description.variables for each in members.values()}
    ends = (end for joint in joints for end in (joint.source, joint.target))
    if parts := [".".join(end) for end in ends if end.connector not in variables[end.element]]:
        yield f"Other tools may refuse connectors that are elements of arrays: {listing(parts)}."
    if _renames_columns(system, members):
        yield "An output named like an input was renamed, so 'record' and 'metrics' are left out."
