"""Holding a result against a reference table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, suggestion
from plantloop.fmu.units import conversion
from plantloop.results.info import RunInfo
from plantloop.results.layout import Layout, is_held
from plantloop.results.result import Result
from plantloop.results.rows import Floats, Rows
from plantloop.signals import Signal
from plantloop.tables import read_table

_DEFAULT_RTOL = 1e-6


class Deviation(NamedTuple):
    """How far one signal of one run is from the reference, in the reference's unit."""

    run: str
    signal: str
    largest: float  # infinite where the run has no value
    time: float  # of the largest
    allowed: float

    @property
    def ok(self) -> bool:
        return self.largest <= self.allowed


def result_from(source: Any, title: str) -> Result:
    """Read a file or a data frame of signals over time."""
    is_file = isinstance(source, str | Path)
    if not is_file and getattr(getattr(source, "index", None), "name", None) == "time":
        source = source.reset_index()
    table = read_table(source)
    layout = Layout(table.signals, table.texts)
    rows = Rows(layout.width, len(table.time))
    rows.append(np.column_stack([table.time, table.values]))
    return Result(layout, rows, {}, {}, RunInfo(title))


def counterpart(name: str, result: Result) -> Signal | None:
    """Find a signal by its name, or by what follows its component's if only one fits."""
    signals = result.layout.signals
    fitting = [each for each in signals if each.endswith(f".{name}") or name.endswith(f".{each}")]
    return signals.get(name) or (signals[fitting[0]] if len(fitting) == 1 else None)


@dataclass(frozen=True)
class Reference:
    """A signal may be off by `atol` plus `rtol` times the largest magnitude in its column."""

    result: Result
    names: Sequence[str]
    atol: float
    rtol: float

    @classmethod
    def read(
        cls, source: Any, names: Sequence[str], atol: float | None, rtol: float | None
    ) -> Reference:
        for tolerance in (atol, rtol):
            if tolerance is not None and not 0 <= tolerance < math.inf:
                raise InputError(f"A tolerance must be zero or a positive number, not {tolerance}.")
        result = source if isinstance(source, Result) else result_from(source, "reference")
        with blaming("The reference"):
            names = result.names.expand(names) if names else list(result.layout.signals)
        rtol = _DEFAULT_RTOL if atol is None and rtol is None else rtol
        return cls(result, names, atol or 0.0, rtol or 0.0)

    def deviations(self, run: str, result: Result) -> list[Deviation]:
        """Compare at each time of the reference, between which the run is interpolated."""
        times, own_times = (each.frame.index.to_numpy() for each in (self.result, result))
        asked = _snapped(times, own_times)
        covered = (own_times[0] <= asked) & (asked <= own_times[-1])
        instants = np.flatnonzero(np.diff(times, prepend=-np.inf))
        found = []
        for name in self.names:
            with blaming(f"{run}: the reference's {name!r}"):
                own, wanted, held = self._columns(name, result)
            errors = np.abs(_at(asked, own_times, own, held) - wanted).min(axis=0)
            errors[~covered | np.isnan(errors)] = np.inf
            # At a jump the reference has two rows, and the run need meet only one.
            errors = np.minimum.reduceat(errors, instants)
            exact = self.result.layout.signals[name].kind in ("text", "boolean")
            allowed = 0.0 if exact else self.atol + self.rtol * float(np.abs(wanted).max())
            worst = errors.argmax()
            time = float(times[instants[worst]])
            found.append(Deviation(run, name, float(errors[worst]), time, allowed))
        return found

    def _columns(self, name: str, result: Result) -> tuple[Floats, Floats, bool]:
        """Return the run's values and the reference's in one unit, and whether they are held."""
        signal, model = counterpart(name, result), self.result.layout.signals[name]
        if signal is None:
            raise InputError(
                f"The run has no such signal. {suggestion(name, result.layout.signals)} "
                "To compare only some columns, name them with --signal."
            )
        own, wanted = result.frame[signal.name].to_numpy(), self.result.frame[name].to_numpy()
        if "text" in (signal.kind, model.kind):
            _, codes = np.unique(np.concatenate([own, wanted]).astype(str), return_inverse=True)
            return codes[: len(own)].astype(float), codes[len(own) :].astype(float), True
        factor, offset = conversion(signal.unit, model.unit, signal.relative)
        return own.astype(float) * factor + offset, wanted.astype(float), is_held(signal)


def _snapped(times: Floats, grid: Floats) -> Floats:
    """Move onto the grid the times that miss it only by rounding."""
    nearest: NDArray[Any] = grid[np.searchsorted(grid[:-1] + np.diff(grid) / 2, times)]
    slack = 1e-6 * (grid[-1] - grid[0]) / len(grid) + 1e-14 * np.abs(nearest)
    return np.where(np.abs(times - nearest) <= slack, nearest, times)


def _at(asked: Floats, times: Floats, values: Floats, held: bool) -> Floats:
    """Return two rows, which differ only where a time is repeated: its first and last value."""
    last = np.clip(np.searchsorted(times, asked, "right") - 1, 0, None)
    first = np.minimum(np.searchsorted(times, asked, "left"), last)
    between = values[last] if held else np.interp(asked, times, values)
    return np.where(times[last] == asked, values[np.array([first, last])], between)
