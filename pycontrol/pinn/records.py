"""Records of a plant, sampled once a period: simulated with random inputs, or measured."""

from typing import NamedTuple

import numpy as np

import plantloop
from plantloop.components import ModelComponent
from plantloop.control.pinn.task import Task
from plantloop.dynamics.point import Array
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, SimulationError, suggestion
from plantloop.tables import read_table


class Record(NamedTuple):
    """u[k] is held from the instant of y[k] to that of y[k + 1], so y has one more row."""

    y: Array
    u: Array

    def until(self, good: np.typing.NDArray[np.bool_]) -> Record:
        """Cut it off before the first row of y that is not good."""
        rows = int(np.append(good, False).argmin())
        return Record(self.y[:rows], self.u[: max(rows - 1, 0)])


def simulated(task: Task, rng: np.random.Generator) -> Record:
    """Run the plant from its start with random steps of its inputs, until it ends or fails."""
    context, name, length = (
        task.context,
        task.objective.component,
        task.settings.run_length,
    )
    scenario, inputs = context.scenario, task.plant.inputs.elements
    u = task.inputs.random_steps(length + 1, rng)
    table = {"time": context.period * np.arange(length + 1)}
    table.update({f"u{at}": column for at, column in enumerate(u.T)})
    wanted = [f"plant.{element}" for element in task.predicted.elements]
    plant: ModelComponent = scenario.components[name]  # type: ignore[assignment]
    experiment = plantloop.Scenario(
        title=f"{name} with random inputs",
        step=scenario.step,
        stop=length * context.period,
        record=wanted,
        record_interval=context.period,
        components={"plant": plant, "inputs": {"table": table, "interpolate": "hold"}},
        connect={f"plant.{element}": f"inputs.u{at}" for at, element in enumerate(inputs)},
        folder=scenario.folder,
    )
    try:
        frame = plantloop.run(experiment).frame
    except plantloop.RunFailed as failure:
        if failure.result is None:
            raise SimulationError(str(failure)) from failure
        frame = failure.result.frame.iloc[:-1]  # the last row may lie between two samples
    y = frame[wanted].to_numpy(float)
    return Record(y, u).until(np.isfinite(y).all(axis=1))


def measured(task: Task) -> Record | None:
    """Read `data`. An input holds from its row on, and is averaged over each period."""
    if task.data is None:
        return None
    with blaming("'data'"):
        table, period = read_table(task.data), task.context.period
        if any(signal.kind in ("int64", "uint64") for signal in table.signals):
            raise InputError("It has a column of 64-bit integers. Leave that out.")
        prefix, time = f"{task.objective.component}.", table.time
        names = [signal.name.removeprefix(prefix) for signal in table.signals]
        columns = dict(zip(names, table.values.T, strict=True))
        inputs = task.plant.inputs.elements
        for name, low, high in zip(inputs, task.inputs.low, task.inputs.high, strict=True):
            if low == high:
                columns.setdefault(name, np.full(len(time), low))
        for name in (*task.predicted.elements, *inputs):
            if name not in columns:
                raise InputError(f"It has no column {name!r}. {suggestion(name, names)}")
        if len(time) < 2 or time[-1] - time[0] < period * (1 - 1e-6):
            raise InputError(f"It must span a period of {period:g} s at least.")
        if (gap := np.diff(time).max()) > period * (1 + 1e-6):
            raise InputError(f"It needs a row every {period:g} s, but has a gap of {gap:g} s.")
    samples = time[0] + period * np.arange(int((time[-1] - time[0]) / period + 1e-6) + 1)
    y = [np.interp(samples, time, columns[name]) for name in task.predicted.elements]
    areas = (np.append(0, np.cumsum(columns[name][:-1] * np.diff(time))) for name in inputs)
    u = [np.diff(np.interp(samples, time, area)) / period for area in areas]
    return Record(np.column_stack(y), np.column_stack(u))
