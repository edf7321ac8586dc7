"""The command `plantloop calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plantloop.cli import options
from plantloop.cli.terminal import print_json, print_table, say, working_quietly
from plantloop.fmu.errors import InputError, SimulationError

if TYPE_CHECKING:
    from plantloop.control.calibration.model import ModelCalibration
    from plantloop.control.calibration.summary import Table
    from plantloop.control.calibration.table import TableCalibration


def _option(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def calibrate(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A log, or a scenario with a [calibrate] table.")
    ],
    target: Annotated[
        str | None, _option("--target", metavar="COLUMN", help="For a log: what to explain.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        _option("--inputs", metavar="A,B*", help="For a log: the columns to take; by default all."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        _option("--ignore", metavar="A,B*", help="For a log: columns to leave out."),
    ] = None,
    published: Annotated[
        bool, typer.Option("--published", help="For a log: use the published pipeline's settings.")
    ] = False,
    data: Annotated[
        Path | None, _option("--data", metavar="FILE", help="For a scenario: the log.")
    ] = None,
    zone: Annotated[
        str | None, _option("--zone", metavar="NAME", help="Of the log's dates, as Europe/Berlin.")
    ] = None,
    resample: Annotated[
        str | None, _option("--resample", metavar="STEP", help="Average the log over 1h, 15min, …")
    ] = None,
    weather: Annotated[
        Path | None, _option("--weather", metavar="FILE", help="An EPW file to join to the log.")
    ] = None,
    output: Annotated[
        Path | None,
        _option("--output", "-o", metavar="FILE", help="Write the predictions: .csv or .parquet."),
    ] = None,
    save: Annotated[
        Path | None,
        _option(
            "--save",
            metavar="FILE",
            help="Write the virtual sensor (.safetensors) or the parameter set (.toml).",
        ),
    ] = None,
    posterior: Annotated[
        Path | None, _option("--posterior", metavar="FILE", help="Write the draws for ArviZ: .nc.")
    ] = None,
    report: options.Report = None,
    json: options.Json = False,
    set: options.Set = None,
    swap: options.Swap = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = None,
) -> None:
    """Calibrate on a log: from the table alone, or a model's parameters.

    Any setting can be changed with --set, as draws=500 or vif=5.
    """
    from plantloop.studies.table import check_outputs, protect

    is_model = file.suffix.lower() == ".toml"
    for_table = {"target": target, "inputs": inputs, "ignore": ignore, "published": published}
    pool = {"jobs": jobs, "scheduler": scheduler, "timeout": timeout}
    for name, value in (for_table if is_model else {"data": data, "swap": swap, **pool}).items():
        if value:
            raise InputError(
                f"--{name} is for {'a log alone' if is_model else 'a .toml scenario'}."
            )
    saved = (".toml",) if is_model else (".safetensors",)
    outputs = ((output, (".csv", ".parquet")), (save, saved), (posterior, (".nc",)), (report, ()))
    check_outputs(*outputs)
    written = [path for path, _ in outputs if path]
    protect([file, data, weather], *written)
    given = {"zone": zone, "resample": resample, "weather": weather and weather.resolve()}
    keys: dict[str, Any] = {name: value for name, value in given.items() if value}

    result: ModelCalibration | TableCalibration
    if is_model:
        result, tables = _model(file, data, keys | pool, set, swap, written)
    else:
        lists = {"inputs": inputs, "ignore": ignore}
        keys |= {key: _names(texts) for key, texts in lists.items() if texts}
        result, tables = _table(file, target, keys | {"published": published}, set)

    _show(result, tables, json)
    # A sensor does not rest on the posterior, as a parameter set does.
    unsaved = is_model and save and result.failure
    for path, write in (
        (output, result.write),
        (posterior, result.posterior.save),
        (report, result.report),
        (None if unsaved else save, result.save),
    ):
        if path:
            write(path)
            (say if json else print)(f"Wrote {path}")
    if result.failure:
        raise SimulationError(result.failure + f" {save} was not written." * bool(unsaved))


def _names(texts: list[str]) -> list[str]:
    return [name.strip() for text in texts for name in text.split(",")]


def _table(
    file: Path, target: str | None, keys: dict[str, Any], set: list[str] | None
) -> tuple[TableCalibration, list[Table]]:
    from plantloop.components import dotted
    from plantloop.control.calibration import summary
    from plantloop.control.calibration.table import TableSettings, calibrate_table

    if target is None:
        raise InputError(f"Name the column of {file.name} to explain, with --target COLUMN.")
    for name, value in options.assignments(set).items():
        key, _, inner = name.partition(".")
        keys[key] = {**dotted(keys.get(key, {})), inner: value} if inner else value
    TableSettings(**keys)  # so that no key is taken for one of the function's own arguments
    with working_quietly() as progress:
        result = calibrate_table(file, target, progress=progress, **keys)
    return result, [
        summary.screening_table(result),
        summary.surrogate_table(result),
        summary.sobol_table(result, result.top),
        summary.posterior_table(result),
    ]


def _model(
    file: Path,
    data: Path | None,
    keys: dict[str, Any],
    set: list[str] | None,
    swap: list[str] | None,
    written: list[Path],
) -> tuple[ModelCalibration, list[Table]]:
    from plantloop.components import TableComponent
    from plantloop.control.calibration import summary
    from plantloop.control.calibration.model import calibrate_model
    from plantloop.control.calibration.problem import ModelSettings
    from plantloop.studies.table import protect

    own = ModelSettings.model_fields.keys() - {"seed"}
    set = [f"calibrate.{text}" if text.partition("=")[0] in own else text for text in set or ()]
    scenario = options.scenario_from(file, set, swap)
    tables = (c for c in scenario.components.values() if isinstance(c, TableComponent))
    usual = scenario.folder / str(scenario.calibrate.get("data", ""))
    protect([usual, *(table.file(scenario.folder) for table in tables)], *written)
    with working_quietly() as progress:
        result = calibrate_model(scenario, data, progress=progress, **keys)
    return result, [
        summary.effects_table(result),
        summary.posterior_table(result),
        summary.prediction_table(result),
    ]


def _show(result: ModelCalibration | TableCalibration, tables: list[Table], json: bool) -> None:
    for note in result.notes:
        say(note)
    if json:
        print_json(result.figures())
    else:
        for table in (table for table in tables if table.rows):
            print()
            print_table(table.headings, table.rows)
        print(flush=True)
    for warning in result.warnings:
        say(f"Warning: {warning}")
