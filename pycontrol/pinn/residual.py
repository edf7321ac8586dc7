"""The physics loss.

The residual r = dx/ds − f(x, u) causes an error e with de/ds = J e + r, where J = ∂f/∂x. The loss
is the size of (I − θJ)⁻¹ r, which is about e: so a stiff state, whose residual is large and soon
forgotten, does not drown out the others.
"""

from dataclasses import dataclass, field

import numpy as np
import torch

from plantloop.control.pinn.box import Box
from plantloop.control.pinn.descent import Tensors, size_of, tensor
from plantloop.control.pinn.equations import Equations
from plantloop.control.pinn.flow import Form
from plantloop.control.pinn.task import Task
from plantloop.control.training import Dense
from plantloop.dynamics.point import Array

_THETA = 0.25
# A controller meets states that the plant has come to by itself, and inputs well within their
# bounds. This share of the points is of that kind; the others are spread evenly over the box.
_LIKELY = 0.5
# An FMU is slow to ask. Its tangent planes at a pool of points stand in for it for some steps.
_POOL_BATCHES = 4
_STEPS_A_POOL = 100


@dataclass(frozen=True, eq=False)
class Motion:
    """The network of `flow` in torch, with its derivative by time."""

    form: Form
    network: Dense
    out: tuple[Array, Array]  # the offset and scale of the network's outputs

    def points(self, s: Array, x0: Array, u: Array) -> dict[str, torch.Tensor]:
        """Work out all that does not depend on the weights."""
        (clock, ticking), (offset, scale) = self.form.clock(s), self.out
        base, gain, base_rate, gain_rate = self.form.terms(s, x0)
        values = {
            "seen": np.hstack([clock, x0, u]),
            "ticking": ticking,
            "base": base + gain * offset,
            "gain": gain * scale,
            "base_rate": base_rate + gain_rate * offset,
            "gain_rate": gain_rate * scale,
        }
        return {**{name: tensor(v) for name, v in values.items()}, "u": torch.from_numpy(u)}

    def __call__(self, weights: Tensors, points: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
        """Return x and dx/ds. Carrying the derivative forward costs less than autograd does."""
        h, rate, layers = points["seen"], points["ticking"], self.network.layers(weights)
        for at, (W, b) in enumerate(layers):
            h, rate = torch.addmm(b, h, W.T), rate @ (W if at else W[:, : rate.shape[1]]).T
            if at < len(layers) - 1:
                h = 2 * torch.sigmoid(2 * h) - 1  # torch's own tanh is several times slower
                rate = torch.ops.aten.tanh_backward(rate, h)  # rate × (1 − h²) in one pass
        x = points["base"] + points["gain"] * h
        return x, points["base_rate"] + points["gain_rate"] * h + points["gain"] * rate


@dataclass(frozen=True, eq=False)
class Residual:
    """The loss of the network's weights at random times, states and inputs."""

    task: Task
    equations: Equations
    states: Box
    motion: Motion
    scales: Array  # of the errors
    growth: float  # the largest real part of an eigenvalue of J
    rng: np.random.Generator
    kept: dict[str, torch.Tensor] = field(default_factory=dict)  # the last points

    def __call__(self, weights: Tensors, step: int) -> torch.Tensor:
        batch, points = self.task.settings.batch, self.kept
        if self.equations.symbolic:
            x, rate = self._renew(weights, batch)
        else:
            if step % _STEPS_A_POOL == 0:
                self._renew(weights, _POOL_BATCHES * batch)
            rows = torch.from_numpy(self.rng.integers(_POOL_BATCHES * batch, size=batch))
            points = {name: values[rows] for name, values in points.items()}
            x, rate = self.motion(weights, points)
        # This has the value and the gradient of f at x, though torch cannot follow the plant.
        f = points["f"] + _times(points["J"], x - points["x"])
        return size_of(_times(points["P"], rate - f))

    def _renew(self, weights: Tensors, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        rng, likely = self.rng, int(_LIKELY * count)
        x0, u = (box.inward(box.draw(count, rng)) for box in (self.states, self.task.inputs))
        u[: count * 3 // 4] *= rng.random((count * 3 // 4, u.shape[1]))
        if self.kept:
            rows, change = rng.integers(count, size=likely), rng.random((likely, 1)) ** 3
            x0[:likely] = self.kept["x"].numpy()[rows].clip(-1, 1)
            u[:likely] = self.kept["u"].numpy()[rows] * (1 - change) + u[:likely] * change
        self.kept.update(self.motion.points(rng.random((count, 1)), x0, u))
        x, rate = self.motion(weights, self.kept)
        self.kept.update(self._tangents(x.detach(), self.task.inputs.outward(u)))
        return x, rate

    def _tangents(self, x: torch.Tensor, u: Array) -> dict[str, torch.Tensor]:
        half, period = self.states.half, self.task.context.period
        rates, slopes = self.equations.linearised(self.states.outward(x.numpy()), u)
        with np.errstate(over="ignore"):
            f, J = tensor(rates * period / half), tensor(slopes * (period * half / half[:, None]))
        theta = _THETA / max(1.0, self.growth)  # keeps I − θJ of an unstable plant regular
        P = torch.linalg.inv_ex(torch.eye(len(half)) - theta * J).inverse
        undefined = ~(f.sum(dim=1) + (J + P).sum(dim=(1, 2))).isfinite()
        if undefined.any():
            f[undefined], J[undefined], P[undefined] = 0.0, 0.0, 0.0
        return {"x": x, "f": f, "J": J, "P": P / tensor(self.scales[:, None])}


def _times(matrices: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
    return (matrices * vectors[:, None, :]).sum(dim=2)
