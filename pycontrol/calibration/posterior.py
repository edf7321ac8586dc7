"""Draws from a posterior, and whether they can be trusted."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.control.calibration.extras import library
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.priors import Priors
from plantloop.fmu.errors import listing
from plantloop.fmu.storage import atomic
from plantloop.results.output import check_destination

MOST_R_HAT = 1.05
FEWEST_EFFECTIVE = 100
MOST_DIVERGENT = 0.02  # share of the draws
_MOST_WIDTH = 0.5  # of the prior's, for a parameter that is identified
_LEAST_OWN = 0.3  # share of its SD that the unidentified ones do not explain


@dataclass(frozen=True)
class Estimate:
    """One parameter. `low` to `high` is the central 90 % interval; `ess` is the bulk one."""

    mean: float
    sd: float
    low: float
    high: float
    r_hat: float
    ess: float
    identified: bool


@dataclass(frozen=True, eq=False)
class Posterior:
    """`posterior[name]` is an `Estimate`, and `draws[name]` an array [chain, draw]."""

    priors: Priors
    z: Array  # [chain, draw, parameter]
    statistics: Mapping[str, NDArray[Any]]

    def __getitem__(self, name: str) -> Estimate:
        return self.estimates[name]

    @cached_property
    def draws(self) -> dict[str, Array]:
        values = np.moveaxis(self.priors.values(self.z), -1, 0)
        return dict(zip(self.priors.names, values, strict=True))

    @cached_property
    def prior_draws(self) -> dict[str, Array]:
        """As many draws from each prior."""
        values = self.priors.values(np.random.default_rng(0).standard_normal(self.z.shape))
        return dict(zip(self.priors.names, np.moveaxis(values, -1, 0), strict=True))

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {
            name: Estimate(
                float(draws.mean()),
                float(draws.std(ddof=1)),
                float(np.quantile(draws, 0.05)),
                float(np.quantile(draws, 0.95)),
                *_diagnose(draws),
                identified=bool(identified),
            )
            for (name, draws), identified in zip(self.draws.items(), self._identified, strict=True)
        }

    @property
    def _identified(self) -> NDArray[np.bool_]:
        """A parameter is not if it stays wide, or is narrow only thanks to a wide one's prior."""
        z = self.z.reshape(-1, len(self.priors))
        found = z.std(axis=0) < _MOST_WIDTH
        wide = ~found
        # A trade-off that bends in z is still straight in the ranks.
        for each in (z - z.mean(axis=0), z.argsort(axis=0).argsort(axis=0) - (len(z) - 1) / 2):
            own = each - each[:, wide] @ np.linalg.lstsq(each[:, wide], each)[0]
            found &= own.std(axis=0) > _LEAST_OWN * each.std(axis=0)
        return np.asarray(found)

    @property
    def divergent(self) -> float:
        """The share of draws whose trajectory diverged."""
        return float(self.statistics["diverging"].mean())

    @cached_property
    def failure(self) -> str | None:
        """Why the chains have not converged, if they have not."""
        estimates = self.estimates.items()
        apart = [name for name, each in estimates if not each.r_hat <= MOST_R_HAT]
        slow = [name for name, each in estimates if not each.ess >= FEWEST_EFFECTIVE]
        causes = [f"R-hat is above {MOST_R_HAT} for {listing(apart)}"] if apart else []
        if slow:
            causes.append(f"there are under {FEWEST_EFFECTIVE} effective draws of {listing(slow)}")
        if self.divergent > MOST_DIVERGENT:
            causes.append(f"{100 * self.divergent:.0f} % of the draws diverged")
        if not causes:
            return None
        return (
            f"The chains have not converged: {'; '.join(causes)}. Raise 'draws', 'tune' or "
            "'target_accept'; or narrow the priors, if several sets of values fit alike."
        )

    @property
    def converged(self) -> bool:
        return self.failure is None

    def to_arviz(self) -> Any:
        """Return ArviZ's DataTree with the posterior, the prior and the sampler's record."""
        groups = {"posterior": self.draws, "prior": self.prior_draws}
        # netCDF takes no slash in a name, and "chain" and "draw" are the axes.
        named = {
            group: {
                name.replace("/", "_") + "_" * (name in ("chain", "draw")): values
                for name, values in draws.items()
            }
            for group, draws in groups.items()
        }
        return library("arviz").from_dict({**named, "sample_stats": dict(self.statistics)})

    def save(self, path: str | Path) -> None:
        """Write `to_arviz` as a netCDF file, which `arviz.from_netcdf` reads."""
        check_destination(Path(path))
        with atomic(Path(path).resolve()) as draft:
            self.to_arviz().to_netcdf(str(draft))


def _diagnose(draws: Array) -> tuple[float, float]:
    """Return the rank-normalised split R-hat and the bulk effective sample size."""
    statistics = library("arviz_stats.base").array_stats
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a still chain is NaN
        return float(statistics.rhat(draws)), float(statistics.ess(draws))
