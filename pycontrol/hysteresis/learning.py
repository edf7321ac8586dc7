"""Training the networks, on synthetic curves only."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plantloop.control.hysteresis import synthetic
from plantloop.control.hysteresis.base import BaseModel, Floats
from plantloop.control.hysteresis.features import curve_features, sequence
from plantloop.control.hysteresis.history import History
from plantloop.control.hysteresis.library import library
from plantloop.control.hysteresis.networks import (
    FUSER,
    FUSER_HEAD,
    Networks,
    curves,
    parameter_network,
    signature,
)
from plantloop.control.hysteresis.refining import ROUGH, Problem
from plantloop.control.training.files import Arrays
from plantloop.control.training.session import Progress, Session

PROTOCOLS = 5000
_OWN_EVERY = 5
_FEATURE_NOISE = 0.1  # fresh in each batch, so that no network leans on a fine detail
_READINGS = 4  # of each specimen, with other noise
_WIDTHS = (128, 96)
_FUSER_WIDTH = 16
_BATCH = 256
_EPOCHS = 80
_FUSER_EPOCHS = 40


@dataclass(frozen=True, eq=False)
class Examples:
    """Synthetic curves of one model, a row each."""

    features: Floats
    places: Floats
    sensitivities: Floats


def train_networks(
    models: Iterable[BaseModel | str] = (),
    *,
    seed: int = 0,
    protocols: int = PROTOCOLS,
    sensitivity: bool = True,
    progress: Progress | None = None,
) -> Networks:
    """Train a parameter network for each model, and then the LSTM. It needs torch.

    Parameters
    ----------
    models
        Base models beside the built-in ones.
    protocols
        How many synthetic tests to draw.
    sensitivity
        Whether each parameter's loss is weighted by its effect on that curve.
    """
    with Session(progress=progress) as session:
        session.torch()
        every = library(models)
        sets = examples(every, protocols, seed, session)
        networks = trained(every, sets if sensitivity else unweighted(sets), seed, session)
    training = {"seed": seed, "protocols": protocols, "sensitivity": sensitivity}
    return replace(networks, training=training)


def examples(
    models: Sequence[BaseModel], protocols: int, seed: int, session: Session
) -> list[Examples]:
    """Draw labelled curves for each model.

    Some are the model's own, labelled with the parameters that made them. Those alone teach nothing
    of a specimen that the model cannot follow, so the others are blends, labelled with its fit.
    """
    rows: list[list[tuple[Floats, Floats, Floats]]] = [[] for _ in models]
    for number in session.steps("Drawing curves", protocols, {}):
        rng = np.random.default_rng([seed, number])
        history = synthetic.protocol(rng)
        if number % _OWN_EVERY:
            f = synthetic.blend(models, history, rng)
            problem, readings = Problem(models, history, f), _readings(history, f, rng)
            labelled = [(problem.alone(m, m.middle(), ROUGH), readings) for m in models]
        else:
            own = [synthetic.specimen(model, history, rng) for model in models]
            labelled = [(places, _readings(history, f, rng)) for places, f in own]
        for model, (places, readings), found in zip(models, labelled, rows, strict=True):
            weights = synthetic.sensitivities(model, history, places)
            found += [(features, places, weights) for features in readings]
    return [Examples(*map(np.array, zip(*found, strict=True))) for found in rows]


def unweighted(sets: Sequence[Examples]) -> list[Examples]:
    return [replace(each, sensitivities=np.ones_like(each.sensitivities)) for each in sets]


def _readings(history: History, f: Floats, rng: np.random.Generator) -> list[Floats]:
    return [curve_features(history, synthetic.measured(history, f, rng)) for _ in range(_READINGS)]


def trained(
    models: Sequence[BaseModel], sets: Sequence[Examples], seed: int, session: Session
) -> Networks:
    """Train on examples that are at hand."""
    rng, arrays = np.random.default_rng(seed), {}
    for model, each in zip(models, sets, strict=True):
        arrays.update(_parameter_weights(model, each, rng, session))
    networks = Networks(arrays, [signature(model) for model in models])
    arrays.update(_fuser_weights(models, networks, len(sets[0].places) // 5, rng, session))
    return networks


def _parameter_weights(
    model: BaseModel, given: Examples, rng: np.random.Generator, session: Session
) -> Arrays:
    """The loss is the mean over parameters j of (s_j / mean s) (predicted_j − true_j)²."""
    torch, network = session.torch(), parameter_network(model)
    offset, scale = given.features.mean(axis=0), given.features.std(axis=0) + 0.05
    emphasis = given.sensitivities / given.sensitivities.mean(axis=1, keepdims=True)
    x, y, w = (
        torch.tensor(each, dtype=torch.float32)
        for each in ((given.features - offset) / scale, given.places, emphasis)
    )
    first = network.initial([x.shape[1], *_WIDTHS, y.shape[1]], rng)
    weights = {
        n: torch.tensor(v, dtype=torch.float32, requires_grad=True) for n, v in first.items()
    }

    noise = torch.tensor(rng.normal(0, _FEATURE_NOISE, x.shape) / scale, dtype=torch.float32)

    def loss(rows: Any) -> Any:
        noisy = x[rows] + noise[torch.from_numpy(rng.integers(len(x), size=len(rows)))]
        return (w[rows] * (0.5 + 0.25 * network(weights, noisy) - y[rows]) ** 2).mean()

    _descend(f"Training {model.name}", list(weights.values()), loss, len(x), _EPOCHS, rng, session)
    return {
        **network.named(network.layers(weights)),
        **network.scaling("in", offset, scale),
        **network.scaling("out", np.full(y.shape[1], 0.5), 0.25),
    }


def _fuser_weights(
    models: Sequence[BaseModel],
    networks: Networks,
    count: int,
    rng: np.random.Generator,
    session: Session,
) -> Arrays:
    """The loss is the RMS error of the weighted sum of what the parameter networks predict."""
    sequences, products = [], []
    for _ in session.steps("Drawing blended curves", count, {}):
        history = synthetic.protocol(rng)
        f = synthetic.measured(history, synthetic.blend(models, history, rng), rng)
        predicted = curves(models, history, networks.places(models, history, f))
        sequences.append(sequence(history, predicted))
        products.append((predicted - f) @ (predicted - f).T / len(f))
    torch = session.torch()
    x, errors = (
        torch.tensor(np.array(each), dtype=torch.float32) for each in (sequences, products)
    )
    with torch.random.fork_rng():
        torch.manual_seed(int(rng.integers(2**31)))
        cell = torch.nn.LSTM(x.shape[2], _FUSER_WIDTH, batch_first=True)
        head = torch.nn.Linear(_FUSER_WIDTH, len(models))
    with torch.no_grad():  # forget slowly at first, so that the early cycles can count
        cell.bias_hh_l0[_FUSER_WIDTH : 2 * _FUSER_WIDTH] = torch.linspace(0, 5, _FUSER_WIDTH)

    def loss(rows: Any) -> Any:
        shares = head(cell(x[rows])[0][:, -1]).softmax(dim=1)
        return torch.einsum("ni,nij,nj->n", shares, errors[rows], shares).sqrt().mean()

    free = [*cell.parameters(), *head.parameters()]
    _descend("Training the LSTM", free, loss, count, _FUSER_EPOCHS, rng, session, rate=0.02)
    return {**FUSER.named(*cell.parameters()), **FUSER_HEAD.named([(head.weight, head.bias)])}


def _descend(
    doing: str,
    free: list[Any],
    loss: Callable[[Any], Any],
    count: int,
    epochs: int,
    rng: np.random.Generator,
    session: Session,
    rate: float = 0.004,
) -> None:
    torch, batches = session.torch(), max(count // _BATCH, 1)
    optimiser = torch.optim.AdamW(free, rate, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, epochs * batches)
    for _ in session.steps(doing, epochs, {}):
        for rows in np.array_split(rng.permutation(count), batches):
            optimiser.zero_grad()
            loss(torch.from_numpy(rows)).backward()
            optimiser.step()
            schedule.step()
