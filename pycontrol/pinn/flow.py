"""The state over one period as a network, with the start and the fastest motion built in.

All is in the box's coordinates, with time s from 0 to 1. For a state with the decay rate λ,

    x(s) = exp(−λs) x₀ + g(s) N,   where g(s) = ∫₀ˢ exp(−λσ) dσ.

A position q, for which dq/ds = k v + m, takes the λ of its velocity v:

    q(s) = q₀ + m s + k g(s) v₀ + k G(s) N,   where G(s) = ∫₀ˢ g(σ) dσ.

N is that state's output of the network, which sees s, x₀ and u.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from plantloop.control.pinn.maps import Map
from plantloop.control.training.files import Arrays
from plantloop.control.training.networks import Dense
from plantloop.dynamics.point import Array

SLOWEST = 1e-3  # a lower λ changes nothing, but for rounding


@dataclass(frozen=True, eq=False)
class Form:
    """x(s) = own × x₀ + other × x₀[velocity] + drift + gain × N."""

    decay: Array  # λ
    velocity: np.typing.NDArray[np.int64]  # of a position; for another state, itself
    k: Array  # 0 for what is no position
    m: Array

    @classmethod
    def stored(cls, arrays: Mapping[str, Any]) -> Form:
        return cls(*(arrays[f"form_{field.name}"] for field in fields(cls)))

    def arrays(self) -> Arrays:
        return {f"form_{field.name}": getattr(self, field.name) for field in fields(self)}

    def terms(self, s: Array, x0: Array) -> tuple[Array, Array, Array, Array]:
        """Return `base` and `gain` of x = base + gain × N, and their derivatives, at a column s."""
        decay, k, position = self.decay[self.velocity], self.k, self.k != 0
        lost = -np.expm1(-decay * s)
        left, g, v0 = 1 - lost, lost / decay, x0[:, self.velocity]
        return (
            np.where(position, x0 + self.m * s + k * g * v0, left * x0),
            np.where(position, k * (s - g) / decay, g),
            np.where(position, self.m + k * left * v0, -decay * left * x0),
            np.where(position, k * g, left),
        )

    def clock(self, s: Array) -> tuple[Array, Array]:
        """Return the two inputs that tell the network the time, and their derivatives.

        The second resolves the first instants, in which the fastest state settles.
        """
        rate = max(self.decay.max(), 4.0)
        early = np.exp(-rate * s)
        return np.hstack([2 * s - 1, 2 * early - 1]), np.hstack([2 + 0 * s, -2 * rate * early])


CLOCKS = 2


def network(depth: int) -> Dense:
    return Map("flow", depth).network


def at_time(arrays: Mapping[str, Array], target: Map, s: float) -> Arrays:
    """Return the weights of the map (x₀, u) → x(s). The time goes into the first layer's bias."""
    form, time = Form.stored(arrays), np.full((1, 1), s)
    (W, b), *others = network(target.depth).layers(arrays)
    n, width = len(form.k), W.shape[1] - CLOCKS
    first = (W[:, CLOCKS:], b + W[:, :CLOCKS] @ form.clock(time)[0][0])
    (drift,), (gain,), _, _ = form.terms(time, np.zeros((1, n)))
    offset, scale = drift + gain * arrays["flow_out_offset"], gain * arrays["flow_out_scale"]
    return {
        **target.network.named([first, *others]),
        **target.network.scaling("out", offset, scale),
        f"{target.name}_linear": (form.terms(time, np.eye(width, n))[0] - drift).T,
    }
