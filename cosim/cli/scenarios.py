"""Commands about a scenario: `run`, `check` and `export`."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantloop.cli import options
from plantloop.cli.terminal import number, print_table, progress_bar, say, working_quietly
from plantloop.fmu.errors import SimulationError

if TYPE_CHECKING:
    from plantloop.results.result import Result


def run(
    file: options.File,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the rows, as .csv or .parquet."),
    ] = None,
    report: options.Report = None,
    json: options.Json = False,
    stop: options.Stop = None,
    step: options.Step = None,
    set: options.Set = None,
    swap: options.Swap = None,
    freeze: options.Freeze = None,
    timeout: options.Timeout = None,
    pace: Annotated[
        float | None,
        typer.Option(metavar="X", help="Keep to the wall clock, X times as fast as real time."),
    ] = None,
    inputs: options.Input = None,
    interface: options.Interface = None,
    class_name: options.ClassName = None,
    libraries: options.Libraries = None,
    compiler: options.Compiler = None,
) -> None:
    """Run a scenario, an SSP system or a lone model."""
    from plantloop import running

    keys = options.model_keys(class_name, libraries, compiler)
    scenario = options.scenario_from(
        file, set, swap, freeze, stop, step, inputs=inputs, interface=interface, **keys
    )
    try:
        # What a controller prints must not spoil the JSON.
        with (
            progress_bar() as progress,
            contextlib.redirect_stdout(sys.stderr if json else sys.stdout),
        ):
            result = running.run(
                scenario,
                output=output,
                report=report,
                keep=False,
                isolate=True,
                timeout=timeout,
                pace=pace,
                progress=progress,
            )
    except (running.RunFailed, KeyboardInterrupt) as stopped:
        failure = stopped.__cause__ if isinstance(stopped, KeyboardInterrupt) else stopped
        if not isinstance(failure, running.RunFailed):
            raise
        files = [str(path) for path in (output, report) if path and failure.result]
        kept = f"\nThe rows up to there are in {' and '.join(files)}." if files else ""
        raise SimulationError(f"{failure}{kept}") from failure
    if json:
        print(result.metrics_json())
        for note in result.info.notes:
            say(note)
    else:
        _summarise(result, output, report)


def _summarise(result: Result, output: Path | None, report: Path | None) -> None:
    print(f"Ran {result.info.title} in {result.info.seconds:.2f} s.")
    for note in result.info.notes:
        print(note)
    if result.metrics:
        rows = [
            (name, number(value), result.formulas[name]) for name, value in result.metrics.items()
        ]
        print()
        print_table(["Metric", "Value", "Formula"], rows)
        print()
    for path in filter(None, (output, report)):
        print(f"Wrote {path}")
    if not (output or report or result.metrics):
        print("To see the signals, add -o out.csv or --report report.html.")


def check(
    file: options.File,
    coupling: Annotated[
        bool,
        typer.Option(
            "--coupling", help="Estimate the coupling error: run twice, halving the step."
        ),
    ] = False,
    stop: options.Stop = None,
    step: options.Step = None,
    set: options.Set = None,
    swap: options.Swap = None,
    freeze: options.Freeze = None,
    timeout: options.Timeout = None,
    inputs: options.Input = None,
    interface: options.Interface = None,
    class_name: options.ClassName = None,
    libraries: options.Libraries = None,
    compiler: options.Compiler = None,
) -> None:
    """Find what would stop a run, without running it."""
    from plantloop import checking

    keys = options.model_keys(class_name, libraries, compiler)
    scenario = options.scenario_from(
        file, set, swap, freeze, stop, step, inputs=inputs, interface=interface, **keys
    )
    with progress_bar() as progress:
        info = checking.check(scenario, timeout=timeout, progress=progress)
        errors = checking.coupling_error(scenario, timeout=timeout) if coupling else {}
    rows = [
        (
            c.name,
            c.kind,
            c.source,
            f"{c.period:g} s",
            "; ".join(f"{k}: {v}" for k, v in c.facts.items()),
        )
        for c in info.components
    ]
    print_table(["Component", "Kind", "From", "Period", "About"], rows)
    print()
    for note in info.notes:
        print(note)
    if errors:
        print()
        print_table(
            ["Signal", "Estimated coupling error", "Of its range"],
            [(name, number(size), f"{share:.2%}") for name, (size, share) in errors.items()],
        )
        print()
    print(f"{scenario.title} is ready to run.")


def export(
    file: options.File,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The .fmu or .ssp to write.")
    ],
    component: Annotated[
        str | None, typer.Argument(metavar="[COMPONENT]", help="The controller, for a .fmu.")
    ] = None,
    fmi: options.Fmi = 3,
    platforms: Annotated[
        list[str] | None,
        typer.Option(
            "--platform",
            metavar="NAME",
            help="Compile only for this machine and these, as x86_64-windows.",
        ),
    ] = None,
    set: options.Set = None,
    swap: options.Swap = None,
    freeze: options.Freeze = None,
) -> None:
    """Export a controller as an FMU, or a system as SSP."""
    from plantloop import exporting

    scenario = options.scenario_from(file, set, swap, freeze)
    with working_quietly() as progress:
        notes = exporting.export(
            scenario, output, component, fmi=fmi, platforms=platforms, progress=progress
        )
    print("\n".join([*notes, f"Wrote {output}"]))
