"""A model as a scenario gives it: built, opened, renamed, and with checked start values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.components import ModelComponent
from plantloop.faults import Faults
from plantloop.fmu.description import Description, InterfaceName, Variable
from plantloop.fmu.errors import InputError, suggestion
from plantloop.fmu.instance import Instance
from plantloop.fmu.modelica import Built, ModelicaSource, build, locate
from plantloop.fmu.opened import Fmu, open_fmu
from plantloop.fmu.values import coerce, dtype_of
from plantloop.names import Names
from plantloop.parameter_sets import parameters_of
from plantloop.renaming import renamed, translate

# Told a component and the FMI call that it is about to make, and None when that has returned.
Watch = Callable[[str, str | None], None]
Assignment = dict[Variable, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Model:
    """An FMU and the values to give it before it is initialised."""

    name: str
    fmu: Fmu
    values: Mapping[Variable, NDArray[Any]]
    parameters: Mapping[str, Any]  # as the user gave them, by the model's own names
    source: ModelicaSource | None = None
    built: Built | None = None
    tolerance: float | None = None
    watch: Watch | None = None

    @property
    def description(self) -> Description:
        return self.fmu.description

    @cached_property
    def names(self) -> Names:
        return Names(self.description.elements, f"a variable of {self.name}")

    def instantiate(self, interface: InterfaceName, **options: Any) -> Instance:
        """Return a new instance with the values applied; `options` are those of `Instance`."""
        watch = partial(self.watch, self.name) if self.watch else None
        instance = Instance(self.fmu, self.name, interface, watch=watch, **options)
        try:
            self.apply(instance)
        except BaseException:
            instance.close()
            raise
        return instance

    def apply(self, instance: Instance) -> None:
        """Give a new or reset instance the values, but for inputs: FMI 2 takes those later."""
        for variable, values in self.values.items():
            if variable.causality != "input":
                instance.set(variable, values)

    def enter_initialization(self, instance: Instance, start: float, stop: float) -> None:
        """Enter Initialization Mode and give the inputs their values."""
        instance.enter_initialization(start, stop, self.tolerance)
        for variable, values in self.values.items():
            if variable.causality == "input":
                instance.set(variable, values)

    def start_of(self, variable: Variable) -> NDArray[Any]:
        """Return what a variable is given before initialisation, or else its start value."""
        return _start_of(variable, self.values)


def open_model(
    model: str | Path,
    *,
    name: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    class_name: str | None = None,
    libraries: Iterable[str | Path] = (),
    compiler: Any = "auto",
    names: Mapping[str, str | Sequence[str]] | None = None,
    tolerance: float | None = None,
    folder: Path = Path(),
    faults: Faults | None = None,
) -> Model:
    """Open a `.fmu`, or build a `.mo` or bundled model and open that.

    Faults in `parameters` go to `faults` if it is given, and are raised otherwise.
    """
    path = folder / Path(model).expanduser()
    name = name or path.stem
    parameters = dict(parameters or {})
    source = built = None
    if path.suffix.lower() == ".fmu" or (path / "modelDescription.xml").exists():
        fmu = open_fmu(path)
        parameters = remaining = translate(parameters, names, fmu.description)
    else:
        roots = tuple(folder / Path(library).expanduser() for library in libraries)
        source = ModelicaSource(locate(str(model), folder), class_name, roots, compiler)
        if names:
            parameters = translate(parameters, names, open_fmu(build(source).fmu).description)
        built = build(source, parameters=parameters)
        fmu, remaining = open_fmu(built.fmu), dict(built.remaining)

    found = faults or Faults()
    sizes = {}
    for key in [key for key in remaining if _is_structural(fmu.description, key)]:
        with found.collect(f"Parameter {name}.{key}"):
            sizes[key] = int(coerce(fmu.description.variables[key], remaining[key])[0])
    fmu = fmu.resized(sizes) if sizes else fmu

    values: Assignment = {}
    for key, value in remaining.items():
        if not _is_structural(fmu.description, key):
            with found.collect(f"Parameter {name}.{key}"):
                values.update(start_assignment(fmu.description, key, value, values))
    if faults is None:
        found.refuse()
    if names:
        description, new = renamed(fmu.description, names)
        fmu = replace(fmu, description=description)
        values = {new[variable]: given for variable, given in values.items()}
    return Model(name, fmu, values, parameters, source, built, tolerance)


def open_component(
    name: str, given: ModelComponent, folder: Path, faults: Faults | None = None
) -> Model:
    """Open the model that a scenario's component names."""
    return open_model(
        given.model,
        name=name,
        parameters=parameters_of(name, given, folder),
        class_name=given.class_name,
        libraries=given.libraries,
        compiler=given.compiler,
        names=given.names,
        tolerance=given.tolerance,
        folder=folder,
        faults=faults,
    )


def assignment(
    description: Description, name: str, value: Any, current: Callable[[Variable], NDArray[Any]]
) -> Assignment:
    """Turn `name = value` into checked values of whole variables.

    `name` is a variable, one element of an array (the others keep what `current` gives), or an
    array that the FMU declares element by element.
    """
    if name in description.variables:
        return {description.variables[name]: coerce(description.variables[name], value)}
    names = Names(description.elements, "a variable")
    if name not in names:
        settable = [key for key, variable in description.variables.items() if _settable(variable)]
        raise InputError(f"The model has no such parameter. {suggestion(name, settable)}")
    elements = names.expand([name])
    items = np.array(value, dtype=object).ravel()
    if len(items) not in (1, len(elements)):
        raise InputError(f"It has {len(elements)} elements, but {len(items)} values were given.")
    values: Assignment = {}
    for element, item in zip(elements, np.broadcast_to(items, len(elements)), strict=True):
        variable, index = description.elements[element]
        if variable not in values:
            values[variable] = (
                current(variable).copy() if variable.shape else coerce(variable, item)
            )
        values[variable][index] = coerce(replace(variable, name=element, shape=()), item)[0]
    return values


def _start_of(variable: Variable, values: Mapping[Variable, NDArray[Any]]) -> NDArray[Any]:
    if variable in values:
        return values[variable]
    blank = {"String": "", "Binary": b""}.get(variable.type, 0)
    return np.array(variable.start or (blank,) * variable.size, dtype=dtype_of(variable))


def _is_structural(description: Description, name: str) -> bool:
    variable = description.variables.get(name)
    return variable is not None and variable.causality == "structuralParameter"


def _settable(variable: Variable) -> bool:
    return variable.variability != "constant" and (
        variable.causality == "input" or variable.initial in ("exact", "approx")
    )


def start_assignment(
    description: Description, name: str, value: Any, earlier: Mapping[Variable, NDArray[Any]]
) -> Assignment:
    """Like `assignment`, for before initialisation and on top of the `earlier` values."""
    values = assignment(description, name, value, lambda variable: _start_of(variable, earlier))
    for variable in values:
        if not _settable(variable):
            raise InputError(
                f"The model works out {variable.name!r} by itself, so it cannot be set. "
                "Set the parameters that it depends on."
            )
    return values
