"""An instant cut in two where one component answers, so that the answer can come from outside."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from plantloop.graphs import reachable
from plantloop.plan.instant import instant_order, is_sampled, model_latches, sampled_ops
from plantloop.plan.parts import Parts
from plantloop.plan.programs import Programs
from plantloop.system.nodes import Node


@dataclass(frozen=True)
class Pause:
    """Programs. `pause` and `resume` together do what `Programs.tick` does."""

    begin: int  # the first instant, until the agent has read its inputs
    pause: int  # the step to an instant, and all there that does not wait for the agent
    look: int  # the agent reads its inputs, and the judges are evaluated
    resume: int  # the rest of the instant


def plan_pause(
    parts: Parts, programs: Programs, agent: Node, judges: Sequence[Node], *, answers: bool
) -> Pause:
    """Cut the instants of `agent`. Unless it `answers` itself, the caller writes its outputs.

    The judges are blocks that nothing reads. They run in the pause, and so see the outputs at the
    end of a period beside the inputs that were held over it.
    """
    order = [call for call in instant_order(parts.system) if call[0] not in judges]
    readers = defaultdict(list)
    for link in parts.system.links.values():
        if is_sampled(link.target.node) and not link.source.is_input:
            readers[link.source.node].append(link.target.node)
    waiting = reachable([agent], readers)
    cut = next((at for at, (node, _) in enumerate(order) if node is agent), len(order))
    early = order[:cut] + [call for call in order[cut:] if call[0] not in waiting]
    late = [call for call in order[cut:] if call[0] in waiting and (answers or call[0] != agent)]
    before = [*programs.alarm_ops, *sampled_ops(parts, early)]
    reading = [] if answers else parts.latch([agent])
    judging = [op for judge in judges for op in (*parts.latch([judge]), *parts.evaluate(judge))]
    program = parts.memory.program
    return Pause(
        begin=program([*before, *reading]),
        pause=program([*programs.step_ops, *before]),
        look=program([*reading, *judging]),
        resume=program([*sampled_ops(parts, late), *model_latches(parts)]),
    )
