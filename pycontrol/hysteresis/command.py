"""The commands `plantloop hysteresis` and `plantloop train-hysteresis`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plantloop.cli import options
from plantloop.cli.terminal import print_json, print_table, progress_bar, say
from plantloop.fmu.errors import InputError

if TYPE_CHECKING:
    from plantloop.control.hysteresis.fitting import Fit

_HELD_OUT = 0.3


def _option(*names: str, metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **more)


_Models = Annotated[
    list[str] | None,
    _option("--model", metavar="FILE:CLASS", help="Add a base model, as mine.py:Slider."),
]


def hysteresis(
    test: Annotated[Path, typer.Argument(metavar="TEST", help="A table, or a folder of them.")],
    output: Annotated[
        Path | None,
        _option(
            "-o", "--output", metavar="PATH", help="A .csv or .parquet; for a folder, a folder."
        ),
    ] = None,
    save: Annotated[
        Path | None,
        _option("--save", metavar="FILE", help="The model; by default beside -o, as .model.json."),
    ] = None,
    report: options.Report = None,
    json: options.Json = False,
    displacement: Annotated[
        str | None, _option("--displacement", metavar="COLUMN", help="Its name, or number from 1.")
    ] = None,
    force: Annotated[
        str | None, _option("--force", metavar="COLUMN", help="Its name, or number from 1.")
    ] = None,
    units: Annotated[
        str | None, _option("--units", metavar="U,F", help="The test's units, as mm,kN.")
    ] = None,
    decimal: Annotated[
        str | None, _option("--decimal", metavar=".|,", help="Where the file does not show it.")
    ] = None,
    refine: Annotated[
        bool, typer.Option(help="Improve the networks' answer against the measured curve.")
    ] = True,
    holdout: Annotated[
        bool, typer.Option("--holdout", help="Fit the early cycles, and score the rest.")
    ] = False,
    share: Annotated[
        float | None,
        _option("--holdout-share", metavar="S", help="Hold out this share; by default 0.3."),
    ] = None,
    models: _Models = None,
    networks: Annotated[
        Path | None, _option("--networks", metavar="FILE", help="Those from train-hysteresis.")
    ] = None,
    jobs: options.Jobs = None,
) -> None:
    """Build a hysteresis model of a cyclic test."""
    from plantloop.control.hysteresis import fitting
    from plantloop.control.hysteresis.library import BUILT_IN, library
    from plantloop.control.hysteresis.networks import Networks
    from plantloop.control.hysteresis.reading import read_test

    own, trained = library(models or ())[len(BUILT_IN) :], Networks.load(networks)
    held_out = _HELD_OUT * holdout if share is None else share
    pair = None if units is None else [unit.strip() for unit in units.split(",")]

    def fit(path: Path) -> Fit:
        read = read_test(path, displacement, force, units=pair, decimal=decimal)
        return fitting.fit(read, refine=refine, holdout=held_out, models=own, networks=trained)

    if test.is_dir():
        _folder(test, fit, output, save, report, json, jobs)
    else:
        _one(test, fit, output, save, report, json)


def train_hysteresis(
    output: Annotated[Path, _option("-o", "--output", metavar="FILE", help="A .safetensors file.")],
    models: _Models = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Of all that is drawn.")] = 0,
    protocols: Annotated[
        int | None,
        _option("--protocols", metavar="N", min=10, help="How many synthetic tests to draw."),
    ] = None,
    sensitivity: Annotated[
        bool, typer.Option(help="Weigh each parameter's loss by its effect on the curve.")
    ] = True,
) -> None:
    """Train the hysteresis networks on synthetic curves. The defaults remake those that ship."""
    from plantloop.control.hysteresis.learning import PROTOCOLS, train_networks

    _check_destinations([], [output])
    with progress_bar() as bar:
        networks = train_networks(
            models or (),
            seed=seed,
            protocols=protocols or PROTOCOLS,
            sensitivity=sensitivity,
            progress=bar,
        )
    networks.save(output)
    print(f"Wrote {output}")


def _one(
    test: Path,
    fit: Callable[[Path], Fit],
    output: Path | None,
    save: Path | None,
    report: Path | None,
    json: bool,
) -> None:
    from plantloop.control.hysteresis.files import check_table_name
    from plantloop.control.hysteresis.folders import MODEL

    if output:
        check_table_name(output)
        save = save or output.with_suffix(MODEL)
    _check_destinations([test], [output, save, report])
    with progress_bar() as bar:
        bar("Fitting", 0)
        found = fit(test)
    for path, write in ((output, found.save), (save, found.ensemble.save), (report, found.report)):
        if path:
            write(path)
    if json:
        print_json(found.summary())
    else:
        _summarise(found)
    for note in found.notes:
        say(note)
    if not json:
        _print_written([output, save, report])


def _folder(
    folder: Path,
    fit: Callable[[Path], Fit],
    output: Path | None,
    save: Path | None,
    report: Path | None,
    json: bool,
    jobs: int | None,
) -> None:
    from plantloop.control.hysteresis import folders
    from plantloop.control.hysteresis.files import TABLES, write_table
    from plantloop.control.hysteresis.report import write_folder_report
    from plantloop.studies.local import cores

    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs must be 1 or more, not {jobs}.")
    if save:
        raise InputError("--save is for one test. For a folder, -o FOLDER saves every model.")
    tests, summary = folders.files_in(folder), None
    if output and output.suffix.lower() in TABLES:
        output, summary = output.with_suffix(""), output
    elif output:
        summary = output / "summary.csv"
    first = output and output / (next(iter(tests.values())) + folders.ROWS)
    _check_destinations(tests, [summary, report, first])
    results: dict[str, Fit | str] = {}
    with progress_bar() as bar:
        for path, each in zip(tests, folders.fitted([*tests], fit, jobs or cores()), strict=True):
            results[path.name] = each
            if output and not isinstance(each, str):
                each.save(output / (tests[path] + folders.ROWS))
                each.ensemble.save(output / (tests[path] + folders.MODEL))
            bar(path.name, len(results) / len(tests))
    table = folders.summary_table(results)
    if summary:
        write_table(summary, table)
    if report:
        write_folder_report(report, folder, results)
    if json:
        print_json(
            {n: {"status": r} if isinstance(r, str) else r.summary() for n, r in results.items()}
        )
    elif "error" in table:
        errors = table.set_index("test").filter(["error", "held_out_error"]).dropna()
        rows = [*errors.iterrows(), ("Median", errors.median())]
        print_table(
            ["Test", "Error", "Held out"][: 1 + errors.shape[1]],
            [(name, *(f"{value:.4f}" for value in row)) for name, row in rows],
        )
    for name, each in results.items():
        for note in [each] if isinstance(each, str) else [f"{name}: {n}" for n in each.notes]:
            say(note)
    if not json:
        _print_written([output, summary, report])
    if failed := sum(isinstance(each, str) for each in results.values()):
        raise InputError(f"{failed} of the {len(results)} files in {folder} could not be fitted.")


def _check_destinations(tests: Iterable[Path], outputs: Iterable[Path | None]) -> None:
    from plantloop.results.output import check_destination

    taken = dict.fromkeys((test.resolve() for test in tests), "a test")
    for path in filter(None, outputs):
        check_destination(path)
        if what := taken.get(path.resolve()):
            raise InputError(f"Cannot write {path}: that would replace {what}. Name another file.")
        taken[path.resolve()] = "another result"


def _summarise(fit: Fit) -> None:
    from plantloop.control.hysteresis.report import parameter_rows

    print(f"RMS error over peak force: {fit.error:.4f}")
    if fit.held_out_error is not None:
        print(f"On the held-out cycles, from row {fit.fitted_rows + 1}: {fit.held_out_error:.4f}")
    measured, modelled = fit.energy.values()
    energy = f"{modelled.sum():.6g} {fit.test.energy_unit or ''}".rstrip()
    print(f"Energy of {len(measured)} cycles: {energy} (measured {measured.sum():.6g})")
    rows: list[tuple[str, ...]] = []
    for name, parameters in parameter_rows(fit).items():
        rows.append((name, "weight", f"{fit.ensemble.members[name].weight:.3f}", "", ""))
        rows += [("", *parameter) for parameter in parameters]
    print()
    print_table(["Model", "Parameter", "Value", "Determined", "Meaning"], rows)
    print(f"\nFor OpenSees, Steel02 fitted alone (error {fit.steel02_alone_error:.4f}):")
    print(f"    {fit.opensees}\n")


def _print_written(paths: Iterable[Path | None]) -> None:
    for path in filter(None, paths):
        print(f"Wrote {path}")
