"""A worker runs its cases in a supervised child, which it replaces after a crash or a hang."""

import multiprocessing
import pickle
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plantloop.fmu.errors import SimulationError
from plantloop.kernel.board import Board
from plantloop.master.collector import Collector
from plantloop.master.outline import Outline
from plantloop.master.supervision import START_METHOD, Supervised, TimedOut
from plantloop.studies.batch import Answer, Batch, Outcome, Study
from plantloop.studies.runner import Runner

if TYPE_CHECKING:
    from plantloop.studies.mirror import Mirror

# Without a timeout, a run fails when it has spent this long in one step.
PATIENCE_SECONDS = 120.0


@dataclass(frozen=True)
class _Serve:
    """The child's job. What may hold the user's classes stays pickled until it can import them."""

    study: Study | bytes
    current: Any  # shared: the place in its batch of the case that runs
    mirror: Mirror | None

    def run(self, listener: Any, board: Board, workplace: Path) -> None:
        if self.mirror:
            self.mirror.enter()
        study = self.mirror.study(_opened(self.study)) if self.mirror else _opened(self.study)
        runner, answer = Runner(study, board, workplace, listener.replanned), None
        while True:
            batch, only = listener.pause(answer)
            answer = self._answer(runner, _opened(batch), only)

    def _answer(self, runner: Runner, batch: Batch, only: int | None) -> Answer:
        began, outcomes, mirror = time.perf_counter(), {}, self.mirror
        for place in range(len(batch.cases)) if only is None else [only]:
            self.current.value, case = place, batch.cases[place]
            outcome = runner.run(mirror.case(case) if mirror else case, batch.only_plan)
            outcomes[place] = mirror.outcome(outcome) if mirror else outcome
            if time.perf_counter() - began > batch.seconds:
                break
        return Answer(outcomes, time.perf_counter() - began)


def _opened(parcel: Any) -> Any:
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


class _Dismissed(Exception):
    pass


class Worker:
    def __init__(
        self,
        study: Study | bytes,
        timeout: float | None,
        start_method: str = START_METHOD,
        mirror: Mirror | None = None,
    ) -> None:
        self._timeout, self._start_method = timeout, start_method
        self._current = multiprocessing.get_context(start_method).RawValue("q", 0)
        self._job = _Serve(study, self._current, mirror)
        self._child: Supervised | None = None
        self._busy, self._dismissed = threading.Lock(), False

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.close()

    def dismiss(self) -> None:
        """Close it from another thread, in the middle of a batch or not."""
        self._dismissed = True
        with self._busy:
            self.close()

    def run(self, batch: Batch | bytes) -> Answer | None:
        """Answer for at least one case of the batch, unless it is dismissed."""
        try:
            with self._busy:
                return self._run(batch)
        except _Dismissed:
            return None

    def _run(self, batch: Batch | bytes) -> Answer:
        began = time.perf_counter()
        outcomes: dict[int, Outcome] = {}
        place = None
        while not outcomes:
            try:
                answer = self._ask(batch, place)
                if place is None:
                    return answer
                outcomes = answer.outcomes
            except (SimulationError, RuntimeError) as error:
                # The child may have been killed, or damaged by an earlier case: a new one tells.
                if place is not None or isinstance(error, TimedOut):
                    outcomes = {self._current.value: Outcome(self._cause(error), {}, {})}
                place = self._current.value
        return Answer(outcomes, time.perf_counter() - began)

    def _ask(self, batch: Batch | bytes, only: int | None) -> Answer:
        self._current.value = only or 0
        try:
            if self._child is None:
                self._witness = _Witness(None, False, False, None)
                self._child = Supervised(self._job, self._witness, self._start_method)
                self._child.wait(None, self._lap)
            self._child.resume((batch, only))
            answer: Answer = self._child.wait(self._timeout or PATIENCE_SECONDS, self._lap)
        except BaseException:
            self.close()
            raise
        return answer

    def _lap(self) -> object:
        if self._dismissed:
            raise _Dismissed
        return self._current.value, None if self._timeout else self._witness.stand()

    def _cause(self, failure: Exception) -> str:
        if isinstance(failure, RuntimeError):
            return f"Unexpected {failure}."
        if isinstance(failure, TimedOut) and not self._timeout:
            return f"One step took too long; give a timeout to allow more. {failure}"
        return str(failure)
