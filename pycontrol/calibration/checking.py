"""Checking a posterior against real runs, which also give its predictions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plantloop.control.calibration.errors import split_values
from plantloop.control.calibration.fitting import Fit
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.posterior import Posterior
from plantloop.control.calibration.runs import Runs
from plantloop.fmu.errors import SimulationError

GOOD_MATCH = 0.25  # reweighting by the real runs would keep 94 % of the draws' worth
_DRAWS = 64


@dataclass(frozen=True, eq=False)
class Checked:
    """A posterior, and real runs at some of its draws."""

    posterior: Posterior
    peak: Array  # z of the model's parameters
    points: Array  # the draws that ran, likewise
    signals: Array  # [points, rows], with the held-out rows
    noise: Array  # [points, series, (σ, ρ)]
    mismatch: float  # SD of the error of log p: about how many SDs the posterior may be off
    failing: float  # share of the draws


def check(
    posterior: Posterior, peak: Array, fit: Fit, stand_in: Callable[[Array], Array], runs: Runs
) -> Checked:
    """Compare the likelihood that was sampled, of `stand_in`, with that of the scenario itself."""
    problem, count = fit.problem, len(fit.z)
    draws = posterior.z.reshape(-1, posterior.z.shape[-1])
    draws = draws[np.linspace(0, len(draws) - 1, _DRAWS).astype(int)]
    signals = runs.whole(draws[:, :count])
    ran = np.isfinite(signals).all(axis=1)
    if ran.sum() < _DRAWS / 4:
        raise SimulationError(
            f"The model fails at {_DRAWS - ran.sum()} of {_DRAWS} draws from the posterior, so the "
            f"best fit lies where it stops working. One cause: {runs.cause}"
        )
    draws, signals = draws[ran], signals[ran]
    noise = [
        [e.unpack(own) for e, own in zip(fit.errors, split_values(fit.errors, values), strict=True)]
        for values in posterior.priors.values(draws)[:, count:]
    ]

    def log_p(found: Array) -> Array:
        pairs = zip(found - problem.measured, noise, strict=True)
        return np.array([-(fit.whiten(*pair) ** 2).sum() / 2 for pair in pairs])

    points = draws[:, :count]
    mismatch = float(np.std(log_p(signals[:, problem.fitted]) - log_p(stand_in(points))))
    failing = float(1 - ran.mean())
    return Checked(posterior, peak[:count], points, signals, np.array(noise), mismatch, failing)
