"""A trained network, for use without torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import casadi
import numpy as np
from numpy.typing import ArrayLike

from plantloop.control.pinn import flow
from plantloop.control.pinn.box import Box
from plantloop.control.pinn.lags import Lags
from plantloop.control.pinn.maps import Map
from plantloop.control.training import Learned
from plantloop.dynamics.point import Array
from plantloop.fmu.errors import InputError, listing


class Surrogate:
    """x[k+1] = step(x[k], u[k]), with u held for one period.

    x holds the plant's states. For a network that was learned from histories of length n, it is
    (y[k], …, y[k−n+1], u[k−1], …, u[k−n+1]). NumPy arguments have a point in each row.

    Attributes
    ----------
    predicted, inputs
        The names of the states or of y, and those of u.
    box
        The ranges of `predicted` and then `inputs` that it was trained for.
    """

    def __init__(self, learned: Learned) -> None:
        details, self.arrays = learned.details, learned.arrays
        self.predicted, self.inputs = tuple(details["predicted"]), tuple(details["inputs"])
        self.period: float = details["period"]
        self.history: int | None = details["history"]
        self.layers: tuple[int, ...] = tuple(details["layers"])
        self.box = Box(self.arrays["box_low"], self.arrays["box_high"])
        self.map = Map("step", len(self.layers))
        self.lags = Lags(len(self.predicted), len(self.inputs), self.history or 1)

    @classmethod
    def load(cls, path: str | Path) -> Surrogate:
        """Read the weight file of a controller with `predict = "pinn"`."""
        learned, _ = Learned.load(Path(path))
        if "step_linear" not in learned.arrays:
            raise InputError(f'{path} was not trained for predict = "pinn".')
        return cls(learned)

    def step(self, x: ArrayLike, u: ArrayLike) -> Array:
        """Return x one period later."""
        v = self._joined(x, u)
        return np.concatenate([self.map(self.arrays, v), v[..., self.lags.kept]], axis=-1)

    def at(self, t: float, x: ArrayLike, u: ArrayLike) -> Array:
        """Return the state t seconds later, within one period."""
        if self.history or not 0 <= t <= self.period:
            raise InputError(
                f"Only a network that was trained on equations predicts within its period, and "
                f"only from 0 to {self.period:g} s. Use step or self_loop."
            )
        n = len(self.predicted)
        inner = flow.at_time(self.arrays, self.map, t / self.period)
        weights = self.map.scaled(inner, self.box, self.box.part(slice(n)))
        return np.asarray(self.map(weights, self._joined(x, u)))

    def self_loop(self, x: ArrayLike, inputs: ArrayLike) -> Array:
        """Feed the predictions back, and return `predicted` at the start and after each input."""
        states = [np.asarray(x, float)]
        for u in np.asarray(inputs, float):
            states.append(self.step(states[-1], u))
        return np.array(states)[..., : len(self.predicted)]

    def at_rest(self, y: ArrayLike, u: ArrayLike) -> Array:
        """Return the x of a plant that has had these values of `predicted` and `inputs` so far."""
        return np.concatenate([y, u], axis=-1, dtype=float)[..., self.lags.source[: self.lags.size]]

    def function(self) -> casadi.Function:
        """Return `step` as a CasADi function (x, u) → x_next of plain expressions."""
        x, u = casadi.MX.sym("x", self.lags.size), casadi.MX.sym("u", len(self.inputs))
        weights = {name: casadi.DM(values) for name, values in self.map.own(self.arrays).items()}
        return casadi.Function(
            "step", [x, u], [self.symbolic(weights, x, u)], ["x", "u"], ["x_next"]
        )

    def symbolic(self, weights: Mapping[str, Any], x: Any, u: Any) -> Any:
        v = casadi.vertcat(x, u)
        return casadi.vertcat(self.map(weights, v), v[self.lags.kept, 0])

    def _joined(self, x: ArrayLike, u: ArrayLike) -> Array:
        x, u = np.atleast_1d(x), np.atleast_1d(u)
        if (x.shape[-1], u.shape) != (self.lags.size, (*x.shape[:-1], len(self.inputs))):
            raise InputError(
                f"Each point needs {self.lags.size} values in x, and in u one for each of "
                f"{listing(self.inputs)}; the shapes given are {x.shape} and {u.shape}."
            )
        return np.concatenate([x, u], axis=-1, dtype=float)
