"""An extended Kalman filter, with constant disturbances that take up the model's error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.nmpc.model import Model
from plantloop.control.nmpc.prediction import Array
from plantloop.control.nmpc.symbols import finite, function, scalar, solve
from plantloop.control.riccati import hidden_modes
from plantloop.fmu.errors import InputError, listing

_FIRST_DOUBT = 0.1  # of the state, in scales
_FIRST_DRIFTS = 10
_INDEPENDENT = 1e-6


@dataclass(frozen=True, eq=False)
class Estimator:
    """Estimates e = (x, b), where the model's setting is s + `effects` b and b is a random walk.

    It reads the `measured` variables, or if there are none, x itself in the predictor's units.
    """

    model: Model
    measured: tuple[str, ...]
    effects: Array

    @property
    def size(self) -> int:
        return self.model.n + int(self.effects.shape[1])

    def first(self) -> Array:
        """Return the first estimate beside its covariance."""
        predictor, biases = self.model.predictor, self.effects.shape[1]
        doubts = np.repeat([_FIRST_DOUBT, _FIRST_DRIFTS], [self.model.n, biases])
        mean = np.pad(predictor.x0 / predictor.scales, (0, biases))
        return np.column_stack([mean, np.diag(doubts**2)])

    def split(self, e: Symbol, s: Symbol) -> tuple[Symbol, Symbol]:
        """Return x and the corrected setting."""
        n = self.model.n
        return e[:n, 0], s + casadi.sparsify(casadi.DM(self.effects)) @ e[
            n:, 0
        ] if self.size > n else s

    @cached_property
    def sense(self) -> casadi.Function:
        """(e, u, s, w) → (the measurements, their slopes in e)."""
        model = self.model

        def body(e: Symbol, u: Symbol, s: Symbol, w: Symbol) -> list[Symbol]:
            x, setting = self.split(e, s)
            y = x * model.predictor.scales
            if self.measured:
                y = model.pick(self.measured) @ model.variables(x, u, setting, w)
            return [y, casadi.jacobian(y, e)]

        return scalar("sense", body, self.size, *model.sizes[1:])

    @cached_property
    def move(self) -> casadi.Function:
        """(e, u, s, w) → (the next e, its slopes in e)."""
        model, ends, n = self.model, self.model.setting_ends, self.model.n

        def body(e: Symbol, u: Symbol, s: Symbol, w: Symbol) -> list[Symbol]:
            x, setting = self.split(e, s)
            following, A, B = model.advance(x, u, setting, w)
            if self.size == n:
                return [following, A]
            by_bias = B @ self.effects[ends[1] : ends[2]] + self.effects[ends[2] : ends[3]]
            slopes = casadi.vertcat(casadi.horzcat(A, by_bias), casadi.DM.eye(self.size)[n:, :])
            return [casadi.vertcat(following, e[n:]), slopes]

        return function("move", body, self.size, *model.sizes[1:])

    def correct(self, belief: Symbol, y: Symbol, noise: Symbol, *given: Symbol) -> Symbol:
        """Take in measurements, at (u of the last period, s, w). Those not finite are skipped."""
        e, P = belief[:, 0], belief[:, 1:]
        expected, C = self.sense(e, *given)
        C = casadi.diag(1 / noise) @ C
        L = solve(C @ P @ C.T + casadi.MX.eye(y.numel()), C @ P).T
        left = casadi.MX.eye(self.size) - L @ C  # Joseph's form keeps P positive
        corrected = casadi.horzcat(e + L @ ((y - expected) / noise), left @ P @ left.T + L @ L.T)
        return casadi.if_else(finite(corrected), corrected, belief)

    def predict(self, belief: Symbol, kicks: Symbol, drift: Symbol, *given: Symbol) -> Symbol:
        """Go one period on, at (u, s, w). `kicks` and `drift` are the deviations of x and b."""
        e, F = self.move(belief[:, 0], *given)
        walk = drift * casadi.DM.ones(self.size - self.model.n)
        spread = casadi.vertcat(kicks / self.model.predictor.scales, walk)
        predicted = casadi.horzcat(e, F @ belief[:, 1:] @ F.T + casadi.diag(spread**2))
        return casadi.if_else(finite(predicted), predicted, belief)


def design_estimator(
    model: Model,
    measured: Sequence[str],
    noise: Array,
    point: Array,
    horizon: int,
    offset_free: bool,
) -> Estimator:
    """Give it as many disturbances as the measurements can tell apart at rest at `point` (x, u).

    They are added to inputs where that serves, then to states, then to the measured variables.
    Each is scaled so that within the horizon it moves a measurement by its noise.
    """
    n, ends = model.n, model.setting_ends
    inputs, variables = model.predictor.inputs, model.predictor.variables
    groups = [
        [1 + inputs.index(name) for name in model.objective.actuated],
        list(range(ends[2], ends[3])),
        [ends[3] + variables.index(name) for name in measured],
    ]
    places = [place for group in groups for place in group]
    sizes = np.concatenate([model.input_scales, np.ones(n), model.nominal(measured)])
    every = Estimator(model, tuple(measured), np.eye(ends[-1])[:, places] * sizes)
    e = np.pad(point[:n], (0, len(places)))
    at = (e, point[n:], model.resting_setting(), model.predictor.weights)
    F, C = every.move(*at)[1].full(), every.sense(*at)[1].full() / noise[:, None]
    if not (np.isfinite(F).all() and np.isfinite(C).all()):
        raise InputError("The plant has no finite slopes at its set point, so no filter fits it.")
    _refuse_unseen(model, measured, F[:n, :n], C[:, :n])
    ranks = np.repeat(range(3), [len(group) for group in groups])
    rest = np.vstack([(F - np.eye(len(F)))[:n], C])
    chosen = _distinguishable(rest[:, :n], rest[:, n:], ranks)[: len(C) * offset_free]
    response, largest = np.eye(len(F))[:, n:][:, chosen], np.zeros(len(chosen))
    for _ in range(max(horizon, n)):
        response = F @ response
        largest = np.maximum(largest, np.abs(C @ response).max(axis=0))
    return Estimator(model, tuple(measured), every.effects[:, chosen] / largest)


def _distinguishable(states: Array, candidates: Array, ranks: Array) -> list[int]:
    """Choose columns that no state and no other chosen one can mimic, lower ranks first."""
    lengths = np.linalg.norm(states, axis=1, keepdims=True)
    rows = np.where(lengths > 0, lengths, 1.0)
    known, candidates = states / rows, candidates / rows
    candidates = candidates / np.maximum(np.linalg.norm(candidates, axis=0), 1e-300)
    chosen: list[int] = []
    while True:
        new = np.linalg.norm(candidates - known @ np.linalg.pinv(known, 1e-9) @ candidates, axis=0)
        if not (new > _INDEPENDENT).any():
            return chosen
        chosen.append(int(np.argmax(new * (ranks == ranks[new > _INDEPENDENT].min()))))
        known = np.column_stack([known, candidates[:, chosen[-1]]])


def _refuse_unseen(model: Model, measured: Sequence[str], A: Array, C: Array) -> None:
    for mode in hidden_modes(A, C)[0]:
        if mode.unstable:
            shows = model.predictor.reads[int(np.abs(mode.direction).argmax())]
            raise InputError(
                f"{listing(measured)} cannot see an unstable motion of {shows}. "
                "Add to 'measure' something that shows it."
            )
