"""`optimal_trajectory`: plan, then replay the plan on the compiled model."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pandas
from pydantic import Field, StrictInt

from plantloop.components import ModelComponent
from plantloop.control.nmpc.limits import refuse_large
from plantloop.control.trajectory.collocation import best, first_guesses
from plantloop.control.trajectory.goal import Goal, task_for
from plantloop.dynamics import Dynamics
from plantloop.model import open_component
from plantloop.results.result import Result
from plantloop.running import run
from plantloop.scenario import Scenario


class _Keys(Goal):
    intervals: Annotated[StrictInt, Field(ge=1, le=10_000)] = 100


@dataclass(frozen=True, eq=False)
class OptimalTrajectory:
    """A plan, and what the compiled model made of it.

    Attributes
    ----------
    frame
        The planned states, outputs and inputs by time. A row's inputs hold until the next row.
    replay
        The run of those inputs on the FMU, with the plan as `plan.NAME` beside `plant.NAME`.
    mismatch
        The largest difference between the two, for each state and output, in its own unit.
    """

    duration: float
    cost: float
    frame: pandas.DataFrame
    replay: Result
    mismatch: dict[str, float]

    def __repr__(self) -> str:
        worst = ", ".join(f"{name} {value:.2g}" for name, value in self.mismatch.items())
        return f"Trajectory of {self.duration:.6g} s at the cost {self.cost:.6g}; mismatch: {worst}"


def optimal_trajectory(plant: str | Path | Mapping[str, Any], **keys: Any) -> OptimalTrajectory:
    """Find the inputs that minimise ∫ cost dt + end_cost, within `bounds`, and that reach `end`.

    Parameters
    ----------
    plant
        A `.mo`, a Model Exchange `.fmu` or a bundled model; or the keys of a model component, as in
        `{"model": "Tank", "parameters": {"area": 2}}`.
    keys
        Those of `Goal`, and `intervals` (100): the equal spans over which the inputs are held.

    Examples
    --------
    >>> optimal_trajectory("Pendulum", cost=1, duration=[1, 10], end={"phi": "pi", "w": 0})
    """
    goal = _Keys(**keys)
    component = ModelComponent(**(plant if isinstance(plant, Mapping) else {"model": plant}))
    with Dynamics(open_component("plant", component, Path.cwd())) as dynamics:
        task = task_for(goal, dynamics, dynamics.inputs.elements)
        refuse_large(task.size, goal.intervals, "Lower 'intervals'.")
        guesses = list(first_guesses(task, goal.duration, goal.starts))
        motion, cost, *_ = best(task, goal.duration, goal.intervals, guesses)
        times, z = motion.table(task)
        units = {name: unit.name for name in task.names if (unit := dynamics.signal(name).unit)}
    frame = pandas.DataFrame(z, pandas.Index(times, name="time"), task.names)
    shown = task.names[: -len(task.actuated)]
    table = {"table": frame, "interpolate": "hold", "units": units}
    replay = run(
        Scenario(
            title=f"Optimal trajectory of {dynamics.name}",
            step=motion.duration / goal.intervals,
            stop=motion.duration,
            components={"plant": component, "plan": table},
            connect={f"plant.{name}": f"plan.{name}" for name in task.actuated},
            record=["*", *(f"{owner}.{name}" for name in shown for owner in ("plant", "plan"))],
        )
    )
    gaps = {name: replay.frame[f"plant.{name}"].to_numpy() - frame[name] for name in shown}
    mismatch = {name: float(gap.abs().max()) for name, gap in gaps.items()}
    return OptimalTrajectory(motion.duration, cost, frame, replay, mismatch)
