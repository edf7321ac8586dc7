"""Commands about one model: `build` and `inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plantloop.cli import options
from plantloop.cli.terminal import print_table, say
from plantloop.fmu.errors import InputError

if TYPE_CHECKING:
    from plantloop.fmu.description import Interface, Variable
    from plantloop.model import Model

_ORDER = ("input", "output", "structuralParameter", "parameter")
_MOST_OTHERS = 40


def build(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A .mo file or a package's folder.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, the class's name.fmu."),
    ] = None,
    class_name: options.ClassName = None,
    fmi: options.Fmi = 3,
    set: options.Set = None,
    libraries: options.Libraries = None,
    compiler: options.Compiler = None,
) -> None:
    """Compile a Modelica model to an FMU."""
    import shutil

    from plantloop.components import ModelComponent
    from plantloop.fmu import modelica
    from plantloop.fmu.opened import open_fmu
    from plantloop.fmu.storage import atomic

    if output is not None and output.suffix.lower() != ".fmu":
        raise InputError(f"Cannot write {output}: name a file that ends in .fmu.")
    given = ModelComponent(model=model, **options.model_keys(class_name, libraries, compiler))
    path = modelica.locate(model, Path())
    source = modelica.ModelicaSource(path, class_name, tuple(libraries or ()), given.compiler)
    parameters = options.assignments(set)
    built = modelica.build(source, fmi=3 if fmi == 3 else 2, parameters=parameters, bake_all=True)
    description = open_fmu(built.fmu).description
    output = output or Path(f"{description.model_name.rpartition('.')[2]}.fmu")
    with atomic(output) as draft:
        shutil.copyfile(built.fmu, draft)
    if built.note:
        say(built.note)
    print(f"Wrote {output}: FMI {description.fmi}, Co-Simulation and Model Exchange.")


def inspect(
    file: options.File,
    everything: Annotated[bool, typer.Option("--all", help="List every variable.")] = False,
    set: options.Set = None,
    class_name: options.ClassName = None,
    libraries: options.Libraries = None,
    compiler: options.Compiler = None,
) -> None:
    """Show a model's variables and abilities.

    For a scenario, those of each of its models.
    """
    from plantloop.components import ModelComponent
    from plantloop.model import open_component
    from plantloop.scenario_file import file_kind

    keys = options.model_keys(class_name, libraries, compiler)
    if file_kind(file) == "model":
        given = ModelComponent(model=file, parameters=options.assignments(set), **keys)
        _show(open_component(file.stem, given, Path()), everything)
        return
    scenario = options.scenario_from(file, set, **keys)
    for name, component in scenario.components.items():
        if isinstance(component, ModelComponent):
            print(f"{name}: ", end="")
            _show(open_component(name, component, scenario.folder), everything)
            print()
    print(f"For all components and their wiring: plantloop check {file}")


def _show(model: Model, everything: bool) -> None:
    from plantloop.fmu.opened import INTERFACE_TITLES

    fmu, description = model.fmu, model.description
    experiment = {name: value for name, value in vars(description.experiment).items() if value}
    facts = [
        ("FMI", description.fmi),
        ("Made by", description.tool or "not stated"),
        ("Platforms", ", ".join([*fmu.platforms, *["C sources"] * fmu.has_sources]) or "none"),
        *(
            (INTERFACE_TITLES[name], _abilities(one))
            for name, one in description.interfaces.items()
        ),
        (
            "States",
            f"{description.state_count}, with {description.event_indicators} event indicators",
        ),
        ("Experiment", ", ".join(f"{k} {v:g}" for k, v in experiment.items()) or "not stated"),
    ]
    print_table(["", ""], [(description.model_name, description.description), *facts])
    variables = list(description.variables.values())
    ports = [v for causality in _ORDER for v in variables if v.causality == causality]
    others = [v for v in variables if v.causality not in (*_ORDER, "independent")]
    hidden = not everything and len(others) > _MOST_OTHERS
    print()
    print_table(
        ["Name", "Role", "Type", "Start", "Unit", "Description"],
        [_row(model, variable) for variable in ports + ([] if hidden else others)],
    )
    if hidden:
        print(f"\n--all lists its {len(others)} other variables.")


def _abilities(interface: Interface) -> str:
    abilities = {
        "saves state": interface.saves_state,
        "variable step": interface.variable_step,
        f"internal step {interface.fixed_internal_step}": interface.fixed_internal_step,
        "directional derivatives": interface.directional_derivatives,
        "input slopes": interface.interpolates_inputs,
        "event mode": interface.event_mode,
        "early return": interface.early_return,
        "one instance a process": interface.once_per_process,
    }
    return ", ".join(name for name, has in abilities.items() if has) or "yes"


def _row(model: Model, variable: Variable) -> list[str]:
    states = {state for state, _ in model.description.states}
    role = {"structuralParameter": "size", "calculatedParameter": "derived"}.get(
        variable.causality, variable.causality
    )
    if variable.name in states:
        role = "state" if role == "local" else f"{role}, state"
    if variable.variability == "tunable":
        role += ", tunable"
    given = variable.start is not None or variable in model.values
    return [
        variable.name,
        role,
        variable.type + (f"[{','.join(map(str, variable.shape))}]" if variable.shape else ""),
        _values(model.start_of(variable).tolist()) if given else "",
        variable.unit.name if variable.unit else "",
        variable.description,
    ]


def _values(values: list[Any]) -> str:
    texts = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
    if len(frozenset(texts)) == 1:
        return texts[0]
    return ", ".join(texts[:4]) + ", …" * (len(texts) > 4)
