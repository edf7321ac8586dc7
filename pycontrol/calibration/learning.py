"""Training ensembles with torch. All their members learn at once, as one batch of networks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from plantloop.control.calibration.ensemble import Ensemble
from plantloop.control.calibration.folds import Integers, deal
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.ridge import best_penalty, ridge, standard
from plantloop.control.training import require
from plantloop.control.training.networks import Activation, Dense
from plantloop.settings import Interval, Settings

_INNER_FOLDS = 5
_BATCH = 64
_ROWS_CHECKED = 1024
_STEPS_A_CHECK = 25
_PATIENCE = 12  # checks
_PROGRESS = 0.99  # of the best error so far, for a check to count as better
_MEMORY = 0.95  # of the running average of the weights, which is what is checked and kept
_ADAM: dict[str, Any] = {
    **{"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0},
    **{"amsgrad": False, "maximize": False, "fused": True},
}
_AT_LIMIT = 0.05  # share of the rows


class Network(Settings):
    """The surrogate's form and training.

    Parameters
    ----------
    members
        Each stops early on another fifth of the training blocks.
    linear
        Whether each member is a ridge regression plus a network for what that leaves. The
        estimate then keeps to a bound at which the target often rests, such as zero when off.
    iterations
        The most steps of Adam.
    """

    hidden: Annotated[
        tuple[Annotated[int, Field(ge=1, le=512)], ...], Field(min_length=1, max_length=20)
    ] = (32, 32)
    activation: Literal["tanh", "relu"] = "relu"
    members: Annotated[int, Field(ge=1, le=50)] = 5
    linear: bool = True
    iterations: Annotated[int, Field(ge=1, le=1_000_000)] = 2000
    learning_rate: Interval = 3e-3


@dataclass(frozen=True, eq=False)
class _Task:
    """What one network learns: `target` from (x − mean)/sd, in units of `scale`."""

    mean: Array
    sd: Array
    slopes: Array
    offset: Array
    scale: float
    training: Integers
    checking: Integers

    def data(self, x: Array, y: Array, rows: Integers) -> tuple[Array, Array]:
        inputs = (x[rows] - self.mean) / self.sd
        return inputs, (y[rows, None] - inputs @ self.slopes - self.offset) / self.scale


def learn(
    x: Array, y: Array, blocks: Integers, subsets: Sequence[Integers], form: Network, seed: int
) -> list[Ensemble]:
    """Train one ensemble on each subset of the rows. It sees nothing of the other rows."""
    tasks = [task for rows in subsets for task in _tasks(x, y, blocks, rows, form)]
    activations: tuple[Activation, ...] = (*[form.activation] * len(form.hidden), "linear")
    batch = Dense("batch", activations)
    layers = batch.layers(_train(batch, x, y, tasks, form, np.random.default_rng(seed)))
    ensembles = []
    for number, rows in enumerate(subsets):
        weights = {"limits": _limits(y[rows]) if form.linear else np.array([-np.inf, np.inf])}
        ensemble = Ensemble(form.members, activations, weights)
        for member in range(form.members):
            place = number * form.members + member
            task, (linear, network) = tasks[place], ensemble.parts(member)
            weights |= linear.named([(task.slopes.T, task.offset)])
            weights |= network.named([(W[place], b[place]) for W, b in layers])
            weights |= network.scaling("out", [0.0], [task.scale])
            for part in (linear, network):
                weights |= part.scaling("in", task.mean, task.sd)
        ensembles.append(ensemble)
    return ensembles


def _limits(y: Array) -> Array:
    low, high = (np.mean(y == end) >= _AT_LIMIT for end in (y.min(), y.max()))
    return np.array([y.min() if low else -np.inf, y.max() if high else np.inf])


def _tasks(x: Array, y: Array, blocks: Integers, rows: Integers, form: Network) -> list[_Task]:
    mean, sd = standard(x[rows])
    inputs, target = (x[rows] - mean) / sd, y[rows]
    folds = deal(blocks[rows], _INNER_FOLDS)
    penalty = best_penalty(inputs, target, folds)
    tasks = []
    for member in range(form.members):
        out = folds == member % (folds.max() + 1)
        slopes, offset = np.zeros((x.shape[1], 1)), target[~out].mean(keepdims=True)
        if form.linear:
            slopes, offset = ridge(inputs[~out], target[~out], penalty)
        scale = float((target - inputs @ slopes[:, 0]).std()) or 1.0
        tasks.append(_Task(mean, sd, slopes, offset, scale, rows[~out], rows[out]))
    return tasks


def _adam(weights: list[Any], rate: float) -> Callable[[Any], None]:
    """Return a step on a loss. The class `Adam` would take seconds to import torch's compiler."""
    torch = require()
    from torch.optim.adam import adam

    means, squares = ([torch.zeros_like(w) for w in weights] for _ in range(2))
    counts = [torch.zeros(()) for _ in weights]

    def step(loss: Any) -> None:
        slopes = [slope.contiguous() for slope in torch.autograd.grad(loss, weights)]
        with torch.no_grad():
            adam(weights, slopes, means, squares, [], counts, lr=rate, **_ADAM)

    return step


def _train(
    batch: Dense,
    x: Array,
    y: Array,
    tasks: list[_Task],
    form: Network,
    random: np.random.Generator,
) -> dict[str, Array]:
    """Return each network's weights from when it did best on its own checking rows."""
    torch = require()

    def tensors(rows: Sequence[Integers]) -> list[Any]:
        pairs = [task.data(x, y, own) for task, own in zip(tasks, rows, strict=True)]
        return [torch.from_numpy(np.array(part, np.float32)) for part in zip(*pairs, strict=True)]

    drawn = [batch.initial([x.shape[1], *form.hidden, 1], random) for _ in tasks]
    weights = {key: torch.tensor(np.array([d[key] for d in drawn], np.float32)) for key in drawn[0]}
    if form.linear:  # so that a network which finds nothing adds nothing
        batch.layers(weights)[-1][0].zero_()
    average, best = ({key: w.clone() for key, w in weights.items()} for _ in range(2))
    descend = _adam([w.requires_grad_() for w in weights.values()], form.learning_rate)
    size = min(_ROWS_CHECKED, 2 * max(len(task.checking) for task in tasks))
    inputs, wanted = tensors([t.checking[np.arange(size) * len(t.checking) // size] for t in tasks])
    lowest, waited = ((batch(best, inputs) - wanted) ** 2).mean(dim=(1, 2)), 0

    for done in range(0, form.iterations, _STEPS_A_CHECK):
        count = min(_STEPS_A_CHECK, form.iterations - done) * _BATCH
        rows = tensors([random.choice(task.training, count) for task in tasks])
        for given, target in zip(*(part.split(_BATCH, dim=1) for part in rows), strict=True):
            descend(((batch(weights, given) - target) ** 2).sum())
            for key, values in weights.items():
                average[key].lerp_(values.detach(), 1 - _MEMORY)
        misses = ((batch(average, inputs) - wanted) ** 2).mean(dim=(1, 2))
        better = misses < lowest
        waited = 0 if (misses < _PROGRESS * lowest).any() else waited + 1
        lowest = torch.where(better, misses, lowest)
        for key in best:
            best[key][better] = average[key][better]
        if waited == _PATIENCE:
            break
    return {key: values.numpy().astype(float) for key, values in best.items()}
