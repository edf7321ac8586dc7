"""Calibration of a model's parameters: screening, the best fit, and the posterior."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from plantloop.components import ModelComponent
from plantloop.control.calibration.checking import GOOD_MATCH, Checked, check
from plantloop.control.calibration.equations import NoGradients, equations_of
from plantloop.control.calibration.extras import require
from plantloop.control.calibration.fitting import Fit, best_fit
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.outcome import Calibration, Prediction
from plantloop.control.calibration.problem import Problem, prepared, problem_of, settings_of
from plantloop.control.calibration.response import sample_response
from plantloop.control.calibration.ridges import sample_along_ridges
from plantloop.control.calibration.runs import Runs
from plantloop.control.calibration.survey import effects, ranked, spread_over, survey
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, SimulationError, listing
from plantloop.parameter_sets import own_set, write_parameter_set
from plantloop.scenario import Scenario
from plantloop.scenario_file import load
from plantloop.system import System, resolve
from plantloop.system.system import locate_component
from plantloop.tables.grid import Source

_CHEAP_POINTS = 256
_WORST_MATCH = 1.0
_APART = 6.0  # posterior SDs
_EDGE = 2.2  # prior SDs
_NINETY = 1.6449  # SDs to either side


@dataclass(frozen=True, eq=False)
class ModelCalibration(Calibration):
    """What `calibrate_model` found."""

    problem: Problem
    best_z: Array
    effects: Mapping[str, float]  # of one prior SD, in SDs of the measurements
    method: str  # "gradients" or "surrogate"
    why: str  # the model's own gradients did not serve
    runs: int  # real ones
    failing: float  # share of the runs over the prior
    fit: Fit
    rivals: list[Array]
    checked: Checked

    @cached_property
    def best(self) -> dict[str, float]:
        """The best fit, which `save` writes."""
        return self.problem.case(self.best_z)

    @property
    def failure(self) -> str | None:
        if (mismatch := self.checked.mismatch) > _WORST_MATCH:
            return (
                f"The surrogate has not converged: its log-likelihood is {mismatch:.2g} off that "
                "of real runs. Fix a parameter or narrow the priors. If the model's results jump "
                "as a parameter changes, tighten its solver."
            )
        z = self.posterior.z[:, :, : len(self.best)]
        for rival in self.rivals:
            if (np.abs(rival - z.mean(axis=(0, 1))) > _APART * z.std(axis=(0, 1))).any():
                values = listing(f"{n} = {v:.4g}" for n, v in self.problem.case(rival).items())
                return (
                    f"The chains have not converged: they miss other values that fit as well, "
                    f"{values}. The parameters are not identified. Narrow the priors to one set."
                )
        return super().failure

    @property
    def notes(self) -> list[str]:
        how = "Sampled with the model's own gradients"
        if self.method == "surrogate":
            how = "Sampled on a surrogate of real runs" + f", since {self.why}" * bool(self.why)
        check = (
            f"Real runs at {len(self.checked.points)} draws agree within "
            f"{self.checked.mismatch:.2g} in log-likelihood; {self.runs:,} ran in all."
        )
        return [*super().notes, f"{how}. {check}", *self._errors_in_words()]

    def _errors_in_words(self) -> Iterator[str]:
        for series, errors in zip(self.problem.series, self.fit.errors, strict=True):
            if errors.correlated:
                yield f"The errors of {series.signal} are autocorrelated, and modelled as AR(1)."
            elif errors.weight < 1:
                yield (
                    f"The errors of {series.signal} are autocorrelated, but an AR(1) fit follows "
                    "the log worse. So the best fit is that of least squares, and in the "
                    f"posterior its {series.fitted:,} rows count as "
                    f"{errors.weight * series.fitted:,.0f} independent ones."
                )

    @property
    def warnings(self) -> list[str]:
        found = []
        for each in self.predictions:
            if each.fitted_scores.r2 < 0:
                found.append(
                    f"The model follows {each.name} worse than a constant does. Check the units, "
                    "the inputs, the start values and the ranges, or raise 'starts'."
                )
            elif each.held_out.any() and each.coverage < 0.7:
                found.append(
                    f"Only {100 * each.coverage:.0f} % of the held-out {each.name} lie in the 90 % "
                    "interval. The model lacks something that happens there."
                )
        if not any(each.held_out.any() for each in self.predictions):
            found.append("No rows are held out, so the scores flatter.")
        if edge := [n for n, z in zip(self.best, self.best_z, strict=True) if abs(z) > _EDGE]:
            found.append(f"At the edge of the prior: {listing(edge)}. Widen it, if it may be.")
        if idle := [name for name, effect in self.effects.items() if not effect]:
            found.append(f"No effect on what is measured, so left as they are: {listing(idle)}.")
        for share, where in ((self.failing, "prior"), (self.checked.failing, "posterior")):
            if share:
                found.append(f"The model fails in {100 * share:.0f} % of runs over the {where}.")
        if GOOD_MATCH < self.checked.mismatch <= _WORST_MATCH:
            off = f"{self.checked.mismatch:.1f}"
            found.append(f"The surrogate is rough: the posterior may be {off} of its SD off.")
        return [*found, *super().warnings]

    def figures(self) -> dict[str, Any]:
        return {
            **super().figures(),
            "best": self.best,
            "effects": self.effects,
            "fitted": {each.name: asdict(each.fitted_scores) for each in self.predictions},
            "held_out": {
                each.name: {**asdict(each.scores), "coverage": each.coverage}
                for each in self.predictions
                if each.held_out.any()
            },
            "method": self.method,
            "mismatch": self.checked.mismatch,
            "runs": self.runs,
        }

    def save(self, path: str | Path) -> None:
        """Write `best` as a parameter set, with the other values of any set that the model had."""
        if self.failure:
            raise SimulationError(f"{path} was not written. {self.failure}")
        scenario, tables = self.problem.scenario, dict[str, dict[str, Any]]()
        for name, value in self.best.items():
            owner, rest = locate_component(name, scenario)
            given = scenario.components[owner]
            assert isinstance(given, ModelComponent)
            table = tables.setdefault(owner, own_set(owner, given, scenario.folder))
            if self.effects[name]:
                table[rest] = value
        write_parameter_set(Path(path), tables)

    def report(self, path: str | Path) -> None:
        """Write one HTML file that needs no network."""
        from plantloop.control.calibration.report import model_report

        model_report(self, Path(path))


def calibrate_model(
    scenario: Scenario | str | Path,
    data: Source | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = None,
    progress: Callable[[str, float], None] = lambda *_: None,
    **keys: Any,
) -> ModelCalibration:
    """Find the parameters with which a scenario follows a log, and how sure they are.

    `keys` are those of `ModelSettings`, and override the scenario's `[calibrate]` table. `jobs`,
    `scheduler` and `timeout` are those of the `Pool` that makes the real runs.
    """
    scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
    with blaming(scenario.title):
        settings = settings_of(scenario, keys)
        scenario, log = prepared(scenario, data, settings)
    progress("Opening the scenario", 0.0)
    with resolve(scenario) as system, blaming(scenario.title):
        problem = problem_of(system, log, settings)
        require("nutpie", "arviz")
        with Runs(problem, jobs=jobs, scheduler=scheduler, timeout=timeout) as runs:
            return _calibrate(system, problem, runs, progress)


def _calibrate(
    system: System, problem: Problem, runs: Runs, progress: Callable[[str, float], None]
) -> ModelCalibration:
    settings, equations, why = problem.settings, None, ""
    progress("Screening the parameters", 0.1)
    found = candidates = survey(runs)
    if settings.method != "surrogate":
        try:
            equations = equations_of(system, problem, found)
        except NoGradients as cause:
            if settings.method == "gradients":
                raise InputError(f'There are no gradients, as {cause}. Use "auto".') from None
            why = str(cause)
    sizes = effects(problem, equations or runs, found)
    moving = np.flatnonzero(list(sizes.values())).tolist()
    if equations:
        points = spread_over(problem, max(_CHEAP_POINTS, 8 * settings.starts))
        candidates = ranked(problem, points, equations(points))

    progress("Finding the best fit", 0.25)
    starts = candidates.points[: settings.starts]
    fit, best, rivals = best_fit(problem, equations or runs, starts, moving)
    if equations:
        progress("Sampling the posterior", 0.5)
        density = equations.density(fit)
        posterior = sample_along_ridges(density, settings)
        checked = check(posterior, density.centre, fit, equations, runs)
        if not checked.mismatch <= GOOD_MATCH:
            equations, why = None, "real runs differ from the equations near the best fit"
    if not equations:
        checked = sample_response(fit, runs, moving, lambda doing: progress(doing, 0.6))
    return ModelCalibration(
        title=f"{problem.scenario.title} on {problem.log.name}",
        log=problem.log,
        posterior=checked.posterior,
        predictions=list(_predictions(problem, best, checked, runs)),
        problem=problem,
        best_z=best,
        effects=sizes,
        method="gradients" if equations else "surrogate",
        why=why,
        runs=runs.count,
        failing=found.failing,
        fit=fit,
        rivals=rivals,
        checked=checked,
    )


def _predictions(problem: Problem, z: Array, checked: Checked, runs: Runs) -> Iterator[Prediction]:
    """Simulate the best fit. Its interval adds the noise to the spread of the draws' runs."""
    best = runs.whole(z[None])[0]
    if np.isnan(best).any():
        raise SimulationError(f"The model fails at the best fit: {runs.cause}")
    ends = np.cumsum([len(series.time) for series in problem.series])[:-1]
    doubts = np.split(((checked.signals - best) ** 2).mean(axis=0), ends)
    noises = (checked.noise[:, :, 0] ** 2 / (1 - checked.noise[:, :, 1] ** 2)).T
    for series, own, doubt, noise in zip(
        problem.series, np.split(best, ends), doubts, noises, strict=True
    ):
        half = _NINETY * np.sqrt(doubt + np.median(noise))
        held_out = np.arange(len(own)) >= series.fitted
        yield Prediction(
            series.signal,
            series.unit,
            series.time,
            series.values,
            own,
            own - half,
            own + half,
            held_out,
        )
