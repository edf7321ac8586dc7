"""Parameter sets: TOML files with a table of values for each component, as calibration writes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plantloop.components import ModelComponent, dotted
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, listing
from plantloop.scenario_file import read_toml


def parameters_of(name: str, given: ModelComponent, folder: Path) -> dict[str, Any]:
    """Return a model's `parameters`, overridden by its table in its `parameter_set`."""
    if given.parameter_set is None:
        return given.parameters
    with blaming(f"The parameter set {given.parameter_set}"):
        tables = read_toml(folder / Path(given.parameter_set).expanduser())
        if not isinstance(tables.get(name), Mapping):
            raise InputError(f"It has no table [{name}], only: {listing(tables) or 'nothing'}.")
    return {**given.parameters, **dotted(tables[name])}
