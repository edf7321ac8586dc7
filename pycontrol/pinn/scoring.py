"""Putting a trained network together, and measuring its errors on points that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plantloop.control.pinn.box import Box
from plantloop.control.pinn.surrogate import Surrogate
from plantloop.control.pinn.task import Task
from plantloop.control.training import Learned, curves
from plantloop.control.training.files import Arrays
from plantloop.dynamics.point import Array
from plantloop.fmu.errors import SimulationError

LOOP_PERIODS = 20
_POOR = 0.1  # of the change in one period
_MOST_CHARTS = 8


@dataclass(frozen=True, eq=False)
class Trial:
    """What the plant does: `y` [period, case, predicted] from `x` under `u` [period, case, input].

    `y` begins with the start. It is NaN from where the plant fails or leaves the box.
    """

    x: Array
    u: Array
    y: Array


def finished(
    task: Task, arrays: Arrays, box: Box, curve: Array, one: Trial, loop: Trial
) -> Learned:
    """`box` is that of what is predicted; `one` lasts one period, and `loop` many."""
    whole, names = Box.joined(box, task.inputs), task.predicted.elements
    details = {
        "predicted": names,
        "inputs": task.plant.inputs.elements,
        "period": task.context.period,
        "history": task.history,
        "layers": task.settings.layers,
    }
    learned = Learned({**arrays, "box_low": whole.low, "box_high": whole.high}, details)
    surrogate = Surrogate(learned)
    stepped, looped = (surrogate.self_loop(trial.x, trial.u) for trial in (one, loop))
    errors, drift = _known(abs(stepped - one.y)[1:]), _known(abs(looped - loop.y)[1:])
    if not len(errors):
        raise SimulationError(f"{task.plant.name} fails at every test point. Narrow the 'box'.")
    labels = [_with_unit(task, name) for name in names]
    figures: dict[str, float | str] = {}
    for what, rows, reduce in (
        ("One-step error, mean", errors, np.mean),
        ("One-step error, largest", errors, np.max),
        (f"Self-loop error over {len(loop.u)} periods, mean", drift, np.mean),
    ):
        for at, label in enumerate(labels if len(rows) else ()):
            figures[f"{what}: {label}"] = float(f"{reduce(rows[:, at]):.3g}")
    for label, low, high in zip(labels, box.low, box.high, strict=True):
        figures[f"Trained range: {label}"] = f"{low:.4g} to {high:.4g}"
    figures["Unseen test points"] = len(errors)
    charts = {"Loss": curves({"loss": (curve[:, 0], curve[:, 1])}, "step", "loss", log=True)}
    time = task.context.period * np.arange(len(loop.y))
    case = int(np.isfinite(loop.y).sum(axis=(0, 2)).argmax())
    for at, label in enumerate(labels[:_MOST_CHARTS]):
        lines = {"plant": (time, loop.y[:, case, at]), "network": (time, looped[:, case, at])}
        charts[f"Self-loop prediction of {names[at]}"] = curves(lines, "time [s]", label)
    change = _known(abs(one.y[1:] - one.y[:1])).mean(axis=0)
    notes = _notes(task, names, errors.mean(axis=0) / np.maximum(change, 1e-3 * box.half))
    return replace(learned, figures=figures, notes=notes, charts=charts)


def _known(values: Array) -> Array:
    rows = values.reshape(-1, values.shape[-1])
    return np.asarray(rows[~np.isnan(rows).any(axis=1)])


def _with_unit(task: Task, name: str) -> str:
    unit = task.plant.signal(name).unit
    return f"{name} [{unit.name}]" if unit else name


def _notes(task: Task, names: Sequence[str], shares: Array) -> tuple[str, ...]:
    if shares.max() <= _POOR:
        return ()
    return (
        f"The network is poor: it misses {names[int(shares.argmax())]} by {shares.max():.0%} of "
        "its change in one period. Under 'pinn', give it a narrower 'box', more 'steps' or "
        + ("a longer 'history'." if task.history else "wider 'layers'."),
    )
