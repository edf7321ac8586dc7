"""The options that commands share, and the scenario that they describe."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plantloop.fmu.errors import InputError

if TYPE_CHECKING:
    from plantloop.scenario import Scenario


def _option(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


File = Annotated[Path, typer.Argument(metavar="FILE", help="A .toml, .ssp, .fmu or .mo file.")]
Set = Annotated[
    list[str] | None,
    _option("--set", metavar="NAME=VALUE", help="Change a parameter or key, as plant.area=3."),
]
Swap = Annotated[
    list[str] | None,
    _option("--swap", metavar="NAME=FILE", help="Give a component another model."),
]
Freeze = Annotated[
    list[str] | None,
    _option("--freeze", metavar="NAME", help="Keep a controller's design from before the changes."),
]
Stop = Annotated[str | None, _option("--stop", metavar="T", help="The stop time, in seconds.")]
Step = Annotated[str | None, _option("--step", metavar="H", help="The step, as 0.01 or 1/60.")]
Timeout = Annotated[
    float | None, _option("--timeout", metavar="S", help="Fail after this many seconds.")
]
Jobs = Annotated[
    int | None, _option("--jobs", "-j", metavar="N", help="Runs at once; by default, one a core.")
]
Scheduler = Annotated[
    str | None,
    _option("--scheduler", metavar="ADDRESS", help="Run on the workers of a Dask scheduler."),
]
Report = Annotated[
    Path | None, _option("--report", metavar="FILE", help="Write a report, as one HTML file.")
]
Json = Annotated[bool, typer.Option("--json", help="Print only the figures, as one JSON object.")]
Fmi = Annotated[int, typer.Option("--fmi", metavar="2|3", min=2, max=3, help="The FMI version.")]
ClassName = Annotated[
    str | None, _option("--class", metavar="NAME", help="The Modelica class, as Pkg.Tank.")
]
Libraries = Annotated[
    list[Path] | None,
    _option("--library", "-L", metavar="PATH", help="A Modelica library, or a folder of them."),
]
Compiler = Annotated[
    str | None,
    _option("--compiler", metavar="rumoca|omc", help="By default rumoca, then omc if it fails."),
]
Input = Annotated[
    Path | None, _option("--input", metavar="FILE", help="For a lone model: a table of inputs.")
]
Interface = Annotated[
    str | None,
    _option("--interface", metavar="cs|me", help="For a lone model: which interface to run."),
]


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """Split each NAME=VALUE."""
    for text in texts or ():
        if not text.partition("=")[0] or "=" not in text:
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
    return {t.partition("=")[0].strip(): t.partition("=")[2].strip() for t in texts or ()}


def assignments(texts: list[str] | None) -> dict[str, Any]:
    from plantloop.overrides import value_of

    return {name: value_of(text) for name, text in pairs("--set", texts).items()}


def model_keys(
    class_name: str | None, libraries: list[Path] | None, compiler: str | None
) -> dict[str, Any]:
    """Return the keys of a model component that the options give."""
    keys = {"class": class_name, "libraries": libraries, "compiler": compiler}
    return {key: value for key, value in keys.items() if value}


def scenario_from(
    file: Path,
    set: list[str] | None = None,
    swap: list[str] | None = None,
    freeze: list[str] | None = None,
    stop: str | None = None,
    step: str | None = None,
    **lone: Any,
) -> Scenario:
    """Load a file and apply the options. `lone` has those that only a lone model takes."""
    from plantloop.overrides import value_of
    from plantloop.scenario_file import file_kind, load

    values = assignments(set)
    times = {name: text for name, text in (("stop", stop), ("step", step)) if text is not None}
    lone = {key: value for key, value in lone.items() if value}
    if file_kind(file) == "model":
        from plantloop.expressions import constant
        from plantloop.lone import lone_scenario, with_inputs_wired

        lone.update({name: constant(text) for name, text in times.items()})
        scenario = lone_scenario(file, **lone)
    elif lone:
        raise InputError(
            f"--input, --interface, --class, --library and --compiler are for a lone model. In "
            f"{file.name}, each is a key of a component, which --set COMPONENT.KEY=VALUE changes."
        )
    else:
        scenario = load(file)
        values.update({name: value_of(text) for name, text in times.items()})
    if values or swap or freeze:
        scenario = scenario.override(values, swap=pairs("--swap", swap), freeze=freeze or ())
    return with_inputs_wired(scenario) if "inputs" in lone else scenario
