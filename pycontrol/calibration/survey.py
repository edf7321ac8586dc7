"""A first look over the priors: where the model runs, and which parameters move it."""

from dataclasses import dataclass

import numpy as np

from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.problem import Problem
from plantloop.control.calibration.runs import Runs, Simulator
from plantloop.fmu.errors import InputError, listing

_MOST_FAILING = 1 / 3
_BASE_POINTS = 6
_NO_EFFECT = 1e-5  # of the measurements' SD


@dataclass(frozen=True, eq=False)
class Survey:
    """The points that ran, nearest to the log first, and the signals there."""

    points: Array
    signals: Array
    failing: float  # share of the points tried


def spread_over(problem: Problem, count: int) -> Array:
    """Return the scenario's own values, and at least `count` points of Sobol's sequence."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    sequence = qmc.Sobol(len(problem.priors), seed=problem.settings.seed)
    points = ndtri(sequence.random_base2((count - 1).bit_length()))
    return np.vstack([problem.nominal, np.clip(points, -3, 3)])


def ranked(problem: Problem, points: Array, signals: Array) -> Survey:
    with np.errstate(all="ignore"):
        squares = problem.split(((signals - problem.measured) ** 2).T)
        misses = sum(len(each) * np.log(each.mean(axis=0) + 1e-300) for each in squares)
    order = np.argsort(misses)[: int(np.isfinite(misses).sum())]
    return Survey(points[order], signals[order], 1 - len(order) / len(points))


def survey(runs: Runs) -> Survey:
    """Run the model all over the priors, and refuse them if it fails over much of them."""
    problem = runs.problem
    points = spread_over(problem, max(32, 8 * problem.settings.starts))
    signals = runs(points)
    found = ranked(problem, points, signals)
    if found.failing > _MOST_FAILING:
        failed = np.isnan(signals).any(axis=1)
        raise InputError(
            f"The model fails over much of the prior: in {failed.sum()} of {len(points)} runs"
            f"{_where(problem, points, failed)}. Narrow the ranges to where it runs. "
            f"One cause: {runs.cause}"
        )
    return found


def _where(problem: Problem, points: Array, failed: np.typing.NDArray[np.bool_]) -> str:
    """Name the limit on one parameter that best tells the failed runs from the others."""
    guesses = [
        (np.mean((sign * values >= sign * limit) == failed), f"{name} is {limit:.3g} or {word}")
        for name, values in zip(problem.priors.names, problem.priors.values(points).T, strict=True)
        for limit in values
        for sign, word in ((1, "more"), (-1, "less"))
    ]
    right, text = max(guesses)
    return f", mostly where {text}" if right > max(0.85, failed.mean()) else ""


def effects(problem: Problem, simulate: Simulator, found: Survey) -> dict[str, float]:
    """Return Morris's μ* for each parameter, from steps of one prior SD towards the middle.

    An effect is the RMS change of the measured signals, in SDs of their measurements. One that is
    no more than rounding is zero.
    """
    count, changes = len(problem.priors), []
    places = np.linspace(0, len(found.points) - 1, _BASE_POINTS).astype(int)
    for z in found.points[places]:
        moved = simulate(np.vstack([z, z - np.copysign(np.eye(count), z)]))
        with np.errstate(all="ignore"):
            changes.append(np.sqrt((((moved[1:] - moved[0]) / problem.spread) ** 2).mean(axis=1)))
    # A parameter whose every step fails certainly matters.
    sizes = np.ma.masked_invalid(changes).mean(axis=0).filled(np.inf)
    if (sizes < _NO_EFFECT).all():
        raise InputError(
            f"No parameter has any effect on {listing(s.signal for s in problem.series)}. "
            "Are the model's inputs connected, and are these the right signals?"
        )
    return dict(zip(problem.priors.names, (sizes * (sizes >= _NO_EFFECT)).tolist(), strict=True))
