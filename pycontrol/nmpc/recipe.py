"""`use = "nmpc"`: its keys, and how they become a controller."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import casadi
import numpy as np
from pydantic import Field, StrictBool, StrictInt

from plantloop.blocks.block import Block
from plantloop.control.keys import NameList, expecting
from plantloop.control.lqg import Levels
from plantloop.control.nmpc.anchor import cost_to_go, find_anchor
from plantloop.control.nmpc.estimator import Estimator, design_estimator
from plantloop.control.nmpc.exact import exact_predictor
from plantloop.control.nmpc.forecast import Forecast
from plantloop.control.nmpc.interpreted import Interpreted
from plantloop.control.nmpc.ipopt import Ipopt
from plantloop.control.nmpc.law import SECONDS, Law
from plantloop.control.nmpc.limits import refuse_large
from plantloop.control.nmpc.model import Model, picking
from plantloop.control.nmpc.prediction import Array, Predictor
from plantloop.control.nmpc.problem import Problem, Solver
from plantloop.control.nmpc.search import Search
from plantloop.control.nmpc.targets import Targets
from plantloop.control.objective import (
    Objective,
    Quadratic,
    Regulator,
    Weight,
    by_name,
    distinct,
    quadratic,
)
from plantloop.control.parts import Parts
from plantloop.control.pinn import PINN
from plantloop.control.pinn.predictor import learned_predictor
from plantloop.control.pinn.task import Task
from plantloop.control.training import Learned, Purpose, Session, Trainable
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, listing
from plantloop.names import Names
from plantloop.recipe import Context, Design
from plantloop.settings import Number

Positive = Annotated[Number, Field(gt=0)]
_Names = Annotated[NameList | tuple[()], expecting("a list of names")]

_SHORTEN = "Shorten 'horizon'."
_USUAL_NOISE, _USUAL_DISTURBANCE = 1e-2, 1e-3  # of the nominal values


class NMPC(Regulator, Trainable):
    """At each sample, apply the first input of the plan over `horizon` periods that minimises

        Σ (z − r)'Q(z − r) + (u − u_r)'R(u − u_r) + Δu' rate Δu  +  the terminal cost

    within `bounds`. r and u_r belong to the steady state that has the set points of `track`, and
    are zero without any. See `Regulator` for the keys that it shares with `LQR`.

    Parameters
    ----------
    horizon
        The number of periods planned.
    predict, pinn
        "exact" integrates the plant's equations. "pinn" predicts with a network, which
        `plantloop train` trains as the keys under `pinn` say; see `PINN`.
    terminal
        The weight of z − r at the end, in the form of Q. By default the terminal cost is that of
        the LQR at the set point, or where there is none, Q.
    rate
        The weight of each input's change from one period to the next, in the form of R.
    penalty
        Bounds on states and outputs are soft. Passing one by its nominal value costs this many
        times the largest cost of an error of one nominal value, in each period.
    feedforward
        The other inputs of the plant that it measures; by default all that `[connect]` wires.
    preview
        The set points and measured inputs whose tables it reads ahead. True means the set points.
    measure, noise, disturbance
        With `measure`, an extended Kalman filter estimates the state from these outputs. `noise`
        holds their standard deviations, and `disturbance` those added to each state in a period.
    offset_free, drift
        Whether the filter also estimates constant model errors (by default, if `measure` is
        given), and how fast.
    solver, iterations, tolerance
        "gauss-newton" is compiled and can be exported, unless it has to call an FMU for the
        plant's derivatives. "ipopt" runs in Python.
    budget
        For even solve times: Gauss-Newton takes at most so many iterations on each warm start, and
        the next sample goes on from there. Stopping at the budget is no failure.
    substeps, smoothing
        The collocation intervals in a period, and the width over which sign, abs, min and max are
        rounded in the prediction.
    diagnostics
        Adds outputs for each solve's iterations, residual, cost and time.

    Examples
    --------
    >>> NMPC(design_on="plant", track={"level": 1.5}, bounds={"inflow": [0, 2]}, period=0.5)
    """

    horizon: Annotated[StrictInt, Field(ge=1, le=1000)] = 20
    predict: Literal["exact", "pinn"] = "exact"
    pinn: PINN = PINN()
    terminal: Weight | None = None
    rate: Weight = 0.0
    penalty: Positive = 1000.0
    feedforward: _Names | None = None
    preview: Annotated[StrictBool | _Names, expecting("true, false, or a list of names")] = True
    measure: NameList | None = None
    noise: Levels | None = None
    disturbance: Levels | None = None
    offset_free: StrictBool | None = None
    drift: Positive = 1.0
    solver: Literal["gauss-newton", "ipopt"] = "gauss-newton"
    iterations: Annotated[StrictInt, Field(ge=1, le=100_000)] = 500
    budget: Annotated[StrictInt, Field(ge=1)] | None = None
    tolerance: Positive | None = None
    substeps: Annotated[StrictInt, Field(ge=1, le=256)] | None = None
    smoothing: Annotated[Number, Field(ge=0)] | None = None
    diagnostics: StrictBool = False

    def purpose(self, context: Context) -> Purpose | None:
        if self.predict == "exact":
            return None
        return Task.of(self.pinn, self.objective(context), context).purpose()

    def train(self, context: Context, session: Session) -> Learned:
        return Task.of(self.pinn, self.objective(context), context).train(session)

    def design(self, context: Context) -> Design:
        objective, parts = self.objective(context), Parts(context)
        model = Model(self._predictor(objective, context), objective)
        stored = model.predictor.substeps if self.solver == "ipopt" else 1
        refuse_large(model.n + model.m, self.horizon, _SHORTEN, stored)
        problem, scale = self._problem(model, parts)
        targets = Targets(problem, objective.tracked) if objective.track else None
        anchor, at_rest = find_anchor(problem, targets)
        ending = self._add_terminal_cost(problem, parts, anchor if at_rest else None)
        estimator = self._estimator(problem, parts, anchor)
        forecast = Forecast(problem, parts, self.feedforward, self.preview)
        solver = self._solver(problem, scale)
        law = Law(problem, solver, forecast, targets, estimator, anchor, self.diagnostics)
        facts = {
            "solver": "IPOPT" if self.solver == "ipopt" else "Gauss-Newton",
            "horizon": f"{self.horizon} periods, {self.horizon * context.period:g} s",
            **model.predictor.facts,
            "terminal cost": ending,
            "measured inputs": listing(forecast.measured) or "none",
            "read ahead": listing(forecast.previewed) or "nothing",
        }
        design = parts.design(
            law, law.outputs, state=law.first_state(), facts=facts, remarks=law.remarks
        )
        return self._wired(design, law, context.period)

    def _predictor(self, objective: Objective, context: Context) -> Predictor:
        plant = objective.plant
        if self.predict == "pinn":
            return learned_predictor(self.learned(context), plant)
        if plant.level == "black box":
            raise InputError(
                f"The states of {self.design_on} cannot be reached: {plant.limit}. "
                'Or learn its behaviour, with predict = "pinn".'
            )
        if not plant.states.elements:
            raise InputError(f"{self.design_on} has no continuous state to predict.")
        refuse_large(len(plant.x0) + len(objective.actuated), self.horizon, _SHORTEN)
        return exact_predictor(objective, context.period, self.substeps, self.smoothing)

    def _problem(self, model: Model, parts: Parts) -> tuple[Problem, float]:
        """Give the block its weights. The second result is a typical size of the cost."""
        objective, actuated = model.objective, model.objective.actuated
        with blaming("'terminal'"):
            usual = objective.plant.states.elements or objective.plant.outputs.elements
            given = self.Q if self.terminal is None else self.terminal
            terminal = quadratic(given, objective.variables, usual)
        with blaming("'rate'"):
            rate = quadratic(self.rate, Names(actuated, "an actuated input"), actuated)
        weighted = tuple(dict.fromkeys(objective.Q.names + terminal.names))
        Q, end = _spread(objective.Q, weighted), _spread(terminal, weighted)
        if not (Q.any() or end.any() or objective.variable_bounds):
            raise InputError("'Q': nothing has a weight, so there is nothing to control.")
        bounded, size = objective.variable_bounds, model.n + model.m
        errors = np.maximum(Q, end if not Q.any() else 0).diagonal() * model.nominal(weighted) ** 2
        efforts = model.input_scales
        if not errors.any():  # then a bound must outweigh whatever effort it takes to keep it
            span = np.diff(objective.input_bounds).ravel()
            efforts = np.maximum(efforts, np.minimum(model.strides, span))
        scale = float(max([*errors, *objective.R.diagonal() * efforts**2]))
        parts.weights.update(Q=Q, R=objective.R, rate=_spread(rate, actuated), terminal=end)
        parts.weights.update(P=np.zeros((size, size)), bounds=objective.input_bounds)
        parts.weights["penalty"] = self.penalty * scale
        if bounded:
            parts.weights["soft_bounds"] = np.array(list(bounded.values()))
        if model.predictor.weights.size:
            parts.weights["model"] = model.predictor.weights
        return Problem(model, self.horizon, parts.context.period, weighted, tuple(bounded)), scale

    def _add_terminal_cost(self, problem: Problem, parts: Parts, rest: Array | None) -> str:
        if self.terminal is not None:
            return "as given"
        tuning = casadi.evalf(
            problem.tuning.pack({"soft_bounds": casadi.MX(0, 2), **parts.weights})
        )
        P = None if rest is None else cost_to_go(problem, rest, tuning.full())
        if P is None:
            return "Q, since no LQR holds the plant at its set point"
        parts.weights.update(P=P, terminal=0 * np.asarray(parts.weights["terminal"]))
        return "that of the LQR at the set point"

    def _estimator(self, problem: Problem, parts: Parts, anchor: Array) -> Estimator | None:
        model, predictor = problem.model, problem.model.predictor
        with blaming("'measure'"):
            measured = distinct(model.objective.variables.expand(self.measure or ()))
            if measured and predictor.observe:
                raise InputError("A model of a black box reads its outputs already. Leave it out.")
        model.objective.read(parts, "read", measured or predictor.reads)
        offset_free = bool(measured) if self.offset_free is None else self.offset_free
        if not (measured or offset_free):
            if idle := {"noise", "disturbance", "drift"} & self.model_fields_set:
                raise InputError(
                    f"{min(idle)!r} is for the filter. Give 'measure', or offset_free = true."
                )
            return None
        states = () if predictor.observe else predictor.reads
        with blaming("'noise'"):
            usual = _USUAL_NOISE * (model.nominal(measured) if measured else predictor.scales)
            noise = _deviations(self.noise, Names(measured or states, "measured"), usual)
        with blaming("'disturbance'"):
            usual = _USUAL_DISTURBANCE * predictor.scales
            kicks = _deviations(self.disturbance, Names(states, "a state"), usual)
        parts.weights.update(noise=noise, disturbance=kicks, drift=self.drift)
        return design_estimator(model, measured, noise, anchor, self.horizon, offset_free)

    def _solver(self, problem: Problem, scale: float) -> Solver:
        if self.solver == "ipopt":
            if self.budget:
                raise InputError("'budget' is for Gauss-Newton: IPOPT cannot stop early safely.")
            return Ipopt(problem, self.iterations, self.tolerance or 1e-8, scale)
        return Search(problem, self.iterations, self.tolerance or 1e-4, self.budget)

    def _why_not_compiled(self, objective: Objective) -> str | None:
        if self.predict == "exact" and objective.plant.level != "symbolic":
            return (
                f"It predicts by calling the plant's FMU, since {objective.plant.limit}. "
                'Or predict with a network: predict = "pinn".'
            )
        if self.solver == "ipopt":
            return 'IPOPT runs in Python. Set solver = "gauss-newton".'
        return None

    def _wired(self, design: Design, law: Law, period: float) -> Design:
        model, component = law.problem.model, design.component
        assert isinstance(component, Block)
        component.stopwatch = SECONDS if self.diagnostics else None
        if reason := self._why_not_compiled(model.objective):
            component = Interpreted(component, period, reason)
        return replace(
            design,
            component=component,
            drives={f"{self.design_on}.{name}": name for name in model.objective.actuated},
        )


def _spread(cost: Quadratic, names: tuple[str, ...]) -> Array:
    """Return a weight matrix for more names."""
    pick = picking(cost.names, names).full()
    return np.asarray(pick.T @ cost.matrix @ pick)


def _deviations(given: float | Mapping[str, Any] | None, names: Names, usual: Array) -> Array:
    levels = usual.copy()
    if isinstance(given, Mapping):
        for name, level in by_name(given, names).items():
            levels[names.positions(name)] = level
    elif given is not None:
        levels[:] = given
    if (levels <= 0).any():
        raise InputError("A standard deviation must be positive.")
    return levels
