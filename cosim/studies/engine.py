"""Many cases of one scenario, on all cores or on a Dask cluster."""

import itertools
import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, Self

from plantloop.fmu.errors import InputError, SimulationError
from plantloop.scenario import Scenario
from plantloop.scenario_file import load
from plantloop.studies.batch import Answer, Batch, Case, Outcome, Study
from plantloop.studies.cases import Cases
from plantloop.studies.local import LocalWorkers, cores

__all__ = ["Case", "Outcome", "Pool"]

Finished = list[tuple[int, Outcome]]  # cases by their numbers
MOST_JOBS = 1024
_BATCHES_A_WORKER = 2  # one runs and one waits, so that no worker waits for us
_MOST_CASES_A_BATCH = 4096
_MOST_GROWTH = 16
_OVERTIME = 5  # a batch that takes so many times longer than it should hands the rest back
_MOST_LOSSES_A_WORKER = 10
_WAIT_SECONDS = 1.0


class Workers(Protocol):
    @property
    def batch_seconds(self) -> float:
        """How long a batch should take."""

    def count(self) -> int: ...
    def provide(self, cases: Iterable[Case]) -> None:
        """See that the workers have the files that some cases name."""

    def submit(self, batch: Batch) -> Any: ...
    def wait(self, pending: Collection[Any], seconds: float) -> Iterable[Any]:
        """Return the futures that are done, once there is one or the time is over."""

    def answer(self, future: Any) -> Answer | None:
        """Return a future's answer, or None if it was lost with its worker."""

    def close(self) -> None: ...


class Pool:
    """Workers that stay ready to run cases of a scenario. Use it as a context manager.

    A case is a mapping of names to values, as `--set` takes them; a component's own name swaps
    its model. Each case gives exactly what `plantloop.run(scenario.override(case))` gives,
    whichever worker runs it and whatever ran there before. One that fails, crashes or hangs has
    the cause as its status, and disturbs no other.

    Parameters
    ----------
    signals
        Signals to bring back for each case, as the scenario's `record` names them; they are
        sampled at its `record_interval`. An array comes as its elements, `x[1]`, `x[2]`.
    freeze
        Controllers that keep the design that they have in `scenario`.
    jobs
        How many cases run at once on this machine; by default, one for each core.
    scheduler
        The address of a Dask scheduler, whose workers then run the cases.
    send
        For a scheduler: files or folders that the user's code reads and no key names.
    timeout
        Seconds after which a case fails. Without it, one fails after two minutes in one step.

    Examples
    --------
    >>> with Pool("tank.toml", signals=["plant.level"]) as pool:
    ...     for outcome in pool.run([{"plant.area": 1.0}, {"plant.area": 2.0}]):
    ...         print(outcome.status, outcome.metrics, outcome.signals["plant.level"][-1])
    """

    def __init__(
        self,
        scenario: Scenario | str | Path,
        *,
        signals: Sequence[str] = (),
        freeze: Iterable[str] = (),
        jobs: int | None = None,
        scheduler: str | None = None,
        send: Iterable[str | Path] = (),
        timeout: float | None = None,
    ) -> None:
        self.study = study_of(scenario, signals, freeze, timeout)
        if jobs is not None and not 1 <= jobs <= MOST_JOBS:
            raise InputError(f"The number of jobs must be from 1 to {MOST_JOBS}, not {jobs}.")
        self._workers: Workers
        if scheduler is None:
            self._workers = LocalWorkers(self.study, jobs or cores())
        else:
            from plantloop.studies.cluster import ClusterWorkers

            self._workers = ClusterWorkers(self.study, scheduler, [Path(each) for each in send])
        self._batch_size, self._open = 1, True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._open:
            self._open = False
            self._workers.close()

    def check(self, cases: Sequence[Case]) -> Sequence[str]:
        """Raise an `InputError` if the first, last and middle case are all bad input. Runs none.

        That finds an unknown name, and lets through a study in which only some values are refused.
        Returns the notes that a run would have, such as what a controller is designed on.
        """
        causes = []
        for number in dict.fromkeys([0, len(cases) - 1, len(cases) // 2]):
            batches = self._batches(cases, [number], only_plan=True)
            ((_, outcome),) = itertools.chain.from_iterable(batches)
            if not outcome.refused:
                return outcome.notes
            causes.append(outcome.status)
        raise InputError(f"{self.study.scenario.title}: {causes[0]}")

    def run(self, cases: Sequence[Case]) -> list[Outcome]:
        """Return the outcome of each case, in their order."""
        outcomes = dict(self.completed(cases))
        return [outcomes[number] for number in range(len(cases))]

    def completed(self, cases: Sequence[Case]) -> Iterator[tuple[int, Outcome]]:
        """Yield the number and outcome of each case as it finishes.

        Only a few batches are under way at a time, so memory does not grow with the cases.
        """
        return itertools.chain.from_iterable(self.batches(cases, range(len(cases))))

    def batches(self, cases: Sequence[Case], numbers: Collection[int]) -> Iterator[Finished]:
        """Like `completed`, for some of the cases, and as many at a time as come together."""
        return self._batches(cases, numbers, only_plan=False)

    def _batches(
        self, cases: Sequence[Case], numbers: Collection[int], only_plan: bool
    ) -> Iterator[Finished]:
        workers, fresh, again = self._workers, iter(numbers), deque[int]()
        workers.provide(cases.with_texts() if isinstance(cases, Cases) else cases)
        pending: dict[Any, list[int]] = {}
        left, losses = len(numbers), 0
        while left or pending:
            count = workers.count()
            while left and len(pending) < _BATCHES_A_WORKER * count:
                size = min(self._batch_size, math.ceil(left / (_BATCHES_A_WORKER * count)))
                chosen = [again.popleft() for _ in range(min(size, len(again)))]
                chosen += itertools.islice(fresh, size - len(chosen))
                seconds = _OVERTIME * workers.batch_seconds
                batch = Batch([cases[number] for number in chosen], seconds, only_plan)
                pending[workers.submit(batch)] = chosen
                left -= size
            for future in workers.wait(pending, _WAIT_SECONDS):
                chosen, answer = pending.pop(future), workers.answer(future)
                outcomes = answer.outcomes if answer else {}
                losses = 0 if answer else losses + 1
                if losses > _MOST_LOSSES_A_WORKER * count:
                    raise SimulationError("The workers die again and again. Is memory short?")
                if answer and not only_plan:
                    self._learn(answer)
                again += (n for place, n in enumerate(chosen) if place not in outcomes)
                left += len(chosen) - len(outcomes)
                yield [(chosen[place], outcome) for place, outcome in outcomes.items()]

    def _learn(self, answer: Answer) -> None:
        """Size the batches so that each takes about as long as it should."""
        fitting = self._workers.batch_seconds * len(answer.outcomes) / max(answer.seconds, 1e-9)
        most = min(_MOST_GROWTH * self._batch_size, _MOST_CASES_A_BATCH)
        self._batch_size = max(1, min(int(fitting), most))


def study_of(
    scenario: Scenario | str | Path,
    signals: Sequence[str],
    freeze: Iterable[str],
    timeout: float | None,
) -> Study:
    scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
    if timeout is not None and not 0 < timeout < math.inf:
        raise InputError(f"The timeout must be a positive number, not {timeout}.")
    signals = [signals] if isinstance(signals, str) else signals
    frozen = (*([freeze] if isinstance(freeze, str) else freeze), *scenario.frozen)
    scenario = scenario.override(freeze=frozen)
    scenario = scenario.replace(record=signals) if signals else scenario
    return Study(scenario, tuple(dict.fromkeys(frozen)), bool(signals), timeout)
