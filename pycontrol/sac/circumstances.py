"""All in a scenario that sways a training, in a form that a weight file can keep.

A learner meets the whole scenario, so an edit to a load, a table or a cost function is a reason
to train again, and a checkpoint from before it must not be taken up.
"""

import functools
import inspect
import itertools
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plantloop.components import ModelComponent, TableComponent
from plantloop.fmu.storage import digest, file_digest
from plantloop.recipe import Context
from plantloop.settings import Settings
from plantloop.system.user_code import user_file

_DEEPEST, _MOST_VALUES = 16, 10_000
_KEYS = ("step", "start", "stop", "connect", "coupling", "changes")


def circumstances(context: Context, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Describe the learner's `keys` and the rest of its scenario, apart from the models."""
    scenario, folder = context.scenario, context.folder
    found = {**keys, **{key: getattr(scenario, key) for key in _KEYS}}
    for name, each in scenario.components.items():
        if isinstance(each, TableComponent):
            table = each.read(folder, scenario.seed, name)
            each = each.replace(table=[table.time, table.values])
        if name != context.name and not isinstance(each, ModelComponent):
            found[f"components.{name}"] = each
    return {key: _described(value, folder, itertools.count()) for key, value in found.items()}


def _described(value: Any, folder: Path, budget: Iterator[int], depth: int = 0) -> Any:
    """A function may lead to any object at all, so the search is bounded in depth and extent."""

    def inner(item: Any) -> Any:
        within = depth < _DEEPEST and next(budget) < _MOST_VALUES
        return _described(item, folder, budget, depth + 1) if within else None

    if (file := user_file(value, folder)) and file.is_file():
        return f"{value} ({file_digest(file)[:8]})"
    if value is None or isinstance(value, str | int | float):
        return value
    if hasattr(type(value), "__array__"):
        array = np.asarray(value)
        return digest(repr(array.tolist()) if array.dtype.hasobject else array.tobytes())[:8]
    if isinstance(value, Path):
        return value.name
    if isinstance(value, Settings):
        value = value.keys_given()
    if isinstance(value, Mapping):
        return {str(key): inner(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(inner, value))
    if inspect.ismodule(value):
        return value.__name__
    name = str(getattr(value, "__qualname__", ""))
    return f"Python ({digest(name, json.dumps(inner(_held(value))))[:8]})"


def _held(value: Any) -> Any:
    """Return the code and the values that a function, a class or an object works with."""
    if inspect.iscode(value):
        return [value.co_code.hex(), value.co_consts, value.co_names]
    if inspect.isfunction(value):
        return [value.__code__, value.__defaults__, *inspect.getclosurevars(value)[:2]]
    if inspect.ismethod(value):
        return value.__self__
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if inspect.isclass(value):
        own = vars(value).items()
        return {key: item for key, item in own if key == "__call__" or not key.startswith("__")}
    return [type(value), vars(value)] if hasattr(value, "__dict__") else None
