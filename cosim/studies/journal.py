"""The outcomes of a sweep, on disk: memory stays flat, and an interrupted sweep can go on."""

import contextlib
import glob
import sqlite3
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plantloop.fmu.errors import InputError, SimulationError
from plantloop.results.rows import Floats
from plantloop.studies.batch import Outcome

if TYPE_CHECKING:
    import pyarrow

_TABLES = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = NORMAL;
PRAGMA journal_mode = WAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS runs (number INTEGER PRIMARY KEY, status TEXT, metrics BLOB);
CREATE TABLE IF NOT EXISTS signals (number INTEGER, part INTEGER, rows BLOB, PRIMARY KEY (number, part));
CREATE TABLE IF NOT EXISTS schemas (schema BLOB PRIMARY KEY);
DELETE FROM runs WHERE status != 'ok';
COMMIT;
"""  # noqa: E501
_ROWS_A_BLOCK = 4096
_VALUES_A_PART = 2**22
_MARK_LENGTH = 12


class Block(NamedTuple):
    """Some consecutive rows of a sweep."""

    numbers: Sequence[int]
    statuses: Sequence[str]
    metrics: Floats  # NaN for a case that failed


class Journal:
    """It lies beside `output` until the sweep is done; without an output it has no name.

    Attributes
    ----------
    outdated
        The journals of interrupted sweeps to the same output, of another scenario or other cases.
    """

    def __init__(self, output: Path | None, fingerprint: str, metrics: Sequence[str]) -> None:
        self.metrics, self.path, self.outdated = metrics, None, []
        if output:
            self.path = output.with_name(f"{output.name}.{fingerprint[:_MARK_LENGTH]}.unfinished")
            pattern = f"{glob.escape(output.name)}.{'[0-9a-f]' * _MARK_LENGTH}.unfinished"
            self.outdated = [path for path in output.parent.glob(pattern) if path != self.path]
        try:
            if output:
                output.parent.mkdir(parents=True, exist_ok=True)
            self._base = sqlite3.connect(self.path or "", timeout=1)
            self._base.executescript(_TABLES)
        except (sqlite3.Error, OSError) as error:
            if "locked" in str(error):
                raise InputError(f"Another sweep is writing {output}. Let it end.") from error
            raise InputError(f"Cannot use {self.path}: {error}. Delete it.") from error

    def __len__(self) -> int:
        return int(self._base.execute("SELECT count(*) FROM runs").fetchone()[0])

    def close(self, finished: bool) -> None:
        needless = [self.path] if self.path and (finished or not len(self)) else []
        self._base.close()
        for path in [*needless, *(self.outdated if finished else ())]:
            for suffix in ("", "-wal"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)

    def missing(self, count: int) -> Collection[int]:
        """Return the numbers of the cases that are yet to run."""
        if not len(self):
            return range(count)
        waiting = np.ones(count, dtype=bool)
        done = self._base.execute("SELECT number FROM runs")
        waiting[np.fromiter((number for (number,) in done), int)] = False
        return np.flatnonzero(waiting).data

    def add(self, outcomes: Sequence[tuple[int, Outcome]]) -> None:
        blank = array("d", [np.nan] * len(self.metrics))
        rows = (
            (number, _storable(each.status), array("d", each.metrics.values()) or blank)
            for number, each in outcomes
        )
        with self._writing():
            self._base.executemany("INSERT INTO runs VALUES (?, ?, ?)", rows)
            for number, outcome in outcomes:
                if outcome.signals:
                    self._add_signals(number, outcome)

    def blocks(self) -> Iterator[Block]:
        cursor = self._base.execute("SELECT * FROM runs ORDER BY number")
        while rows := cursor.fetchmany(_ROWS_A_BLOCK):
            numbers, statuses, packed = zip(*rows, strict=True)
            metrics = np.frombuffer(b"".join(packed)).reshape(len(rows), len(self.metrics))
            yield Block(numbers, statuses, metrics)

    def signals(self) -> tuple[list[pyarrow.Schema], Iterable[pyarrow.Table]]:
        """Return the columns that the cases have, and their rows in order."""
        from pyarrow import ipc, py_buffer

        found = self._base.execute("SELECT schema FROM schemas ORDER BY schema").fetchall()
        parts = self._base.execute("SELECT rows FROM signals ORDER BY number, part")
        schemas = [ipc.read_schema(py_buffer(schema)) for (schema,) in found]
        return schemas, (ipc.open_stream(rows).read_all() for (rows,) in parts)

    def _add_signals(self, number: int, outcome: Outcome) -> None:
        import pyarrow

        cases = np.full(len(outcome.signals["time"]), number)
        table = pyarrow.table({"case": cases, **outcome.signals})
        self._base.execute("INSERT OR IGNORE INTO schemas VALUES (?)", [table.schema.serialize()])
        for part, rows in enumerate(table.to_batches(_VALUES_A_PART // table.num_columns + 1)):
            sink = pyarrow.BufferOutputStream()
            with pyarrow.ipc.new_stream(sink, table.schema) as stream:
                stream.write(rows)
            self._base.execute(
                "INSERT INTO signals VALUES (?, ?, ?)", (number, part, sink.getvalue())
            )

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._base:
                yield
        except sqlite3.OperationalError as error:
            raise SimulationError(f"Cannot write {self.path or 'the rows'}: {error}.") from error


def _storable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()
