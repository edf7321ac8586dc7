"""Zip a folder as an FMU."""

import zipfile
from pathlib import Path


def pack(folder: Path, path: Path) -> None:
    """Zip the files below `folder`. Equal files give an equal archive, whenever it is made."""
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            entry = zipfile.ZipInfo(file.relative_to(folder).as_posix())
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
