"""Running in a child process, so that no crash, exit or hang of an FMU takes the rows with it."""

import contextlib
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from plantloop.fmu.errors import SimulationError
from plantloop.fmu.storage import cache_folder
from plantloop.kernel.board import HEADER_BYTES, Board
from plantloop.master.child import FMU_FILES, PRINTED, supervised
from plantloop.master.collector import Collector
from plantloop.master.job import Work

# A fork needs no second start-up, and takes controllers that cannot be pickled.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_BUFFER_FLOATS = 2**19
_POLL_SECONDS = 0.1
_STUCK_SECONDS = 5.0
_PRINTED_BYTES, _PRINTED_LINES = 4000, 6
_RUNS_WHOSE_FILES_ARE_KEPT = 20


class TimedOut(SimulationError):
    """A supervised job used up its time."""


def supervise(job: Work, collector: Collector, timeout: float | None) -> None:
    """Run a job in a child process. Time spent compiling does not count towards `timeout`."""
    with contextlib.closing(Supervised(job, collector)) as child:
        child.wait(timeout)


class Supervised:
    """A job in a child process. One that calls its listener's `pause` can serve many requests."""

    def __init__(self, job: Work, collector: Collector, start_method: str = START_METHOD) -> None:
        context: Any = multiprocessing.get_context(start_method)
        memory = context.RawArray("d", HEADER_BYTES // 8 + _BUFFER_FLOATS)
        collector.board = Board(memory).cleared()
        self._collector = collector
        self._answer: Any = None
        self._building = 0  # builds can nest
        self._place, self._since = "", time.monotonic()
        self._folder = tempfile.TemporaryDirectory(prefix="plantloop-")
        self._scratch = Path(self._folder.name)
        self._connection, theirs = context.Pipe()
        with theirs:
            arguments = (job, memory, theirs, self._scratch)
            self._child = context.Process(target=supervised, args=arguments)
            self._child.start()

    def close(self) -> None:
        with self._folder, self._connection:
            _end(self._child)
            if kept := _keep_files(self._scratch / FMU_FILES):
                self._collector.note(f"The files that the FMUs wrote are in {kept}")

    def resume(self, request: object) -> None:
        """Let a job that has paused go on. `request` is what its `pause` returns."""
        self._place = ""
        os.truncate(self._scratch / PRINTED, 0)
        with contextlib.suppress(OSError):  # if it has died, the next wait tells
            self._connection.send(request)

    def wait(self, timeout: float | None, lap: Callable[[], object] = lambda: None) -> Any:
        """Wait until the job ends or pauses, and return what it gave to `pause`.

        The time counts from zero again whenever `lap()` changes.
        """
        running, current = 0.0, lap()
        try:
            while True:
                began = time.monotonic()
                ready = wait([self._connection, self._child.sentinel], _POLL_SECONDS)
                building = self._building
                if ready and self._receive():
                    return self._answer
                running += 0 if building else time.monotonic() - began
                if (now := lap()) != current:
                    running, current = 0.0, now
                if timeout is not None and running > timeout:
                    place = self._collector.whereabouts()
                    raise TimedOut(f"The run timed out after {timeout:g} s {place}.")
                self._show_progress()
        except SimulationError as error:
            error.args = (f"{error}{_last_words(self._scratch / PRINTED)}",)
            raise

    def _receive(self) -> bool:
        """Handle one message, and return whether the run is over."""
        try:
            if not self._connection.poll():
                raise EOFError
            method, arguments = self._connection.recv()
        except EOFError, OSError:
            raise self._death() from None
        if method == "failed":
            error, details = arguments
            error.add_note(f"In the supervised process:\n{details}")
            raise error
        if method == "building":
            self._building += 1 if arguments[0] else -1
        elif method == "flush":
            assert self._collector.board is not None
            rows = self._collector.board.take_rows().copy()
            try:
                with contextlib.suppress(OSError):  # if it has died, the next wait tells
                    self._connection.send(None)
            finally:
                self._collector.append(rows)
        elif method == "done":
            self._answer = arguments[0] if arguments else None
        else:
            getattr(self._collector, method)(*arguments)
        return bool(method == "done")

    def _death(self) -> SimulationError:
        self._child.join(1.0)
        code = self._child.exitcode or 0
        how = f"was ended by a call of exit({code})"
        if code < 0:
            how = f"crashed ({signal.Signals(-code).name}: {signal.strsignal(-code)})"
        return SimulationError(f"The run {how} {self._collector.whereabouts()}.")

    def _show_progress(self) -> None:
        place, now = self._collector.whereabouts(), time.monotonic()
        if place != self._place or self._building:
            self._place, self._since = place, now
        if self._building:
            self._collector.progress("Compiling, the first time only", 0.0)
        elif now - self._since > _STUCK_SECONDS:
            self._collector.moved(f"Waiting for {now - self._since:.0f} s {place}")
        else:
            self._collector.moved()


def _end(child: BaseProcess) -> None:
    if sys.platform != "win32" and child.pid:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.join()
    child.close()


def _last_words(printed: Path) -> str:
    if not printed.exists():
        return ""
    with printed.open("rb") as file:
        file.seek(max(0, printed.stat().st_size - _PRINTED_BYTES))
        lines = file.read().decode(errors="replace").strip().splitlines()[-_PRINTED_LINES:]
    return (
        "\nThe last that was printed:" + "".join(f"\n    {line}" for line in lines) if lines else ""
    )


def _keep_files(folder: Path) -> Path | None:
    """Move what the FMUs wrote to the cache, which holds that of the latest few runs."""
    if not any(path.is_file() for path in folder.rglob("*")):
        return None
    runs = cache_folder() / "fmu-files"
    runs.mkdir(parents=True, exist_ok=True)
    kept = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=runs))
    for entry in folder.iterdir():
        if entry.is_file() or any(entry.iterdir()):
            shutil.move(entry, kept)
    for old in sorted(runs.iterdir())[:-_RUNS_WHOSE_FILES_ARE_KEPT]:
        if old != kept:
            shutil.rmtree(old, ignore_errors=True)
    return kept
