"""Write parameter values as Modelica, so that they can be compiled in."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from plantloop.fmu.errors import InputError, suggestion
from plantloop.fmu.modelica.outline import IDENTIFIER, Class

WRAPPER = "plantloop_model"
NAME = re.compile(rf"(?:{IDENTIFIER})(?:\.(?:{IDENTIFIER}))*", re.ASCII)
_EXPECTED = {
    "real": "a finite number",
    "integer": "a whole number",
    "boolean": "true or false",
    "string": "a text",
}


@dataclass(frozen=True)
class Parameter:
    """What a compiler says of a parameter."""

    type: str  # real, integer, boolean, string, or the full name of an enumeration
    shape: list[int]
    settable: bool  # a value set on the FMU takes full effect
    items: list[str]  # of an enumeration


def quoted(text: str) -> str:
    """Return a Modelica string that holds `text`."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def array_name(name: str) -> str:
    """Return `x` for the element `x[1,2]`, and any other name as it is."""
    return re.sub(r"\[[0-9, ]+\]$", "", name)


def is_array(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def literal(name: str, value: Any, parameter: Parameter | None) -> str:
    """Write a value for a parameter; one number fills an array. Without one, go by the value."""
    if not NAME.fullmatch(name):
        whole = re.sub(r"\[.*?\]", "", name)
        raise InputError(
            f"The parameter {name!r} has to be compiled in, which cannot be done for one element. "
            f"Set the whole array: {whole}."
        )
    if parameter and parameter.shape and not is_array(value):
        return f"fill({_nested(name, value, parameter)}, {', '.join(map(str, parameter.shape))})"
    return _nested(name, value, parameter)


def wrapper(model: Class, modifiers: Mapping[str, str]) -> str:
    """Return a model that is the class with other defaults."""
    changes = _modification({tuple(re.findall(IDENTIFIER, n)): v for n, v in modifiers.items()})
    settings = ", ".join(f"{name} = {value!r}" for name, value in model.experiment.items())
    return (
        f"model {WRAPPER} {quoted(model.description)} extends {model.name}({changes}); "
        f"annotation(experiment({settings})); end {WRAPPER};"
    )


def _modification(values: Mapping[tuple[str, ...], str]) -> str:
    """Write `a(b = 1, c = 2)`, since rumoca misreads `a.b = 1`."""
    parts = []
    for name in sorted({path[0] for path in values}):
        inner = {path[1:]: text for path, text in values.items() if path[0] == name}
        parts.append(f"{name} = {inner[()]}" if () in inner else f"{name}({_modification(inner)})")
    return ", ".join(parts)


def _nested(name: str, value: Any, parameter: Parameter | None) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if is_array(value):
        return "{" + ", ".join(_nested(name, item, parameter) for item in value) + "}"
    if parameter and parameter.items:
        return _item(name, value, parameter)
    natural = {bool: "boolean", int: "integer", str: "string"}.get(type(value), "real")
    kind = parameter.type if parameter else natural
    number = isinstance(value, int | float) and abs(value) <= sys.float_info.max
    if kind == "string" and natural == "string":
        return quoted(value)
    if kind == "boolean" and number and value in (0, 1):
        return "true" if value else "false"
    if kind == "integer" and number and natural != "boolean" and value == int(value):
        return str(int(value))
    if kind == "real" and number and natural != "boolean":
        return repr(float(value))
    raise InputError(f"The parameter {name!r} must be {_EXPECTED[kind]}, not {value!r:.40}.")


def _item(name: str, value: Any, parameter: Parameter) -> str:
    items = parameter.items
    numbered = value in range(1, len(items) + 1)
    item = items[int(value) - 1] if numbered else str(value).rpartition(".")[2]
    if item not in items:
        raise InputError(f"The parameter {name!r} cannot be {value!r}. {suggestion(item, items)}")
    return f"{parameter.type}.{item}"
