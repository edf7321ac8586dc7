"""A worker runs its cases in a supervised child, which it replaces after a crash or a hang."""

import multiprocessing
import os
import pickle
import sys
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plantloop.fmu.errors import SimulationError
from plantloop.kernel.board import Board
from plantloop.master.collector import Collector
from plantloop.master.outline import Outline
from plantloop.master.supervision import START_METHOD, Supervised, TimedOut
from plantloop.studies.batch import Answer, Batch, Outcome, Study
from plantloop.studies.runner import Runner

# Without a timeout, a run fails when it has spent this long in one step.
PATIENCE_SECONDS = 120.0


@dataclass(frozen=True)
class Place:
    """Where the child works, if not where the worker does."""

    folder: Path
    import_roots: Sequence[Path] = ()


@dataclass(frozen=True)
class _Serve:
    """The child's job. The study comes as bytes where the child is not a fork."""

    study: Study | bytes
    current: Any  # shared: the place in its batch of the case that runs
    place: Place | None

    def run(self, listener: Any, board: Board, workplace: Path) -> None:
        if self.place:
            os.chdir(self.place.folder)
            sys.path[:0] = map(str, self.place.import_roots)
        runner = Runner(_opened(self.study), board, workplace, listener.replanned)
        answer = None
        while True:
            answer = self._answer(runner, _opened(listener.pause(answer)))

    def _answer(self, runner: Runner, batch: Batch) -> Answer:
        began, outcomes = time.perf_counter(), {}
        for place, case in enumerate(batch.cases):
            self.current.value = place
            outcomes[place] = runner.run(case, batch.only_plan)
            if time.perf_counter() - began > batch.seconds:
                break
        return Answer(outcomes, time.perf_counter() - began)


def _opened(parcel: Any) -> Any:
    """Unpickle what this program has pickled, now that the user's modules can be imported."""
    return pickle.loads(parcel) if isinstance(parcel, bytes) else parcel


class _Witness(Collector):
    """Knows only where the child is."""

    def replanned(self, outline: Outline | None, sites: list[tuple[str, str]]) -> None:
        self._outline, self._sites = outline, sites

    def stand(self) -> object:
        """Return something that stays the same only while the run is in one step."""
        assert self.board is not None
        planning = self._outline is None and not self.board.python_call
        return object() if planning else int(self.board.frame["tick"])


class Worker:
    def __init__(
        self,
        study: Study | bytes,
        timeout: float | None,
        start_method: str = START_METHOD,
        place: Place | None = None,
    ) -> None:
        self._timeout, self._start_method = timeout, start_method
        self._current = multiprocessing.get_context(start_method).RawValue("q", 0)
        self._job = _Serve(study, self._current, place)
        self._child: Supervised | None = None

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.close()

    def run(self, batch: Batch) -> Answer:
        """Answer for at least one case of the batch."""
        began = time.perf_counter()
        try:
            return self._ask(batch)
        except (SimulationError, RuntimeError) as error:
            place, failure = self._current.value, error
        # The child may have been killed, or damaged by an earlier case: a new one will tell.
        if not isinstance(failure, TimedOut):
            try:
                outcome = self._ask(batch._replace(cases=[batch.cases[place]])).outcomes[0]
                return Answer({place: outcome}, time.perf_counter() - began)
            except (SimulationError, RuntimeError) as error:
                failure = error
        return Answer({place: Outcome(self._cause(failure), {}, {})}, time.perf_counter() - began)

    def _ask(self, batch: Batch) -> Answer:
        self._current.value = 0
        try:
            if self._child is None:
                self._witness = _Witness(None, False, False, None)
                self._child = Supervised(self._job, self._witness, self._start_method)
                self._child.wait(None)
            self._child.resume(batch)
            answer: Answer = self._child.wait(self._timeout or PATIENCE_SECONDS, self._lap)
        except BaseException:
            self.close()
            raise
        return answer

    def _lap(self) -> object:
        return self._current.value, None if self._timeout else self._witness.stand()

    def _cause(self, failure: Exception) -> str:
        if isinstance(failure, RuntimeError):
            return f"Unexpected {''.join(traceback.format_exception_only(failure))}".strip()
        if isinstance(failure, TimedOut) and not self._timeout:
            return f"{failure}\nThat was one step. If it needs longer, give a timeout."
        return str(failure)
