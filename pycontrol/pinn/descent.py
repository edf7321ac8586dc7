"""The training loop: SOAP (Vyas and others, 2024), at a rate that rises and then falls to zero."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from pytorch_optimizer import SOAP

from plantloop.control.pinn.settings import PINN
from plantloop.control.training import Session
from plantloop.control.training.files import Arrays
from plantloop.dynamics.point import Array
from plantloop.fmu.errors import SimulationError

Tensors = Mapping[str, torch.Tensor]

_WARM_UP = 200  # steps
_CURVE_POINTS = 400
_ROUNDING = 1e-3


def tensor(values: Any) -> torch.Tensor:
    return torch.from_numpy(np.asarray(values, dtype=np.float32))


def size_of(errors: torch.Tensor) -> torch.Tensor:
    """Return the mean over the rows of their root mean square, rounded off at zero.

    Squares would give all the network's attention to the few points at a kink of the plant.
    """
    return (errors.square().mean(dim=1) + _ROUNDING**2).sqrt().mean() - _ROUNDING


def descend(
    session: Session,
    doing: str,
    settings: PINN,
    first: Arrays,
    loss_of: Callable[[Tensors, int], torch.Tensor],
    keep: Mapping[str, Any],
) -> tuple[Arrays, Array]:
    """Minimise `loss_of(weights, step)`. Return the weights, and rows of (step, loss).

    `first` holds each layer's W and then its b.
    """
    # As one matrix [W | b], a layer costs SOAP half the calls, and its bias is preconditioned too.
    pairs = zip(list(first)[::2], list(first)[1::2], strict=True)
    layers = {W: tensor(np.column_stack([first[W], first[b]])).requires_grad_() for W, b in pairs}

    def weights() -> Tensors:
        parts = ((layer[:, :-1], layer[:, -1]) for layer in layers.values())
        return dict(zip(first, itertools.chain(*parts), strict=True))

    optimiser = SOAP(list(layers.values()), betas=(0.95, 0.95), weight_decay=0.0)
    curve: list[tuple[int, float]] = []
    total, state = settings.steps, {**layers, **keep, "optimiser": optimiser, "curve": curve}
    for step in session.steps(doing, total, state):
        rising = (step + 1) / min(_WARM_UP, total / 10)
        optimiser.param_groups[0]["lr"] = settings.rate * min(1, rising) * (1 - step / total)
        loss = loss_of(weights(), step)
        if not math.isfinite(loss.item()):
            raise SimulationError(
                f"Training diverged at step {step}. Lower 'rate', or narrow the 'box'."
            )
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(layers.values(), 1.0, foreach=True)
        optimiser.step()
        if step % max(1, total // _CURVE_POINTS) == 0:
            curve.append((step, loss.item()))
            session.status = f"loss {loss.item():.1e}"
    return {name: w.detach().double().numpy() for name, w in weights().items()}, np.array(curve)
