"""`plantloop.sweep`: one row for each of many runs."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plantloop.fmu.errors import InputError, SimulationError
from plantloop.master.collector import Progress
from plantloop.scenario import Scenario
from plantloop.scenario_file import load
from plantloop.studies.batch import Study
from plantloop.studies.cases import Cases, cases_of
from plantloop.studies.engine import Pool
from plantloop.studies.files import Needs, Watch, fingerprint
from plantloop.studies.journal import Journal
from plantloop.studies.local import cores
from plantloop.studies.summary import Summary, spelt
from plantloop.studies.table import (
    Columns,
    check_outputs,
    frame_of,
    metric_names,
    one_line,
    protect,
    write_parquet,
    write_table,
)

if TYPE_CHECKING:
    import pandas

_NOTHING_MEASURED = "The scenario has no [metrics]. Define some, or add --trajectories FILE."


@dataclass(frozen=True)
class Swept:
    """A sweep whose cases have all run."""

    study: Study
    cases: Cases
    journal: Journal
    notes: Sequence[str]
    seconds: float

    def blocks(self) -> Iterator[Columns]:
        """Yield the table: the varied values, the metrics and the status."""
        for block in self.journal.blocks():
            lines = {status: one_line(status) for status in set(block.statuses)}
            yield {
                **{name: self.cases.column(name, block.numbers) for name in self.cases.values},
                **dict(zip(self.journal.metrics, block.metrics.T.tolist(), strict=True)),
                "status": [lines[status] for status in block.statuses],
            }

    def summary(self) -> Summary:
        return Summary(self.blocks(), list(self.cases.values), self.journal.metrics)


def sweep(
    scenario: Scenario | str | Path,
    vary: Mapping[str, Any] | None = None,
    *,
    cases: Any = None,
    samples: int | None = None,
    sampler: str = "sobol",
    output: str | Path | None = None,
    trajectories: str | Path | None = None,
    signals: Sequence[str] = (),
    report: str | Path | None = None,
    freeze: Iterable[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    send: Sequence[str | Path] = (),
    timeout: float | None = None,
    progress: Progress = lambda doing, share: None,
    tell: Callable[[str], None] = lambda sentence: None,
) -> pandas.DataFrame:
    """Run a scenario for many values, and return one row a run: values, metrics and `status`.

    Parameters
    ----------
    vary
        For each name that `--set` takes, or a component whose model is to be swapped: a list, a
        text as `--vary` takes it, or a SciPy distribution. All combinations are run.
    cases
        A file, a data frame or a list of mappings, with one case a row.
    samples, sampler
        How many points to draw of the distributions together; "sobol", "lhs" or "random".
    output
        A `.csv` or `.parquet` file for the table. With any file to write, an interrupted sweep
        resumes.
    trajectories, signals
        A `.parquet` file for the signals of all runs; by default those that the scenario records.
    report
        An HTML file.
    freeze, jobs, scheduler, send, timeout
        As for `Pool`.
    progress
        Called now and then with a few words and the share of the cases that are done.
    tell
        Called with a sentence when an earlier, interrupted sweep is found.

    Examples
    --------
    >>> runs = plantloop.sweep("tank.toml", {"plant.area": [1, 2, 3], "seed": range(10)})
    >>> runs.groupby("plant.area")["worst"].max()
    """
    with swept(**locals()) as done:
        return frame_of(done.blocks())


@contextlib.contextmanager
def swept(
    scenario: Scenario | str | Path,
    vary: Mapping[str, Any] | None,
    *,
    cases: Any,
    samples: int | None,
    sampler: str,
    output: str | Path | None,
    trajectories: str | Path | None,
    signals: Sequence[str],
    report: str | Path | None,
    jobs: int | None,
    progress: Progress,
    tell: Callable[[str], None],
    **engine: Any,
) -> Iterator[Swept]:
    """Run a sweep and write its files, without ever holding all its rows."""
    began = time.perf_counter()
    scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
    check_outputs((output, (".csv", ".parquet")), (trajectories, (".parquet",)), (report, ()))
    if signals and not trajectories:
        raise InputError("Signals need a file to go to. Add --trajectories runs.parquet.")
    every = cases_of(scenario, vary or {}, cases, samples, sampler)
    metrics = metric_names(scenario, every.values)
    recorded = (signals or scenario.record) if trajectories else ()
    jobs = min(cores() if jobs is None else jobs, len(every))
    with Pool(scenario, signals=recorded, jobs=jobs, **engine) as pool:
        needs = Needs(pool.study, engine["send"])
        needs.add_cases(every.with_texts())
        protect([*needs.files, scenario.file, cases], output, trajectories, report)
        # A cluster works on copies, so the originals may change meanwhile.
        watch = Watch(() if engine["scheduler"] else needs.files)
        mark = fingerprint(pool.study, needs, every.values)
        progress("Preparing", 0.0)
        notes = list(pool.check(every))
        notes += [] if metrics or trajectories else [_NOTHING_MEASURED]
        beside = output or trajectories or report
        journal, finished = Journal(Path(beside) if beside else None, mark, metrics), False
        try:
            notes += _run(pool, every, journal, watch, progress, tell)
            pool.close()
            done = Swept(pool.study, every, journal, notes, time.perf_counter() - began)
            _write(done, output, trajectories, report)
            finished = True
            yield done
        except (KeyboardInterrupt, SimulationError) as stop:
            if journal.path and not finished and (kept := len(journal)):
                stop.add_note(f"{kept:,} of {len(every):,} cases are kept. Repeat it to go on.")
            raise
        finally:
            journal.close(finished)


def _run(
    pool: Pool,
    cases: Cases,
    journal: Journal,
    watch: Watch,
    progress: Progress,
    tell: Callable[[str], None],
) -> list[str]:
    """Fill the journal, and return a note on the runs that had something to say."""
    missing, remarks = journal.missing(len(cases)), 0
    first: list[tuple[int, Sequence[str]]] = []
    done, failed = len(cases) - len(missing), 0
    if done:
        tell(f"Resuming: {done:,} of {len(cases):,} cases are done already.")
    elif journal.outdated:
        tell("The scenario or the cases have changed since the interrupted sweep. Starting anew.")
    for outcomes in pool.batches(cases, missing):
        if file := watch.changed():
            raise SimulationError(
                f"{file} changed during the sweep, which stopped so as not to mix two versions. "
                "Its rows count only if you restore that file."
            )
        journal.add(outcomes)
        done += len(outcomes)
        failed += sum(not outcome.ok for _, outcome in outcomes)
        failures = f", {failed:,} failed" if failed else ""
        progress(f"{done:,} of {len(cases):,} cases{failures}", done / len(cases))
        noted = [(number, outcome.notes) for number, outcome in outcomes if outcome.notes]
        remarks, first = remarks + len(noted), sorted([*first, *noted])[:1]
    return [
        f"{remarks:,} of the runs had remarks. The first, with {spelt(cases[number])}: "
        + " ".join(notes)
        for number, notes in first
    ]


def _write(done: Swept, *files: str | Path | None) -> None:
    output, trajectories, report = (Path(file) if file else None for file in files)
    if output:
        write_table(output, done.blocks())
    if trajectories:
        write_parquet(trajectories, *done.journal.signals())
    if report:
        from plantloop.studies.sweep_report import write_sweep_report

        varied = list(done.cases.values)
        write_sweep_report(report, done.study.scenario, done.blocks, varied, done.notes)
