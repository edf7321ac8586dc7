"""A model with all its files, and a key that changes when any of them does."""

import functools
import json
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica.gathering import Gathering, home_folder, top_file
from plantloop.fmu.modelica.libraries import STANDARD_PACKAGES, members, search_path
from plantloop.fmu.modelica.outline import Class
from plantloop.fmu.modelica.selection import select
from plantloop.fmu.modelica.source import ModelError, ModelicaSource, locate
from plantloop.fmu.storage import atomic, cache_folder, digest, file_digest

# A file could change again within its clock's resolution and keep its time stamp.
_SETTLED_NS = 2_000_000_000


@dataclass(frozen=True)
class Contents:
    """The class to build, and the text of all that it may use."""

    model: Class
    gathered: Gathering


class Project:
    """A source, resolved. While its files keep their time stamps, none of them is read.

    Attributes
    ----------
    key
        A digest of the class's name, its files' contents and the code that builds them.
    files
        Its source files, apart from the standard library.
    """

    def __init__(self, source: ModelicaSource) -> None:
        self.source = source
        path = locate(str(source.path), Path()).resolve()
        self.main = path / "package.mo" if path.is_dir() else path
        self._places = search_path(source.libraries)
        name = digest(_recipe(), repr(source.class_name), *map(bytes, [self.main, *self._places]))
        memo = cache_folder() / "modelica" / f"{name}.files.json"
        record = _current(memo) or self._survey(memo)
        self.key: str = record["key"]
        self.files = tuple(map(Path, record["files"]))

    @functools.cached_property
    def contents(self) -> Contents:
        try:
            model = select(self.main, self.source.class_name)
        except ModelError:
            from plantloop.fmu.modelica.rumoca_errors import check_syntax

            check_syntax(self.main)  # the likelier reason why a class cannot be found
            raise
        return Contents(model, Gathering(self.main, model.name, self._places))

    def variant(self, modifiers: Mapping[str, str]) -> str:
        """Return the key of the model with some parameters compiled in."""
        return digest(self.key, json.dumps(modifiers, sort_keys=True))

    def _survey(self, memo: Path) -> dict[str, Any]:
        began = time.time_ns()
        gathered = self.contents.gathered
        pieces = [gathered.pieces[name] for name in sorted(gathered.pieces)]
        own = [p.path for p in pieces if p.name.partition(".")[0] not in STANDARD_PACKAGES]
        packages = [place / "package.mo" for place in self._places]
        watched = [*gathered.consulted, *packages, *filter(Path.is_file, self._places)]
        stamps = {str(path): _stamp(str(path)) for path in watched}
        record = {
            "key": digest(
                _recipe(),
                self.contents.model.name,
                *(part for piece in pieces for part in (piece.name, piece.text)),
                *(name + file_digest(file) for name, file in gathered.resources.items()),
            ),
            "files": list(dict.fromkeys(map(str, [self.main, *own]))),
            "stamps": stamps,
            "listings": _listings([home_folder(top_file(self.main)), *self._places]),
        }
        if all(stamp[0] < began - _SETTLED_NS for stamp in stamps.values() if stamp):
            with suppress(InputError), atomic(memo) as draft:  # a read-only cache still serves
                draft.write_text(json.dumps(record))
        return record


def _current(memo: Path) -> dict[str, Any] | None:
    try:
        record: dict[str, Any] = json.loads(memo.read_bytes())
    except OSError, ValueError:
        return None
    unchanged = all(_stamp(path) == stamp for path, stamp in record["stamps"].items())
    listings = record["listings"]
    return record if unchanged and listings == _listings(map(Path, listings)) else None


def _stamp(path: str) -> list[int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (twice as fast, over hundreds of library files)
    except OSError:
        return None
    return [max(status.st_mtime_ns, status.st_ctime_ns), status.st_size, status.st_ino]


def _listings(folders: Iterable[Path]) -> dict[str, list[str]]:
    """List the classes of folders whose own time stamps change with every result written."""
    return {str(folder): list(map(str, members(folder))) for folder in folders}


@functools.cache
def _recipe() -> str:
    """Digest the code that builds FMUs, so that a new version of it builds them again."""
    here = Path(__file__).parent
    shared = [here.parent / name for name in ("compiler.py", "packaging.py", "units.py")]
    return digest(*(file.read_bytes() for file in [*sorted(here.glob("*.py")), *shared]))
