"""The function that every learned model is at run time: a linear map plus a tanh network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import casadi
import numpy as np

from plantloop.control.pinn.box import Box
from plantloop.control.training.files import Arrays
from plantloop.control.training.networks import Dense
from plantloop.dynamics.point import Array

_RIDGE = 1e-7  # histories are nearly collinear, and large coefficients would amplify noise


@dataclass(frozen=True)
class Map:
    """v → L v + network(v). L is the weight `NAME_linear`; the others are those of `Dense`."""

    name: str
    depth: int  # hidden layers

    @property
    def network(self) -> Dense:
        return Dense(self.name, ["tanh"] * self.depth + ["linear"])  # type: ignore[arg-type]

    def __call__(self, weights: Mapping[str, Any], v: Any) -> Any:
        L = weights[f"{self.name}_linear"]
        linear = L @ v if isinstance(v, casadi.MX | casadi.SX) else v @ L.T
        return linear + self.network(weights, v)

    def linearised(self, weights: Mapping[str, Any], v: casadi.MX) -> tuple[casadi.MX, casadi.MX]:
        """Return the value and the Jacobian, in two thirds of the time that CasADi's own take.

        `weights` are in plain units, as `scaled` gives them.
        """
        keys = ("linear", "in_offset", "in_scale", "out_offset", "out_scale")
        L, centre, half, offset, scale = (weights[f"{self.name}_{key}"] for key in keys)
        *hidden, (last, bias) = self.network.layers(weights)
        h, passed = (v - centre) / half, []
        for W, b in hidden:
            h = 1 - 2 / (casadi.exp(2 * (W @ h + b)) + 1)  # tanh, which libm is slower at
            passed.append((W, 1 - h * h))
        J = casadi.diag(scale) @ last
        for W, slope in reversed(passed):
            J = (J * casadi.repmat(slope.T, J.size1(), 1)) @ W
        return L @ v + offset + scale * (last @ h + bias), L + J @ casadi.diag(1 / half)

    def own(self, arrays: Mapping[str, Array]) -> Arrays:
        """Pick its weights from among others."""
        return {key: values for key, values in arrays.items() if key.startswith(f"{self.name}_")}

    def scaled(self, inner: Mapping[str, Array], source: Box, target: Box) -> Arrays:
        """Turn the weights of a map between two boxes' coordinates into those in plain units."""
        network, name = self.network, self.name
        L = target.half[:, None] * inner[f"{name}_linear"] / source.half
        offset = target.outward(inner[f"{name}_out_offset"]) - L @ source.centre
        return {
            **network.named(network.layers(inner)),
            **network.scaling("in", source.centre, source.half),
            **network.scaling("out", offset, target.half * inner[f"{name}_out_scale"]),
            f"{name}_linear": L,
        }

    def linear_part(self, v: Array, targets: Array) -> Arrays:
        """Fit L by least squares, and scale the network's output to what that leaves."""
        centred = v - v.mean(axis=0)
        normal = centred.T @ centred / len(v) + _RIDGE * np.eye(v.shape[1])
        L = np.linalg.solve(normal, centred.T @ targets / len(v)).T
        left = targets - v @ L.T
        scaling = self.network.scaling("out", left.mean(axis=0), left.std(axis=0))
        return {f"{self.name}_linear": L, **scaling}
