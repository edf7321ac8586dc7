"""`plantloop sweep`."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plantloop.cli import options
from plantloop.cli.studies import (
    MOST_ROWS_SHOWN,
    Send,
    TableFile,
    Vary,
    finish,
    show_table,
    varied,
    working,
)
from plantloop.cli.terminal import number, print_json, say
from plantloop.fmu.errors import SimulationError

if TYPE_CHECKING:
    from plantloop.studies.summary import Summary
    from plantloop.studies.sweeping import Swept

_MOST_CAUSES_SHOWN = 5


def sweep(
    file: options.File,
    vary: Vary = None,
    cases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with one case a row.")
    ] = None,
    samples: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Draw N points of all that vary as LOW:HIGH, loguniform(LOW,HIGH) or "
            "normal(MEAN,DEVIATION).",
        ),
    ] = None,
    sampler: Annotated[
        str, typer.Option(metavar="sobol|lhs|random", help="How to draw.")
    ] = "sobol",
    output: TableFile = None,
    trajectories: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each run's signals, as .parquet.")
    ] = None,
    signal: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A signal for --trajectories.")
    ] = None,
    report: options.Report = None,
    json: options.Json = False,
    stop: options.Stop = None,
    step: options.Step = None,
    set: options.Set = None,
    swap: options.Swap = None,
    freeze: options.Freeze = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    send: Send = None,
    timeout: options.Timeout = None,
    inputs: options.Input = None,
    interface: options.Interface = None,
) -> None:
    """Run a scenario for many values, with one row a run."""
    from plantloop.studies.sweeping import swept

    scenario = options.scenario_from(
        file, set, swap, freeze, stop, step, inputs=inputs, interface=interface
    )
    with contextlib.ExitStack() as stack:
        with working(json) as progress:
            sweeping = swept(
                scenario,
                varied(vary),
                cases=cases,
                samples=samples,
                sampler=sampler,
                output=output,
                trajectories=trajectories,
                signals=signal or (),
                report=report,
                jobs=jobs,
                scheduler=scheduler,
                send=send or (),
                timeout=timeout,
                progress=progress,
                tell=say,
            )
            done = stack.enter_context(sweeping)
        summary = done.summary()
        if json:
            spreads = {
                name: {"min": each.lowest, "mean": each.mean, "max": each.highest}
                for name, each in summary.spreads.items()
            }
            print_json({"cases": summary.count, "failed": summary.failed, "metrics": spreads})
        else:
            _show_sweep(done, summary, bool(output))
    finish(done.notes, json, output, trajectories, report)
    if summary.failed:
        raise SimulationError(_failures(summary))


def _show_sweep(done: Swept, summary: Summary, written: bool) -> None:
    from plantloop.studies.summary import spelt

    title = done.study.scenario.title
    print(
        f"Ran {summary.count:,} case{'s' * (summary.count > 1)} of {title} in {done.seconds:.2f} s."
    )
    if summary.count <= MOST_ROWS_SHOWN:
        (block,) = done.blocks()
        oks = [status == "ok" for status in block["status"]]
        shown = {**block, "status": ["ok" if ok else "failed" for ok in oks]}
        columns = [
            [
                _cell(value) if ok or name not in summary.spreads else ""
                for value, ok in zip(values, oks, strict=True)
            ]
            for name, values in shown.items()
        ]
        show_table(list(shown), zip(*columns, strict=True))
    elif summary.spreads:
        rows = [
            (name, *map(number, (s.lowest, s.mean, s.highest)), spelt(s.highest_case))
            for name, s in summary.spreads.items()
        ]
        show_table(["Metric", "Lowest", "Mean", "Highest", "Highest at"], rows)
        for name, spread in summary.spreads.items():
            if undefined := summary.count - summary.failed - spread.count:
                print(f"{name} is undefined in {undefined:,} cases that ran; they are left out.")
        if not written:
            print("To keep the rows, add -o runs.csv.")


def _failures(summary: Summary) -> str:
    from plantloop.studies.summary import spelt

    lines = [f"{summary.failed:,} of {summary.count:,} cases failed."]
    for cause, count in summary.causes.most_common(_MOST_CAUSES_SHOWN):
        more = f" and {count - 1:,} more" if count > 1 else ""
        lines.append(f"  {spelt(summary.examples[cause])}{more}: {cause}")
    return "\n".join(lines + ["  …"] * (len(summary.causes) > _MOST_CAUSES_SHOWN))


def _cell(value: Any) -> str:
    return number(value) if isinstance(value, float) else str(value)
