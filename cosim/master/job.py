"""One run from start to end, told to a listener in this process or in another."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from plantloop.kernel.board import Board
from plantloop.master.machine import Machine
from plantloop.master.outline import Outline
from plantloop.results.info import LinearLoop
from plantloop.scenario import Scenario
from plantloop.system import resolve

# The kernel hands control back about this often, for Ctrl-C and progress.
_CHUNK_SECONDS = 0.05
_MOST_GROWTH = 8
_SPIN_SECONDS = 5e-4  # sleeping is not more exact than this


class Listener(Protocol):
    def planned(
        self, outline: Outline, sites: list[tuple[str, str]], board: Board | None
    ) -> None: ...
    def text(self, text: str) -> None: ...
    def flush(self) -> None:
        """Take the rows that are on the board."""

    def last_row(self, row: NDArray[np.float64]) -> None: ...
    def moved(self) -> None: ...
    def note(self, note: str) -> None: ...
    def analysed(self, loop: LinearLoop | None) -> None: ...


class Work(Protocol):
    """What can be supervised."""

    def run(self, listener: Listener, board: Board, workplace: Path) -> None: ...


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    pace: float | None = None  # simulated seconds to a second of the wall clock
    analyse: bool = False  # whether a report will want the linearised loop

    def run(
        self, listener: Listener, board: Board | None = None, workplace: Path | None = None
    ) -> None:
        with (
            resolve(self.scenario, board.watch if board else None) as system,
            Machine(system, board, workplace=workplace) as machine,
        ):
            announce(machine, listener, None if board else machine.board)
            if self.analyse:
                from plantloop.analysis import linear_loop

                listener.analysed(linear_loop(system))
            try:
                machine.initialise()
                machine.begin()
                with machine.running():
                    if self.pace:
                        _paced(machine, listener, self.pace)
                    else:
                        _flat_out(machine, listener)
            finally:
                for note in machine.notes():
                    listener.note(note)
            listener.flush()
            listener.last_row(machine.row())


def announce(machine: Machine, listener: Listener, board: Board | None) -> None:
    """Tell a listener of a planned run, and of its board if the listener has none yet."""
    sites = [(component, call) for component, call in machine.memory.sites]
    listener.planned(Outline.of(machine.system), sites, board)
    for text in machine.memory.texts:
        listener.text(text)
    machine.memory.new_text = listener.text


def _flat_out(machine: Machine, listener: Listener) -> None:
    ticks = 1
    while not machine.finished:
        began = time.perf_counter()
        if machine.advance(ticks):
            share = (time.perf_counter() - began) / _CHUNK_SECONDS
            ticks = max(1, int(ticks / max(share, 1 / _MOST_GROWTH)))
        else:
            listener.flush()
        listener.moved()


def _paced(machine: Machine, listener: Listener, pace: float) -> None:
    """Take each step when the wall clock reaches its end. A late one does not move the others."""
    interval, origin = machine.system.grid.step / pace, time.perf_counter()
    steps, overruns, worst = 0, 0, 0.0
    while not machine.finished:
        steps += 1
        due = origin + steps * interval
        while (left := due - time.perf_counter()) > 0:
            time.sleep(max(left - _SPIN_SECONDS, 0))
        while not machine.advance(1):
            listener.flush()
        late = time.perf_counter() - due - interval
        overruns, worst = overruns + (late > 0), max(worst, late)
        listener.moved()
    how_late = f", the worst by {1e3 * worst:.3g} ms" if overruns else ""
    listener.note(f"Paced to the wall clock: {overruns} overruns in {steps} steps{how_late}.")
