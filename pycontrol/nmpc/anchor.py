"""The steady state that a design is made at, and the cost of the time beyond the horizon."""

from contextlib import suppress

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.equilibrium import design_point
from plantloop.control.nmpc.prediction import Array
from plantloop.control.nmpc.problem import Problem
from plantloop.control.nmpc.symbols import function
from plantloop.control.nmpc.targets import Targets
from plantloop.control.riccati import optimal_gain
from plantloop.fmu.errors import PlantloopError

_FAR = 5  # in scales
_NUDGES = 8
_DOUBLINGS = 32


def start_point(problem: Problem) -> Array:
    """Return the model's (x, u) at the start."""
    model, start = problem.model, problem.model.objective.plant.start()
    u = np.array([start[name] for name in model.objective.actuated])
    u = np.clip(u, *model.objective.input_bounds.T)
    return np.concatenate([model.predictor.x0 / model.predictor.scales, u / model.input_scales])


def find_anchor(problem: Problem, targets: Targets | None) -> tuple[Array, bool]:
    """Return the (x, u) that the cost aims at, and whether it is a steady state.

    With set points it is the one that an LQR would choose; without, the origin. Where that is not
    at rest, the start stands in.
    """
    model, start = problem.model, start_point(problem)
    point = start
    objective, n = model.objective, model.n
    s, w = model.resting_setting(), model.predictor.weights
    if targets is None:
        zero = 0 * point
        drift = model.advance(zero[:n], zero[n:], s, w)[0]
        z = model.pick(problem.weighted) @ model.variables(
            *map(casadi.DM, (zero[:n], zero[n:], s, w))
        )
        at_rest = bool((np.abs(casadi.vertcat(drift, z).full()) < 1e-9).all())
        return (zero if at_rest else point), at_rest
    if model.predictor.reads == objective.plant.states.elements:
        with suppress(PlantloopError):
            rest = design_point(objective, {}, problem.period)[0].model.point
            u = np.array([rest[name] for name in objective.actuated])
            point = np.concatenate([rest.x / model.predictor.scales, u / model.input_scales])
    z = model.variables(*map(casadi.DM, (point[:n], point[n:], s, w))).full().ravel()
    aims = dict(zip(model.predictor.variables, z, strict=True)) | objective.constant_targets
    r = np.array([aims[name] for name in objective.tracked])
    follow = function("anchor", targets.follow, *map(len, (point, s, r, w)))

    def settle(guess: Array) -> tuple[Array, float]:
        found, _, settled = follow(guess, s, r, w)
        at = found.full().ravel()
        return at, float(np.linalg.norm(at - start)) if settled else np.inf

    point, distance = settle(point)
    # Where the tracked variables have no slope, Newton's method may leap past the nearest answer.
    if distance > _FAR:
        for nudge in np.random.default_rng(0).uniform(-1, 1, (_NUDGES, len(start))):
            other, nearer = settle(start + 2 * nudge)
            if nearer < distance / 2:
                point, distance = other, nearer
    return point, distance < np.inf


def cost_to_go(problem: Problem, point: Array, tuning: Array) -> Array | None:
    """Return the P of v'Pv, the least cost without end or bounds of the model linear at `point`."""
    model, (size, m, *_) = problem.model, problem.sizes
    n, s, w = model.n, model.resting_setting(), model.predictor.weights

    def expansion(v: Symbol, u: Symbol) -> list[Symbol]:
        d = casadi.MX(casadi.DM(np.pad(s, (0, problem.data.size - len(s)))))
        errors, W = problem.running(v, u, d, casadi.MX(casadi.DM(tuning)), casadi.MX(casadi.DM(w)))
        J = casadi.jacobian(errors, casadi.vertcat(v, u))
        return [J.T @ W @ J, problem.transition(*model.advance(v[:n], u, s, w)[1:])]

    H, F = (each.full() for each in function("expansion", expansion, size, m)(point, point[n:]))
    kept = [*model.felt(problem.weighted), *range(n, size)]
    A, B, Q, S = F[np.ix_(kept, kept)], F[kept, size:], H[np.ix_(kept, kept)], H[kept, size:]
    K = optimal_gain(A, B, Q, R := H[size:, size:], S) if np.isfinite(F).all() else None
    if K is None:
        return None
    cost, motion = Q + K.T @ R @ K - S @ K - K.T @ S.T, A - B @ K
    for _ in range(_DOUBLINGS):  # unlike a direct solve, this does not mind poor scales
        cost, motion = cost + motion.T @ cost @ motion, motion @ motion
    P = np.zeros((size, size))
    P[np.ix_(kept, kept)] = (cost + cost.T) / 2
    return P if np.isfinite(P).all() else None
