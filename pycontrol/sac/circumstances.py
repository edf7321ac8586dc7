"""All in a scenario that sways a training, in a form that a weight file can keep.

A learner meets the whole scenario, so an edit to a load, a table or a cost function is a reason
to train again, and a checkpoint from before it must not be taken up.
"""

import contextlib
import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plantloop.components import ModelComponent, TableComponent
from plantloop.fmu.storage import digest, file_digest
from plantloop.recipe import Context
from plantloop.settings import Settings
from plantloop.system.user_code import user_file

_DEEPEST = 8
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
    return {key: _described(value, folder) for key, value in found.items()}


def _described(value: Any, folder: Path, depth: int = 0) -> Any:
    def inner(item: Any) -> Any:
        return _described(item, folder, depth + 1) if depth < _DEEPEST else None

    if (file := user_file(value, folder)) and file.is_file():
        return f"{value} ({file_digest(file)[:8]})"
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return digest(value.tobytes())[:8]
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
    code = value if inspect.isroutine(value) or inspect.isclass(value) else type(value)
    source = getattr(code, "__qualname__", "")
    with contextlib.suppress(OSError, TypeError):
        source = inspect.getsource(code)
    return f"Python ({digest(source, json.dumps(inner(_held(value))))[:8]})"


def _held(value: Any) -> Any:
    """Return the values that a function or an object works with."""
    if inspect.isfunction(value):
        code, names = value.__code__, inspect.getclosurevars(value)
        return [code.co_code.hex(), code.co_consts, value.__defaults__, *names[:2]]
    if hasattr(value, "func"):  # a partial function
        return [value.func, value.args, value.keywords]
    return None if inspect.isclass(value) else getattr(value, "__dict__", None)
