"""A scenario, a log and a `[calibrate]` table, checked against each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from plantloop.components import ModelComponent, Values, dotted
from plantloop.control.calibration.feeding import fed
from plantloop.control.calibration.log import Log, LogSettings, in_seconds
from plantloop.control.calibration.matrix import Array, is_constant
from plantloop.control.calibration.priors import Prior, Priors, prior_of
from plantloop.control.calibration.sampling import Sampling
from plantloop.faults import blaming
from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError
from plantloop.fmu.units import conversion
from plantloop.model import start_assignment
from plantloop.scenario import Scenario
from plantloop.settings import Interval, Number
from plantloop.system import System
from plantloop.system.nodes import ModelNode
from plantloop.tables.grid import Source
from plantloop.timing import Grid

MOST_PARAMETERS = 30
_FEWEST_ROWS = 8
# A solver's error changes erratically with the parameters, and a posterior would feel that.
_TOLERANCE = 1e-8
_EXAMPLE = """[calibrate]
measured = { "plant.T" = "T_room" }
parameters = { "plant.C" = [1e7, 1e8] }"""


class ModelSettings(LogSettings, Sampling):
    """The keys of a scenario's `[calibrate]` table: those of `LogSettings`, `Sampling`, and these.

    Parameters
    ----------
    measured
        For each signal, the log's column.
    parameters
        For each parameter of a model, a range or a named distribution.
    data
        The log, unless another is given.
    hold_out, fit_for
        The share of the rows, at the end, that only scores the result; or how long the fit is.
    method
        The model's own "gradients", a "surrogate" of real runs, or "auto".
    starts
        How many searches for the best fit there are.
    """

    measured: Annotated[dict[str, str], BeforeValidator(lambda keys: dotted(keys))]
    parameters: Values
    data: Path | None = None
    hold_out: Annotated[Number, Field(ge=0, le=0.9)] = 0.25
    fit_for: Annotated[Interval, BeforeValidator(in_seconds)] | None = None
    method: Literal["auto", "gradients", "surrogate"] = "auto"
    starts: Annotated[int, Field(ge=1, le=64)] = 4
    noise_scale: Interval | None = None
    draws: Annotated[int, Field(ge=4, le=1_000_000)] = 1000
    tune: Annotated[int, Field(ge=1, le=1_000_000)] = 400

    def priors(self) -> dict[str, Prior]:
        # `parameters` is flat, so the keys of a distribution have joined its parameter's name.
        given = dict(self.parameters)
        for name in [key.rpartition(".")[0] for key in given if key.endswith(".distribution")]:
            own = [key for key in given if key.rpartition(".")[0] == name]
            given[name] = {key.rpartition(".")[2]: given.pop(key) for key in own}
        priors = {}
        for name in sorted(given, key=self._place):
            with blaming(f"The prior of {name!r}"):
                priors[name] = prior_of(given[name])
        return priors

    def _place(self, name: str) -> int:
        return next(i for i, key in enumerate(self.parameters) if f"{key}.".startswith(f"{name}."))


@dataclass(frozen=True, eq=False)
class Series:
    """One measured signal, in its own unit. The first `fitted` rows are fitted."""

    signal: str
    unit: str | None
    time: Array
    values: Array
    fitted: int


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows are those of all the series, one series after the other."""

    scenario: Scenario
    grid: Grid
    settings: ModelSettings
    log: Log
    series: list[Series]
    priors: Priors
    nominal: Array  # the scenario's own values, as z

    @cached_property
    def fitted(self) -> NDArray[np.bool_]:
        return np.concatenate([np.arange(len(s.time)) < s.fitted for s in self.series])

    @cached_property
    def measured(self) -> Array:
        """At the fitted rows."""
        return np.concatenate([s.values[: s.fitted] for s in self.series])

    @cached_property
    def spread(self) -> Array:
        """At each fitted row, the SD of its series."""
        return np.concatenate([np.full(s.fitted, s.values[: s.fitted].std()) for s in self.series])

    def split(self, fitted: Array) -> list[Array]:
        """Share out the fitted rows, along the first axis."""
        return np.split(fitted, np.cumsum([s.fitted for s in self.series])[:-1])

    def case(self, z: Array) -> dict[str, float]:
        return dict(zip(self.priors.names, self.priors.values(z).tolist(), strict=True))


def settings_of(scenario: Scenario, keys: Mapping[str, Any]) -> ModelSettings:
    keys = {"seed": scenario.seed, **scenario.calibrate, **keys}
    if not (keys.get("measured") and keys.get("parameters")):
        raise InputError(f"Say what is measured and what to calibrate, as in:\n\n{_EXAMPLE}")
    with blaming("[calibrate]"):
        return ModelSettings(**keys)


def prepared(
    scenario: Scenario, data: Source | None, settings: ModelSettings
) -> tuple[Scenario, Log]:
    """Return the scenario as it is run, and the log in its time."""
    scenario, log = fed(scenario, data, settings.data, settings)
    components = {
        name: given.replace(tolerance=_TOLERANCE)
        if isinstance(given, ModelComponent) and given.tolerance is None
        else given
        for name, given in scenario.components.items()
    }
    return scenario.replace(components=components, metrics={}, record_interval=None), log


def problem_of(system: System, log: Log, settings: ModelSettings) -> Problem:
    given = settings.priors()
    if len(given) > MOST_PARAMETERS:
        raise InputError(f"{len(given)} parameters are too many. Name up to {MOST_PARAMETERS}.")
    checked = {name: _checked(system, name, prior) for name, prior in given.items()}
    priors = Priors({name: prior for name, (prior, _) in checked.items()})
    measured = {signal: log.named(header) for signal, header in settings.measured.items()}
    present = [~np.isnan(log.column(column)) for column in measured.values()]
    log = _within(log.keeping(np.any(present, axis=0), "no measurement"), system.grid)
    if len(log.time) < _FEWEST_ROWS:
        raise InputError(f"{log.label} has too few rows with a measurement: {len(log.time)}.")
    if settings.fit_for:
        end = log.time[0] + settings.fit_for - system.grid.slack
    else:
        end = log.time[round((1 - settings.hold_out) * len(log.time)) - 1]
    needed = max(_FEWEST_ROWS, 2 * len(priors) // len(present))
    series = [_series(system, log, *pair, end, needed) for pair in measured.items()]
    nominal = priors.z_of([value for _, value in checked.values()])
    return Problem(system.scenario, system.grid, settings, log, series, priors, nominal)


def _checked(system: System, name: str, prior: Prior) -> tuple[Prior, float]:
    """Return the prior within the parameter's limits, and the scenario's value."""
    with blaming(f"Cannot calibrate {name!r}"):
        node, rest = system.owner(name)
        if not isinstance(node, ModelNode):
            raise InputError(f"{node.name} is no model. Name a parameter of one.")
        model = node.model
        variable, index = model.description.elements[model.names.expand([rest])[0]]
        if not variable.type.startswith("Float"):
            raise InputError(f"It is not real, but of the type {variable.type}.")
        low = -np.inf if variable.minimum is None else variable.minimum
        high = np.inf if variable.maximum is None else variable.maximum
        prior = prior.within(low, high)
        start_assignment(model.description, rest, prior.a, model.values)
        return prior, float(model.start_of(variable)[index])


def _within(log: Log, grid: Grid) -> Log:
    """A stop that names a table is cut to a whole step, so the last row may lie just past it."""
    outside = (log.time < grid.start - grid.slack) | (log.time >= grid.stop + grid.step)
    if outside.any():
        raise InputError(
            f"{log.label} has data outside the simulated time: its rows run from "
            f"{log.time[0]:.12g} to {log.time[-1]:.12g} s, and the scenario from {grid.start:.12g} "
            f"to {grid.stop:.12g} s. Change 'start' or 'stop', or cut the log."
        )
    return log.keeping(log.time <= grid.stop + grid.slack, "a time past the last step")


def _series(system: System, log: Log, name: str, column: str, end: float, needed: int) -> Series:
    with blaming(f"The measured signal {name!r}"):
        port, *more = system.ports(name)
        if more:
            raise InputError(f"It is an array. Name one element, such as {str(port)!r}.")
        signal = system.column(port)
        if signal.kind == "text":
            raise InputError("It is text.")
        own = Unit(log.units[column]) if column in log.units else None
        factor, offset = conversion(own, signal.unit, signal.relative)
    present = ~np.isnan(log.column(column))
    time, values = log.time[present], factor * log.column(column)[present] + offset
    fitted = int((time <= end).sum())
    if fitted < needed:
        raise InputError(
            f"{log.label} has too few rows of {column!r}: {fitted} to fit, and it takes at least "
            f"{needed}. Give a longer log, or hold out less."
        )
    if is_constant(values[:fitted]):
        raise InputError(f"{log.label}: {column!r} is constant, so nothing can be learnt from it.")
    return Series(signal.name, signal.unit.name if signal.unit else None, time, values, fitted)
