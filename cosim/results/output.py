"""Streaming rows to a file, which appears whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from plantloop.fmu.errors import InputError, SimulationError
from plantloop.fmu.storage import atomic
from plantloop.results.layout import Layout
from plantloop.results.rows import Floats, Rows, block_rows


class _Format(Protocol):
    def write(self, rows: Floats) -> None: ...

    def close(self) -> None: ...


class _DiscardedError(Exception):
    """Ends `atomic` so that it keeps nothing."""


def check_destination(path: Path) -> None:
    """Refuse a path at which no file can be written, before any work is spent on it."""
    try:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            path.stat()  # unlike exists(), it tells of a name that is too long
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: the file is read-only.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that you can write to.")


class Output:
    """A `.csv` or `.parquet` file in the making. A thread writes one block as the next fills."""

    def __init__(self, path: Path, layout: Layout) -> None:
        if path.suffix.lower() not in (".csv", ".parquet"):
            raise InputError(f"Cannot write {path}: name a file that ends in .csv or .parquet.")
        check_destination(path)
        self._path = path
        self._size = block_rows(layout.width)
        self._block = Rows(layout.width, self._size)
        self._writing: Future[None] | None = None
        with self._reporting(), contextlib.ExitStack() as stack:
            self._file = _open(stack.enter_context(atomic(path.resolve())), path.suffix, layout)
            stack.callback(self._file.close)
            self._thread = stack.enter_context(ThreadPoolExecutor(1))
            self._stack = stack.pop_all()

    def append(self, rows: Floats) -> None:
        while len(rows) >= (room := self._size - len(self._block)):
            self._block.append(rows[:room])
            with self._reporting():
                self._wait()
            self._writing = self._thread.submit(self._file.write, self._block.array())
            self._block, rows = Rows(self._block.width, self._size), rows[room:]
        self._block.append(rows)

    def finish(self) -> None:
        with self._reporting(), self._stack:
            self._wait()
            if len(self._block):
                self._file.write(self._block.array())

    def discard(self) -> None:
        with contextlib.suppress(_DiscardedError, OSError), self._stack:
            raise _DiscardedError

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise SimulationError(f"Cannot write {self._path}: {cause}.") from error


def _open(draft: Path, suffix: str, layout: Layout) -> _Format:
    if suffix.lower() == ".csv":
        from plantloop.results.csv_file import CsvFile

        return CsvFile(draft, layout)
    from plantloop.results.parquet_file import ParquetFile

    return ParquetFile(draft, layout)
