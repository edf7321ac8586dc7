"""The linear-quadratic problem about a plan, solved in a time proportional to the horizon.

A Riccati recursion solves it without bounds. If that crosses any, a primal-dual interior-point
method repeats the recursion with barrier terms. Each bound is a row g + G δ ≤ s with s ≥ 0 and the
cost ρ s, so the problem always has a solution; for inputs ρ is so high that s is zero.
"""

from typing import NamedTuple

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.nmpc.problem import Problem
from plantloop.control.nmpc.symbols import Packing, function, repeat, scalar, scan, solve, when

_MOST_PASSES = 60
_HARD = 1e8  # an input's ρ, in penalties


class Step(NamedTuple):
    """The change of a plan, its gains, the rows after it, and what it adds to the smooth cost."""

    X: Symbol
    U: Symbol
    K: Symbol
    rows: Symbol
    change: Symbol


class Subproblem:
    """`local` and `last` expand the problem at one period and at the end; `solve` takes those."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        v, m, d, c, w = problem.sizes
        self._rows = 2 * (m + len(problem.bounded))
        self._patterns = Packing({})
        advance = problem.model.advance
        like = (v, m, v, *(np.empty(advance.size_out(k)) for k in (1, 2)), d, d, c, w)
        self.local = scalar("local", self._local, *like)
        self.last = scalar("last", self._last, v, d, c, w)
        size, matrix = self._patterns.size, np.empty((v, v + 1))
        self._back = scalar("back", self._backward, matrix, size, self._rows, self._rows)
        self._forth = scalar("forth", self._forward, v, size, m * (v + 1))
        self._each_row = np.empty((self._rows, problem.horizon))
        locals_ = np.empty((size, problem.horizon))
        self._sweep = function("sweep", self._recursion, locals_, matrix, *[self._each_row] * 2)

    def _local(self, *given: Symbol) -> list[Symbol]:
        v, u, following, A, B, d, later, c, w = given
        problem, both = self.problem, casadi.vertcat(v, u)
        errors, W = problem.running(v, u, d, c, w)
        J = casadi.jacobian(errors, both)
        F = problem.transition(A, B)
        hard, soft = problem.input_excess(u, c), problem.excess(following, later, c, w)
        G = casadi.vertcat(casadi.jacobian(hard, both), casadi.jacobian(soft, following) @ F)
        H = 2 * J.T @ (W @ J)
        H = casadi.project(H, H.sparsity() + casadi.Sparsity.diag(both.numel()))  # for damping
        parts = {"F": F, "H": H, "h": 2 * J.T @ (W @ errors), "G": G}
        parts["g"] = casadi.vertcat(hard, soft)
        self._patterns = Packing(parts)
        penalty = problem.tuning.unpack(c)["penalty"] * casadi.sum1((soft + casadi.fabs(soft)) / 2)
        return [self._patterns.pack(parts), casadi.bilin(W, errors, errors) + penalty, penalty]

    def _last(self, v: Symbol, d: Symbol, c: Symbol, w: Symbol) -> list[Symbol]:
        errors, W = self.problem.final(v, d, c, w)
        J = casadi.jacobian(errors, v)
        value = 2 * J.T @ (W @ casadi.horzcat(J, errors))
        return [casadi.densify(value), casadi.bilin(W, errors, errors)]

    def _backward(self, value: Symbol, local: Symbol, D: Symbol, y: Symbol) -> list[Symbol]:
        """Carry the Hessian and gradient of the cost to go, side by side, one period back."""
        part, v = self._patterns.unpack(local), value.size1()
        F, G = part["F"], part["G"]
        H = part["H"] + G.T @ (casadi.diag(D) @ G) + F.T @ (value[:, :v] @ F)
        H = casadi.triu2symm(casadi.triu(casadi.densify(H)))
        h = part["h"] + G.T @ y + F.T @ value[:, v]
        gains = -solve(H[v:, v:], casadi.horzcat(H[v:, :v], h[v:]))
        earlier = casadi.horzcat(H[:v, :v], h[:v]) + H[:v, v:] @ gains
        return [casadi.densify(earlier), casadi.vec(gains)]

    def _forward(self, dv: Symbol, local: Symbol, gains: Symbol) -> list[Symbol]:
        gains = casadi.reshape(gains, -1, dv.numel() + 1)
        part, du = self._patterns.unpack(local), gains @ casadi.vertcat(dv, 1)
        both = casadi.vertcat(dv, du)
        change = casadi.dot(both, part["h"] + part["H"] @ both / 2)
        following, rows = part["F"] @ both, part["g"] + part["G"] @ both
        return [following, following, du, casadi.vec(gains[:, :-1]), rows, change]

    def _recursion(self, locals_: Symbol, last: Symbol, D: Symbol, y: Symbol) -> Step:
        _, gains = scan(self._back, last, [locals_, D, y], backward=True)
        start = casadi.MX.zeros(last.size1())
        dv, X, U, K, rows, changes = scan(self._forth, start, [locals_, gains])
        change = casadi.sum2(changes) + casadi.dot(dv, last @ casadi.vertcat(dv / 2, 1))
        return Step(casadi.horzcat(start, X), U, K, rows, change)

    def damped(self, locals_: Symbol, damping: Symbol) -> Symbol:
        """Add damping·|δ|²/2 to the cost of each period's change δ of state and input."""
        parts = self._patterns.unpack(casadi.DM.zeros(self._patterns.size))
        parts["H"] = casadi.DM.eye(parts["H"].size1())
        diagonal = casadi.evalf(self._patterns.pack(parts))
        return locals_ + casadi.repmat(damping * diagonal, 1, locals_.size2())

    def unbounded(self, locals_: Symbol, last: Symbol) -> Step:
        zeros = casadi.MX.zeros(*self._each_row.shape)
        return Step(*self._sweep(locals_, last, zeros, zeros))

    def solve(
        self, locals_: Symbol, last: Symbol, cost: Symbol, paid: Symbol, c: Symbol
    ) -> tuple[Step, Symbol]:
        """Return the best step, and how much it is to lower `cost`, of which `paid` is penalty."""
        penalty, free = self.problem.tuning.unpack(c)["penalty"], self.unbounded(locals_, last)
        crossed = casadi.mmax(free.rows) > 0
        step = Step(*when(crossed, self._bounded, free, locals_, last, cost, paid, penalty))
        return step, self._gain(step, paid, penalty)

    def _gain(self, step: Step, paid: Symbol, penalty: Symbol) -> Symbol:
        soft = step.rows[2 * self.problem.model.m :, :]
        return paid - step.change - penalty * casadi.sum1(casadi.vec(casadi.fmax(soft, 0)))

    def _bounded(self, *given: Symbol) -> Step:
        free, (locals_, last, cost, paid, penalty) = Step(*given[:5]), given[5:]
        g = locals_[-self._rows :, :]
        hard = np.arange(self._rows) < 2 * self.problem.model.m
        rho = penalty * casadi.repmat(casadi.DM(np.where(hard, _HARD, 1.0)), 1, g.size2())
        mu = (paid - free.change + 1e-6 * cost) / g.numel() + 1e-30 * penalty
        room = casadi.fmax(-g, 0.1)
        price = casadi.fmin(mu / room, rho / 2)
        past = casadi.fmax(g, 0) + mu / (rho - price)
        first = [*free, room, price, past, rho - price, *map(casadi.MX, (0.2, 1, 0))]
        fixed = (locals_, last, cost, paid, penalty)
        body = function("barrier", self._barrier_pass, *first, *fixed)
        return Step(*repeat(body, first, *fixed, most=_MOST_PASSES)[:5])

    def _barrier_pass(self, *given: Symbol) -> list[Symbol]:
        """One Newton step on room·price = past·rest = μ, where rest = ρ − price."""
        room, price, past, rest, centring, left, count, locals_, last, cost, paid, penalty = given[
            5:
        ]
        g = locals_[-self._rows :, :]
        gap = casadi.dot(room, price) + casadi.dot(past, rest)
        mu = centring * gap / (2 * g.numel())
        # The last term keeps the recursion's matrices from losing all their digits.
        D = 1 / (room / price + past / rest + 1e-10 / (price + cost + 1e-30 * penalty))
        shift = mu / price - mu / rest
        step = Step(*self._sweep(locals_, last, D, price + D * (g + shift)))
        rise = D * (step.rows + shift)
        moves = [(mu - room * rise) / price - room, rise, (mu + past * rise) / rest - past, -rise]
        pairs = list(zip((room, price, past, rest), moves, strict=True))
        steepest = casadi.mmax(casadi.vertcat(*(-move / value for value, move in pairs)))
        share = 0.995 / casadi.fmax(steepest, 0.995)
        left = left * (1 - share)
        enough = 1e-5 * self._gain(step, paid, penalty)
        done = casadi.logic_and(
            left < 1e-6, gap < casadi.fmax(enough, 1e-11 * cost + 1e-24 * penalty)
        )
        again = casadi.logic_and(1 - done, casadi.logic_and(count + 1 < _MOST_PASSES, gap > 0))
        centring = casadi.fmin(0.02 + (1 - share) ** 2, 0.5)
        return [
            *step,
            *(value + share * move for value, move in pairs),
            centring,
            left,
            count + 1,
            again,
        ]
