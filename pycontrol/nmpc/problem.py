"""The problem of one sample, stated once for both solvers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.nmpc.model import Model
from plantloop.control.nmpc.symbols import Packing

_AT_BOUND = 1e-3  # in scales
_STILL = 1e-6
_FAR = 1e4  # in scales; a bound beyond this is none


class Plan(NamedTuple):
    """States and inputs, a column for each period, and the gains that hold the one to the other.

    Here a state is the model's x above the input of the period before.
    """

    X: Symbol
    U: Symbol
    K: Symbol


class Outcome(NamedTuple):
    usable: Symbol  # whether the plan is finite and no worse than the guess
    solved: Symbol
    iterations: Symbol
    residual: Symbol
    cost: Symbol


class Solver(Protocol):
    def solve(
        self, guess: Plan, cold: Symbol, stuck: Symbol, /, *task: Symbol
    ) -> tuple[Plan, Outcome]:
        """Improve `guess` for the task (first state, data, tuning, weights).

        If `cold`, the guess is worthless. If `stuck`, it may be a poor local minimum.
        """


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise Σ e'We over the periods and at the end, plus the penalty times each excess.

    Its functions take a state v as in `Plan`, an input u, that instant's column d of the `data`,
    the `tuning` c, and the predictor's weights w.
    """

    model: Model
    horizon: int
    period: float
    weighted: tuple[str, ...]
    bounded: tuple[str, ...]

    @cached_property
    def data(self) -> Packing:
        """The model's setting, and the values aimed at: of the weighted variables, x and u."""
        n, m, setting, _ = self.model.sizes
        sizes = {"setting": setting, "z": len(self.weighted), "x": n, "u": m}
        return Packing({name: casadi.DM.zeros(size) for name, size in sizes.items()})

    @cached_property
    def tuning(self) -> Packing:
        """Weights and bounds in the plant's units. P weighs the last state, in its scales."""
        q, m, v = len(self.weighted), self.model.m, self.model.n + self.model.m
        shapes = {"Q": (q, q), "R": (m, m), "rate": (m, m), "terminal": (q, q), "P": (v, v)}
        shapes |= {"bounds": (m, 2), "soft_bounds": (len(self.bounded), 2), "penalty": (1, 1)}
        return Packing({name: casadi.DM.zeros(*shape) for name, shape in shapes.items()})

    @property
    def sizes(self) -> tuple[int, int, int, int, int]:
        """Those of (v, u, d, c, w)."""
        n, m, _, weights = self.model.sizes
        return n + m, m, self.data.size, self.tuning.size, weights

    def blank_plan(self) -> Plan:
        v, m, N = *self.sizes[:2], self.horizon
        return Plan(casadi.DM.zeros(v, N + 1), casadi.DM.zeros(m, N), casadi.DM.zeros(m * v, N))

    def transition(self, A: Symbol, B: Symbol) -> Symbol:
        """Return the slopes of the next v in (v, u), from those of the model's `advance`."""
        n, m = self.model.n, self.model.m
        top = casadi.horzcat(A, casadi.DM(n, m), B @ self.model.actuation)
        return casadi.vertcat(top, casadi.horzcat(casadi.DM(m, n + m), casadi.DM.eye(m)))

    def running(self, v: Symbol, u: Symbol, d: Symbol, c: Symbol, w: Symbol) -> list[Symbol]:
        """Return e and W of one period."""
        model, aim, tuning = self.model, self.data.unpack(d), self.tuning.unpack(c)
        moves = [(u - other) * model.input_scales for other in (aim["u"], v[model.n :])]
        errors = casadi.vertcat(self._error(v, u, d, w), *moves)
        return [errors, casadi.diagcat(tuning["Q"], tuning["R"], tuning["rate"])]

    def final(self, v: Symbol, d: Symbol, c: Symbol, w: Symbol) -> list[Symbol]:
        """Return e and W at the end of the horizon."""
        aim, tuning = self.data.unpack(d), self.tuning.unpack(c)
        away = v - casadi.vertcat(aim["x"], aim["u"])
        errors = casadi.vertcat(self._error(v, v[self.model.n :], d, w), away)
        return [errors, casadi.diagcat(tuning["terminal"], tuning["P"])]

    def limits(self, c: Symbol) -> list[Symbol]:
        """Return the lowest and the highest u."""
        bounds = self.tuning.unpack(c)["bounds"]
        return [bounds[:, side] / self.model.input_scales for side in (0, 1)]

    def suspect(self, plan: Plan, cost: Symbol, c: Symbol) -> Symbol:
        """Whether a plan has the marks of a poor local minimum, or of a saddle.

        It ends with an input at a bound, or it stands still although that costs something.
        """
        low, high = self.limits(c)
        room = casadi.fmin(plan.U[:, -1] - low, high - plan.U[:, -1])
        pressed = casadi.mmax(casadi.logic_and(room < _AT_BOUND, low < high))
        still = casadi.norm_inf(plan.X[:, -1] - plan.X[:, 0]) < _STILL
        costly = cost > _STILL * self.tuning.unpack(c)["penalty"]
        return casadi.logic_or(pressed, casadi.logic_and(still, costly))

    def input_excess(self, u: Symbol, c: Symbol) -> Symbol:
        low, high = self.limits(c)
        return casadi.fmax(casadi.vertcat(low - u, u - high), -_FAR)

    def excess(self, v: Symbol, d: Symbol, c: Symbol, w: Symbol) -> Symbol:
        """Return how far a period's end lies past each soft bound, in nominal values."""
        if not self.bounded:
            return casadi.MX(0, 1)
        z, bounds = self._variables(self.bounded, v, v[self.model.n :], d, w), self.tuning.unpack(c)
        low, high = casadi.horzsplit(bounds["soft_bounds"])
        beyond = casadi.vertcat(low - z, z - high) / np.tile(self.model.nominal(self.bounded), 2)
        return casadi.if_else(beyond < -_FAR, -_FAR, beyond)

    def _error(self, v: Symbol, u: Symbol, d: Symbol, w: Symbol) -> Symbol:
        return self._variables(self.weighted, v, u, d, w) - self.data.unpack(d)["z"]

    def _variables(
        self, names: tuple[str, ...], v: Symbol, u: Symbol, d: Symbol, w: Symbol
    ) -> Symbol:
        model, setting = self.model, self.data.unpack(d)["setting"]
        return model.pick(names) @ model.variables(v[: model.n], u, setting, w)
