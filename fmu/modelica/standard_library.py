"""Install a pinned release of the Modelica Standard Library."""

import re
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from http.client import HTTPException
from pathlib import Path

from filelock import FileLock

from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica.libraries import STANDARD_VERSION, standard_library_folder
from plantloop.fmu.storage import atomic, digest

ADDRESS = (
    f"https://github.com/modelica/ModelicaStandardLibrary/archive/refs/tags/v{STANDARD_VERSION}.zip"
)
# Of the files installed, not of the archive: GitHub does not promise to zip a tag alike for ever.
CHECKSUM = "859770160de369c0cb095fe13098a5f9"

_LARGEST_CONTENT = 256 * 2**20
# Within one top folder: the library and its licence, without pictures and documents.
_INSTALLED = re.compile(
    r"[^/]+/(?!Modelica/Resources/(?:Documentation|Images)/)"
    r"(LICENSE|Complex\.mo|Modelica(?:Services)?/.*[^/])"
)
# git writes the commit here, abbreviated to a length that depends on the clone.
_REVISION = re.compile(rb'(?<=revisionId=")[0-9a-f]{7,40} [-+0-9: ]{25}(?=")')


def install_standard_library(archive: Path | None = None) -> Path:
    """Install the library where every build finds it, and return its folder.

    Parameters
    ----------
    archive
        A copy of the zip file at `ADDRESS`; None downloads it. Nothing is installed unless
        its contents have the pinned checksum.
    """
    folder = standard_library_folder()
    if archive is None and folder.exists():
        return folder
    with tempfile.TemporaryDirectory(prefix="plantloop-") as scratch:
        files = _read(archive or _download(Path(scratch) / "library.zip"))
    if checksum(files.items()) != CHECKSUM:
        raise InputError(
            f"{archive or ADDRESS} is not the Modelica Standard Library {STANDARD_VERSION}: its "
            f"checksum differs. Use the zip file at {ADDRESS}. To use another version, "
            "unpack it and name its folder in MODELICAPATH."
        )
    try:
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if not folder.exists():
                _write(files, folder)
    except OSError as error:
        raise InputError(
            f"Cannot write {folder}: {error.strerror}. "
            "Set PLANTLOOP_DATA to a folder that you can write to."
        ) from error
    return folder


def checksum(files: Iterable[tuple[str, bytes]]) -> str:
    """Digest the names and contents of files, whatever their order."""
    return digest(*(part for name, content in sorted(files) for part in (name, content)))


def _download(path: Path) -> Path:
    try:
        with urllib.request.urlopen(ADDRESS, timeout=30) as response, path.open("wb") as file:
            shutil.copyfileobj(response, file)
    except (OSError, HTTPException) as error:
        raise InputError(
            f"Cannot download {ADDRESS}: {getattr(error, 'reason', error)}. "
            "Fetch it another way, and give the path of the zip file."
        ) from error
    return path


def _read(path: Path) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = dict(_wanted(archive))
            if sum(entry.file_size for entry in entries.values()) > _LARGEST_CONTENT:
                raise InputError(f"{path} unpacks to far more than the standard library holds.")
            return {name: _REVISION.sub(b"", archive.read(e)) for name, e in entries.items()}
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Use the zip file at {ADDRESS}.") from error


def _wanted(archive: zipfile.ZipFile) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    for entry in archive.infolist():
        if match := _INSTALLED.fullmatch(entry.filename):
            yield match[1], entry


def _write(files: dict[str, bytes], folder: Path) -> None:
    """The checksum covers the names, so none of them can leave the folder."""
    with atomic(folder) as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
