"""What a run returns."""

import functools
import json
import math
import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plantloop.fmu.errors import InputError, listing
from plantloop.names import Names
from plantloop.results.info import LinearLoop, RunInfo
from plantloop.results.layout import Layout, unit_name
from plantloop.results.output import Output
from plantloop.results.rows import Floats, Rows, Spool, block_rows

if TYPE_CHECKING:
    import pandas


class Result:
    """The recorded signals and the metrics of one run.

    Attributes
    ----------
    metrics : dict of str to float
        NaN where a metric is undefined, as is the settling time of what never settles.
    formulas : dict of str to str
        The definition of each metric.
    info : RunInfo
        What was run, and in `info.failure` why it stopped early, if it did.

    Examples
    --------
    >>> result = plantloop.run("tank.toml")
    >>> result["plant.level"].max()
    >>> result.plot("plant.level", "control.inflow")
    """

    def __init__(
        self,
        layout: Layout,
        rows: Rows | Spool | None,
        metrics: dict[str, float],
        formulas: Mapping[str, str],
        info: RunInfo,
    ) -> None:
        self.layout = layout
        self.metrics = metrics
        self.formulas = dict(formulas)
        self.info = info
        self._rows = rows
        self._analyse: Callable[[RunInfo], LinearLoop | None] | None = None

    def analyse_with(self, analyse: Callable[[RunInfo], LinearLoop | None]) -> None:
        """Say how to work out `loop`, should it be asked for."""
        self._analyse = analyse

    @functools.cached_property
    def loop(self) -> LinearLoop | None:
        """The poles, loop gains and margins; None unless blocks close a loop around a model."""
        return self._analyse(self.info) if self._analyse else self.info.loop

    @functools.cached_property
    def frame(self) -> pandas.DataFrame:
        """All recorded signals, one column each, indexed by time in seconds."""
        import pandas

        rows, layout = self._kept().array(), self.layout
        index = pandas.Index(rows[:, 0].copy(), name="time", copy=False)
        if all(signal.kind == "real" for signal in layout.signals.values()):
            return pandas.DataFrame(rows[:, 1:], index, list(layout.signals), copy=False)
        texts = pandas.array(layout.texts, dtype="str")
        columns: dict[str, Any] = {}
        for name, signal in layout.signals.items():
            values = layout.values(rows, signal)
            columns[name] = texts[values] if signal.kind == "text" else values
        return pandas.DataFrame(columns, index)

    @property
    def units(self) -> dict[str, str]:
        """The unit of each recorded signal; "" where it has none."""
        return {name: unit_name(signal) for name, signal in self.layout.signals.items()}

    @functools.cached_property
    def names(self) -> Names:
        """The recorded signals, for look-up."""
        return Names(self.layout.signals, "a recorded signal")

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> Any:
        """Return a signal as a Series, or all the elements of an array as a DataFrame."""
        if name == "time":
            return self.frame.index.to_series()
        elements = self.names.expand([name])
        whole_array = elements[0].rpartition("[")[0] == name.replace(", ", ",")
        return self.frame[elements] if whole_array else self.frame[elements[0]]

    def blocks(self) -> Iterator[Floats]:
        """Yield the rows a few thousand at a time, as `layout` describes them."""
        return self._kept().blocks(block_rows(self.layout.width))

    @property
    def row_count(self) -> int:
        return len(self._kept())

    def metrics_json(self) -> str:
        """Return the metrics as one JSON object, with null for those that are undefined."""
        return json.dumps({k: None if math.isnan(v) else v for k, v in self.metrics.items()})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the signals to a `.csv` or `.parquet` file."""
        blocks = self.blocks()
        output = Output(Path(path), self.layout)
        try:
            for block in blocks:
                output.append(block)
            output.finish()
        finally:
            output.discard()

    def plot(self, *signals: str) -> Any:
        """Return a Plotly figure of some signals, arrays or components; by default, of all.

        Signals of one unit share a panel, and held ones are drawn as steps. A long run is thinned
        to the lowest and highest value of each short stretch, so that no peak is lost.
        """
        from plantloop.results.plots.signals import notebook_figure

        return notebook_figure(self, signals)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that shows the run and needs no network."""
        from plantloop.results.report import write_report

        write_report(self, Path(path))

    def __repr__(self) -> str:
        rows = "rows not kept" if self._rows is None else f"{len(self._rows):,} rows"
        lines = [f"Result of {self.info.title!r}: {rows}"]
        if self.info.failure:
            lines.append(f"  failed: {self.info.failure}")
        lines.append(f"  signals: {listing(self.layout.signals) or 'none'}")
        lines += [f"  {name} = {value:.6g}" for name, value in self.metrics.items()]
        return "\n".join(lines)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: kept for name, kept in vars(self).items() if name not in ("frame", "names")}
        try:
            pickle.dumps(self._analyse)
        except pickle.PicklingError, AttributeError, TypeError:  # a user's own object
            state.update(loop=self.loop, _analyse=None)
        return state

    def _kept(self) -> Rows | Spool:
        if self._rows is None:
            raise InputError(f"The run of {self.info.title!r} kept its metrics, but not its rows.")
        return self._rows
