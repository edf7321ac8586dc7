"""The supervised side of a run. It talks to its parent only when the board is full."""

import contextlib
import ctypes
import faulthandler
import os
import signal
import sys
import tempfile
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from plantloop.fmu.errors import InputError, SimulationError
from plantloop.fmu.storage import on_building
from plantloop.kernel.board import Board
from plantloop.master.job import Work

PRINTED, FMU_FILES = "printed.txt", "files"
_SIGNAL_ON_PARENT_DEATH = 1  # PR_SET_PDEATHSIG


class _Parent:
    """A `Listener` that passes each call on."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __getattr__(self, method: str) -> Any:
        return lambda *arguments: self._connection.send((method, arguments))

    def flush(self) -> None:
        self._connection.send(("flush", ()))
        self._connection.recv()

    def pause(self, answer: object) -> Any:
        """Hand the parent an answer, and wait for its next request."""
        flush_streams()
        self._connection.send(("done", (answer,)))
        return self._connection.recv()

    def moved(self) -> None:
        """The parent sees that on the board."""


def supervised(job: Work, memory: Any, connection: Connection, scratch: Path) -> None:
    parent = _Parent(connection)
    _detach(scratch)
    on_building.set(parent.building)
    try:
        job.run(parent, Board(memory), scratch / FMU_FILES)
    except BaseException as error:
        flush_streams()
        details = "".join(traceback.format_exception(error))
        # Only the kind and the text cross: an exception's own class may not survive pickling.
        kinds = (kind for kind in (InputError, SimulationError) if isinstance(error, kind))
        kind = next(kinds, RuntimeError)
        parent.failed(kind(repr(error) if kind is RuntimeError else str(error)), details)
    else:
        flush_streams()
        parent.done()


def signal_on_parent_death(number: int) -> None:
    """Have this process sent a signal when its parent dies, where the system can do that."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SIGNAL_ON_PARENT_DEATH, number)


def _detach(scratch: Path) -> None:
    """Leave Ctrl-C to the parent, die with it, and keep what FMUs print out of our output."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    faulthandler.disable()  # the parent tells of a crash
    if sys.platform != "win32":
        os.setpgid(0, 0)  # so that a compiler that we started is ended with us
        signal_on_parent_death(signal.SIGKILL)
    tempfile.tempdir = str(scratch)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is getattr(sys, f"__{name}__"):  # a controller's print still shows
            setattr(sys, name, os.fdopen(os.dup(descriptor), "w", buffering=1, errors="replace"))
    with (scratch / PRINTED).open("ab") as printed:
        for descriptor in (1, 2):
            os.dup2(printed.fileno(), descriptor)


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
