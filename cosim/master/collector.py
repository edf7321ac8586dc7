"""The listener that turns a run, whole or cut short, into a result."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plantloop.kernel.board import Board
from plantloop.master.outline import Outline
from plantloop.results.info import LinearLoop, RunInfo
from plantloop.results.recording import Recording
from plantloop.results.result import Result

# Told what is going on, and the share of the steps that are done.
Progress = Callable[[str, float], None]


class Collector:
    def __init__(
        self, output: Path | None, keep: bool, spool: bool, progress: Progress | None
    ) -> None:
        self._output, self._keep, self._spool = output, keep, spool
        self.progress: Progress = progress or (lambda doing, share: None)
        self.board: Board | None = None
        self._outline: Outline | None = None
        self._recording: Recording | None = None
        self._sites: list[tuple[str, str]] = []
        self._notes: list[str] = []
        self._loop: LinearLoop | None = None
        self._began = time.perf_counter()

    def planned(self, outline: Outline, sites: list[tuple[str, str]], board: Board | None) -> None:
        self._outline, self._sites, self.board = outline, sites, board or self.board
        self._recording = outline.recording(
            output=self._output, keep=self._keep, spool=self._spool, expected_rows=outline.steps + 1
        )

    def text(self, text: str) -> None:
        assert self._recording is not None
        self._recording.texts.append(text)

    def flush(self) -> None:
        if self.board is not None and self._recording is not None:
            self.append(self.board.take_rows())

    def append(self, rows: NDArray[np.float64]) -> None:
        assert self._recording is not None
        self._recording.append(rows)

    def last_row(self, row: NDArray[np.float64]) -> None:
        self.append(row.reshape(1, -1))

    def moved(self, doing: str = "Simulating") -> None:
        if self.board is not None and self._outline is not None:
            self.progress(doing, int(self.board.frame["tick"]) / self._outline.steps)

    def note(self, note: str) -> None:
        self._notes.append(note)

    def analysed(self, loop: LinearLoop | None) -> None:
        self._loop = loop

    def whereabouts(self) -> str:
        """Say which call of which component the run is in, and at what time."""
        if self.board is None:
            return "while it was being prepared"
        numbers = self.board.frames["site"].tolist()  # a running child may be ahead of its news
        sites = [self._sites[number] for number in numbers if 0 <= number < len(self._sites)]
        if python_call := self.board.python_call:
            sites = [python_call]
        calls = " and ".join(f"{component} was in {call}" for component, call in sites)
        if self._outline is None:
            return f"while {calls or 'it was being prepared'}, before the first step"
        frame = self.board.frame
        at = f"at t = {frame['time']:.12g}"
        if any(call.endswith("DoStep") for _, call in sites):
            before = (
                frame["start"] + (frame["tick"] - 1) * frame["numerator"] / frame["denominator"]
            )
            at = f"between t = {before:.12g} and {frame['time']:.12g}"
        return f"while {calls}, {at}" if calls else at

    def finish(self, failure: str | None = None) -> Result | None:
        """Return the result; None if there is no row, and then no file is written or replaced."""
        self.flush()
        if self._recording is None or not len(self._recording):
            return None
        return self._recording.finish(self.info(failure))

    def info(self, failure: str | None = None) -> RunInfo:
        assert self._outline is not None
        return replace(
            self._outline.info,
            notes=[*self._outline.info.notes, *self._notes],
            failure=failure,
            seconds=time.perf_counter() - self._began,
            loop=self._loop,
        )

    def discard(self) -> None:
        if self._recording is not None:
            self._recording.discard()
