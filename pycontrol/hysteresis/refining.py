"""Least squares on the measured curve, over the models' parameters and weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy.optimize import least_squares, nnls

from plantloop.control.hysteresis.base import BaseModel, Floats
from plantloop.control.hysteresis.history import History
from plantloop.control.hysteresis.running import forces

_ROWS = 500
_ROWS_A_HALF_CYCLE = 12
_MOST_ROWS = 20_000
_DIFFERENCE = 1e-3
_INDEPENDENT_ROWS = 100  # a misfit is smooth, so neighbouring rows repeat it
_LEAST_ERROR = 0.002
_RANGE_SPREAD = 12**-0.5  # of a value about which only its range is known
ROUGH = 8  # evaluations of a model by itself
_TOGETHER = 25
_PULL = 0.1  # the price of crossing a whole range, as a share of the present error
_KEPT = 0.15  # of the first weights: with no weight, a model would get no gradient
_CLEAR_GAIN = 0.7
_RIVAL = 1.3  # a model this close to the ensemble's error may be all that the specimen is
_NEARLY_EXACT = 0.005
_AS_GOOD = 1.05


@dataclass(frozen=True, eq=False)
class Guess:
    """Each model's parameters, as places in their ranges, and the models' weights."""

    places: Sequence[Floats]
    shares: Floats


class Problem:
    """The error of some models on a curve. A long record is thinned, and its rows weighted."""

    def __init__(self, models: Sequence[BaseModel], history: History, f: Floats) -> None:
        count = max(_ROWS, _ROWS_A_HALF_CYCLE * len(history.ends))
        rows = history.thinned(min(count, _MOST_ROWS))
        spacing = np.gradient(rows)
        self.models, self._u, self._band = models, history.u[rows], history.band
        self._emphasis = np.sqrt(spacing / spacing.sum())  # so that a norm is an RMS over all rows
        self._target = self._emphasis * f[rows]

    def refined(self, start: Guess) -> Guess:
        """Fit all parameters and weights together.

        If that gains little over a mix of the models fitted roughly by themselves, that mix is a
        second start. Where one model is as good as the mix, it gets all the weight: its parameters
        mean more.
        """
        models = self.models
        places = [self.alone(m, at, ROUGH) for m, at in zip(models, start.places, strict=True)]
        separate = self._curves(models, places)
        shares = (1 - _KEPT) * nnls(separate.T, self._target)[0] + _KEPT * start.shares
        second = Guess(places, shares / shares.sum())
        mixed = self._solved(models, start, _TOGETHER)
        if self.error(models, mixed) > _CLEAR_GAIN * self.error(models, second):
            other = self._solved(models, second, _TOGETHER)
            mixed = min(mixed, other, key=lambda each: self.error(models, each))
        least = self.error(models, mixed)
        errors = np.linalg.norm(separate - self._target, axis=1)
        best = int(errors.argmin())
        if errors[best] > _RIVAL * least + _NEARLY_EXACT:
            return mixed
        places[best] = self.polished(models[best], places[best])
        single = Guess(places, np.eye(len(models))[best])
        return single if self.error(models, single) <= _AS_GOOD * least else mixed

    def alone(self, model: BaseModel, start: Floats, evaluations: int) -> Floats:
        return self._solved([model], Guess([start], np.ones(1)), evaluations).places[0]

    def polished(self, model: BaseModel, start: Floats) -> Floats:
        """Fit one model to the end. The second run has the weaker pull of a smaller error."""
        return self.alone(model, self.alone(model, start, _TOGETHER), _TOGETHER)

    def searched(self, model: BaseModel) -> Floats:
        """Return the best of some random parameters, for a model that has no network."""
        places = np.random.default_rng(0).random((256, len(model.parameters)))
        errors = np.linalg.norm(self._curve(model, places) - self._target, axis=1)
        return np.asarray(places[errors.argmin()])

    def error(self, models: Sequence[BaseModel], guess: Guess) -> float:
        mixed = guess.shares @ self._curves(models, guess.places)
        return float(np.linalg.norm(mixed - self._target))

    def determined(self, models: Sequence[BaseModel], guess: Guess) -> list[Floats]:
        """Return the share of each parameter's spread over its range that the test removes.

        It is linearised, with the other parameters free to make up for a change. The weights are
        held, since a weight and its model's yield force only count as a product.
        """
        slopes = self._jacobian(models, guess)[:, : -len(models)]
        noise = max(self.error(models, guess), _LEAST_ERROR) ** 2 / _INDEPENDENT_ROWS
        precision = slopes.T @ slopes / noise + np.eye(slopes.shape[1]) / _RANGE_SPREAD**2
        spreads = np.sqrt(np.diag(np.linalg.inv(precision)))
        return np.split(1 - spreads / _RANGE_SPREAD, _ends(models))[:-1]

    def _solved(self, models: Sequence[BaseModel], start: Guess, evaluations: int) -> Guess:
        """A weak pull to the start keeps in place what the test does not determine."""
        first = np.concatenate([*start.places, start.shares if len(models) > 1 else []])
        pull = _PULL * self.error(models, start)

        def guess(x: Floats) -> Guess:
            *places, shares = np.split(x, _ends(models))
            return Guess(places, shares if len(shares) else start.shares)

        def residuals(x: Floats) -> Floats:
            now = guess(x)
            misfit = now.shares @ self._curves(models, now.places) - self._target
            return np.concatenate([misfit, pull * (x - first)])

        def jacobian(x: Floats) -> Floats:
            return np.vstack([self._jacobian(models, guess(x))[:, : len(x)], pull * np.eye(len(x))])

        inside = np.clip(first, 0.01, 0.99)  # the method crawls along a bound that it starts on
        found = least_squares(residuals, inside, jacobian, (0, 1), ftol=1e-3, max_nfev=evaluations)
        return min(guess(found.x), start, key=lambda each: self.error(models, each))

    def _jacobian(self, models: Sequence[BaseModel], at: Guess) -> Floats:
        """By parameters, then weights. A parameter moves only its own model, so only that runs."""
        by_parameter, by_share = [], []
        for model, places, share in zip(models, at.places, at.shares, strict=True):
            steps = np.where(places > 0.5, -_DIFFERENCE, _DIFFERENCE)
            runs = self._curve(model, np.vstack([places, places + np.diag(steps)]))
            by_parameter.append(share * (runs[1:] - runs[0]) / steps[:, None])
            by_share.append(runs[:1])
        return np.vstack([*by_parameter, *by_share]).T

    def _curves(self, models: Sequence[BaseModel], places: Sequence[Floats]) -> Floats:
        return np.array([self._curve(m, at) for m, at in zip(models, places, strict=True)])

    def _curve(self, model: BaseModel, places: Floats) -> Floats:
        found = forces(model, self._u, model.values(places), self._band)
        bounded = np.fmax(np.fmin(found, 100), -100)  # NaN becomes a large error
        return np.asarray(self._emphasis * bounded)


def _ends(models: Sequence[BaseModel]) -> list[int]:
    return list(accumulate(len(model.parameters) for model in models))
