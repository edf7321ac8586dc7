"""The No-U-Turn sampler, by nutpie."""

from typing import Annotated

import numpy as np
from pydantic import Field

from plantloop.control.calibration.density import Density
from plantloop.control.calibration.errors import Choice
from plantloop.control.calibration.extras import library
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.posterior import Posterior
from plantloop.fmu.errors import SimulationError
from plantloop.settings import Number, Settings

_STATISTICS = ("diverging", "energy", "n_steps", "step_size")
_START_SPREAD = 1.5  # standard deviations: R-hat needs chains that begin apart
_MOST_DEPTH = 8
# A wall counts as a rejection, which no smaller step avoids, and it cuts trajectories short.
_WALLED_ACCEPT, _WALLED_STRIDE = 0.75, 3


class Sampling(Settings):
    """How the posterior is sampled.

    Parameters
    ----------
    draws, tune
        Of each chain: the draws that are kept, and those before them that tune the sampler.
    errors
        "independent", "ar1", or "auto": AR(1) where the residuals are autocorrelated.
    """

    draws: Annotated[int, Field(ge=4, le=1_000_000)] = 3000
    tune: Annotated[int, Field(ge=1, le=1_000_000)] = 1000
    chains: Annotated[int, Field(ge=2, le=64)] = 4
    target_accept: Annotated[Number, Field(gt=0, lt=1)] = 0.9
    errors: Choice = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0


def sample(density: Density, settings: Sampling) -> Posterior:
    """Sample a density. Chains start around its centre."""
    size, walled = len(density.centre), density.unwarp is not None
    stride = _WALLED_STRIDE if walled else 1
    random, evaluate = np.random.default_rng(settings.seed), density.evaluator()

    def start(_: int) -> Array:
        u = _START_SPREAD * random.standard_normal(size)
        lowest = evaluate(np.zeros(size))[0] - 2 * _START_SPREAD**2 * size
        while evaluate(u)[0] < lowest:  # off a curved ridge, or where the model fails
            u /= 2
        return u

    model = library("nutpie.compiled_pyfunc").from_pyfunc(
        size,
        density.evaluator,
        lambda *_: lambda u: {"u": u},
        [np.dtype(float)],
        [(size,)],
        ["u"],
        make_initial_point_fn=start,
    )
    # The chains would only fight over Python's lock, so they run in turn. Called to block, nutpie
    # would answer Ctrl-C with the draws so far, as if they were all.
    sampler = library("nutpie").sample(
        model,
        draws=stride * settings.draws,
        tune=settings.tune,
        chains=settings.chains,
        target_accept=settings.target_accept * (_WALLED_ACCEPT if walled else 1),
        seed=settings.seed,
        maxdepth=_MOST_DEPTH,
        cores=1,
        save_warmup=False,
        progress_bar=False,
        blocking=False,
        # Between walls there may be no slope, from which it would guess an endless width.
        adaptation="draw_diag" if walled else "diag",
        store_divergences=walled,
    )
    try:
        trace = sampler.wait()
    except RuntimeError as error:
        raise SimulationError(f"The sampler failed: {error}") from error
    except KeyboardInterrupt:
        sampler.cancel()
        raise
    kept = trace.isel(draw=slice(None, None, stride))
    statistics = {name: kept.sample_stats[name].to_numpy() for name in _STATISTICS}
    if walled:  # a trajectory that met a wall has no end point, and is no fault of the integrator
        statistics["diverging"] = np.isfinite(
            kept.sample_stats["divergence_end"].to_numpy()[..., 0]
        )
    return Posterior(density.priors, density.z(kept.posterior["u"].to_numpy()), statistics)
