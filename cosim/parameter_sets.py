"""Parameter sets: TOML files with a table of values for each component, as calibration writes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plantloop.components import ModelComponent, dotted
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, SimulationError, listing
from plantloop.fmu.storage import atomic
from plantloop.scenario_file import read_toml

_VERSION_KEY, _VERSION = "parameter_set_version", 1


def parameters_of(name: str, given: ModelComponent, folder: Path) -> dict[str, Any]:
    """Return a model's `parameters`, overridden by its table in its `parameter_set`."""
    return {**given.parameters, **own_set(name, given, folder)}


def own_set(name: str, given: ModelComponent, folder: Path) -> dict[str, Any]:
    """Return a model's table in its `parameter_set`, if it has one."""
    if given.parameter_set is None:
        return {}
    with blaming(f"The parameter set {given.parameter_set}"):
        tables = read_toml(folder / Path(given.parameter_set).expanduser())
        if (version := tables.pop(_VERSION_KEY, _VERSION)) != _VERSION:
            raise InputError(
                f"It has the format version {version!r:.20}, and this plantloop reads version "
                f"{_VERSION}. Type: pip install --upgrade plantloop"
            )
        if not isinstance(tables.get(name), Mapping):
            raise InputError(f"It has no table [{name}], only: {listing(tables) or 'nothing'}.")
    return dict(dotted(tables[name]))


def write_parameter_set(path: Path, tables: Mapping[str, Mapping[str, Any]]) -> None:
    """Write the values of some components, atomically."""
    import tomli_w

    try:
        with atomic(path.resolve()) as draft:
            draft.write_text(tomli_w.dumps({_VERSION_KEY: _VERSION, **tables}), encoding="utf-8")
    except OSError as error:
        raise SimulationError(f"Cannot write {path}: {error.strerror}.") from error
