"""Choosing the steady state that a linear regulator is designed at."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import linalg

from plantloop.control.linear import LinearPlant
from plantloop.control.objective import Array, Objective
from plantloop.dynamics import Dynamics, Linearisation, OperatingPoint
from plantloop.fmu.errors import InputError, PlantloopError, SimulationError

_MOST_ITERATIONS = 50
_INTEGRATING = 1e4  # a steady gain, in nominal values, above which an identified plant integrates


def design_point(
    objective: Objective, chosen: Mapping[str, float], period: float
) -> tuple[LinearPlant, Array]:
    """Return the plant's linear model, and the steady z of it to regulate to.

    `chosen` holds the values that the user fixes, beside the constant set points.
    """
    plant, fixed = objective.plant, {**objective.constant_targets, **chosen}
    free = [name for name in objective.actuated if name not in fixed]
    aimed = any(name not in plant.inputs for name in fixed)
    if not plant.states.elements:
        linear = LinearPlant(objective, plant.sampled(period))
        settles = np.abs(np.linalg.eigvals(linear.A)).max() < 1 - 1e-5
        if chosen or (settles and (fixed or linear.model.drift.any())):
            point = plant.trim(fixed, free if aimed else [], period=period)
            linear = LinearPlant(objective, plant.sampled(period, point))
        return linear, _identified_rest(linear)
    try:
        point = _aim(plant, fixed, free) if aimed else _rest(plant, fixed, free)
    except InputError as error:
        if not (moving := _keep_moving(objective, fixed, period)):
            raise InputError(f"{error}{weighing_less(objective)}") from error
        point = moving
    linear = LinearPlant(objective, plant.sampled(period, point))
    return linear, np.zeros_like(linear.origin)


def weighing_less(objective: Objective) -> str:
    """Return the advice, if any applies, for set points that no steady state has."""
    if not objective.tracked or set(objective.Q.names) <= set(objective.tracked):
        return ""
    return (
        " If a state is meant to keep moving, as an angle at a set speed, leave it out of 'Q': "
        f'Q = {{ "{objective.tracked[0]}" = 1 }}.'
    )


def _aim(plant: Dynamics, fixed: Mapping[str, float], free: list[str]) -> OperatingPoint:
    point = plant.trim(fixed, free)
    return _centred(plant, point, fixed) or point


def _rest(plant: Dynamics, inputs: Mapping[str, float], free: list[str]) -> OperatingPoint:
    """Find where the plant would rest by itself; failing that, how to hold it where it starts."""
    start = plant.start()
    with suppress(SimulationError):
        if not inputs and all(name in free for name in _nonzero_inputs(start)):
            origin = plant.linearise(replace(start, x=0 * start.x, u=0 * start.u))
            if not origin.drift.any() and _alike(origin, plant.linearise(start)):
                return origin.point
    with suppress(PlantloopError):
        point = _centred(plant, plant.trim(inputs, []), {})
        if point and _smooth(plant, point, start):
            return point
    with suppress(InputError):
        states = dict(zip(plant.states.elements, start.x.tolist(), strict=True))
        point = plant.trim({**inputs, **states}, free)
        return _centred(plant, point, {}) or point
    return _aim(plant, inputs, free)


def _nonzero_inputs(point: OperatingPoint) -> list[str]:
    return [point.inputs.elements[i] for i in np.flatnonzero(point.u)]


def _centred(
    plant: Dynamics, point: OperatingPoint, fixed: Mapping[str, float]
) -> OperatingPoint | None:
    """Move to zero what is free to rest anywhere, such as a cart's position.

    Returns None if the plant is not the same there.
    """
    here = plant.linearise(point)
    held = here.select(outputs=[name for name in fixed if name not in plant.inputs]).C
    equations = np.vstack([here.A, held])
    sizes = np.linalg.norm(equations, axis=1, keepdims=True)
    neutral = linalg.null_space(equations / np.where(sizes > 0, sizes, 1), rcond=1e-10)
    if not neutral.size:
        return point
    x = point.x - neutral @ (neutral.T @ point.x)
    with suppress(SimulationError):
        there = plant.linearise(replace(point, x=x))
        slack = 1e-8 * (np.abs(here.A) @ np.abs(point.x) + np.abs(here.B) @ np.abs(point.u))
        if _alike(here, there) and (np.abs(there.drift - here.drift) <= slack + 1e-12).all():
            return there.point
    return None


def _alike(one: Linearisation, other: Linearisation) -> bool:
    return all(
        np.allclose(a, b, rtol=1e-5, atol=1e-9 * np.abs(a).max(initial=0))
        for a, b in ((one.A, other.A), (one.B, other.B))
    )


def _smooth(plant: Dynamics, point: OperatingPoint, start: OperatingPoint) -> bool:
    """Whether the slopes hold near the point, as those of an empty tank's square root do not."""
    here, near, far = (
        plant.linearise(replace(point, x=point.x + share * (start.x - point.x))).A
        for share in (0.0, 1e-5, 0.5)
    )
    change = np.linalg.norm(near - here)
    return bool(change <= 0.1 * np.linalg.norm(far - here) + 1e-6 * np.linalg.norm(here))


def _keep_moving(
    objective: Objective, fixed: Mapping[str, float], period: float
) -> OperatingPoint | None:
    """Find by Newton's method a point that is steady but for what the controller ignores."""
    plant, point = objective.plant, objective.plant.start()
    n, driven = len(point.x), [plant.inputs.positions(name)[0] for name in objective.actuated]
    point.u[:] = [fixed.get(*pair) for pair in zip(plant.inputs.elements, point.u, strict=True)]
    aims = {name: value for name, value in fixed.items() if name not in plant.inputs}
    moving = np.array([True] * n + [name not in fixed for name in objective.actuated])
    with suppress(PlantloopError):
        for _ in range(_MOST_ITERATIONS):
            linear = LinearPlant(objective, plant.sampled(period, point))
            (balance, rates), (rows, now) = linear.balance(), linear.rows(list(aims))
            if len(balance) == n:
                break
            equations = np.vstack([balance, rows]) * moving
            misses = np.concatenate([rates, list(aims.values()) - now])
            if (np.abs(misses) <= 1e-10 * np.abs(equations) @ (1 + np.abs(linear.origin))).all():
                return linear.model.point
            step = np.linalg.lstsq(equations, misses)[0]
            point = replace(point, x=point.x + step[:n])
            point.u[driven] += step[n:]
    return None


def _identified_rest(linear: LinearPlant) -> Array:
    """Keep the inputs where they are if possible, and bring integrating outputs to zero."""
    plant, n = linear.objective.plant, len(linear.A)
    z, ways = linear.steady_states()
    rows, outputs = linear.rows(plant.outputs.elements)
    y_scale = np.array([plant.nominal(name) for name in plant.outputs.elements])[:, None]
    u_scale = np.array([plant.nominal(name) for name in linear.objective.actuated])[:, None]
    ways = ways @ np.linalg.pinv(
        np.linalg.qr(np.vstack([ways[n:] / u_scale, rows @ ways / y_scale]))[1]
    )
    inverse = linalg.pinv(ways[n:] / u_scale, atol=1 / _INTEGRATING)
    neutral = ways @ np.linalg.svd(ways[n:] / u_scale)[2][np.linalg.matrix_rank(inverse) :].T
    z = z - ways @ inverse @ (z[n:] / u_scale[:, 0])
    back = np.linalg.lstsq(rows @ neutral / y_scale, (outputs + rows @ z) / y_scale[:, 0])[0]
    return np.asarray(z - neutral @ back)
