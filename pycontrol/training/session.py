"""One training in progress: its loops, their progress and their checkpoints."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from plantloop.control.training.extra import require
from plantloop.control.training.files import Arrays, DamagedFile, read_file, write_file
from plantloop.control.training.purpose import Record
from plantloop.control.training.snapshots import capture, pack, restore, unpack
from plantloop.fmu.errors import InputError

Progress = Callable[[str, float], None]

CHECKPOINT_SECONDS = 20.0
_PROGRESS_SECONDS = 0.1


class Session:
    """What a recipe trains with. `Session()` serves outside a scenario, and keeps no checkpoint.

    Attributes
    ----------
    status
        A few words to show beside the progress, such as the present loss. The loop sets them.
    """

    def __init__(
        self,
        checkpoint: Path | None = None,
        purpose: Record | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.status = ""
        self._checkpoint, self._purpose, self._progress = checkpoint, purpose, progress
        # By `doing`: the steps done, the packed state after them, and its arrays.
        self._loops: dict[str, tuple[int, dict[str, Any], Arrays]] = {}
        self._threads: int | None = None

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        if self._threads is not None:
            require().set_num_threads(self._threads)

    def resume(self) -> bool:
        """Take up the checkpoint if it is for the same purpose, and tell whether it was."""
        if self._checkpoint is None or not self._checkpoint.exists():
            return False
        try:
            arrays, header = read_file(self._checkpoint, "checkpoint")
        except DamagedFile as error:
            raise InputError(f"{error} Add --force to train from the start.") from error
        if header["purpose"] == self._purpose:
            self._loops = {
                doing: (done, states, _part(arrays, f"{at}/"))
                for at, (doing, done, states) in enumerate(header["loops"])
            }
        return bool(self._loops)

    def torch(self) -> ModuleType:
        """Import torch. It gets one thread, so that results do not depend on the cores."""
        torch = require()
        self._threads = self._threads or torch.get_num_threads()
        torch.set_num_threads(1)
        return torch

    def show(self, doing: str, share: float) -> None:
        """Report progress of work that is no loop over `steps`."""
        if self._progress:
            self._progress(f"{doing}, {self.status}" if self.status else doing, share)

    def steps(self, doing: str, total: int, keep: Mapping[str, Any]) -> Iterator[int]:
        """Count like `range(total)`, but go on from where an interrupted training stopped.

        A checkpoint is written every 20 s. Ctrl-C lets the step finish and writes one; a second
        Ctrl-C stops at once.

        Parameters
        ----------
        doing
            Words for the progress bar. Each loop of a training needs its own.
        keep
            All that the loop changes, restored in place: what has `state_dict` and
            `load_state_dict`, generators of NumPy and torch, arrays, tensors, and lists and
            dictionaries of arrays, tensors, numbers and text.
        """
        first, states, arrays = self._loops.get(doing, (0, {}, {}))
        for name, state in states.items():
            restore(keep[name], unpack(state, arrays))
        saved = shown = time.monotonic()
        with _interrupts_deferred() as interrupted:
            for step in range(first, total):
                yield step
                now = time.monotonic()
                if interrupted or now - saved > CHECKPOINT_SECONDS:
                    self._remember(doing, step + 1, keep)
                    self._save()
                    saved = time.monotonic()
                if interrupted:
                    raise KeyboardInterrupt
                if now - shown > _PROGRESS_SECONDS or step + 1 == total:
                    self.show(doing, (step + 1) / total)
                    shown = now
        self._remember(doing, total, keep)
        self.status = ""

    def _remember(self, doing: str, done: int, keep: Mapping[str, Any]) -> None:
        arrays: Arrays = {}
        states = {name: pack(capture(holder), arrays) for name, holder in keep.items()}
        self._loops[doing] = (done, states, arrays)

    def _save(self) -> None:
        if self._checkpoint is None:
            return
        loops, together = [], {}
        for at, (doing, (done, states, arrays)) in enumerate(self._loops.items()):
            loops.append((doing, done, states))
            together.update({f"{at}/{name}": values for name, values in arrays.items()})
        header = {"purpose": self._purpose, "loops": loops}
        write_file(self._checkpoint, "checkpoint", together, header)


def _part(arrays: Arrays, prefix: str) -> Arrays:
    return {n.removeprefix(prefix): values for n, values in arrays.items() if n.startswith(prefix)}


@contextmanager
def _interrupts_deferred() -> Iterator[list[int]]:
    """Yield a list that the first signal to stop is put in, where it would have raised."""
    caught: list[int] = []

    def note(number: int, _: object) -> None:
        if caught:
            raise KeyboardInterrupt
        caught.append(number)

    stops = (signal.SIGINT, signal.SIGTERM)
    in_main = threading.current_thread() is threading.main_thread()
    taken = [n for n in stops if in_main and signal.getsignal(n) is signal.default_int_handler]
    for number in taken:
        signal.signal(number, note)
    try:
        yield caught
    finally:
        for number in taken:
            signal.signal(number, signal.default_int_handler)
