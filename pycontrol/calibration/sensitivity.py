"""Sobol indices, by SALib."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plantloop.control.calibration.extras import library
from plantloop.control.calibration.matrix import Array
from plantloop.fmu.errors import InputError

MOST_FOR_PAIRS = 50  # inputs
_MOST_NUMBERS = 100_000_000


@dataclass(frozen=True)
class Sobol:
    """Shares of the output's variance, with the inputs independent and uniform in their ranges.

    `total` is in falling order. `spread` is the lowest and highest total index, and `ranks` the
    best and worst place, among the members of an ensemble.
    """

    total: dict[str, float]
    first: dict[str, float]
    second: dict[tuple[str, str], float]
    spread: dict[str, tuple[float, float]]
    ranks: dict[str, tuple[int, int]]

    def top(self, count: int = 6) -> list[str]:
        return list(self.total)[:count]


def sobol(
    function: Callable[[Array], ArrayLike],
    bounds: Mapping[str, tuple[float, float]],
    samples: int = 8192,
    seed: int = 0,
) -> Sobol:
    """Estimate the indices to second order from N(2D + 2) points of Saltelli's design.

    Parameters
    ----------
    function
        Maps [points, inputs] to [points], or to [members, points] for an ensemble.
    bounds
        The range of each input, in the function's order.
    samples
        N, a power of two. Past 50 inputs, pairs are left out.
    """
    names, size = list(bounds), len(bounds)
    pairs = size <= MOST_FOR_PAIRS
    if samples < 2 or samples & (samples - 1):
        raise InputError(f"The Sobol samples must be a power of two, as 1024 is, not {samples}.")
    if samples * size * (size * (1 + pairs) + 2) > _MOST_NUMBERS:
        raise InputError(f"{samples:,} Sobol samples of {size} inputs are too many. Take fewer.")
    if not names or not all(low < high for low, high in bounds.values()):
        raise InputError("Give each input a range (low, high), with the lower bound first.")
    problem = {"num_vars": size, "names": names, "bounds": [list(b) for b in bounds.values()]}
    design = library("SALib.sample.sobol").sample
    points = design(problem, samples, calc_second_order=pairs, seed=seed)
    outputs = np.atleast_2d(np.asarray(function(points), dtype=float))
    if outputs.shape[1:] != (len(points),) or not np.isfinite(outputs).all():
        raise InputError(f"The function must give a finite number for each of {len(points)} rows.")
    whole = _analyse(problem, outputs.mean(axis=0), pairs)
    # Of each group of points, the first D + 1 and the last are the design without pairs.
    singles = outputs.reshape(len(outputs), samples, -1)[:, :, [*range(size + 1), -1]]
    members = np.array([_analyse(problem, member.ravel(), False)["ST"] for member in singles])
    places = (-members).argsort(axis=1).argsort(axis=1) + 1
    order = np.argsort(-whole["ST"], kind="stable")
    second = {
        (names[i], names[j]): float(whole["S2"][i, j])
        for i, j in combinations(range(size * pairs), 2)
    }
    return Sobol(
        total={names[i]: float(whole["ST"][i]) for i in order},
        first={names[i]: float(whole["S1"][i]) for i in order},
        second=dict(sorted(second.items(), key=lambda pair: -pair[1])),
        spread={names[i]: (float(members[:, i].min()), float(members[:, i].max())) for i in order},
        ranks={names[i]: (int(places[:, i].min()), int(places[:, i].max())) for i in order},
    )


def _analyse(problem: dict[str, Any], outputs: Array, pairs: bool) -> dict[str, Array]:
    size = problem["num_vars"]
    if not np.ptp(outputs):
        return {"ST": np.zeros(size), "S1": np.zeros(size), "S2": np.zeros((size, size))}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its confidence intervals, which are not used
        analyse = library("SALib.analyze.sobol").analyze
        return dict(analyse(problem, outputs, calc_second_order=pairs, num_resamples=2, seed=1))
