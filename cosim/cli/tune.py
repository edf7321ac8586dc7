"""`plantloop tune`."""

import itertools
import shlex
from typing import Annotated

import typer

from plantloop.cli import options
from plantloop.cli.studies import Send, TableFile, finish, show_table, varied, working
from plantloop.cli.terminal import number, print_json


def tune(
    file: options.File,
    vary: Annotated[
        list[str],
        typer.Option(metavar="NAME=LOW:HIGH", help="A setting and its range, or a list of values."),
    ],
    minimise: Annotated[
        str, typer.Option("--minimise", "--minimize", metavar="METRIC", help="What to make least.")
    ],
    limit: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A limit to keep, as 'effort <= 2'.")
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(metavar="N", help="The most to spend; by default 100, and 100 a setting."),
    ] = None,
    output: TableFile = None,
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
) -> None:
    """Find the settings that minimise a metric, within limits."""
    from plantloop.studies import tuning
    from plantloop.studies.cases import as_text

    scenario = options.scenario_from(file, set, swap, freeze, stop, step)
    with working(json) as progress:
        tuned = tuning.tune(
            scenario,
            varied(vary),
            minimise,
            limits=limit or (),
            runs=runs,
            output=output,
            report=report,
            jobs=jobs,
            scheduler=scheduler,
            send=send or (),
            timeout=timeout,
            progress=progress,
        )
    count = len(tuned.columns["status"])
    if json:
        print_json({"settings": tuned.settings, "metrics": tuned.metrics, "runs": count})
    else:
        print(f"Tuned {scenario.title} in {count:,} runs.")
        rows = [
            (name, number(tuned.before[name]) if tuned.before else "failed", number(value))
            for name, value in tuned.metrics.items()
        ]
        show_table(["Metric", "As given", "Tuned"], rows)
        words = (
            ("--swap" if name in scenario.components else "--set", f"{name}={as_text(value)}")
            for name, value in tuned.settings.items()
        )
        print(f"To use it: {shlex.join(itertools.chain.from_iterable(words))}")
    finish(tuned.notes, json, output, report)
