"""Learning a plant from its inputs and outputs alone: y[k+1] from the last n of each."""

from collections.abc import Sequence

import numpy as np
import torch

from plantloop.control.pinn.box import Box
from plantloop.control.pinn.descent import Tensors, descend, size_of, tensor
from plantloop.control.pinn.lags import Lags
from plantloop.control.pinn.maps import Map
from plantloop.control.pinn.records import Record, measured, simulated
from plantloop.control.pinn.scoring import LOOP_PERIODS, Trial, finished
from plantloop.control.pinn.task import Task
from plantloop.control.training import Learned, Session
from plantloop.dynamics.point import Array
from plantloop.fmu.errors import InputError

_SAMPLES = 24_000
_FEWEST_RUNS, _MOST_RUNS = 12, 600
_TEST_SHARE = 6  # every sixth run is kept out of training
_AHEAD = 3  # periods of self-loop in the loss, so that the errors do not feed on each other
_FINEST = 1e-4  # of the box: single precision can resolve no smaller error


def learn(task: Task, session: Session) -> Learned:
    settings, log = task.settings, measured(task)
    exciting, rng = task.context.rng().spawn(2)
    names = task.predicted.elements
    lags = Lags(len(names), len(task.inputs.low), task.history or 1)
    runs = _runs(task, lags, session, exciting)
    tests, runs = runs[::_TEST_SHARE], [r for at, r in enumerate(runs) if at % _TEST_SHARE]
    seen = Box.around(np.vstack([record.y for record in (*runs, *filter(None, [log]))]), margin=0)
    source = Box.joined(seen, task.inputs).part(lags.source)

    def windows(records: Sequence[Record], what: str) -> tuple[Array, Array]:
        v, y = _windows(records, lags, _AHEAD)
        if not v.shape[1]:
            raise InputError(f"{what} too short for a 'history' of {lags.n}.")
        return source.inward(v), seen.inward(y)

    v, y = windows(runs, "The plant fails or leaves the 'box' so soon that the runs are")
    sets = [(1.0, tensor(v), tensor(y))]
    if log:
        given, following = windows([log], "The 'data' are")
        sets.append((settings.data_weight, tensor(given), tensor(following)))
    step = Map("step", len(settings.layers))
    linear = step.linear_part(v[0], y[0])
    fixed = {name: tensor(values) for name, values in linear.items()}
    scales = fixed["step_out_scale"].clamp(min=_FINEST)

    def miss(weights: Tensors, v: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        rows = torch.from_numpy(rng.integers(v.shape[1], size=settings.batch))
        x, errors = v[0, rows, : lags.size], []
        for u, following in zip(v[:, rows, lags.size :], y[:, rows], strict=True):
            argument = torch.cat([x, u], dim=1)
            guess = step({**weights, **fixed}, argument)
            x = torch.cat([guess, argument[:, lags.kept]], dim=1)
            errors.append((guess - following) / scales)
        return size_of(torch.cat(errors))

    def loss(weights: Tensors, _: int) -> torch.Tensor:
        return torch.stack([share * miss(weights, v, y) for share, v, y in sets]).sum()

    first = step.network.initial([len(lags.source), *settings.layers, len(names)], rng)
    weights, curve = descend(
        session, "Learning from histories", settings, first, loss, {"rng": rng}
    )
    arrays = step.scaled({**weights, **linear}, source, seen)
    periods = min(LOOP_PERIODS, max(len(record.u) for record in tests) - lags.n + 1)
    trials = (_trial(tests, lags, ahead) for ahead in (1, max(periods, 1)))
    return finished(task, arrays, seen, curve, *trials)


def _runs(task: Task, lags: Lags, session: Session, rng: np.random.Generator) -> list[Record]:
    """Simulate. Each run gets the past of a plant at rest, as a controller's first sample does."""
    names = task.predicted.elements
    limits = Box.of({**dict.fromkeys(names, (-np.inf, np.inf)), **task.ranges}, names)
    runs: list[Record] = []
    samples = 0
    while len(runs) < _FEWEST_RUNS or (samples < _SAMPLES and len(runs) < _MOST_RUNS):
        session.show("Simulating", samples / _SAMPLES)
        record = simulated(task, rng)
        y, u = record.until(limits.holds(record.y))
        if not len(y):
            raise InputError(f"{task.plant.name} starts outside the 'box', or fails at once.")
        before = np.tile(y[0], (lags.n - 1, 1)), np.tile(task.plant.u0, (lags.n - 1, 1))
        runs.append(Record(np.vstack([before[0], y]), np.vstack([before[1], u])))
        samples += len(u)
    task.refuse_runaway(Box.around(np.vstack([run.y for run in runs])))
    return runs


def _windows(records: Sequence[Record], lags: Lags, ahead: int) -> tuple[Array, Array]:
    """Return the arguments and the outputs that follow them, as [period, case, element]."""
    arguments, outputs = [], []
    for y, u in records:
        v = lags.arguments(y, u)
        rows = np.arange(ahead)[:, None] + np.arange(len(v) - ahead + 1)
        arguments.append(v[rows])
        outputs.append(y[lags.n + rows])
    return np.concatenate(arguments, axis=1), np.concatenate(outputs, axis=1)


def _trial(records: Sequence[Record], lags: Lags, ahead: int) -> Trial:
    v, y = (values[:, ::ahead] for values in _windows(records, lags, ahead))
    start = v[:1, :, : y.shape[2]]
    return Trial(v[0, :, : lags.size], v[:, :, lags.size :], np.concatenate([start, y]))
