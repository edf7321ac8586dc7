"""Read a system and all that is nested in it into parts, and links between their connectors."""

from dataclasses import dataclass, field
from pathlib import Path

from plantloop.faults import blaming
from plantloop.fmu.description import Unit, Variable
from plantloop.fmu.errors import InputError, suggestion
from plantloop.fmu.opened import Fmu, open_fmu
from plantloop.ssp.bindings import Binding, read_bindings
from plantloop.ssp.documents import (
    DEFAULT_FILE,
    Document,
    Element,
    Place,
    children,
    required,
    tag,
)
from plantloop.ssp.transformations import Transformation

MOST_LEVELS = 32
MOST_PARTS = 20_000
MOST_ITEMS = 1_000_000  # connectors, connections and parameter values together

_ROOT_TAG = "SystemStructureDescription"
_GIVING = ("output", "constant", "calculatedParameter", "local", "independent")
_TAKING = ("input", "parameter", "structuralParameter")


@dataclass(frozen=True)
class Connector:
    kind: str
    unit: Unit | None


@dataclass(frozen=True)
class Link:
    """Where a connector gets its value."""

    source: Port
    transformation: Transformation


@dataclass(eq=False)
class Part:
    """A system, an FMU or a table."""

    path: tuple[str, ...]
    element: Element
    connectors: dict[str, Connector] = field(default_factory=dict)
    links: dict[str, Link] = field(default_factory=dict)  # by the connector that they feed
    fmu: Fmu | None = None
    table: Path | None = None

    @property
    def name(self) -> str:
        return ".".join(self.path)


@dataclass(frozen=True)
class Port:
    """A connector of a part. Any variable of an FMU will do, declared or not."""

    part: Part
    name: str

    def __str__(self) -> str:
        return repr(".".join((*self.part.path, self.name)))

    @property
    def variable(self) -> Variable | None:
        if not self.part.fmu:
            return None
        description = self.part.fmu.description
        found = description.variables.get(self.name)
        return found or description.elements.get(self.name, (None,))[0]

    @property
    def exists(self) -> bool:
        return bool(self.variable) if self.part.fmu else self.name in self.part.connectors

    @property
    def kind(self) -> str:
        return self.variable.causality if self.variable else self.part.connectors[self.name].kind

    @property
    def unit(self) -> Unit | None:
        declared, variable = self.part.connectors.get(self.name), self.variable
        return (declared.unit if declared else None) or (variable.unit if variable else None)

    @property
    def relative(self) -> bool:
        return bool(self.variable and self.variable.relative)


class Structure:
    """The parts of a system description, and its bindings from the weakest to the strongest."""

    def __init__(self, path: Path) -> None:
        self.parts: list[Part] = []
        self.bindings: list[tuple[Part, Binding]] = []
        self._documents: dict[Place, Document] = {}
        self._open: list[Element] = []
        self._items = 0
        if path.suffix.lower() == ".ssd":
            folder = Place.top(path.parent)
            self.document = self._read(Place(folder.package, folder.path / path.name))
        else:
            self.document = self._read(_description_in(path, ""))
        self._system(self._part((), _system_of(self.document)), self.document)

    def _read(self, place: Place) -> Document:
        if place not in self._documents:
            self._documents[place] = Document.read(place, _ROOT_TAG)
        return self._documents[place]

    def _part(self, path: tuple[str, ...], element: Element) -> Part:
        if len(self.parts) > MOST_PARTS:
            raise InputError(f"There are more than {MOST_PARTS:,} components, which is the limit.")
        self.parts.append(Part(path, element))
        return self.parts[-1]

    def _count(self) -> None:
        self._items += 1
        if self._items > MOST_ITEMS:
            raise InputError(
                f"There are more than {MOST_ITEMS:,} connectors, connections and parameter "
                "values, which is the limit."
            )

    def _declare(self, part: Part, element: Element, document: Document) -> None:
        for connector in children(element, "Connectors", "Connector"):
            self._count()
            unit = next(filter(None, (e.get("unit") for e in children(connector, "*"))), None)
            declared = Connector(required(connector, "kind"), document.unit(unit))
            name = required(connector, "name")
            if declared.unit or name not in part.connectors:
                part.connectors[name] = declared

    def _bind(self, part: Part, element: Element, document: Document, source: Place | None) -> None:
        for binding in read_bindings(element, document, source):
            self._count()
            self.bindings.append((part, binding))

    def _system(self, system: Part, document: Document) -> None:
        element = system.element
        if element in self._open:
            raise InputError("This system contains itself. Remove the reference.")
        if len(self._open) > MOST_LEVELS:
            raise InputError(
                f"Systems are nested more than {MOST_LEVELS} deep, which is the limit."
            )
        self._open.append(element)
        self._declare(system, element, document)
        members: dict[str, Part] = {}
        for child in children(element, "Elements", "*"):
            name = required(child, "name")
            if name in members or not name:
                raise InputError(f"Each element needs a name of its own, and {name!r} is none.")
            with blaming(f"{tag(child)} {name!r}"):
                members[name] = self._part((*system.path, name), child)
                self._member(members[name], document)
        for connection in children(element, "Connections", "Connection"):
            self._count()
            with blaming(f"Connection on line {connection.sourceline}"):
                _connect(connection, system, members)
        self._bind(system, element, document, None)
        self._open.pop()

    def _member(self, part: Part, document: Document) -> None:
        element = part.element
        if tag(element) == "System":
            return self._system(part, document)
        if tag(element) != "Component":
            raise InputError("This kind of element is not supported. Connect the signals directly.")
        uri, media_type = element.get("source"), element.get("type", "")
        if not uri:
            raise InputError("It has no source, so there is nothing to run. Give it an FMU.")
        self._declare(part, element, document)
        source = document.place if uri.startswith("#") else document.place.find(uri)
        suffix, fragment = source.path.suffix.lower(), uri.partition("#")[2]
        if suffix == ".ssd" or media_type == "application/x-ssp-definition":
            self._refer(part, self._read(source), fragment)
        elif suffix == ".ssp" or media_type == "application/x-ssp-package":
            self._refer(part, self._read(_description_in(source.path, fragment)), "")
        elif suffix == ".csv":  # as OMSimulator adds tables
            part.table = source.path
        elif media_type in ("", "application/x-fmu-sharedlibrary"):
            part.fmu = open_fmu(source.path)
        else:
            raise InputError(f"Components of type {media_type!r} cannot be run. Give it an FMU.")
        self._bind(part, element, document, source)

    def _refer(self, part: Part, document: Document, identifier: str) -> None:
        part.element = _system_of(document, identifier)
        self._system(part, document)


def _description_in(package: Path, name: str) -> Place:
    top = Place.top(package)
    if not name and not (top.path / DEFAULT_FILE).is_file():
        raise InputError(
            f"There is no {DEFAULT_FILE} at the top of the package. "
            "Zip the contents of its folder, not the folder itself."
        )
    return top.find(name or DEFAULT_FILE)


def _system_of(document: Document, identifier: str = "") -> Element:
    for element in document.root.iter("*") if identifier else children(document.root, "System"):
        if tag(element) == "System" and identifier in ("", element.get("id")):
            return element
    wanted = f" with the id {identifier!r}" if identifier else ""
    raise InputError(f"{document.place.label} has no System{wanted}.")


def _connect(connection: Element, system: Part, members: dict[str, Part]) -> None:
    """Add a link. Its direction comes from the connectors' kinds, not from start and end."""
    (start, outward), (end, inward) = (
        _end(connection, side, system, members) for side in ("start", "end")
    )
    if outward and outward == inward:
        verb = "give" if outward > 0 else "take"
        raise InputError(f"{start} and {end} both {verb} a value. Connect an output to an input.")
    source, target = (start, end) if outward >= inward else (end, start)
    if earlier := target.part.links.get(target.name):
        raise InputError(f"{target} has two sources, {earlier.source} and {source}. Remove one.")
    target.part.links[target.name] = Link(source, Transformation.of(connection))


def _end(
    connection: Element, side: str, system: Part, members: dict[str, Part]
) -> tuple[Port, int]:
    """Return a port, and 1 if it gives a value, −1 if it takes one, 0 if that is left open."""
    name = connection.get(f"{side}Element")
    if name and name not in members:
        raise InputError(f"This system has no element {name!r}. {suggestion(name, members)}")
    part = members[name] if name else system
    port = Port(part, required(connection, f"{side}Connector"))
    if not port.exists:
        names = part.fmu.description.variables if part.fmu else part.connectors
        raise InputError(f"There is no connector {port}. {suggestion(port.name, names)}")
    if connection.get(f"{side}Indices"):
        raise InputError(
            f"{side}Indices is not supported, since SSP leaves open whether it counts from 0 or 1. "
            f"Name the element in the connector, from 1: '{port.name}[1]'."
        )
    flow = (port.kind in _GIVING) - (port.kind in _TAKING)
    return port, flow if name else -flow  # seen from within, a system's input gives a value
