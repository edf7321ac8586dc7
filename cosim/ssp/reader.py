"""An SSP system as a scenario."""

from pathlib import Path
from typing import Any

from plantloop.components import ModelComponent, TableComponent
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError
from plantloop.lone import DEFAULT_STEPS
from plantloop.scenario import Scenario
from plantloop.ssp.annotations import (
    Keys,
    annotated_step,
    omsimulator_master,
    our_keys,
    scenario_names,
)
from plantloop.ssp.documents import Element, children, number
from plantloop.ssp.flatten import Flat
from plantloop.ssp.structure import Part, Port, Structure
from plantloop.timing import last_instant

_INTERFACES = {"any": None, "CoSimulation": "cs", "ModelExchange": "me"}


def read_ssp(path: str | Path) -> Scenario:
    """Read a system of SSP 1.0 or 2.0: a `.ssp` file, its unpacked folder, or an `.ssd` file.

    Nested systems are flattened: the component `plant` of the system `sub` becomes `sub.plant`.
    """
    path = Path(path)
    with blaming(str(path)):
        structure = Structure(path)
        flat = Flat(structure)
        ours, own = our_keys(_default_experiment(structure))
        parts = [part for part in structure.parts if part.fmu or part.table]
        places = {name: place for place, name in enumerate(own)}
        parts.sort(key=lambda part: places.get(part.name, len(places)))
        keys = {part: dict(own.get(part.name, {})) for part in parts}
        names = _distinct({part: str(keys[part].pop("name", part.name)) for part in parts})
        masters = {p.path: None if ours else omsimulator_master(p.element) for p in structure.parts}
        components: dict[str, Any] = {}
        aliases: dict[Part, dict[str, str]] = {}
        for part, name in names.items():
            with blaming(f"Component {name!r}"):
                master = masters[part.path[:-1]]
                given = _component(part, flat.parameters[part], keys[part], master)
                components[name], aliases[part] = given, {}
                if part.fmu and isinstance(given, ModelComponent):
                    aliases[part] = scenario_names(part.fmu.description, given.names)

        def signal(port: Port) -> str:
            return f"{names[port.part]}.{aliases[port.part].get(port.name, port.name)}"

        connect: Keys = {signal(w.target): {"from": signal(w.source), **w.keys} for w in flat.wires}
        return Scenario(
            title=path.name,
            folder=path.resolve() if path.is_dir() else path.resolve().parent,
            components=components,
            connect=connect,
            **_experiment(structure, ours),
        )


def _distinct(names: dict[Part, str]) -> dict[Part, str]:
    if not names:
        raise InputError("The system has no components.")
    taken: dict[str, Part] = {}
    for part, name in names.items():
        while name in taken:  # SSP lets "a.b" stand beside a system "a" that holds "b"
            name += "_"
        taken[name] = part
    return {part: name for name, part in taken.items()}


def _component(
    part: Part, parameters: Keys, keys: Keys, master: str | None
) -> ModelComponent | TableComponent:
    if not part.fmu:
        return TableComponent(table=part.table)
    implementation = part.element.get("implementation", "any")
    if implementation not in _INTERFACES:
        raise InputError(
            f"The implementation {implementation!r} cannot be run. "
            "Choose CoSimulation or ModelExchange."
        )
    offered = master if master in part.fmu.description.interfaces else None
    found: Keys = {"parameters": parameters, "interface": _INTERFACES[implementation] or offered}
    return ModelComponent(model=part.fmu.path, **{k: v for k, v in found.items() if v}, **keys)


def _default_experiment(structure: Structure) -> Element:
    """Return it, or else the root, which has none of its attributes."""
    root = structure.document.root
    return next(children(root, "DefaultExperiment"), root)


def _experiment(structure: Structure, ours: dict[str, Any]) -> dict[str, Any]:
    """Take the times from the system, then from its FMUs; the run ends on a whole step."""
    default, top = _default_experiment(structure), structure.parts[0].element
    experiments = [part.fmu.description.experiment for part in structure.parts if part.fmu]
    start = number(default, "startTime", 0)
    stops = [each.stop for each in experiments if each.stop and each.stop > start]
    stop = number(default, "stopTime", max(stops, default=start + 1))
    if stop <= start:
        raise InputError(f"stopTime ({stop:g}) must come after startTime ({start:g}).")
    if ours:
        return {"start": start, "stop": stop, **ours}
    step = (
        annotated_step(default)
        or next(filter(None, (annotated_step(part.element) for part in structure.parts)), None)
        or min(filter(None, (each.step for each in experiments)), default=None)
        or (stop - start) / DEFAULT_STEPS
    )
    step = min(step, stop - start)
    keys: dict[str, Any] = {"start": start, "stop": last_instant(start, stop, step), "step": step}
    if omsimulator_master(top) == "cs":
        keys["coupling"] = {"method": "jacobi"}  # as OMSimulator steps
    return keys
