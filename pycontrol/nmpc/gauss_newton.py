"""The damped Gauss-Newton solver, in operations that compile to C.

Each iteration solves the linear-quadratic problem about the plan, then simulates the changed plan
under that problem's feedback gains. So every iterate obeys the model and the input bounds, even
if the plant is unstable, and each costs less than the one before: stopping early is safe.
"""

import math
from typing import NamedTuple

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.nmpc.problem import Outcome, Plan, Problem
from plantloop.control.nmpc.subproblem import Subproblem
from plantloop.control.nmpc.symbols import finite, function, largest, repeat, scalar, scan, when
from plantloop.control.parts import saturate

_MOST_TRIALS = 12
_ENOUGH_OF_PROMISE = 0.1
_EASING = 0.3  # of the damping, after a whole step
_NEGLIGIBLE = 1e-9  # a gain, as a share of the cost
_WITHIN_NOISE = 1e-4  # likewise, once no step achieves it


class _Iterate(NamedTuple):
    X: Symbol
    U: Symbol
    K: Symbol
    locals_: Symbol
    last: Symbol
    cost: Symbol
    paid: Symbol


_SIZE = len(_Iterate._fields)


class Task(NamedTuple):
    """The first state, and the data, tuning and weights as `Problem` has them."""

    start: Symbol
    data: Symbol
    c: Symbol
    w: Symbol
    reach: Symbol  # the periods after which the state stands still; usually all


class GaussNewton:
    """Stops when no input would move by more than `tolerance` scales, or after `iterations`."""

    def __init__(self, problem: Problem, iterations: int, tolerance: float) -> None:
        self.problem, self._iterations, self._tolerance = problem, iterations, tolerance
        self._sub = Subproblem(problem)
        v, m, d, c, w = problem.sizes
        self._numbers = casadi.DM(range(problem.horizon + 1)).T
        self._input = scalar("steer", self._steer, v, v, m, m * v, c)
        self._period = function("period", self._expand, v, m, d, d, 1, c, w)
        plan, task = problem.blank_plan(), (v, np.empty((d, problem.horizon + 1)), c, w, 1)
        self._simulate = function("simulate", self._rollout, *plan, *task)
        self._hold = function("hold", self._holding, *plan, 1, v, *task)

    def solve(
        self, guess: Plan, trusted: Symbol, rest: Symbol, limit: Symbol, task: Task
    ) -> tuple[Plan, Outcome]:
        """Improve a plan that follows `guess` for `trusted` periods, then holds the state `rest`.

        If that cannot be simulated, it sets out from holding the first state. `limit` lowers the
        number of iterations.
        """
        guess = Plan(*when(trusted < self.problem.horizon, self._hold, guess, trusted, rest, *task))
        start = self._simulate(*guess, *task)

        def restart(*given: Symbol) -> list[Symbol]:
            task = Task(*given[_SIZE:])
            return list(self._simulate(*self._hold(*given[:3], 0, task.start, *task), *task))

        start = when(1 - finite(_Iterate(*start).cost), restart, start, *task)
        first = [*start, *map(casadi.MX, (0, 0, 0, math.inf))]
        fixed = (casadi.fmin(limit, self._iterations), *task)
        body = function("iterate", self._iterate, *first, *fixed)
        *found, _, count, solved, residual = repeat(body, first, *fixed, most=self._iterations)
        best = _Iterate(*found)
        usable = casadi.logic_and(finite(best.cost), finite(best.U))
        outcome = Outcome(usable, casadi.logic_and(usable, solved), count, residual, best.cost)
        return Plan(*found[:3]), outcome

    def _steer(self, v: Symbol, aim: Symbol, u: Symbol, K: Symbol, c: Symbol) -> list[Symbol]:
        steered = u + casadi.reshape(K, u.numel(), v.numel()) @ (v - aim)
        return [saturate(steered, *self.problem.limits(c))]

    def _expand(self, *given: Symbol) -> list[Symbol]:
        v, u, d, later, moving, c, w = given
        problem, n = self.problem, self.problem.model.n
        x, A, B = problem.model.advance(v[:n], u, problem.data.unpack(d)["setting"], w)
        x, A = casadi.if_else(moving, x, v[:n]), casadi.if_else(moving, A, casadi.DM.eye(n))
        following = casadi.vertcat(x, u)
        return [following, *self._sub.local(v, u, following, A, moving * B, d, later, c, w)]

    def _rollout(self, X: Symbol, U: Symbol, K: Symbol, *task: Symbol) -> _Iterate:
        start, data, c, w, reach = task

        def period(v: Symbol, aim: Symbol, u: Symbol, K: Symbol, *given: Symbol) -> list[Symbol]:
            u = self._input(v, aim, u, K, given[-2])
            following, *expansion = self._period(v, u, *given)
            return [following, following, u, *expansion]

        rows = [X[:, :-1], U, K, data[:, :-1], data[:, 1:], self._numbers[:-1] < reach]
        body = function("steered", period, start, *(row.size1() for row in rows), c, w)
        end, X, U, locals_, costs, paid = scan(body, start, rows, c, w)
        last, cost = self._sub.last(end, data[:, -1], c, w)
        cost += casadi.sum2(costs) + casadi.if_else(finite(locals_), 0, math.nan)
        return _Iterate(casadi.horzcat(start, X), U, K, locals_, last, cost, casadi.sum2(paid))

    def _holding(self, *given: Symbol) -> list[Symbol]:
        """From some period on, keep the input of v, with the gains that the plant needs at v."""
        plan, (trusted, v, _, data, c, w, _), N = given[:3], given[3:], self.problem.horizon
        u, d = saturate(v[self.problem.model.n :], *self.problem.limits(c)), data[:, 0]
        local, last = self._period(v, u, d, d, 1, c, w)[1], self._sub.last(v, d, c, w)[0]
        K = self._sub.unbounded(casadi.repmat(local, 1, N), last).K
        held = casadi.repmat(v, 1, N + 1), casadi.repmat(u, 1, N), casadi.if_else(finite(K), K, 0)
        early = self._numbers < trusted
        return [
            casadi.if_else(casadi.repmat(early[: old.size2()], old.size1(), 1), old, new)
            for old, new in zip(plan, held, strict=True)
        ]

    def _iterate(self, *given: Symbol) -> list[Symbol]:
        now, (damping, count, _, _, limit, *task) = _Iterate(*given[:_SIZE]), given[_SIZE:]
        locals_ = self._sub.damped(now.locals_, damping)
        step, gain = self._sub.solve(locals_, now.last, now.cost, now.paid, task[2])
        residual = largest(step.U)
        small = residual < self._tolerance
        settled = casadi.logic_or(small, casadi.fabs(gain) < _NEGLIGIBLE * now.cost)
        search = casadi.logic_and(1 - settled, gain > 0)
        *searched, share = when(search, self._search, [*now, casadi.MX(1)], *step[:3], gain, *task)
        found = _Iterate(*searched)
        # A step that had to be cut shows a curvature that the problem's expansion lacks.
        lacking = (1 / share - 1) * gain / (casadi.sumsqr(step.X) + casadi.sumsqr(step.U))
        damping = casadi.if_else(share < 1, damping + lacking, damping * _EASING)
        moved = found.cost < now.cost
        stalled = casadi.logic_and(1 - moved, casadi.fabs(gain) < _WITHIN_NOISE * now.cost)
        # So small a step needs no simulation to be trusted.
        pairs = zip(found[:3], (now.X + step.X, now.U + step.U, step.K), strict=True)
        plan = [casadi.if_else(small, stepped, kept) for kept, stepped in pairs]
        again = casadi.logic_and(moved, count + 1 < limit)
        solved = casadi.logic_or(settled, stalled)
        return [*plan, *found[3:], damping, count + 1, solved, residual, again]

    def _search(self, *given: Symbol) -> list[Symbol]:
        """Shorten the step until the cost falls by a fair part of what it promises."""

        def trial(*given: Symbol) -> list[Symbol]:
            now, (share, dX, dU, K, gain, *task) = _Iterate(*given[:_SIZE]), given[_SIZE:]
            tried = _Iterate(*self._simulate(now.X + share * dX, now.U + share * dU, K, *task))
            good = tried.cost <= now.cost - _ENOUGH_OF_PROMISE * share * gain
            kept = when(good, lambda *both: both[_SIZE:], now, *tried)
            again = casadi.logic_and(1 - good, share > 2.0 ** (1 - _MOST_TRIALS))
            return [*kept, casadi.if_else(good, share, share / 2), again]

        first, fixed = given[: _SIZE + 1], given[_SIZE + 1 :]
        body = function("trial", trial, *first, *fixed)
        return repeat(body, first, *fixed, most=_MOST_TRIALS)
