"""Stepping FMUs side by side, each thread running the kernel on a frame of its own."""

import ctypes
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from plantloop.kernel import layout
from plantloop.kernel.board import Board
from plantloop.kernel.library import SIGNATURE, routine
from plantloop.plan.memory import Op
from plantloop.plan.parts import Parts


class Threads:
    def __init__(self, parts: Parts, board: Board, count: int) -> None:
        self._memory, self._board, self._count = parts.memory, board, count
        self._pool = parts.resources.enter_context(ThreadPoolExecutor(count - 1))
        self._run = ctypes.CFUNCTYPE(*SIGNATURE)(routine("loop.run_program"))

    def side_by_side(self, jobs: Sequence[Sequence[Op]]) -> Op:
        lanes = min(self._count, len(jobs))
        programs = [
            self._memory.program([op for job in jobs[lane::lanes] for op in job])
            for lane in range(lanes)
        ]
        frames = self._board.frames
        addresses = [frames[lane + 1 :].ctypes.data for lane in range(lanes)]
        first, *others = zip(addresses, programs, strict=True)
        own, sites = frames[1 : lanes + 1], frames["site"]

        def run(address: int, program: int) -> int:
            status: int = self._run(address, program)
            if status == layout.OK:
                sites[addresses.index(address) + 1] = layout.NOWHERE
            return status

        def run_all() -> int:
            sites[0] = layout.NOWHERE
            own[:] = frames[0]
            futures = [self._pool.submit(run, *lane) for lane in others]
            statuses = [run(*first), *(future.result() for future in futures)]
            for frame, status in zip(own, statuses, strict=True):
                if status != layout.OK:
                    frames[0] = frame
                    sites[1:] = layout.NOWHERE
                    return status
                if frame["ending"]:
                    frames[0]["ending"], frames[0]["ended_at"] = frame["ending"], frame["ended_at"]
            return layout.OK

        return self._memory.hook("the master", "its threads", run_all)
