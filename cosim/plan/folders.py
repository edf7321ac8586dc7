"""Working folders for FMUs that write files. Only a supervised run may change its folder."""

import contextlib
import ctypes
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plantloop.kernel import layout
from plantloop.kernel.library import routine
from plantloop.plan.memory import Memory, Op, Record
from plantloop.system import System
from plantloop.system.nodes import ModelNode


class Folders:
    """Each FMU starts up in a folder of its own, and goes on there if it has written to it.

    The others step in the run's folder, at no cost. Python controllers stay in the user's.
    """

    def __init__(self, system: System, root: Path | None) -> None:
        foreign = [node for node in system.models if root and node.is_foreign]
        # As texts, since a sweep enters them a dozen times a case.
        self._root = str(root) if foreign else None
        self._home = str(Path.cwd()) if foreign else None
        self._own = {
            node: str(root / re.sub(r"[^\w.-]|^\.", "_", node.name)) for node in foreign if root
        }
        for folder in self._own.values():
            Path(folder).mkdir(parents=True, exist_ok=True)
        self._switches: list[tuple[str, list[Record]]] = []
        self._visited = False  # whether an FMU may have begun to write since the last look

    def inside(self, node: ModelNode) -> contextlib.AbstractContextManager[object]:
        if node not in self._own:
            return contextlib.nullcontext()
        self._visited = True
        return contextlib.chdir(self._own[node])

    def running(self) -> contextlib.AbstractContextManager[object]:
        """Enter the run's folder, once the FMUs are initialised."""
        for folder, switches in self._switches if self._visited else ():
            written = bool(os.listdir(folder))  # noqa: PTH208
            for switch in switches:
                switch["enabled"] = written
        self._visited = False
        return contextlib.chdir(self._root) if self._root else contextlib.nullcontext()

    def in_own(self, memory: Memory, node: ModelNode, ops: Sequence[Op]) -> list[Op]:
        if self._root is None or node not in self._own:
            return list(ops)
        records = [_change(memory, self._own[node]), _change(memory, self._root)]
        self._switches.append((self._own[node], records))
        return _between(records, ops)

    def at_home(self, memory: Memory, ops: Sequence[Op]) -> list[Op]:
        if self._root is None or self._home is None:
            return list(ops)
        return _between([_change(memory, self._home), _change(memory, self._root)], ops)


def _between(records: Sequence[Record], ops: Sequence[Op]) -> list[Op]:
    enter, leave = (Op(routine("loop.change_folder"), record.ctypes.data) for record in records)
    return [enter, *ops, leave]


def _change(memory: Memory, folder: str) -> Record:
    if sys.platform == "win32":
        chdir, path = ctypes.cdll.msvcrt._wchdir, f"{folder}\0".encode("utf-16-le")
    else:
        chdir, path = ctypes.CDLL(None).chdir, os.fsencode(f"{folder}\0")
    return memory.record(
        layout.FOLDER,
        enabled=True,
        chdir=ctypes.cast(chdir, ctypes.c_void_p).value or 0,
        path=memory.keep(np.frombuffer(path, np.uint8)),
    )
