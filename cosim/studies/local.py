"""Workers on this machine: the standard library's process pool."""

import contextlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Collection, Iterable
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.util import Finalize
from typing import Any

from plantloop.master.child import signal_on_parent_death
from plantloop.master.supervision import START_METHOD
from plantloop.studies.batch import Answer, Batch, Case, Study
from plantloop.studies.worker import Worker

_worker: Worker  # of this process, if it is one of the pool's


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class LocalWorkers:
    batch_seconds = 0.1

    def __init__(self, study: Study, count: int) -> None:
        self._study, self._count = study, count
        self._pool = self._new_pool()

    def count(self) -> int:
        return self._count

    def provide(self, cases: Iterable[Case]) -> None:
        """The workers see our files."""

    def submit(self, batch: Batch) -> futures.Future[Answer | None]:
        try:
            return self._pool.submit(_run, batch)
        except BrokenProcessPool:
            self.close()
            self._pool = self._new_pool()
            return self._pool.submit(_run, batch)

    def wait(self, pending: Collection[Any], seconds: float) -> Iterable[Any]:
        return futures.wait(pending, seconds, futures.FIRST_COMPLETED).done

    def answer(self, future: futures.Future[Answer | None]) -> Answer | None:
        with contextlib.suppress(BrokenProcessPool):
            return future.result()
        return None

    def close(self) -> None:
        # The pool's own terminate_workers() does not wait for them to clear up.
        for process in list((self._pool._processes or {}).values()):
            process.terminate()
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> futures.ProcessPoolExecutor:
        study: Any = self._study
        if START_METHOD != "fork":
            import cloudpickle

            study = cloudpickle.dumps(study)
        context = multiprocessing.get_context(START_METHOD)
        return futures.ProcessPoolExecutor(
            self._count, context, _start, (study, self._study.timeout)
        )


def _start(study: Study | bytes, timeout: float | None) -> None:
    global _worker
    _worker = Worker(study, timeout)
    Finalize(None, _worker.close, exitpriority=0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _end)
    signal_on_parent_death(signal.SIGTERM)


def _end(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        _worker.close()
    finally:
        os._exit(0)


def _run(batch: Batch) -> Answer | None:
    return _worker.run(batch)
