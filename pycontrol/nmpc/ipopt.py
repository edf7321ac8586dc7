"""The same problem for IPOPT: by collocation of the plant's equations, or by multiple shooting."""

import math
from collections.abc import Mapping
from typing import Any

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.nmpc.problem import Outcome, Plan, Problem
from plantloop.control.nmpc.radau import Radau, point_times
from plantloop.control.nmpc.symbols import scalar

QUIET_IPOPT: Mapping[str, Any] = {
    "print_time": False,
    "show_eval_warnings": False,
    "calc_lam_p": False,
    "ipopt.sb": "yes",
    "ipopt.print_level": 0,
    "ipopt.honor_original_bounds": "yes",
}


class Ipopt(casadi.Callback):  # type: ignore[misc]
    """A `Solver` that keeps nothing between samples, so that runs can be rewound."""

    def __init__(self, problem: Problem, iterations: int, tolerance: float, scale: float) -> None:
        """`scale` is a typical size of the cost."""
        super().__init__()
        self.problem, predictor = problem, problem.model.predictor
        self._times = point_times(predictor.substeps) if predictor.rates else np.empty(0)
        v, _, d, c, w = problem.sizes
        plan = [each.shape for each in problem.blank_plan()]
        self._given = [*plan[:2], (1, 1), (v, 1), (d, problem.horizon + 1), (c, 1), (w, 1)]
        self._found = [*plan[:2], *[(1, 1)] * 4]
        options = {**QUIET_IPOPT, "ipopt.max_iter": iterations, "ipopt.tol": tolerance}
        self._scale, self._solver = scale, self._transcribe(scale, options)
        self.construct("ipopt", {})

    def solve(self, guess: Plan, cold: Symbol, _: Symbol, /, *task: Symbol) -> tuple[Plan, Outcome]:
        X, U, solved, *figures = self(guess.X, guess.U, cold, *task)
        return Plan(X, U, guess.K), Outcome(solved, solved, *figures)

    def get_n_in(self) -> int:
        return len(self._given)

    def get_n_out(self) -> int:
        return len(self._found)

    def get_sparsity_in(self, index: int) -> casadi.Sparsity:
        return casadi.Sparsity.dense(*self._given[index])

    def get_sparsity_out(self, index: int) -> casadi.Sparsity:
        return casadi.Sparsity.dense(*self._found[index])

    def eval(self, arguments: list[casadi.DM]) -> list[Any]:
        X, U, cold, start, data, c, w = arguments
        X = casadi.repmat(start, 1, X.size2()) if cold else casadi.horzcat(start, X[:, 1:])
        first, low, high, limits = self._setup(X, U, c)
        given = casadi.veccat(start, data, c, w)
        answer = self._solver(x0=first, lbx=low, ubx=high, lbg=limits, ubg=0, p=given)
        stats = self._solver.stats()
        history = stats.get("iterations", {})
        residual = max((history.get(key) or [math.inf])[-1] for key in ("inf_pr", "inf_du"))
        figures = [stats["success"], stats["iter_count"], residual, self._scale * answer["f"]]
        return [*self._plan(answer["x"], start), *map(float, figures)]

    def _period(self, *given: Symbol) -> list[Symbol]:
        """Return a period's errors, what must be zero, and what may not be positive."""
        v, u, inner, x, slack, d, later, bounds, w = given
        problem, model = self.problem, self.problem.model
        # CasADi's derivatives of a map grow with its arguments, so the weights stay outside.
        blank = problem.tuning.unpack(casadi.MX.zeros(problem.tuning.size))
        c = problem.tuning.pack({**blank, "soft_bounds": bounds})
        s, predictor = problem.data.unpack(d)["setting"], model.predictor
        arguments = model.arguments(v[: model.n], u, s, w)
        if predictor.rates:
            radau = Radau(predictor.rates, predictor.scales)
            points = casadi.reshape(inner, model.n, -1)
            defects, end = radau.collocate(points, problem.period, *arguments)
        else:
            defects, end = casadi.MX(0, 1), predictor.step(*arguments)
        errors = problem.running(v, u, d, c, w)[0]
        excess = problem.excess(casadi.vertcat(x, u), later, c, w) - casadi.repmat(slack, 2)
        return [errors, casadi.vertcat(defects, model.corrected(end, s) - x), excess]

    def _transcribe(self, scale: float, options: dict[str, Any]) -> casadi.Function:
        problem, n, N = self.problem, self.problem.model.n, self.problem.horizon
        v, m, d, *_ = problem.sizes
        rows = [m, n * len(self._times), n, len(problem.bounded)]
        unknown = casadi.MX.sym("unknown", sum(rows) * N)
        U, inner, ends, slack = casadi.vertsplit(
            unknown.reshape((-1, N)), np.cumsum([0, *rows]).tolist()
        )
        start, data, c, w = (casadi.MX.sym("given", *shape) for shape in self._given[3:])
        X = casadi.horzcat(start, casadi.vertcat(ends, U))
        self._plan = casadi.Function("plan", [unknown, start], [X, U])
        tuning = problem.tuning.unpack(c)
        bounds = tuning["soft_bounds"]
        period = scalar("period", self._period, v, *rows, d, d, bounds, w).map(N)
        errors, zero, excess = period(
            X[:, :-1], U, inner, ends, slack, data[:, :-1], data[:, 1:], bounds, w
        )
        W = problem.running(start, U[:, 0], data[:, 0], c, w)[1]
        last, final = problem.final(X[:, -1], data[:, -1], c, w)
        cost = casadi.dot(errors, W @ errors) + casadi.bilin(final, last, last)
        cost = (cost + tuning["penalty"] * casadi.sum1(casadi.vec(slack))) / scale
        given, g = casadi.veccat(start, data, c, w), casadi.veccat(zero, excess)
        if problem.model.objective.plant.level != "symbolic" and len(self._times):
            # An FMU gives no second derivatives.
            J, factor = (
                casadi.jacobian(casadi.veccat(errors, last), unknown),
                casadi.MX.sym("factor"),
            )
            W = casadi.diagcat(*[W] * N, final) / scale
            hessian = casadi.triu(2 * factor * J.T @ W @ J)
            symbols = [unknown, given, factor, casadi.MX.sym("multipliers", g.numel())]
            options["hess_lag"] = casadi.Function("gauss_newton", symbols, [hessian])
        self._setup = self._starting(rows, np.repeat([0, -np.inf], [zero.numel(), excess.numel()]))
        program = {"x": unknown, "p": given, "f": cost, "g": casadi.densify(g)}
        return casadi.nlpsol("nmpc", "ipopt", program, options)

    def _starting(self, rows: list[int], limits: Any) -> casadi.Function:
        """(X, U, c) → the first unknowns, their bounds, and the constraints' lower bounds."""
        problem, n, N = self.problem, self.problem.model.n, self.problem.horizon

        def body(X: Symbol, U: Symbol, c: Symbol) -> list[Symbol]:
            inner = [(1 - share) * X[:n, :-1] + share * X[:n, 1:] for share in self._times]
            first = casadi.vertcat(U, *inner, X[:n, 1:], casadi.DM.zeros(rows[3], N))
            free, (low, high) = casadi.DM.inf(rows[1] + n), problem.limits(c)
            low = casadi.vertcat(low, -free, casadi.DM.zeros(rows[3]))
            high = casadi.vertcat(high, free, casadi.DM.inf(rows[3]))
            return [
                casadi.vec(first),
                casadi.repmat(low, N),
                casadi.repmat(high, N),
                casadi.DM(limits),
            ]

        return scalar("setup", body, *problem.blank_plan()[:2], problem.tuning.size)
