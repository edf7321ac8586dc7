"""Taking a run's rows from the kernel, and handing them to metrics, memory and files."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from plantloop.results.info import RunInfo
from plantloop.results.layout import Layout
from plantloop.results.metrics import Meter, Metrics
from plantloop.results.output import Output
from plantloop.results.result import Result
from plantloop.results.rows import Floats, Rows, Spool, selector
from plantloop.signals import Signal


@dataclass(frozen=True)
class Mark:
    """A recording as it stood. It shares its rows with the recording, so it is small."""

    count: int
    rows: Rows | None
    meter: Meter
    skipped: Floats | None


class Recording:
    """The rows of one run.

    Parameters
    ----------
    columns
        The signals of a row, in order, after the time.
    shown
        The names of those that go into the frame and the file.
    metrics
        They see every row, whatever the stride. `columns` must include their signals.
    stride
        Every `stride`-th row is shown, and always the last.
    output
        A `.csv` or `.parquet` file, to which rows stream. It appears at `finish`.
    expected_rows
        How many rows will be appended; if right, they are never copied again.
    keep
        Whether to hold the shown rows in memory.
    spool
        If not `keep`: whether to hold them in a temporary file, for the frame or a report.
        With neither, the result has only its metrics, and memory and disk stay flat.

    Attributes
    ----------
    texts : list of str
        What the values of `text` columns stand for. The caller only ever extends it.
    """

    def __init__(
        self,
        columns: Sequence[Signal],
        *,
        shown: Sequence[str],
        metrics: Metrics,
        stride: int = 1,
        output: Path | None = None,
        expected_rows: int | None = None,
        keep: bool = True,
        spool: bool = True,
    ) -> None:
        self.texts: list[str] = []
        incoming = Layout(columns, self.texts)
        self._layout = Layout([incoming.signals[name] for name in dict.fromkeys(shown)], self.texts)
        places = [
            incoming.places[name] + half
            for name, signal in self._layout.signals.items()
            for half in range(1 + signal.wide)
        ]
        self._index = selector([0, *places])
        self._stride = stride
        self._definitions = metrics.definitions
        self._count = 0
        self._skipped: Floats | None = None  # the latest row, if the stride passed over it
        self._meter = Meter(metrics, incoming, in_memory=keep)
        self._rows: Rows | Spool | None = None
        if keep:
            self._rows = Rows(self._layout.width, (expected_rows or 0) // stride + 2)
        elif spool:
            self._rows = Spool(self._layout.width)
        self._output = Output(Path(output), self._layout) if output else None

    def __len__(self) -> int:
        """The number of rows appended, shown or not."""
        return self._count

    def append(self, rows: Floats) -> None:
        """Record some rows. The caller may reuse the array afterwards."""
        if not len(rows):
            return
        self._meter.append(rows)
        self._show(rows[-self._count % self._stride :: self._stride])
        self._count += len(rows)
        self._skipped = rows[-1:].copy() if (self._count - 1) % self._stride else None

    def finish(self, info: RunInfo) -> Result:
        """End the recording, complete or not, and put the output file in its place."""
        try:
            if self._skipped is not None:
                self._show(self._skipped)
                self._skipped = None
            if self._output:
                self._output.finish()
        finally:
            self.discard()
        return Result(self._layout, self._rows, self._meter.values(), self._definitions, info)

    def discard(self) -> None:
        """Give up an unfinished output file. One from an earlier run stays as it is."""
        if self._output:
            self._output.discard()
            self._output = None

    def peek(self, info: RunInfo, last_row: Floats | None) -> Result:
        """Return the result if the run ended with `last_row`; the recording goes on without it."""
        twin = copy.copy(self)
        twin.rewind(self.mark())
        if last_row is not None:
            twin.append(last_row.reshape(1, -1))
        return twin.finish(info)

    def mark(self) -> Mark:
        """Return the present state of a recording in memory, for `rewind`."""
        assert self._output is None and not isinstance(self._rows, Spool)
        return _forked(Mark(self._count, self._rows, self._meter, self._skipped))

    def rewind(self, mark: Mark) -> None:
        """Go back, or forward, to a mark. Every mark stays valid."""
        mark = _forked(mark)
        self._count, self._rows = mark.count, mark.rows
        self._meter, self._skipped = mark.meter, mark.skipped

    def _show(self, rows: Floats) -> None:
        if not len(rows) or (self._rows is None and not self._output):
            return
        shown = rows[:, self._index]
        if self._rows is not None:
            self._rows.append(shown)
        if self._output:
            self._output.append(shown)


def _forked(mark: Mark) -> Mark:
    rows = None if mark.rows is None else mark.rows.fork()
    return Mark(mark.count, rows, mark.meter.fork(), mark.skipped)
