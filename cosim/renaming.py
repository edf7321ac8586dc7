"""A component's `names`: what a swapped-in model calls the scenario's variables.

An entry applies only where the model lacks the scenario's name, so one scenario serves them all.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from plantloop.fmu.description import Description, Variable
from plantloop.names import Names

NameMap = Mapping[str, str | Sequence[str]]


def translate(
    parameters: dict[str, Any], names: NameMap | None, description: Description
) -> dict[str, Any]:
    """Return the parameters by the model's own names."""
    own = _in_force(names, description) if names else {}
    return {_mapped(name, own): value for name, value in parameters.items()}


def renamed(
    description: Description, names: NameMap
) -> tuple[Description, dict[Variable, Variable]]:
    """Return the description in the scenario's names, and what became of each variable."""
    to_scenario = {own: name for name, own in _in_force(names, description).items()}

    def new(name: str) -> str:
        return _mapped(name, to_scenario)

    def graph(old: Mapping[str, frozenset[str] | None]) -> dict[str, frozenset[str] | None]:
        return {new(y): u if u is None else frozenset(map(new, u)) for y, u in old.items()}

    variables = {
        old: replace(old, name=new(old.name), clocks=tuple(map(new, old.clocks)))
        for old in description.variables.values()
    }
    return replace(
        description,
        variables={variable.name: variable for variable in variables.values()},
        feedthrough=graph(description.feedthrough),
        initial_feedthrough=graph(description.initial_feedthrough),
        states=tuple((new(state), new(rate)) for state, rate in description.states),
    ), variables


def _in_force(names: NameMap, description: Description) -> dict[str, str]:
    present = Names(description.elements, "a variable")
    return {
        name: own
        for name, choices in names.items()
        if name not in present
        for own in reversed([choices] if isinstance(choices, str) else choices)
        if own in present
    }


def _mapped(name: str, mapping: Mapping[str, str]) -> str:
    array, bracket, index = name.rpartition("[")
    if name not in mapping and array in mapping:
        return mapping[array] + bracket + index
    return mapping.get(name, name)
