"""Find top-level Modelica classes on disk."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import platformdirs

from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica.outline import outline, read_text

STAND_IN = Path(__file__).parent / "stand_in"
STANDARD_PACKAGES = ("Modelica", "ModelicaServices", "Complex")
STANDARD_VERSION = "4.1.0"


def standard_library_folder() -> Path:
    """Return where the standard library is, or would be, installed."""
    chosen = os.environ.get("PLANTLOOP_DATA")
    data = Path(chosen).resolve() if chosen else platformdirs.user_data_path("plantloop")
    return data / f"ModelicaStandardLibrary-{STANDARD_VERSION}"


def search_path(libraries: Iterable[Path]) -> list[Path]:
    """List the places in which libraries are sought, the first to win first."""
    places = [library.absolute() for library in libraries]
    for place in places:
        if not place.exists():
            raise InputError(f"There is no library {place}. Name a package's folder or a .mo file.")
    listed = os.environ.get("MODELICAPATH", "").split(os.pathsep)
    optional = [*(Path(entry).absolute() for entry in listed if entry), standard_library_folder()]
    return [*places, *filter(Path.exists, optional), STAND_IN]


def members(folder: Path) -> list[Path]:
    """List the files that define a folder's classes: each `X.mo` and `X/package.mo`."""
    try:
        with os.scandir(folder) as entries:
            names = [f"{e.name}/package.mo" if e.is_dir() else e.name for e in entries]
    except OSError:
        return []  # a folder that cannot be listed offers no classes
    files = (folder / n for n in sorted(names) if n.endswith(".mo") and n != "package.mo")
    return list(filter(os.path.isfile, files))


def stored_name(file: Path) -> str:
    """Return the name under which a class is stored, with any version: `Modelica 4.1.0`."""
    return file.parent.name if file.name == "package.mo" else file.stem


def offered(place: Path) -> Iterator[tuple[str, Path]]:
    """Yield the names and files of the classes in one place, newer versions first."""
    file = place / "package.mo" if place.is_dir() else place
    if file.is_file():
        yield from defined(file)
        return
    for member in sorted(members(place), key=_version, reverse=True):
        yield stored_name(member).partition(" ")[0], member


def defined(file: Path) -> Iterator[tuple[str, Path]]:
    """Yield the top-level classes that a file defines, whatever it is called."""
    found = outline(read_text(file))
    if not found.within:
        yield from ((name, file) for name in found.outermost)


def _version(file: Path) -> tuple[bool, bool, list[int]]:
    """Rank the plain name first, and a copy such as `Pump (1)` after every version."""
    version = stored_name(file).partition(" ")[2]
    return not version, version[:1].isdigit(), [int(n) for n in re.findall("[0-9]+", version)]
