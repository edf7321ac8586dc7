"""The XML elements of components and connections."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree

from plantloop.fmu.description import Unit, Variable
from plantloop.fmu.units import BASE_UNITS, parse_unit
from plantloop.ssp.documents import Element
from plantloop.ssp.members import Member

NAMESPACES = {
    "ssc": "http://ssp-standard.org/SSP1/SystemStructureCommon",
    "ssd": "http://ssp-standard.org/SSP1/SystemStructureDescription",
    "ssv": "http://ssp-standard.org/SSP1/SystemStructureParameterValues",
    "oms": "https://raw.githubusercontent.com/OpenModelica/OMSimulator/master/schema/oms.xsd",
    "plantloop": "urn:plantloop",
}
_TYPES = {"Float64": "Real", "Int32": "Integer"}
_IMPLEMENTATIONS = {"cs": "CoSimulation", "me": "ModelExchange"}


class End(NamedTuple):
    element: str  # empty for the enclosing system
    connector: str


class Joint(NamedTuple):
    """A connection. Without `linear`, a factor and an offset, the units decide."""

    source: End
    target: End
    linear: tuple[float, float] | None = None
    converts: bool = False  # whether the units then change the value


def add(parent: Element, path: str, /, **attributes: Any) -> Element:
    """Add nested elements, `ssd:A/ssd:B`, and return the innermost, which gets the attributes."""
    for name in path.split("/"):
        prefix, _, local = name.partition(":")
        parent = etree.SubElement(parent, f"{{{NAMESPACES[prefix]}}}{local}")
    for key, value in attributes.items():
        if value is not None:
            parent.set(key, _spelt(value))
    return parent


def _spelt(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).replace("inf", "INF")
    return value.hex() if isinstance(value, bytes) else str(value)


class Elements:
    """Writes components, and collects the definitions that they refer to."""

    def __init__(
        self, version: str, sources: Mapping[Path, str], used: Mapping[str, set[str]]
    ) -> None:
        self.version = version
        self._sources = sources  # where each FMU lies in the package
        self._used = used  # the connectors that joints name, by member
        self._units: dict[str, Unit] = {}
        self._enumerations: dict[tuple[tuple[str, int], ...], str] = {}

    def component(self, parent: Element, member: Member) -> None:
        """Add a component with its inputs, its outputs and the other variables that are used."""
        element = add(
            parent,
            "ssd:Component",
            name=member.name,
            type="application/x-fmu-sharedlibrary",
            source=self._sources[member.model.fmu.path],
            implementation=_IMPLEMENTATIONS[member.interface],
        )
        description = member.model.description
        ports = [variable.name for variable in (*description.inputs, *description.outputs)]
        if names := list(dict.fromkeys([*ports, *sorted(self._used[member.name])])):
            connectors = add(element, "ssd:Connectors")
            for name in names:
                self.connector(connectors, member, name)
        if values := list(_parameters(member)):
            binding = "ssd:ParameterBindings/ssd:ParameterBinding/ssd:ParameterValues"
            inline = add(
                element, f"{binding}/ssv:ParameterSet", version=self.version, name="values"
            )
            parameters = add(inline, "ssv:Parameters")
            for variable, items in values:
                _parameter(parameters, variable, items)

    def connector(self, parent: Element, member: Member, name: str, gate: str = "") -> None:
        """Add a member's connector, or under the name `gate` a system's that leads to it."""
        description = member.model.description
        variable = description.variables.get(name) or description.elements[name][0]
        kind = variable.causality
        if gate:
            kind = "input" if kind == "input" else "output"
        elif kind in ("local", "independent"):
            kind = "output" if self.version == "1.0" else "local"
        connector = add(parent, "ssd:Connector", name=gate or name, kind=kind)
        typed = add(connector, f"ssc:{_TYPES.get(variable.type, variable.type)}")
        if variable.type == "Enumeration":
            unused = f"Enumeration{len(self._enumerations) + 1}"
            typed.set("name", self._enumerations.setdefault(tuple(variable.items.items()), unused))
        if unit := variable.unit:
            unit = parse_unit(unit.name) if unit.exponents is None else unit
            # Where a name is unknown or means two things, each FMU's own definition applies.
            if unit.exponents is not None and self._units.setdefault(unit.name, unit) == unit:
                typed.set("unit", unit.name)
        for size in variable.shape if name == variable.name else ():
            add(connector, "ssc:Dimension", size=size)

    def definitions(self, root: Element) -> None:
        """Add the enumerations and units of all components so far."""
        if self._enumerations:
            enumerations = add(root, "ssd:Enumerations")
            for items, name in self._enumerations.items():
                enumeration = add(enumerations, "ssc:Enumeration", name=name)
                for item, value in items:
                    add(enumeration, "ssc:Item", name=item, value=value)
        if self._units:
            units = add(root, "ssd:Units")
            for unit in self._units.values():
                powers = zip(BASE_UNITS, unit.exponents or (), strict=True)
                add(
                    add(units, "ssc:Unit", name=unit.name),
                    "ssc:BaseUnit",
                    **{symbol: power for symbol, power in powers if power},
                    factor=unit.factor,
                    offset=unit.offset,
                )


def connections(system: Element, joints: Sequence[Joint]) -> None:
    holder = add(system, "ssd:Connections") if joints else system
    for source, target, linear, _ in joints:
        element = add(
            holder,
            "ssd:Connection",
            startElement=source.element or None,
            startConnector=source.connector,
            endElement=target.element or None,
            endConnector=target.connector,
            suppressUnitConversion=True if linear else None,
        )
        if linear and linear != (1, 0):
            add(element, "ssc:LinearTransformation", factor=linear[0], offset=linear[1])


def _parameters(member: Member) -> Iterator[tuple[Variable, Sequence[Any]]]:
    model = member.model
    yield from ((model.description.variables[n], sizes) for n, sizes in model.fmu.structure.items())
    yield from ((variable, values.tolist()) for variable, values in model.values.items())


def _parameter(parent: Element, variable: Variable, items: Sequence[Any]) -> None:
    """Add a value without a unit, which is thus in that of its variable."""
    parameter = add(parent, "ssv:Parameter", name=variable.name)
    kind = _TYPES.get(variable.type, variable.type)
    if kind == "Enumeration":
        names = {number: name for name, number in variable.items.items()}
        items = [names[number] for number in items]
    if variable.shape and kind in ("String", "Binary", "Enumeration"):
        typed = add(parameter, f"ssv:{kind}")
        for item in items:
            add(typed, "ssv:Value", value=item)
    else:
        add(parameter, f"ssv:{kind}", value=" ".join(map(_spelt, items)))
    for size in variable.shape:
        add(parameter, "ssc:Dimension", size=size)
