"""Atomic writes, and the cache of everything that is built."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import platformdirs

from plantloop.fmu.errors import InputError

# Told True before, and False after, the making of a cache entry or the wait for one.
on_building: ContextVar[Callable[[bool], None]] = ContextVar("on_building", default=lambda _: None)


def digest(*parts: str | bytes) -> str:
    """Hash some texts or bytes into a cache key."""
    combined = hashlib.sha256()
    for part in parts:
        combined.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return combined.hexdigest()[:32]


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file, as `sha256sum` prints it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    """Return `PLANTLOOP_CACHE`, or the user's cache folder."""
    chosen = os.environ.get("PLANTLOOP_CACHE")
    return Path(chosen).resolve() if chosen else platformdirs.user_cache_path("plantloop")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; it becomes `path` if the block ends well."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    with scratch as folder:
        draft = Path(folder) / path.name
        yield draft
        draft.replace(path)


def cached(kind: str, name: str, make: Callable[[Path], object]) -> Path:
    """Return the cache entry `kind/name`, first calling `make(path)` to create it if need be.

    `name` must hold a digest of all that the entry depends on. Parallel processes make it once.
    """
    entry = cache_folder() / kind / name
    if entry.exists():
        return entry
    tell = on_building.get()
    tell(True)
    try:
        _make_once(entry, make)
    finally:
        tell(False)
    return entry


def _make_once(entry: Path, make: Callable[[Path], object]) -> None:
    from filelock import FileLock

    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(entry.with_name(f".{entry.name}.lock")).acquire()
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {cache_folder()}: {error.strerror}. "
            "Set PLANTLOOP_CACHE to a folder that you can write to."
        ) from error
    with lock:
        if not entry.exists():
            with atomic(entry) as draft:
                make(draft)
