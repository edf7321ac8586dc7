"""`plantloop compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plantloop.cli import options
from plantloop.cli.studies import (
    MOST_ROWS_SHOWN,
    TableFile,
    Vary,
    finish,
    show_table,
    varied,
    working,
)
from plantloop.cli.terminal import number, print_json
from plantloop.fmu.errors import InputError, SimulationError

if TYPE_CHECKING:
    from plantloop.studies.comparing import Comparison


def compare(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Scenarios; with --reference, result files too."),
    ],
    vary: Vary = None,
    reference: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A table to hold the runs to; exit with 1 if one is off."
        ),
    ] = None,
    atol: Annotated[
        float | None, typer.Option(metavar="X", help="The deviation allowed, in a signal's unit.")
    ] = None,
    rtol: Annotated[
        float | None,
        typer.Option(
            metavar="X", help="The same, as a share of its largest magnitude. With neither: 1e-6."
        ),
    ] = None,
    signal: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Plot, or check, only these signals.")
    ] = None,
    output: TableFile = None,
    report: options.Report = None,
    json: options.Json = False,
    stop: options.Stop = None,
    step: options.Step = None,
    set: options.Set = None,
    swap: options.Swap = None,
    freeze: options.Freeze = None,
    timeout: options.Timeout = None,
    inputs: options.Input = None,
    interface: options.Interface = None,
) -> None:
    """Set runs side by side, or hold one to a reference."""
    from plantloop.scenario_file import file_kind, load
    from plantloop.studies import comparing

    results = [file for file in files if comparing.is_result_file(file)]
    if results and not reference:
        raise InputError(f"To hold a run to {results[-1]}, write --reference before it.")
    loaded = {f: load(f) for f in files if f not in results and file_kind(f) != "model"}
    frozen = dict(zip(loaded, comparing.designed([*loaded.values()], freeze or ()), strict=True))
    lone = {"inputs": inputs, "interface": interface}
    runs: dict[str, Any] = {
        name: file
        if file in results
        else options.scenario_from(file, set, swap, frozen.get(file), stop, step, **lone)
        for name, file in zip(comparing.names_for(files), files, strict=True)
    }
    with working(json) as progress:
        comparison = comparing.compare(
            runs,
            varied(vary),
            reference=reference,
            atol=atol,
            rtol=rtol,
            signals=signal or (),
            output=output,
            report=report,
            keep=False,
            timeout=timeout,
            progress=progress,
        )
    if json:
        print_json(_comparison_figures(comparison))
    else:
        _show_comparison(comparison)
    finish(comparison.notes, json, output, report)
    if not comparison.ok:
        columns = comparison.columns()
        statuses = zip(columns["run"], columns["status"], strict=True)
        raise SimulationError("\n".join(f"{run}: {why}" for run, why in statuses if why != "ok"))


def _comparison_figures(comparison: Comparison) -> dict[str, Any]:
    columns = comparison.columns()
    figures = {
        run: {"status": status, "metrics": {k: v[run] for k, v in comparison.metrics.items()}}
        for run, status in zip(columns["run"], columns["status"], strict=True)
    }
    for each in comparison.deviations:
        found = {"largest": each.largest, "time": each.time, "allowed": each.allowed}
        figures[each.run].setdefault("deviations", {})[each.signal] = found
    return figures


def _show_comparison(comparison: Comparison) -> None:
    if metrics := comparison.metrics:
        rows = [
            (run, *(number(each[run]) if status == "ok" else "failed" for each in metrics.values()))
            for run, status in comparison.statuses.items()
        ]
        show_table(["Run", *metrics], rows)
    elif not comparison.reference:
        print("There are no [metrics] to set side by side; --report plots the signals.")
    if deviations := comparison.deviations:
        worst = sorted(deviations, key=lambda each: (each.ok, each.allowed - each.largest))
        lines = [
            (
                d.run,
                d.signal,
                f"{d.largest:.3g}",
                number(d.time),
                f"{d.allowed:.3g}",
                "ok" if d.ok else "OUTSIDE",
            )
            for d in worst[:MOST_ROWS_SHOWN]
        ]
        show_table(["Run", "Signal", "Deviation", "At time", "Allowed", "Verdict"], lines)
        within = sum(each.ok for each in deviations)
        print(f"{within} of {len(deviations)} signals are within the tolerance.")
