"""`use = "trajectory"`: a block that plays the best inputs, with no feedback."""

import math
from collections.abc import Sequence
from dataclasses import replace

import casadi
import numpy as np

from plantloop.blocks.block import Symbol, Weights
from plantloop.control.nmpc.limits import refuse_large
from plantloop.control.parts import Parts
from plantloop.control.trajectory.collocation import Solution, best, first_guesses
from plantloop.control.trajectory.goal import Goal, Task, task_for
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError
from plantloop.recipe import Context, Design, Recipe

_SEARCH_INTERVALS = 100
_MOST_PERIODS = 10_000


class Trajectory(Recipe, Goal):
    """Plans for the plant `design_on`, with one input for each period. See `Goal` for the keys.

    Its outputs are the inputs that it drives, and `planned.NAME` for each state and output. After
    the plan's end, their last values hold. A note tells how far the plant's states strayed.
    """

    design_on: str

    def design(self, context: Context) -> Design:
        with blaming("'design_on'"):
            plant = context.dynamics(self.design_on)
        wired = {n: context.source_of(f"{self.design_on}.{n}") for n in plant.inputs.elements}
        free = [n for n, source in wired.items() if not source or source == f"{context.name}.{n}"]
        task = task_for(self, plant, free, context.scenario.start)
        return self._playing(task, self._solve(task, context.period), context)

    def _solve(self, task: Task, period: float) -> Solution:
        """Search on a coarse grid, then solve again for a whole number of periods."""
        shortest, longest = (time / period for time in self.duration)
        if longest > _MOST_PERIODS:
            raise InputError(f"'duration' is over {_MOST_PERIODS:,} periods. Lengthen 'period'.")
        most = math.floor(longest * (1 + 1e-9))
        refuse_large(task.size, most, "Lengthen 'period', or shorten 'duration'.")
        if most < max(shortest * (1 - 1e-9), 1):
            raise InputError(f"'duration' must allow a whole number of periods of {period:g} s.")
        durations = (min(self.duration[0], most * period), most * period)
        guesses = list(first_guesses(task, durations, self.starts))
        found = best(task, durations, min(most, _SEARCH_INTERVALS), guesses).motion
        count = min(math.ceil(found.duration / period - 1e-6), most)
        return best(task, (count * period, count * period), count, [found])

    def _playing(self, task: Task, solution: Solution, context: Context) -> Design:
        parts, states, m = Parts(context), task.plant.states.elements, len(task.actuated)
        z = solution.motion.table(task)[1]
        ports = [replace(task.plant.signal(name), start=None, held=False) for name in task.names]
        parts.add("x", ports[: len(states)], [f"{self.design_on}.{name}" for name in states])
        parts.weights["plan"] = z

        def law(t: Symbol, values: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            k = casadi.floor((t - task.start) / context.period + 0.5)
            first = casadi.fmin(casadi.fmax(k, 0), len(z) - 1) * z.shape[1]
            row = casadi.vec(values["plan"].T)[first + casadi.DM(range(z.shape[1]))]
            gaps = (k < len(z)) * casadi.fabs(values["x"] - row[: len(states)])
            return casadi.vertcat(row[-m:], row[:-m]), casadi.vertcat(
                casadi.fmax(state[:-1], gaps), k >= len(z)
            )

        facts = {"duration": f"{solution.motion.duration:.6g} s", "cost": f"{solution.cost:.6g}"}

        def remarks(state: Sequence[float]) -> list[str]:
            *strayed, outlasted = state
            at = int(np.argmax(strayed / task.scales[: len(states)]))
            gap = f"{strayed[at]:.2g} {unit.name if (unit := ports[at].unit) else ''}".strip()
            plan = f"The plan takes {facts['duration']} and costs {facts['cost']}."
            after = " The run went on past its end, where its last inputs hold." * bool(outlasted)
            return [f"{plan} {states[at]} strayed furthest from it, by {gap}.{after}"]

        planned = [replace(port, name=f"planned.{port.name}") for port in ports[:-m]]
        return parts.design(
            law,
            [*ports[-m:], *planned],
            state=np.zeros(len(states) + 1),
            drives=[f"{self.design_on}.{name}" for name in task.actuated],
            facts=facts,
            remarks=remarks,
        )
