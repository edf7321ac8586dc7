"""A predictor as the optimisers see it: scaled, and corrected by the estimated disturbances."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.nmpc.prediction import Array, Predictor
from plantloop.control.nmpc.symbols import function
from plantloop.control.objective import Objective

_VAST = 1e3
_FAINT = 1e-3  # in scales, after one period


def diagonal(values: Array) -> casadi.DM:
    return casadi.diag(casadi.DM(values)) if len(values) else casadi.DM(0, 0)


def picking(chosen: Sequence[str], among: Sequence[str]) -> casadi.DM:
    """Return the sparse matrix that takes some named elements from a column."""
    rows, columns = list(range(len(chosen))), [among.index(name) for name in chosen]
    return casadi.DM(casadi.Sparsity.triplet(len(chosen), len(among), rows, columns), 1.0)


@dataclass(frozen=True, eq=False)
class Model:
    """x and the actuated inputs u are divided by their scales; the variables z keep their units.

    The *setting* s is a column with all else that a period depends on: the time, what the plant's
    inputs are at u = 0, what is added to the next x, and what is added to z.
    """

    predictor: Predictor
    objective: Objective

    @property
    def n(self) -> int:
        return len(self.predictor.x0)

    @property
    def m(self) -> int:
        return len(self.objective.actuated)

    @cached_property
    def setting_ends(self) -> list[int]:
        sizes = [0, 1, len(self.predictor.inputs), self.n, len(self.predictor.variables)]
        return list(np.cumsum(sizes).tolist())

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """Those of the arguments (x, u, s, w)."""
        return self.n, self.m, self.setting_ends[-1], len(self.predictor.weights)

    @cached_property
    def input_scales(self) -> Array:
        """Half the range between the bounds, unless that is far above the input's usual size.

        The usual size is the nominal value, unless that hardly moves the plant, as a watt a house.
        """
        half = np.diff(self.objective.input_bounds).ravel() / 2
        usual = self.nominal(self.objective.actuated)
        if not (half < _VAST * usual).all():
            usual = np.maximum(usual, _FAINT * self.strides)
        return np.where((half > 0) & (half < _VAST * usual), half, usual)

    @cached_property
    def strides(self) -> Array:
        """How much of each input moves a state by its scale in one period; 0 if none does."""
        predictor, start = self.predictor, self.objective.plant.start()
        u = [start[name] for name in predictor.inputs]
        B = self._linearised(0, predictor.x0, u, predictor.weights)[2].full()
        columns = [predictor.inputs.index(name) for name in self.objective.actuated]
        effect = np.abs(B[:, columns] / predictor.scales[:, None]).max(axis=0)
        return 1 / np.where(effect > 0, effect, np.inf)

    @cached_property
    def actuation(self) -> casadi.DM:
        """∂(the plant's inputs)/∂u."""
        return picking(self.objective.actuated, self.predictor.inputs).T @ diagonal(
            self.input_scales
        )

    def nominal(self, names: Sequence[str]) -> Array:
        return np.array([self.objective.plant.nominal(name) for name in names])

    def pick(self, names: Sequence[str]) -> casadi.DM:
        """Return the matrix that takes some variables from z."""
        return picking(names, self.predictor.variables)

    def resting_setting(self, t: float = 0.0) -> Array:
        """Return s with the other inputs at their start values, and no disturbance."""
        start, actuated = self.objective.plant.start(), self.objective.actuated
        inputs = [0.0 if name in actuated else start[name] for name in self.predictor.inputs]
        return np.pad([t, *inputs], (0, self.n + len(self.predictor.variables)))

    def arguments(self, x: Symbol, u: Symbol, s: Symbol, w: Symbol) -> list[Symbol]:
        """Return those of the predictor's own functions."""
        t, inputs, *_ = casadi.vertsplit(s, self.setting_ends)
        return [t, x * self.predictor.scales, inputs + self.actuation @ u, w]

    def corrected(self, predicted: Symbol, s: Symbol) -> Symbol:
        """Return the next x, from the predictor's."""
        return predicted / self.predictor.scales + casadi.vertsplit(s, self.setting_ends)[2]

    def felt(self, names: Sequence[str]) -> list[int]:
        """Return the states that ever show in some variables."""
        predictor = self.predictor
        shows = self.pick(names) @ casadi.DM(predictor.output.jac_sparsity(0, 1), 1)
        needs = casadi.DM((predictor.rates or predictor.step).jac_sparsity(0, 1), 1).full()
        felt = shows.full().any(axis=0)
        for _ in range(self.n):
            felt |= needs[felt].any(axis=0)
        return list(np.flatnonzero(felt).tolist())

    def variables(self, x: Symbol, u: Symbol, s: Symbol, w: Symbol) -> Symbol:
        """Return z."""
        offsets = casadi.vertsplit(s, self.setting_ends)[3]
        return self.predictor.output(*self.arguments(x, u, s, w)) + offsets

    @cached_property
    def advance(self) -> casadi.Function:
        """(x, u, s, w) → (next x, ∂/∂x, ∂/∂(the plant's inputs))."""
        scales = self.predictor.scales

        def body(x: Symbol, u: Symbol, s: Symbol, w: Symbol) -> list[Symbol]:
            predicted, A, B = self._linearised(*self.arguments(x, u, s, w))
            inverse = diagonal(1 / scales)
            slopes = [inverse @ A @ diagonal(scales), inverse @ B]
            return [self.corrected(predicted, s), *slopes]

        return function("advance", body, *self.sizes)

    @cached_property
    def _linearised(self) -> casadi.Function:
        step = self.predictor.step

        def body(t: Symbol, x: Symbol, u: Symbol, w: Symbol) -> list[Symbol]:
            both = casadi.MX.sym("both", x.numel() + u.numel())
            following = step.call([t, both[: self.n], both[self.n :], w], step.is_a("MXFunction"))[
                0
            ]
            results = [following, casadi.jacobian(following, both)]
            following, slopes = casadi.substitute(results, [both], [casadi.vertcat(x, u)])
            return [following, slopes[:, : self.n], slopes[:, self.n :]]

        sizes = [step.numel_in(k) for k in range(4)]
        return self.predictor.linearised or function("linearised", body, *sizes)
