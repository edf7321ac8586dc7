"""The XML files of a package, and the references between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from lxml import etree

from plantloop.fmu.archive import parse_xml, unpack
from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError
from plantloop.fmu.units import BASE_UNITS

Element = etree._Element
DEFAULT_FILE = "SystemStructure.ssd"


@dataclass(frozen=True)
class Place:
    """A file or folder within a package, which its references cannot leave."""

    package: Path
    path: Path

    @classmethod
    def top(cls, path: Path) -> Place:
        """Open an archive or a folder as a package."""
        folder = (path if path.is_dir() else unpack(path)).resolve()
        return cls(folder, folder)

    @property
    def label(self) -> str:
        return self.path.relative_to(self.package).as_posix()

    def find(self, uri: str) -> Place:
        """Resolve a relative URI against this folder, or against the folder of this file."""
        relative = unquote(uri.partition("#")[0]).replace("\\", "/")
        folder = self.path if self.path.is_dir() else self.path.parent
        outside = ":" in relative.partition("/")[0] or PureWindowsPath(relative).anchor
        try:
            path = folder if outside else (folder / relative).resolve()
            found = path.exists()
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"The source {uri!r:.100} is not a valid path.") from error
        if outside or not path.is_relative_to(self.package):
            raise InputError(
                f"The source {uri!r} lies outside the package. Copy the file into it, "
                "and give a relative path such as 'resources/Plant.fmu'."
            )
        if not found:
            raise InputError(f"The source {uri!r} is not in the package. Add the file to it.")
        return replace(self, path=path)


@dataclass(frozen=True, eq=False)
class Document:
    """The root element of a description, parameter set or mapping, and where it stands."""

    place: Place
    root: Element

    @classmethod
    def read(cls, place: Place, root_tag: str) -> Document:
        root = _parse(place)
        if tag(root) != root_tag:
            raise InputError(f"{place.label} holds a {tag(root)}, where a {root_tag} is needed.")
        version = root.get("version", "1.0")
        if version.partition(".")[0] not in ("1", "2"):
            raise InputError(f"{place.label} is of SSP version {version!r}. Save it as 1.0 or 2.0.")
        return cls(place, root)

    @cached_property
    def _units(self) -> dict[str, Unit]:
        return {
            required(element, "name"): Unit(
                required(element, "name"),
                tuple(int(number(base, symbol, 0)) for symbol in BASE_UNITS),
                number(base, "factor", 1) or 1.0,
                number(base, "offset", 0),
            )
            for element in children(self.root, "Units", "Unit")
            for base in children(element, "BaseUnit")
        }

    def unit(self, name: str | None) -> Unit | None:
        """Return a unit as the file defines it, or else by its name."""
        name = (name or "").strip("[]")
        return self._units.get(name, Unit(name)) if name else None


def _parse(place: Place) -> Element:
    """Parse a file, forgiving prefixes that were never declared: some tools write them."""
    try:
        return parse_xml(place.path, place.label)
    except InputError as error:
        forgiven = etree.ErrorTypes.NS_ERR_UNDEFINED_NAMESPACE
        if getattr(error.__cause__, "code", None) != forgiven:
            raise
        parser = etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True)
        root = etree.fromstring(place.path.read_bytes(), parser)
        faulty = any(entry.type != forgiven for entry in parser.error_log)
        if faulty or root.getroottree().docinfo.internalDTD is not None:
            raise
        return root


def tag(element: Element) -> str:
    """Return an element's name without namespace or prefix."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def children(element: Element, *path: str) -> Iterator[Element]:
    """Yield the elements along a path of names, in which `*` stands for any."""
    for child in element:
        if isinstance(child.tag, str) and path[0] in (tag(child), "*"):
            yield from children(child, *path[1:]) if path[1:] else (child,)


def required(element: Element, attribute: str) -> str:
    value = element.get(attribute)
    if value is None:
        raise InputError(f"The {tag(element)} on line {element.sourceline} has no {attribute!r}.")
    return value


def number(element: Element, attribute: str, default: float) -> float:
    text = element.get(attribute)
    try:
        value = float(default if text is None else text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"On line {element.sourceline}, {attribute}={text!r} is not a number.")
    return value


def is_true(text: str | None) -> bool:
    return (text or "").strip().lower() in ("true", "1")
