"""`plantloop.run`: a scenario in, a result out."""

import math
from functools import partial
from pathlib import Path

from plantloop.analysis import loop_of_run
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.master.collector import Collector, Progress
from plantloop.master.job import Job
from plantloop.results.output import check_destination
from plantloop.results.result import Result
from plantloop.scenario import Scenario
from plantloop.scenario_file import load


class RunFailed(SimulationError):
    """A run stopped early. `result` holds the rows up to there, or is None if there are none."""

    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result


def run(
    scenario: Scenario | str | Path,
    *,
    output: str | Path | None = None,
    report: str | Path | None = None,
    keep: bool = True,
    isolate: bool = False,
    timeout: float | None = None,
    pace: float | None = None,
    progress: Progress | None = None,
) -> Result:
    """Run a scenario, or the file of one, from start to stop.

    Parameters
    ----------
    output
        A `.csv` or `.parquet` file to which the rows stream. A failed run writes those it has.
    report
        An HTML file to write, for a failed run too.
    keep
        Whether to hold the rows in memory. Without them, memory stays flat.
    isolate
        Run in a child process, so that an FMU that crashes, exits or hangs ends only that.
    timeout
        Seconds of the wall clock, apart from compiling, after which the run fails. It isolates.
    pace
        Simulated seconds to one second of the wall clock; 1 is real time.
    progress
        Called now and then with a few words and the share of the run that is done.

    Raises
    ------
    InputError
        Before the run, if anything in the scenario is wrong.
    RunFailed
        If the run stops early.
    """
    scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
    for name, value in (("timeout", timeout), ("pace", pace)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"The {name} must be a positive number, not {value}.")
    for destination in filter(None, (output, report)):
        check_destination(Path(destination))
    job = Job(scenario, pace, analyse=report is not None)
    collector = Collector(Path(output) if output else None, keep, bool(report), progress)
    try:
        if isolate or timeout:
            from plantloop.master.supervision import supervise

            supervise(job, collector, timeout)
        else:
            job.run(collector)
        result = _finish(job, collector, None, report)
    except SimulationError as error:
        message = f"{scenario.title}: {error}"
        raise RunFailed(message, _finish(job, collector, message, report)) from (
            error.__cause__ or error
        )
    except KeyboardInterrupt as interrupt:
        message = f"{scenario.title}: The run was interrupted {collector.whereabouts()}."
        interrupt.__cause__ = RunFailed(message, _finish(job, collector, message, report))
        raise
    finally:
        collector.discard()
    assert result is not None
    return result


def _finish(
    job: Job, collector: Collector, failure: str | None, report: str | Path | None
) -> Result | None:
    result = collector.finish(failure)
    if result is not None and not job.analyse:
        result.analyse_with(partial(loop_of_run, job.scenario))
    if result is not None and report is not None:
        result.report(report)
    return result
