"""A predictor that integrates the plant's own equations."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.nmpc.prediction import Array, Predictor
from plantloop.control.nmpc.radau import Radau
from plantloop.control.nmpc.symbols import function, scalar
from plantloop.control.objective import Objective

if TYPE_CHECKING:
    from plantloop.dynamics import Dynamics

_SUBSTEPS = (1, 2, 4, 8, 16)
_TOLERANCE = 1e-3  # of one period's prediction, in nominal values
_TRIAL_POINTS = 16
_USUAL_SMOOTHING = 1e-3  # of the smallest nominal value


def equations(plant: Dynamics, smoothing: float | None) -> tuple[casadi.Function, casadi.Function]:
    """Return dx/dt, and the states and outputs, as functions of (t, x, u, w) with an empty w.

    A jump leaves an optimiser no slope to follow, so `sign` is rounded unless `smoothing` is 0.
    """
    functions = plant.casadi
    if smoothing is None and plant.level == "symbolic" and _has_sign(functions.rhs):
        smoothing = _USUAL_SMOOTHING * min(map(plant.nominal, plant.states.elements))
    if smoothing:
        functions = functions.smoothed(smoothing)
    others = [at for at, name in enumerate(plant.outputs.elements) if name not in plant.states]

    def variables(t: Symbol, x: Symbol, u: Symbol, _: Symbol) -> list[Symbol]:
        return [casadi.vertcat(x, functions.output(t, x, u)[others]) if others else x]

    sizes = (1, len(plant.x0), len(plant.u0), 0)
    rates = scalar("rates", lambda t, x, u, _: [functions.rhs(t, x, u)], *sizes)
    return rates, scalar("variables", variables, *sizes)


def exact_predictor(
    objective: Objective, period: float, substeps: int | None, smoothing: float | None
) -> Predictor:
    """Integrate by collocation; by default in as many substeps as points near the start need."""
    plant, states = objective.plant, objective.plant.states.elements
    rates, output = equations(plant, smoothing)
    scales = np.array([plant.nominal(name) for name in states])
    integrate = Radau(rates, scales).linearised(period)
    count = substeps or _enough_substeps(objective, integrate, scales)
    sizes = (1, len(states), len(plant.u0), 0)
    return Predictor(
        inputs=plant.inputs.elements,
        variables=objective.variables.elements,
        reads=states,
        x0=plant.x0,
        scales=scales,
        step=function("step", lambda *given: integrate(*given, count)[:1], *sizes),
        linearised=function("linearised", lambda *given: integrate(*given, count), *sizes),
        output=output,
        rates=rates,
        substeps=count,
        facts={"prediction": f"the plant's equations; substeps in a period: {count}"},
    )


def _has_sign(rates: casadi.Function) -> bool:
    return any(rates.instruction_id(k) == casadi.OP_SIGN for k in range(rates.n_instructions()))


def _enough_substeps(objective: Objective, integrate: casadi.Function, scales: Array) -> int:
    plant, random = objective.plant, np.random.default_rng(0)

    def scatter(names: Sequence[str], start: Array, reach: Array) -> Array:
        low, high = np.reshape([plant.bounds(name) for name in names], (-1, 2)).T
        return np.clip(
            start + reach * random.uniform(-1, 1, (_TRIAL_POINTS, len(start))), low, high
        )

    inputs = plant.inputs.elements
    x = scatter(plant.states.elements, plant.x0, 0.1 * scales)
    u = scatter(inputs, plant.u0, 0.1 * np.array([plant.nominal(name) for name in inputs]))
    for name, (low, high) in zip(objective.actuated, objective.input_bounds, strict=True):
        if np.isfinite(high - low):
            u[:, inputs.index(name)] = random.uniform(low, high, _TRIAL_POINTS)

    def ends(count: int) -> Array:
        found = [
            integrate(0, *point, [], count)[0].full().ravel() for point in zip(x, u, strict=True)
        ]
        return np.asarray(np.array(found) / scales)

    coarse = ends(1)
    for count in _SUBSTEPS[:-1]:
        fine = ends(2 * count)
        if not (np.abs(coarse - fine) > _TOLERANCE).any():  # NaN marks a point out of range
            return count
        coarse = fine
    return _SUBSTEPS[-1]
