"""Unpack zip archives and parse XML that come from strangers."""

import shutil
import stat
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from lxml import etree

from plantloop.fmu.errors import InputError
from plantloop.fmu.storage import cached, file_digest

MOST_ENTRIES = 100_000
MOST_UNPACKED_BYTES = 4 * 2**30
MOST_XML_BYTES = 256 * 2**20
MOST_FOLDER_LEVELS = 100
_ENCRYPTED = 0x1
_STANDARD_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def unpack(path: Path) -> Path:
    """Return the folder in the cache that holds the contents of an FMU or SSP file.

    Refuses an archive of more than 100,000 entries or 4 GiB unpacked, and one with a path
    that leads out of it. Links are written as plain files, so none can be followed.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file.")
    try:
        return cached("unpacked", file_digest(path)[:32], lambda folder: _extract(path, folder))
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        with path.open("rb") as file:
            began_as_zip = file.read(2) == b"PK"
        cause = "is cut short or damaged" if began_as_zip else "is not a zip archive"
        raise InputError(f"{path} {cause}. Export or copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot unpack {path}: {error.strerror or error}.") from error


def _extract(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        _check_entries(path, entries)
        targets = [folder.joinpath(*_parts(path, entry.filename)) for entry in entries]
        folder.mkdir()
        for entry, target in zip(entries, targets, strict=True):
            if entry.filename.endswith(("/", "\\")):
                target.mkdir(parents=True, exist_ok=True)
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(entry) as source, target.open("wb") as file:
                shutil.copyfileobj(source, file)
            if entry.external_attr >> 16 & stat.S_IXUSR:  # some FMUs start a program they carry
                target.chmod(target.stat().st_mode | stat.S_IXUSR)


def _check_entries(path: Path, entries: list[zipfile.ZipInfo]) -> None:
    if len(entries) > MOST_ENTRIES:
        raise InputError(f"{path} holds {len(entries):,} entries; the limit is {MOST_ENTRIES:,}.")
    for entry in entries:
        if entry.flag_bits & _ENCRYPTED or entry.compress_type not in _STANDARD_METHODS:
            raise InputError(
                f"{path}: {entry.filename} is encrypted, or compressed in a way that FMI and SSP "
                "do not allow. Zip it again with the deflate method and no password."
            )
    # zipfile never yields more than an entry declares, so the declared sizes can be trusted.
    size = sum(entry.file_size for entry in entries)
    if size > MOST_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {size / 2**30:.1f} GiB; the limit is "
            f"{MOST_UNPACKED_BYTES / 2**30:g} GiB. If you trust it, unzip it and name the folder."
        )


def _parts(path: Path, name: str) -> tuple[str, ...]:
    entry = PureWindowsPath(name)  # splits at either kind of slash, and sees drive letters
    if ".." in entry.parts or any(PureWindowsPath(part).anchor for part in entry.parts):
        raise InputError(
            f"{path} holds the path {name!r}, which leads out of the archive. Do not trust it."
        )
    if len(entry.parts) > MOST_FOLDER_LEVELS:
        raise InputError(f"{path} nests folders more than {MOST_FOLDER_LEVELS} levels deep.")
    return entry.parts


def parse_xml(path: Path, label: str | None = None) -> etree._Element:
    """Return the root of an XML file of up to 256 MiB, without comments. Entities are refused.

    Messages call the file `label`, since a path inside the cache means nothing to the user.
    """
    label = label or str(path)
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        if path.stat().st_size > MOST_XML_BYTES:
            raise InputError(f"{label} is larger than the limit of {MOST_XML_BYTES >> 20} MiB.")
        root = etree.fromstring(path.read_bytes(), parser)
    except OSError as error:
        raise InputError(f"Cannot read {label}: {error.strerror}.") from error
    except etree.XMLSyntaxError as error:
        raise InputError(f"{label} is not valid XML: {error.msg}.") from error
    definitions = root.getroottree().docinfo.internalDTD
    if definitions is not None and definitions.entities():  # type: ignore[union-attr]
        raise InputError(
            f"{label} defines an XML entity, which could exhaust memory or read other files. "
            "Remove its DOCTYPE."
        )
    return root
