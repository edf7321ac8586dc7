"""Calibration from a table alone: screening, surrogate, sensitivity and a linear posterior."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from plantloop.control.calibration.collinearity import Screening, screen
from plantloop.control.calibration.extras import require
from plantloop.control.calibration.linear import calibrate_averages, calibrate_linear
from plantloop.control.calibration.log import Log, LogSettings, counted, read_log, usual_step
from plantloop.control.calibration.matrix import is_constant, matrix_of
from plantloop.control.calibration.outcome import Calibration, Prediction, part
from plantloop.control.calibration.ridge import baseline
from plantloop.control.calibration.sampling import Sampling
from plantloop.control.calibration.scores import Scores, guideline_14, score
from plantloop.control.calibration.sensitivity import Sobol, sobol
from plantloop.control.calibration.surrogate import (
    FEWEST_ROWS,
    SurrogateFit,
    Training,
    fit_surrogate,
)
from plantloop.control.keys import NameList
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, listing, suggestion
from plantloop.settings import Interval, Number
from plantloop.tables.grid import Source

MOST_INPUTS = 200
_ROWS_AN_INPUT = 2
_PUBLISHED = {
    **{"hidden": (50,) * 10, "members": 1, "linear": False, "learning_rate": 1e-3},
    **{"errors": "independent", "noise_scale": 5.0},
}


class TableSettings(LogSettings, Training, Sampling):
    """The keys of `LogSettings`, `Training` and `Sampling`, and these.

    Parameters
    ----------
    inputs, ignore
        The columns to take, by default all, and those to leave out. `*` matches anything.
    vif
        The highest variance inflation factor that an input may have; `inf` keeps all.
    top
        How many inputs, by total Sobol index, go on to the posterior.
    reading
        What the posterior is of: the "slopes" of a linear relation, or the inputs' "averages".
    priors, noise_scale, standardise
        As for `calibrate_linear`.
    published
        Start from the published settings: one network of 10 × 50 ReLU units with no linear part,
        independent errors and HalfCauchy(5).
    """

    inputs: NameList | None = None
    ignore: NameList | None = None
    vif: Annotated[float, Field(ge=1)] = 10.0
    sobol_samples: int = 1024
    top: Annotated[int, Field(ge=1)] = 6
    reading: Literal["slopes", "averages"] = "slopes"
    priors: dict[str, tuple[Number, Interval]] = Field(default_factory=dict)
    noise_scale: Interval | None = None
    standardise: bool = False
    published: bool = False


@dataclass(frozen=True, eq=False)
class TableCalibration(Calibration):
    """What `calibrate_table` found. `left_out` has the columns that were unfit, and why."""

    settings: TableSettings
    left_out: Mapping[str, str]
    screening: Screening
    fit: SurrogateFit
    sobol: Sobol
    unscreened: Scores  # of the linear baseline, with the dropped inputs too

    @property
    def limits(self) -> tuple[float, float]:
        """Those of ASHRAE Guideline 14 on CV(RMSE) and |NMBE|, in percent."""
        return guideline_14(usual_step(self.log.time))

    @property
    def notes(self) -> list[str]:
        notes = super().notes
        if not self.log.timed:
            notes.append(
                "Found no time column, so the rows count as evenly spaced and in order. "
                "If there is one, name it as 'time'."
            )
        if self.left_out:
            causes = listing(f"{name} ({why})" for name, why in self.left_out.items())
            notes.append(f"Left out {counted(len(self.left_out), 'column')}: {causes}.")
        if any(name.startswith("rho") for name in self.posterior.priors.names[len(self.top) :]):
            notes.append("The errors are autocorrelated, and modelled as AR(1).")
        return notes

    @property
    def top(self) -> list[str]:
        """The inputs that went on to the posterior."""
        return self.sobol.top(self.settings.top)

    @property
    def warnings(self) -> list[str]:
        scores, found = self.fit.scores, []
        if not scores.meets(self.limits):
            found.append(
                f"The surrogate misses the limits of ASHRAE Guideline 14, CV(RMSE) "
                f"{self.limits[0]:g} % and NMBE ±{self.limits[1]:g} %, so doubt its ranking too."
            )
        elif scores.r2 < 0.5:
            found.append("The surrogate explains under half of the variance, so doubt its ranking.")
        if self.fit.baseline.rmse < 0.98 * scores.rmse:
            found.append("The linear baseline predicts better than the surrogate does.")
        if self.unscreened.rmse < 0.8 * min(scores.rmse, self.fit.baseline.rmse):
            found.append(
                "Screening dropped inputs that predict the target. For a virtual sensor, keep "
                "them with vif=inf, or choose the 'inputs'."
            )
        if self.fit.measured.min() < 0 < self.fit.measured.max():
            found.append("The target changes sign, so CV(RMSE) and NMBE say little. Go by R².")
        if self.settings.split == "random":
            found.append("Rows held out at random have neighbours in training: the scores flatter.")
        leaders = [name for name, (best, _) in self.sobol.ranks.items() if best == 1]
        if len(leaders) > 1:
            found.append(f"The members differ on the leading input: {listing(leaders)}.")
        return [*found, *super().warnings]

    def figures(self) -> dict[str, Any]:
        return {
            **super().figures(),
            "dropped": list(self.screening.dropped),
            "vif": self.screening.kept,
            **asdict(self.fit.scores),
            "meets_limits": self.fit.scores.meets(self.limits),
            "baseline": asdict(self.fit.baseline),
            "baseline_unscreened": asdict(self.unscreened),
            "sobol_total": self.sobol.total,
            "sobol_first": self.sobol.first,
            "sobol_second": [[*pair, index] for pair, index in self.sobol.second.items()],
            "sobol_spread": self.sobol.spread,
            "top": self.top,
            "columns_left_out": self.left_out,
        }

    def save(self, path: str | Path) -> None:
        """Write the surrogate, for a scenario's `virtual_sensor`."""
        self.fit.surrogate.save(path)

    def report(self, path: str | Path) -> None:
        """Write one HTML file that needs no network."""
        from plantloop.control.calibration.report import table_report

        table_report(self, Path(path))


def calibrate_table(
    data: Source,
    target: str,
    *,
    progress: Callable[[str, float], None] = lambda *_: None,
    **keys: Any,
) -> TableCalibration:
    """Find which columns of a log explain `target`, how well, and how surely.

    `data` is a file, a data frame or columns by name, and `keys` are those of `TableSettings`.
    """
    settings = TableSettings(**keys)
    if settings.published:
        settings = TableSettings(**{**_PUBLISHED, **keys})
    log = read_log(data, **part(settings, LogSettings))
    target = log.named(target)
    log, names, left_out = _usable(log, target, settings)
    require("torch", "SALib", "nutpie", "arviz")
    with blaming(log.label):
        everything = {name: log.columns[name] for name in names}
        screening = screen(everything, settings.vif)
        inputs, y = {name: log.columns[name] for name in screening.kept}, log.columns[target]
        time = log.time if log.timed else None
        progress("Training the surrogate", 0.1)
        training = part(settings, Training)
        fit = fit_surrogate(inputs, y, time=time, name=target, units=log.units, **training)
        progress("Finding Sobol indices", 0.6)
        bounds = {name: (values.min(), values.max()) for name, values in inputs.items()}
        indices = sobol(fit.surrogate.ensemble.each, bounds, settings.sobol_samples, settings.seed)
        progress("Sampling the posterior", 0.8)
        top = {name: inputs[name] for name in indices.top(settings.top)}
        priors = {name: p for name, p in settings.priors.items() if name in (*top, "intercept")}
        options = part(settings, Sampling)
        options |= {"priors": priors, "noise_scale": settings.noise_scale, "time": time}
        if settings.reading == "averages":
            posterior = calibrate_averages(top, **options)
        else:
            posterior = calibrate_linear(top, y, standardise=settings.standardise, **options)
    title = f"{target} from {log.name}"
    interval, every = fit.surrogate.interval(fit.held_out), np.ones(len(y), np.bool_)
    found = Prediction(target, log.units.get(target), log.time, y, fit.held_out, *interval, every)
    unscreened = score(y, baseline(matrix_of(everything)[1], y, fit.dealt))
    return TableCalibration(
        title, log, posterior, [found], settings, left_out, screening, fit, indices, unscreened
    )


def _usable(
    log: Log, target: str, settings: TableSettings
) -> tuple[Log, list[str], dict[str, str]]:
    """Return the complete rows, the inputs, and why other columns are none."""
    log = log.keeping(~np.isnan(log.column(target)), "no target")
    _check_rows(log, target, 0)
    asked = log.matching(settings.inputs or ("*",))
    ignored = log.matching(settings.ignore or ())
    for name in settings.priors.keys() - {*asked, "intercept"}:
        raise InputError(f"{name!r} has a prior, but is no input. {suggestion(name, asked)}")
    for name in set(map(log.named, settings.inputs or ())) & log.unusable.keys():
        log.column(name)
    asked = [name for name in asked if name not in (target, *ignored)]
    left_out = {name: log.unusable[name] for name in asked if name in log.unusable}
    left_out = {name: why for name, why in left_out.items() if why != "it is the time"}
    missing = {name: np.isnan(log.columns[name]) for name in asked if name in log.columns}
    for name in [n for n in missing if _is_idle(log.columns[n][~missing[n]])]:
        left_out[name] = "it is empty" if missing.pop(name).all() else "it is constant"
    while missing and np.any(list(missing.values()), axis=0).mean() > 0.5:
        worst = max(missing, key=lambda name: missing[name].sum())
        left_out[worst] = f"it lacks {100 * missing.pop(worst).mean():.0f} % of its cells"
    if missing:
        log = log.keeping(~np.any(list(missing.values()), axis=0), "a missing input")
    _check_rows(log, target, len(missing))
    for name in missing:
        if is_constant(log.columns[name]):
            left_out[name] = "it is constant"
        elif np.array_equal(log.columns[name], log.columns[target]):
            left_out[name] = "it is a copy of the target"
    names = [name for name in missing if name not in left_out]
    if not names:
        causes = listing(f"{name} ({why})" for name, why in left_out.items()) or "none"
        raise InputError(f"{log.label} has no usable input for {target!r}. Left out: {causes}.")
    if len(names) > MOST_INPUTS:
        raise InputError(f"{log.label} has {len(names)} inputs. Name up to {MOST_INPUTS} 'inputs'.")
    return log, names, left_out


def _is_idle(values: Any) -> bool:
    return not len(values) or is_constant(values)


def _check_rows(log: Log, target: str, inputs: int) -> None:
    y, needed = log.columns[target], max(FEWEST_ROWS, _ROWS_AN_INPUT * inputs)
    if len(y) < needed:
        lost = "".join(f", {count} with {why}" for why, count in log.lost.items())
        raise InputError(
            f"{log.label} has too few rows: {len(y)} usable of {log.rows_read}{lost}. It takes at "
            f"least {needed}. Give a longer log{', or name fewer inputs' * (needed > FEWEST_ROWS)}."
        )
    if is_constant(y):
        raise InputError(
            f"{log.label}: the target {target!r} is constant, at {y[0]:g}, so there is nothing to "
            "explain. Name another, or give a log in which it varies."
        )
