"""The few programs that make up a run."""

from dataclasses import dataclass

from plantloop.kernel.board import Board
from plantloop.kernel.library import routine
from plantloop.plan.groups import EventGroup
from plantloop.plan.initial import initial_ops
from plantloop.plan.instant import instant_ops
from plantloop.plan.memory import Op
from plantloop.plan.methods import Methods
from plantloop.plan.parts import Parts
from plantloop.plan.stepping import Stepping


@dataclass(frozen=True)
class Programs:
    initial: int  # in Initialization Mode
    first_read: int  # just after it
    instant: int
    tick: int  # from one instant to the end of the next
    groups: list[EventGroup]
    step_ops: list[Op]  # what `tick` does before `instant`
    alarm_ops: list[Op]  # what `instant` begins with


def plan(
    parts: Parts, methods: Methods, board: Board, before_step: list[Op], before_instant: list[Op]
) -> Programs:
    """Plan a run. The two lists run when the frame's tick has reached the matching alarm."""
    memory = parts.memory
    stepping = Stepping(parts, methods, board)
    alarm = [Op(routine("loop.on_instant_alarm"), memory.program(before_instant))]
    alarm *= bool(before_instant)
    instant = alarm + instant_ops(parts)
    step = [Op(routine("loop.on_step_alarm"), memory.program(before_step)), *stepping.ops()]
    programs = Programs(
        initial=memory.program(initial_ops(parts)),
        first_read=memory.program(stepping.first_read()),
        instant=memory.program(instant),
        tick=memory.program([*step, *instant]),
        groups=stepping.groups,
        step_ops=step,
        alarm_ops=alarm,
    )
    memory.seal()
    return programs
