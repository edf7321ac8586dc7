"""The steady states that go with the set points, from which the cost measures x and u."""

from collections.abc import Sequence

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.equilibrium import weighing_less
from plantloop.control.nmpc.model import diagonal
from plantloop.control.nmpc.prediction import Array
from plantloop.control.nmpc.problem import Problem
from plantloop.control.nmpc.symbols import function, largest, repeat, scalar, solve
from plantloop.fmu.errors import listing

_MOST_STEPS = 32
_SETTLED = 1e-2  # in scales. That step is still taken, and the next sample takes another
_MET = 1e-3  # in nominal values


class Targets:
    """Follows a steady state (x, u) at which the tracked variables have their set points.

    Newton steps of least length lead there from the last one. States that the cost never feels,
    such as the angle of a motor whose speed is tracked, need not rest.
    """

    def __init__(self, problem: Problem, tracked: Sequence[str]) -> None:
        model = self._model = problem.model
        self._tracked, self._resting = tracked, model.felt([*problem.weighted, *tracked])
        n, m, setting, weights = model.sizes
        ahead = (np.empty(model.advance.size_out(k)) for k in range(3))
        self._step = scalar("target", self._newton, n + m, setting, len(tracked), weights, *ahead)

    def follow(self, point: Symbol, s: Symbol, r: Symbol, w: Symbol) -> list[Symbol]:
        """Return the steady (x, u) for the setting s and set points r, and its slopes in them.

        Where none is found, it stays `point`, and the third result is zero.
        """

        def body(at: Symbol, _: Symbol, __: Symbol, count: Symbol, *fixed: Symbol) -> list[Symbol]:
            (s, _, w), n = fixed, self._model.n
            step, slopes = self._step(at, *fixed, *self._model.advance(at[:n], at[n:], s, w))
            size = largest(step)
            again = casadi.logic_and(size > _SETTLED, count + 1 < _MOST_STEPS)
            reach = casadi.fmax(1, largest(at))
            return [at + step * reach / casadi.fmax(reach, size), slopes, size, count + 1, again]

        first = [point, casadi.MX.zeros(*self._step.size_out(1)), casadi.MX(0), casadi.MX(0)]
        loop = function("targets", body, *first, s, r, w)
        found, slopes, size, _ = repeat(loop, first, s, r, w, most=_MOST_STEPS)
        settled = size <= _SETTLED
        return [casadi.if_else(settled, found, point), casadi.if_else(settled, slopes, 0), settled]

    def values(self, point: Symbol, s: Symbol, w: Symbol) -> Symbol:
        """Return the tracked variables at (x, u)."""
        model = self._model
        return model.pick(self._tracked) @ model.variables(point[: model.n], point[model.n :], s, w)

    def notes(self, aimed: Array) -> list[str]:
        """Tell of unmet set points, given a row (set point, value at the target) for each."""
        model, tracked = self._model, self._tracked
        # A path may well give a position and its speed, which no steady state has together.
        path = len(tracked) > max(model.m, len(model.objective.constant_targets))
        if path or not (np.abs(np.diff(aimed).ravel()) > _MET * model.nominal(tracked)).any():
            return []
        wanted = listing([f"{name} = {r:g}" for name, (r, _) in zip(tracked, aimed, strict=True)])
        return [
            f"No steady state was found with {wanted}, so the cost strikes a compromise."
            f"{weighing_less(model.objective)}"
        ]

    def _newton(
        self, point: Symbol, s: Symbol, r: Symbol, w: Symbol, *ahead: Symbol
    ) -> list[Symbol]:
        model, tracked, (following, A, B) = self._model, self._tracked, ahead
        by_point = casadi.horzcat(A - casadi.MX.eye(model.n), B @ model.actuation)
        drift, by_point, by_inputs = (
            each[self._resting, :] for each in (following - point[: model.n], by_point, B)
        )
        miss = (self.values(point, s, w) - r) / model.nominal(tracked)
        J = casadi.vertcat(by_point, casadi.jacobian(miss, point))
        inputs = casadi.jacobian(miss, s)[:, 1 : model.setting_ends[2]]
        moved = casadi.blockcat(
            [[by_inputs, casadi.MX(drift.numel(), r.numel())], [inputs, casadi.jacobian(miss, r)]]
        )
        unit = casadi.diag(1 / casadi.sqrt(casadi.densify(casadi.sum2(J**2)) + 1e-30))
        J, right = unit @ J, unit @ casadi.horzcat(casadi.vertcat(drift, miss), moved)
        # Where not all can be met, resting comes before the set points.
        give = diagonal(np.repeat([1e-13, 1e-10], [drift.numel(), r.numel()]))
        steps = casadi.densify(-J.T @ solve(J @ J.T + give, right))
        return [steps[:, 0], steps[:, 1:]]
