"""Changing a scenario from outside: `--set`, `--swap` and `--freeze`."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from plantloop.components import Component, ModelComponent, PythonComponent, component
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, suggestion
from plantloop.names import split_owner
from plantloop.parameter_sets import parameters_of
from plantloop.recipe import Recipe
from plantloop.scenario import Scenario

_FILE_KEYS = ("model", "table", "python", "parameter_set", "fitted")


def value_of(text: str) -> Any:
    """Read a value as TOML does; what is no TOML value, such as a path, is text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError, RecursionError:
        return text


def overridden(
    scenario: Scenario,
    values: Mapping[str, Any],
    swap: Mapping[str, str | Path],
    freeze: Iterable[str],
) -> Scenario:
    before = scenario.components
    components = dict(before)
    for name, model in swap.items():
        with blaming(f"Cannot swap {name!r}"):
            components[name] = _swapped(components, name, model)
    keys = scenario.keys_given()
    for path, value in values.items():
        with blaming(f"Cannot set {path!r}"):
            _set(scenario, keys, components, path, value)
    changed = {
        name: old
        for name, old in before.items()
        if isinstance(old, ModelComponent) and components[name] is not old
    }
    for name in freeze:
        if not isinstance(before.get(name), Recipe):
            designed = [key for key, given in before.items() if isinstance(given, Recipe)]
            raise InputError(
                f"Cannot freeze {name!r}: only a component with 'use' has a design. "
                + suggestion(name, designed)
            )
        frozen = keys.get("frozen", {})
        keys["frozen"] = {**frozen, name: {**changed, **frozen.get(name, {})}}
    return Scenario(**{**keys, "components": components, "folder": scenario.folder})


def _swapped(components: Mapping[str, Component], name: str, model: str | Path) -> Component:
    old = components.get(name)
    if old is None:
        raise InputError(f"There is no such component. {suggestion(name, components)}")
    if not isinstance(old, ModelComponent):
        return ModelComponent(model=_from_here(model), period=old.period)
    return old.replace(**{"model": _from_here(model), "class": None})


def _set(
    scenario: Scenario,
    keys: dict[str, Any],
    components: dict[str, Component],
    path: str,
    value: Any,
) -> None:
    name, rest = split_owner(path, components)
    head = path.partition(".")[0]
    if name is None and scenario.lone and _has_variable(scenario, components[scenario.lone], path):
        name, rest = scenario.lone, path
    if name is not None:
        components[name] = _with(scenario, name, components[name], rest, value)
    elif head in Scenario.model_fields and head != "components":
        keys.update(_nested(keys, path, value))
    elif scenario.lone:
        lone = scenario.lone
        components[lone] = _with(scenario, lone, components[lone], path, value)
    else:
        choices = [*components, "step", "stop", "seed", "coupling"]
        raise InputError(f"There is no component {head!r}. {suggestion(head, choices)}")


def _with(scenario: Scenario, owner: str, old: Component, path: str, value: Any) -> Component:
    own_keys = {field.alias or name for name, field in type(old).model_fields.items()}
    if isinstance(old, ModelComponent | PythonComponent):
        is_key = path.partition(".")[0] in own_keys - {"parameters"}
        if not is_key or path in old.parameters or _has_variable(scenario, old, path):
            name = path.removeprefix("parameters.")
            if isinstance(old, ModelComponent) and old.parameter_set:  # which would win otherwise
                merged = parameters_of(owner, old, scenario.folder)
                old = old.replace(parameters=merged, parameter_set=None)
            return old.replace(parameters={**old.parameters, name: value})
    if path in _FILE_KEYS:
        value = _from_here(value)
    if path == "use":
        return component({**old.keys_given(), "use": value})
    return old.replace(**_nested(old.keys_given(), path, value))


def _has_variable(scenario: Scenario, given: Component, name: str) -> bool:
    """Whether a model has a parameter of that name, which then wins over a key such as `period`."""
    if not isinstance(given, ModelComponent) or name in _FILE_KEYS:
        return False
    from plantloop.model import open_component

    model = open_component(
        "model", given.replace(parameters={}, parameter_set=None), scenario.folder
    )
    variable = model.description.variables.get(name)
    return variable is not None and variable.causality == "parameter"


def _nested(keys: Mapping[str, Any], path: str, value: Any) -> dict[str, Any]:
    head, _, rest = path.partition(".")
    if not rest:
        return {head: value}
    inner = keys.get(head)
    if hasattr(inner, "keys_given"):
        inner = inner.keys_given()  # type: ignore[union-attr]
    return {head: {**(inner if isinstance(inner, Mapping) else {}), rest: value}}


def _from_here(value: Any) -> Any:
    """Paths given from outside start at the working folder, or else at the scenario's."""
    if not isinstance(value, str | Path):
        return value
    file, colon, rest = str(value).partition(".py:")
    path = Path(file + ".py" * bool(colon)).expanduser()
    return f"{path.resolve()}{':' * bool(colon)}{rest}" if path.exists() else value
