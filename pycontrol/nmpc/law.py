"""One sample of the controller: estimate, aim, solve, and fall back if that fails."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import casadi
import numpy as np

from plantloop.blocks.block import Symbol, Weights
from plantloop.control.nmpc.anchor import start_point
from plantloop.control.nmpc.estimator import Estimator
from plantloop.control.nmpc.forecast import Forecast
from plantloop.control.nmpc.model import picking
from plantloop.control.nmpc.overruns import blank_tally, overrun_notes, tallied
from plantloop.control.nmpc.prediction import Array
from plantloop.control.nmpc.problem import Plan, Problem, Solver
from plantloop.control.nmpc.symbols import Packing, each_column, finite, scalar
from plantloop.control.nmpc.targets import Targets
from plantloop.control.parts import saturate
from plantloop.fmu.errors import listing
from plantloop.signals import Signal

_SEARCHES = [16 * 2**k for k in range(12)]  # after so many suspect plans in a row
_TINY = 1e-3  # of a nominal value
_FAILURES, SECONDS = "solver.failures", "solver.seconds"
_DIAGNOSTICS = {
    "solver.iterations": "Iterations of this solve",
    "solver.residual": "What the solver compares with its tolerance, at its last iteration",
    "solver.cost": "Cost of the plan",
    SECONDS: "Time that this sample took to compute, in seconds",
}


@dataclass(frozen=True, eq=False)
class Law:
    problem: Problem
    solver: Solver
    forecast: Forecast
    targets: Targets | None
    estimator: Estimator | None
    anchor: Array
    diagnostics: bool

    @property
    def outputs(self) -> list[Signal]:
        model = self.problem.model
        counts = {_FAILURES: "the solver failed", **model.predictor.doubts}
        figures = {name: f"Samples so far in which {words}" for name, words in counts.items()}
        figures |= _DIAGNOSTICS if self.diagnostics else {}
        reports = [Signal(name, description=words) for name, words in figures.items()]
        return [*model.objective.ports(model.objective.actuated), *reports]

    def first_state(self) -> Array:
        return np.asarray(casadi.evalf(self._memory.pack(self._first)).full().ravel())

    def remarks(self, state: Sequence[float]) -> list[str]:
        failed = "the solver did not converge, and the best plan known gave the input"
        memory = self._memory.unpack(casadi.DM(state))
        counts, samples = memory["counts"].elements(), float(memory["samples"])
        told = zip(counts, (failed, *self.problem.model.predictor.doubts.values()), strict=True)
        notes = [f"In {n:.0f} of {samples:.0f} samples, {words}." for n, words in told if n]
        if counts[0] and (tiny := self._far_below_nominal()):
            notes[0] += f" In the model, give {listing(tiny)} a `nominal` value of its own size."
        estimated = bool(self.estimator and self.estimator.measured)
        notes += overrun_notes(self.problem, memory["overruns"], samples, estimated)
        if self.targets:
            notes += self.targets.notes(memory["aimed"].full())
        if (stuck := float(memory["suspect"])) >= max(samples / 2, _SEARCHES[0]):
            notes.append(
                f"In the last {stuck:.0f} samples, every plan stood still or ended with an input "
                "at its bound. If the goal was not reached, lengthen 'horizon' or widen 'bounds'."
            )
        return notes

    def __call__(self, t: Symbol, values: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
        problem, model = self.problem, self.problem.model
        memory, w = self._memory.unpack(state), values.get("model", casadi.MX(0, 1))
        c = problem.tuning.pack({"soft_bounds": casadi.MX(0, 2), **values})
        x, settings = self._estimate(memory, values, self.forecast.settings(t, values), w)
        data = self._aims(memory, values, settings, c, w)
        guess = Plan(*(_shifted(memory[name]) for name in Plan._fields))
        start = casadi.vertcat(x, memory["u"])
        memory["overruns"] = tallied(problem, memory["overruns"], start, data[:, 0], c, w)
        stuck = casadi.mmax(memory["suspect"] == casadi.DM(_SEARCHES))
        plan, outcome = self.solver.solve(guess, memory["cold"], stuck, start, data, c, w)
        memory["suspect"] = (memory["suspect"] + 1) * problem.suspect(plan, outcome.cost, c)
        for name, found, old in zip(Plan._fields, plan, guess, strict=True):
            memory[name] = casadi.if_else(outcome.usable, found, old)
        applied = saturate(
            memory["U"][:, 0] * model.input_scales, *casadi.horzsplit(values["bounds"])
        )
        u = applied / model.input_scales
        doubted = model.predictor.doubted
        doubts = doubted(*model.arguments(x, u, settings[:, 0], w)) if doubted else casadi.MX(0, 1)
        memory["counts"] += casadi.vertcat(1 - outcome.solved, doubts)
        if self.estimator:
            given = (u, self.forecast.settings(t, values)[:, 0], w)
            memory["belief"] = self.estimator.predict(
                memory["belief"], values["disturbance"], values["drift"], *given
            )
        memory.update(u=u, cold=1 - outcome.usable, samples=memory["samples"] + 1)
        # The run must go on after a failed solve, and it stops at an output that is not finite.
        figures = [casadi.if_else(finite(each), each, -1) for each in outcome[2:]]
        shown = [*figures, 0] if self.diagnostics else []
        return casadi.vertcat(applied, memory["counts"], *shown), self._memory.pack(memory)

    def _far_below_nominal(self) -> list[str]:
        """Return the variables whose set points and bounds show that their scale is wrong."""
        objective, sizes = self.problem.model.objective, dict[str, float]()
        for name, given in (
            *objective.constant_targets.items(),
            *objective.variable_bounds.items(),
        ):
            size = np.nan_to_num(np.abs(np.array(given)), posinf=0).max()
            sizes[name] = max(sizes.get(name, 0), size / objective.plant.nominal(name))
        return [name for name, size in sizes.items() if 0 < size < _TINY]

    @cached_property
    def _first(self) -> dict[str, Any]:
        problem, predictor = self.problem, self.problem.model.predictor
        start, plan = start_point(problem), problem.blank_plan()
        u = start[problem.model.n :]
        first = {"X": plan.X, "U": plan.U + casadi.repmat(u, 1, problem.horizon), "K": plan.K}
        first |= {"u": u, "target": self.anchor, "cold": 1, "samples": 0, "suspect": 0}
        first["counts"] = np.zeros(1 + len(predictor.doubts))
        first["overruns"] = blank_tally(problem)
        if self.targets:
            first["aimed"] = np.zeros((len(problem.model.objective.tracked), 2))
        if predictor.observe:
            first |= {"observed": predictor.x0, "inputs": np.zeros(len(predictor.inputs))}
        if self.estimator:
            first["belief"] = self.estimator.first()
        return {name: casadi.DM(value) for name, value in first.items()}

    @cached_property
    def _memory(self) -> Packing:
        return Packing(self._first)

    def _estimate(
        self, memory: dict[str, Symbol], values: Weights, settings: Symbol, w: Symbol
    ) -> tuple[Symbol, Symbol]:
        """Return x, and the settings with the estimated disturbances."""
        model, y = self.problem.model, values["read"]
        if observe := model.predictor.observe:
            now = settings[1 : model.setting_ends[2], 0]
            first = memory["samples"] == 0
            before = casadi.if_else(first, now, memory["inputs"])
            y = observe(y, memory["observed"], before + model.actuation @ memory["u"], first)
            memory.update(observed=y, inputs=now)
        if not self.estimator:
            return y / model.predictor.scales, settings
        given = (memory["u"], settings[:, 0], w)
        memory["belief"] = self.estimator.correct(memory["belief"], y, values["noise"], *given)
        x, bias = self.estimator.split(memory["belief"], casadi.MX.zeros(settings.size1()))
        return x, settings + casadi.repmat(bias, 1, settings.size2())

    def _aims(
        self, memory: dict[str, Symbol], values: Weights, settings: Symbol, c: Symbol, w: Symbol
    ) -> Symbol:
        """Return the problem's data. Without set points, the cost aims at zero."""
        problem, count = self.problem, settings.size2()
        if self.targets is None:
            zeros = casadi.MX.zeros(problem.data.size - settings.size1(), count)
            return casadi.vertcat(settings, zeros)
        r = self.forecast.set_points(values)
        memory["target"], slopes, _ = self.targets.follow(
            memory["target"], settings[:, -1], r[:, -1], w
        )
        memory["aimed"] = casadi.horzcat(
            r[:, -1], self.targets.values(memory["target"], settings[:, -1], w)
        )
        moving = casadi.vertcat(settings[1 : problem.model.setting_ends[2], :], r)
        moves = slopes @ (moving - casadi.repmat(moving[:, -1], 1, count))
        points = casadi.repmat(memory["target"], 1, count) + moves
        rows = [points, settings, r]
        return each_column(
            scalar("aim", self._aim, *(row.size1() for row in rows), c, w), rows, c, w
        )

    def _aim(self, point: Symbol, s: Symbol, r: Symbol, c: Symbol, w: Symbol) -> list[Symbol]:
        problem, model = self.problem, self.problem.model
        x, u, tracked = point[: model.n], point[model.n :], model.objective.tracked
        z = casadi.vertcat(r, model.variables(x, u, s, w))
        z = picking(problem.weighted, [*tracked, *model.predictor.variables]) @ z
        return [
            problem.data.pack({"setting": s, "z": z, "x": x, "u": saturate(u, *problem.limits(c))})
        ]


def _shifted(columns: Symbol) -> Symbol:
    return casadi.horzcat(columns[:, 1:], columns[:, -1])
