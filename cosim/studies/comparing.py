"""`plantloop.compare`: a few runs side by side, or against a reference."""

import functools
import math
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plantloop.fmu.errors import InputError, listing
from plantloop.master.collector import Progress
from plantloop.names import split_owner
from plantloop.recipe import Recipe
from plantloop.results.result import Result
from plantloop.running import RunFailed, run
from plantloop.scenario import Scenario
from plantloop.scenario_file import load
from plantloop.studies.batch import OK, Study
from plantloop.studies.cases import as_text, cases_of
from plantloop.studies.files import Needs
from plantloop.studies.reference import Deviation, Reference, result_from
from plantloop.studies.table import Columns, check_outputs, one_line, protect, write_table

if TYPE_CHECKING:
    import pandas

MOST_RUNS = 30
RESULT_FILES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")
Entry = Scenario | Result | str | Path


@dataclass
class Comparison:
    """Runs side by side, each under its name.

    Attributes
    ----------
    statuses
        "ok", or the cause of failure.
    results
        A failed run has the rows up to its failure, or is missing if there are none.
    deviations
        From the reference: one for each run and column.
    """

    statuses: dict[str, str] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)
    deviations: list[Deviation] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reference: Reference | None = None
    signals: Sequence[str] = ()

    @property
    def ok(self) -> bool:
        """Whether each run came to its end, and kept within the tolerance of the reference."""
        return set(self.statuses.values()) == {OK} and all(each.ok for each in self.deviations)

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        """By metric, then by run; NaN where a run failed or lacks the metric."""
        known = {n: r.metrics for n, r in self.results.items() if self.statuses[n] == OK}
        names = dict.fromkeys(name for result in self.results.values() for name in result.metrics)
        return {
            name: {each: known.get(each, {}).get(name, math.nan) for each in self.statuses}
            for name in names
        }

    @property
    def frame(self) -> pandas.DataFrame:
        """One row a run: its metrics and its `status`."""
        import pandas

        return pandas.DataFrame(dict(self.columns())).set_index("run")

    def columns(self) -> Columns:
        metrics = {name: list(values.values()) for name, values in self.metrics.items()}
        statuses = dict(self.statuses)
        for each in self.deviations:
            if not each.ok and statuses[each.run] == OK:
                statuses[each.run] = f"{each.signal} is off the reference at t = {each.time:g}."
        return {"run": list(statuses), **metrics, "status": list(statuses.values())}

    def report(self, path: str | Path) -> None:
        """Write one HTML file with the table and overlaid plots."""
        from plantloop.studies.compare_report import write_comparison_report

        write_comparison_report(self, Path(path))

    def __repr__(self) -> str:
        return "\n".join([self.frame.to_string(), *self.notes])


def compare(
    runs: Entry | Iterable[Entry] | Mapping[str, Entry],
    vary: Mapping[str, Any] | None = None,
    *,
    freeze: Iterable[str] = (),
    reference: Any = None,
    atol: float | None = None,
    rtol: float | None = None,
    signals: Sequence[str] = (),
    output: str | Path | None = None,
    report: str | Path | None = None,
    keep: bool = True,
    timeout: float | None = None,
    progress: Progress = lambda doing, share: None,
) -> Comparison:
    """Run some scenarios, all with the seed of the first, and set them side by side.

    Parameters
    ----------
    runs
        Scenarios, their files, results or result files; as a mapping, with names of your own.
    vary
        As for `sweep`. Each scenario runs with each combination.
    freeze
        Controllers that keep their design while `vary` changes the plant.
    reference
        A table of signals over time, which each run must follow.
    atol, rtol
        A signal may be off by `atol` plus `rtol` times the largest magnitude in the reference's
        column. With neither, `rtol` is 1e-6.
    signals
        Those to plot, or the columns of the reference to check; by default, all.
    output, report
        A `.csv` or `.parquet` file for the table, and an HTML file.
    keep
        Whether to hold the rows, even if no report or reference needs them.

    Examples
    --------
    >>> plantloop.compare(["pid.toml", "lqr.toml"], report="both.html").frame
    >>> assert plantloop.compare("lqr.toml", reference="golden.csv", atol=1e-4).ok
    """
    check_outputs((output, (".csv", ".parquet")), (report, ()))
    if reference is None and (atol, rtol) != (None, None):
        raise InputError("A tolerance needs something to hold to. Add --reference FILE.")
    signals = [signals] if isinstance(signals, str) else signals
    comparison, named = Comparison(signals=signals), _named(runs)
    if reference is not None:
        comparison.reference = Reference.read(reference, signals, atol, rtol)
    entries = {name: _opened(entry) for name, entry in named.items()}
    entries = dict(_variants(entries, vary, freeze, comparison.notes))
    scenarios = [each for each in entries.values() if isinstance(each, Scenario)]
    read = (file for each in scenarios for file in [each.file, *Needs(Study(each)).files])
    protect([reference, *named.values(), *read], output, report)
    keep = keep or bool(report) or reference is not None
    for place, (name, entry) in enumerate(entries.items()):
        tell = functools.partial(_tell, progress, name, place, len(entries))
        if isinstance(entry, Scenario):
            entry = _recording(entry, comparison)
        _add(comparison, name, entry, keep=keep, timeout=timeout, progress=tell)
    comparison.notes += [*_differences(comparison.results), *_notes(comparison.results)]
    if output:
        write_table(Path(output), [comparison.columns()])
    if report:
        comparison.report(report)
    return comparison


def is_result_file(entry: object) -> bool:
    return isinstance(entry, str | Path) and Path(entry).suffix.lower() in RESULT_FILES


def names_for(entries: Sequence[Entry]) -> list[str]:
    """Name each by its file's stem, or by as much more as tells them apart."""
    files = [_file_or_title(each) for each in entries]
    titles = [_title(each) for each in entries]
    paths = [str(each) for each in files]
    stems = [Path(each).stem if isinstance(each, Path) else each for each in files]
    for names in (stems, titles, [str(Path(*Path(p).parts[-2:])) for p in paths], paths):
        if len(set(names)) == len(names):
            return names
    return [f"{stem} ({number})" for number, stem in enumerate(stems, 1)]


def _file_or_title(entry: Entry) -> Path | str:
    if isinstance(entry, Scenario):
        return entry.file or entry.title
    return entry.info.title if isinstance(entry, Result) else Path(entry)


def _title(entry: Entry) -> str:
    if isinstance(entry, str | Path):
        return Path(entry).name
    return entry.title if isinstance(entry, Scenario) else entry.info.title


def _named(runs: Entry | Iterable[Entry] | Mapping[str, Entry]) -> dict[str, Entry]:
    if isinstance(runs, Mapping):
        named = {str(name): entry for name, entry in runs.items()}
    else:
        entries = [runs] if isinstance(runs, Entry) else list(runs)
        named = dict(zip(names_for(entries), entries, strict=True))
    if not named:
        raise InputError("There is nothing to compare. Give at least one scenario.")
    return named


def _opened(entry: Entry) -> Scenario | Result:
    if isinstance(entry, Scenario | Result):
        return entry
    return result_from(entry, str(entry)) if is_result_file(entry) else load(entry)


def designed(scenarios: Sequence[Scenario], freeze: Iterable[str]) -> list[list[str]]:
    """Say which of the controllers to freeze each scenario has. One that none has is refused."""
    freeze = [freeze] if isinstance(freeze, str) else list(freeze)
    own = [[n for n in freeze if isinstance(s.components.get(n), Recipe)] for s in scenarios]
    if scenarios and (unknown := set(freeze).difference(*own)):
        scenarios[0].override(freeze=sorted(unknown))
    return own


def _variants(
    entries: Mapping[str, Scenario | Result],
    vary: Mapping[str, Any] | None,
    freeze: Iterable[str],
    notes: list[str],
) -> Iterator[tuple[str, Scenario | Result]]:
    scenarios = {name: each for name, each in entries.items() if isinstance(each, Scenario)}
    frozen = dict(zip(scenarios, designed(list(scenarios.values()), freeze), strict=True))
    if vary and not scenarios:
        raise InputError("Only a scenario can be varied, and no result.")
    first = next(iter(scenarios.values()), None)
    cases = cases_of(first, vary) if first and vary else [{}]
    if (count := len(entries) + len(scenarios) * (len(cases) - 1)) > MOST_RUNS:
        raise InputError(f"That makes {count:,} runs; a comparison has at most {MOST_RUNS}. Sweep.")
    if first and len({each.seed for each in scenarios.values()}) > 1 and "seed" not in cases[0]:
        notes.append(f"All ran with the seed of the first, {first.seed}, to meet the same noise.")
    for name, entry in entries.items():
        if first is None or isinstance(entry, Result):
            yield name, entry
            continue
        study = Study(entry.replace(seed=first.seed), (*frozen[name], *entry.frozen))
        for case in cases:
            values = [f"{key}={as_text(value)}" for key, value in case.items()]
            parts = [name] * (len(entries) > 1 or not case) + values
            yield ", ".join(parts), study.scenario_of(case)


def _recording(scenario: Scenario, comparison: Comparison) -> Scenario:
    """Have it record what is asked for too, since that may be any variable of a model."""
    names = comparison.reference.names if comparison.reference else comparison.signals
    own = (n for n in names if scenario.lone or split_owner(n, scenario.components)[0])
    return scenario.replace(record=(*scenario.record, *own))


def _add(comparison: Comparison, name: str, entry: Scenario | Result, **options: Any) -> None:
    result: Result | None
    try:
        result = entry if isinstance(entry, Result) else run(entry, isolate=True, **options)
        failure = result.info.failure
    except RunFailed as error:
        result, failure = error.result, str(error)
    comparison.statuses[name] = one_line(failure or OK).removeprefix(f"{_title(entry)}: ")
    if result is None:
        return
    if taken := {"run", "status"} & result.metrics.keys():
        raise InputError(f"The table has a column {taken.pop()!r} already. Rename that metric.")
    comparison.results[name] = result
    if comparison.reference and not failure:
        comparison.deviations += comparison.reference.deviations(name, result)


def _tell(progress: Progress, name: str, place: int, count: int, doing: str, share: float) -> None:
    progress(f"{name}: {doing}", (place + share) / count)


def _differences(results: Mapping[str, Result]) -> Iterator[str]:
    """Point out what makes a comparison unfair."""
    runs = [result for result in results.values() if result.info.scenario]
    sources = [_sources(result) for result in runs]
    names = dict.fromkeys(name for each in sources for name in each)
    if unlike := [n for n in names if any(each.get(n) != sources[0].get(n) for each in sources)]:
        yield f"The runs do not all have the same {listing(unlike)}."
    for metric in dict.fromkeys(name for result in runs for name in result.formulas):
        formulas = {r.formulas[metric].replace(" ", "") for r in runs if metric in r.formulas}
        if len(formulas) > 1:
            yield f"The metric {metric} is not defined alike in all runs."


def _sources(result: Result) -> dict[str, Any]:
    """Return the run's span, and what defines each table and source."""
    info, keys = result.info, tomllib.loads(result.info.scenario)
    fed = {split_owner(target, keys["components"])[0] for _, target in info.connections}
    found = {"start and stop": (keys.get("start", 0), keys["stop"])}
    for each in info.components:
        if each.kind in ("table", "block") and each.name not in fed:
            given = keys["components"][each.name]
            content = info.files.get(str(given.get("table")))
            found[each.name] = ({**given, "table": None}, content) if content else (given, None)
    return found


def _notes(results: Mapping[str, Result]) -> Iterator[str]:
    """Yield each note once, with the runs that have it unless all do."""
    for note in dict.fromkeys(note for result in results.values() for note in result.info.notes):
        names = [name for name, result in results.items() if note in result.info.notes]
        yield note if len(names) == len(results) else f"{'; '.join(names)}: {note}"
