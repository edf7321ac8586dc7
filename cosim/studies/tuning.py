"""`plantloop.tune`: the settings at which a metric is least."""

import contextlib
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import optimize
from scipy.stats import qmc

from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, SimulationError, listing
from plantloop.master.collector import Progress
from plantloop.names import split_owner
from plantloop.results.rows import Floats
from plantloop.scenario import Scenario
from plantloop.scenario_file import load
from plantloop.studies.batch import Outcome
from plantloop.studies.cases import Cases
from plantloop.studies.engine import Pool
from plantloop.studies.files import Needs
from plantloop.studies.goal import Goal
from plantloop.studies.summary import spelt
from plantloop.studies.table import (
    Columns,
    check_outputs,
    frame_of,
    metric_names,
    one_line,
    protect,
    write_table,
)
from plantloop.studies.values import Distribution, is_distribution, values_of

if TYPE_CHECKING:
    import pandas

MOST_RUNS = 100_000
_FEWEST_RUNS = 10
_RUNS_A_SETTING = 100
_GLOBAL_SHARE = 0.7  # of the runs; the rest refine the best
_LOGARITHMIC_RATIO = 100
_MARGIN = 1e-7  # by which refining aims inside the limits, as it ends a little outside its aim


@dataclass(frozen=True)
class Tuned:
    """The best settings that were tried.

    Attributes
    ----------
    settings, metrics
        The values, and what the scenario gives with them.
    before
        The metrics of the scenario as it was given; empty if that fails.
    scenario
        The scenario with the settings applied.
    """

    settings: dict[str, Any]
    metrics: dict[str, float]
    before: dict[str, float]
    scenario: Scenario
    notes: Sequence[str]
    columns: Columns

    @property
    def frame(self) -> pandas.DataFrame:
        """All that was tried, in order, as `sweep` gives it."""
        return frame_of([self.columns])

    def __repr__(self) -> str:
        return f"Tuned: {spelt(self.settings)} gives {spelt(self.metrics)}"


def tune(
    scenario: Scenario | str | Path,
    vary: Mapping[str, Any],
    minimise: str,
    *,
    limits: Iterable[str] = (),
    runs: int | None = None,
    output: str | Path | None = None,
    report: str | Path | None = None,
    freeze: Iterable[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    send: Sequence[str | Path] = (),
    timeout: float | None = None,
    progress: Progress = lambda doing, share: None,
) -> Tuned:
    """Minimise a metric by differential evolution, and refine the best by COBYQA.

    Parameters
    ----------
    vary
        For each name that `--set` takes: `(low, high)`, or a text as `--vary` takes it. A positive
        range of two decades or more is searched on a logarithmic scale.
    minimise
        One of the scenario's metrics.
    limits
        Texts such as "effort <= 2" or "margin >= 0.5".
    runs
        The most to spend; by default 100, and 100 more for each name.
    output, report
        A `.csv` or `.parquet` file for all that was tried, and an HTML file.
    freeze, jobs, scheduler, send, timeout
        As for `sweep`.

    Raises
    ------
    SimulationError
        If nothing that was tried keeps the limits. The files are written all the same.

    Examples
    --------
    >>> plantloop.tune("tank.toml", {"control.R": (0.01, 100)}, "error", limits=["peak <= 2"])
    """
    scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
    check_outputs((output, (".csv", ".parquet")), (report, ()))
    goal, space = Goal(scenario, minimise, limits), _Space(scenario, vary)
    metric_names(scenario, space.names)
    runs = _RUNS_A_SETTING * (len(vary) + 1) if runs is None else runs
    if not _FEWEST_RUNS <= runs <= MOST_RUNS:
        raise InputError(f"Tuning takes from {_FEWEST_RUNS} to {MOST_RUNS:,} runs, not {runs:,}.")
    engine: Any = {"jobs": jobs, "scheduler": scheduler, "send": send, "timeout": timeout}
    with Pool(scenario, freeze=freeze, **engine) as pool:
        protect([scenario.file, *Needs(pool.study, send).files], output, report)
        progress("Preparing", 0.0)
        notes = list(pool.check([space.case(np.full(len(vary), at)) for at in (0.5, 0.1, 0.9)]))
        (before,) = pool.run([{}])
        search = _Search(pool, goal, space, runs, progress)
        try:
            search.explore(np.random.default_rng(scenario.seed))
            search.refine()
        except (KeyboardInterrupt, SimulationError) as stop:
            if search.trials:
                stop.add_note(f"The best so far is {spelt(search.best().case)}.")
            raise
        finally:
            if output and search.trials:
                write_table(Path(output), [search.columns()])
    best, columns = search.best(), search.columns()
    failure = _failure(goal, best)
    notes += [] if failure else space.notes(best.shares)
    if report:
        from plantloop.studies.sweep_report import write_sweep_report

        found = f"The least {minimise}, {best.outcome.metrics.get(minimise, math.nan):.6g}, is at "
        within = "".join(f", with {limit.text}" for limit in goal.limits)
        verdict = failure or f"{found}{spelt(best.case)}{within}."
        write_sweep_report(Path(report), scenario, lambda: [columns], [*vary], [verdict, *notes])
    if failure:
        raise SimulationError(f"{scenario.title}: {failure}")
    tuned = pool.study.scenario_of(best.case)
    return Tuned(best.case, best.outcome.metrics, before.metrics, tuned, notes, columns)


@dataclass(frozen=True)
class _Trial:
    shares: Floats
    case: dict[str, Any]
    outcome: Outcome


def _failure(goal: Goal, best: _Trial) -> str | None:
    outcome = best.outcome
    if not outcome.ok:
        return f"No run gave a value; at {spelt(best.case)}: {one_line(outcome.status)}"
    if math.isnan(outcome.metrics[goal.metric]):
        return f"{goal.metric} is undefined in every run. Widen the ranges, or run for longer."
    if broken := goal.broken(outcome):
        reached = spelt({limit.metric: outcome.metrics[limit.metric] for limit in broken})
        return (
            f"Nothing that was tried keeps {listing(limit.text for limit in broken)}. "
            f"The nearest is {spelt(best.case)}, with {reached}. Widen the ranges or the limits."
        )
    return None


class _Space:
    """The settings as a unit cube: each side is the share of the way through a range or a list."""

    def __init__(self, scenario: Scenario, vary: Mapping[str, Any]) -> None:
        if not vary:
            raise InputError("Nothing varies. Give a range, as --vary control.R=0.01:100.")
        self.names, self._scenario = list(vary), scenario
        self._sides = []
        for name, given in vary.items():
            with blaming(f"Cannot vary {name!r}"):
                self._sides.append(_side(given, scenario.folder))
        self.continuous = np.array([is_distribution(side) for side in self._sides])

    def case(self, shares: Floats) -> dict[str, Any]:
        # Ten digits print short, so what is shown repeats the run exactly.
        values = (
            float(f"{side.ppf(share):.10g}")
            if is_distribution(side)
            else side[min(int(share * len(side)), len(side) - 1)]
            for side, share in zip(self._sides, np.clip(shares, 0, 1), strict=True)
        )
        return dict(zip(self.names, values, strict=True))

    def start(self) -> Floats:
        """Return where the scenario's own values lie; the middle for those that it lacks."""
        shares = np.full(len(self.names), 0.5)
        for place, (name, side) in enumerate(zip(self.names, self._sides, strict=True)):
            value = _given(self._scenario, name)
            if isinstance(side, Distribution) and isinstance(value, int | float):
                with contextlib.suppress(ValueError):  # it is outside the range
                    miss = lambda share, s=side, v=value: s.ppf(share) - v  # noqa: E731
                    shares[place] = optimize.brentq(miss, 0, 1, xtol=1e-15)
        return shares

    def notes(self, shares: Floats) -> list[str]:
        at_edge = self.continuous & (np.minimum(shares, 1 - shares) < 1e-3)
        names = [name for name, edge in zip(self.names, at_edge, strict=True) if edge]
        return [f"{name} is at the end of its range; a wider one may do better." for name in names]


def _side(given: Any, folder: Path) -> Any:
    pair = isinstance(given, tuple | list) and len(given) == 2
    if pair and all(isinstance(end, Real) and not isinstance(end, bool) for end in given):
        given = f"{float(given[0])!r}:{float(given[1])!r}"
        if "n" in given:
            raise InputError("Both ends of its range must be finite.")
    side = values_of(given, folder, intervals=True)
    plain = isinstance(side, Distribution) and ":" in str(given) and isinstance(given, str)
    if plain and 0 < _LOGARITHMIC_RATIO * side.first <= side.second:
        return Distribution("loguniform", side.first, side.second)
    return side


def _given(scenario: Scenario, name: str) -> Any:
    owner, rest = split_owner(name, scenario.components)
    keys = scenario.components[owner].keys_given() if owner else {}
    head, _, tail = rest.partition(".")
    if isinstance(keys.get(head), Mapping):
        return keys[head].get(tail)
    return keys.get("parameters", {}).get(rest, keys.get(rest))


class _Spent(Exception):
    """All the runs are used up."""


class _Search:
    """Remembers each run, as the optimisers ask for the metric and the limits separately."""

    def __init__(self, pool: Pool, goal: Goal, space: _Space, runs: int, tell: Progress) -> None:
        self._pool, self._goal, self._space, self._runs, self._tell = pool, goal, space, runs, tell
        self.trials: dict[str, _Trial] = {}

    def best(self) -> _Trial:
        return min(self.trials.values(), key=lambda trial: self._goal.rank(trial.outcome))

    def columns(self) -> Columns:
        trials, names = self.trials.values(), self._space.names
        cases = Cases([{name: [trial.case[name] for trial in trials] for name in names}])
        return {
            **{name: cases.column(name, range(len(trials))) for name in names},
            **{
                name: [trial.outcome.metrics.get(name, math.nan) for trial in trials]
                for name in self._pool.study.scenario.metrics
            },
            "status": [one_line(trial.outcome.status) for trial in trials],
        }

    def explore(self, rng: np.random.Generator) -> None:
        """Each generation runs side by side. Its size does not depend on the workers."""
        sides = len(self._space.names)
        runs = int(self._runs * (_GLOBAL_SHARE if self._space.continuous.any() else 1))
        size = max(5, min(10 * sides, runs // 10))
        first = qmc.LatinHypercube(sides, seed=rng).random(size)
        first[0] = self._space.start()
        self._scores(first.T)
        limits = optimize.NonlinearConstraint(lambda x: self._scores(x)[1:], -np.inf, 0)
        with self._optimising():
            optimize.differential_evolution(
                lambda x: self._scores(x)[0],
                [(0, 1)] * sides,
                constraints=[limits] if self._goal.limits else (),
                init=first,
                maxiter=runs // size - 1,
                tol=0,
                polish=False,
                vectorized=True,
                updating="deferred",
                seed=rng,
            )

    def refine(self) -> None:
        best, free = self.best(), self._space.continuous
        first = self._goal.scores(best.outcome)
        if not free.any() or not np.isfinite(first).all():
            return

        def scores(x: Floats) -> Floats:
            shares = best.shares.copy()
            shares[free] = x
            return self._scores(shares)

        limits = optimize.NonlinearConstraint(lambda x: scores(x)[1:], -np.inf, -_MARGIN)
        options: Any = {"initial_tr_radius": 0.05, "final_tr_radius": 1e-6}
        with self._optimising():
            optimize.minimize(
                lambda x: scores(x)[0] / (abs(first[0]) or 1.0),
                best.shares[free],
                method="COBYQA",
                bounds=[(0, 1)] * int(free.sum()),
                constraints=[limits] if self._goal.limits else (),
                options=options,
            )

    @staticmethod
    @contextlib.contextmanager
    def _optimising() -> Any:
        # Failed runs score infinity, of which the optimisers' statistics would warn.
        with contextlib.suppress(_Spent), warnings.catch_warnings(action="ignore"):
            yield

    def _scores(self, points: Floats) -> Floats:
        """Score one point, or each column of many."""
        columns = points.reshape(len(points), -1).T
        cases = [self._space.case(shares) for shares in columns]
        fresh = {
            repr(case): (shares.copy(), case)
            for shares, case in zip(columns, cases, strict=True)
            if repr(case) not in self.trials
        }
        if len(self.trials) + len(fresh) > self._runs:
            raise _Spent
        if fresh:
            outcomes = self._pool.run([case for _, case in fresh.values()])
            for (key, (shares, case)), outcome in zip(fresh.items(), outcomes, strict=True):
                self.trials[key] = _Trial(shares, case, outcome)
            self._tell(f"{len(self.trials):,} runs", len(self.trials) / self._runs)
        scores = np.array([self._goal.scores(self.trials[repr(case)].outcome) for case in cases])
        return scores.T.reshape(1 + len(self._goal.limits), *points.shape[1:])
