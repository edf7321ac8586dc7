"""Write the XML of a system description."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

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


@dataclass(frozen=True)
class Joint:
    """A connection. Without `linear`, a factor and an offset, the units decide."""

    source: Member
    output: str
    target: Member
    input: str
    linear: tuple[float, float] | None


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
    """Writes components and connections, and collects the definitions that they refer to."""

    def __init__(self, version: str) -> None:
        self.version = version
        self._units: dict[str, Unit] = {}
        self._enumerations: dict[tuple[tuple[str, int], ...], str] = {}

    def component(self, parent: Element, member: Member, source: str, used: set[str]) -> None:
        """Add a component with its inputs, its outputs and the other variables that are `used`."""
        element = add(
            parent,
            "ssd:Component",
            name=member.name,
            type="application/x-fmu-sharedlibrary",
            source=source,
            implementation=_IMPLEMENTATIONS.get(member.interface or ""),
        )
        description = member.model.description
        ports = [variable.name for variable in (*description.inputs, *description.outputs)]
        if names := list(dict.fromkeys([*ports, *sorted(used)])):
            connectors = add(element, "ssd:Connectors")
            for name in names:
                variable = description.variables.get(name) or description.elements[name][0]
                self._connector(connectors, name, variable)
        if values := list(_parameters(member)):
            binding = "ssd:ParameterBindings/ssd:ParameterBinding/ssd:ParameterValues"
            inline = add(
                element, f"{binding}/ssv:ParameterSet", version=self.version, name="values"
            )
            parameters = add(inline, "ssv:Parameters")
            for variable, items in values:
                _parameter(parameters, variable, items)

    def _connector(self, parent: Element, name: str, variable: Variable) -> None:
        inner = variable.causality in ("local", "independent")
        kind = ("output" if self.version == "1.0" else "local") if inner else variable.causality
        connector = add(parent, "ssd:Connector", name=name, kind=kind)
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


def connection(parent: Element, joint: Joint) -> None:
    element = add(
        parent,
        "ssd:Connection",
        startElement=joint.source.name,
        startConnector=joint.output,
        endElement=joint.target.name,
        endConnector=joint.input,
        suppressUnitConversion=True if joint.linear else None,
    )
    if joint.linear and joint.linear != (1, 0):
        add(element, "ssc:LinearTransformation", factor=joint.linear[0], offset=joint.linear[1])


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
