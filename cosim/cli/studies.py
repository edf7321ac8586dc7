"""Commands that run a scenario many times: `sweep`, `compare` and `tune`."""

import contextlib
import itertools
import shlex
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plantloop.cli import options
from plantloop.cli.terminal import number, print_table, progress_bar, say
from plantloop.fmu.errors import InputError, SimulationError

if TYPE_CHECKING:
    from plantloop.studies.comparing import Comparison
    from plantloop.studies.summary import Summary
    from plantloop.studies.sweeping import Swept

_MOST_ROWS_SHOWN = 30
_MOST_CAUSES_SHOWN = 5

_Vary = Annotated[
    list[str] | None,
    typer.Option(
        "--vary",
        metavar="NAME=VALUES",
        help="A list (1,2,3 or 'records/*.csv'), FIRST:STEP:LAST, linspace(FIRST,LAST,COUNT) or "
        "geomspace(…). A component's name swaps its model. All combinations are run.",
    ),
]
_Table = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write the table, as .csv or .parquet."),
]
_Send = Annotated[
    list[Path] | None,
    typer.Option(metavar="PATH", help="A file or folder that your own code reads on a worker."),
]


def sweep(
    file: options.File,
    vary: _Vary = None,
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
    output: _Table = None,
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
    send: _Send = None,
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
        with _working(json) as progress:
            sweeping = swept(
                scenario,
                _varied(vary),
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
            _print_json({"cases": summary.count, "failed": summary.failed, "metrics": spreads})
        else:
            _show_sweep(done, summary, bool(output))
    _finish(done.notes, json, output, trajectories, report)
    if summary.failed:
        raise SimulationError(_failures(summary))


def _show_sweep(done: Swept, summary: Summary, written: bool) -> None:
    from plantloop.studies.summary import spelt

    title = done.study.scenario.title
    print(
        f"Ran {summary.count:,} case{'s' * (summary.count > 1)} of {title} in {done.seconds:.2f} s."
    )
    if summary.count <= _MOST_ROWS_SHOWN:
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
        _table(list(shown), zip(*columns, strict=True))
    elif summary.spreads:
        rows = [
            (name, *map(number, (s.lowest, s.mean, s.highest)), spelt(s.highest_case))
            for name, s in summary.spreads.items()
        ]
        _table(["Metric", "Lowest", "Mean", "Highest", "Highest at"], rows)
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


def compare(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Scenarios; with --reference, result files too."),
    ],
    vary: _Vary = None,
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
    output: _Table = None,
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
    with _working(json) as progress:
        comparison = comparing.compare(
            runs,
            _varied(vary),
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
        _print_json(_comparison_figures(comparison))
    else:
        _show_comparison(comparison)
    _finish(comparison.notes, json, output, report)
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
        _table(["Run", *metrics], rows)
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
            for d in worst[:_MOST_ROWS_SHOWN]
        ]
        _table(["Run", "Signal", "Deviation", "At time", "Allowed", "Verdict"], lines)
        within = sum(each.ok for each in deviations)
        print(f"{within} of {len(deviations)} signals are within the tolerance.")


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
    output: _Table = None,
    report: options.Report = None,
    json: options.Json = False,
    stop: options.Stop = None,
    step: options.Step = None,
    set: options.Set = None,
    swap: options.Swap = None,
    freeze: options.Freeze = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    send: _Send = None,
    timeout: options.Timeout = None,
) -> None:
    """Find the settings that minimise a metric, within limits."""
    from plantloop.studies import tuning
    from plantloop.studies.cases import as_text

    scenario = options.scenario_from(file, set, swap, freeze, stop, step)
    with _working(json) as progress:
        tuned = tuning.tune(
            scenario,
            _varied(vary),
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
        _print_json({"settings": tuned.settings, "metrics": tuned.metrics, "runs": count})
    else:
        print(f"Tuned {scenario.title} in {count:,} runs.")
        rows = [
            (name, number(tuned.before[name]) if tuned.before else "failed", number(value))
            for name, value in tuned.metrics.items()
        ]
        _table(["Metric", "As given", "Tuned"], rows)
        words = (
            ("--swap" if name in scenario.components else "--set", f"{name}={as_text(value)}")
            for name, value in tuned.settings.items()
        )
        print(f"To use it: {shlex.join(itertools.chain.from_iterable(words))}")
    _finish(tuned.notes, json, output, report)


def _varied(texts: list[str] | None) -> dict[str, str]:
    varied = options.pairs("--vary", texts)
    if len(varied) < len(texts or ()):
        raise InputError("--vary has one name twice. Give all its values in one list.")
    return varied


@contextlib.contextmanager
def _working(json: bool) -> Iterator[Callable[[str, float], None]]:
    """Show progress, keep a controller's printing out of the JSON, and say what a stop leaves."""
    try:
        with (
            progress_bar() as progress,
            contextlib.redirect_stdout(sys.stderr if json else sys.stdout),
        ):
            yield progress
    except (KeyboardInterrupt, SimulationError) as stop:
        kept = [note for note in getattr(stop, "__notes__", ()) if "\n" not in note]
        raise SimulationError(" ".join([str(stop) or "Interrupted.", *kept])) from stop


def _cell(value: Any) -> str:
    return number(value) if isinstance(value, float) else str(value)


def _table(headers: list[str], rows: Any) -> None:
    print()
    print_table(headers, rows)
    print()


def _print_json(figures: dict[str, Any]) -> None:
    """What is not finite becomes null."""
    import orjson

    print(orjson.dumps(figures).decode())


def _finish(notes: Any, json: bool, *files: Path | None) -> None:
    for note in notes:
        (say if json else print)(note)
    for path in () if json else filter(None, files):
        print(f"Wrote {path}")
    sys.stdout.flush()
