"""Loading the user's own controllers and blocks."""

import copy
import dataclasses
import importlib
import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from plantloop.fmu.errors import InputError, PlantloopError, suggestion
from plantloop.fmu.storage import digest

_OURS = (str(Path(__file__).parents[1]), "<frozen ")


def user_traceback(error: BaseException) -> str:
    """Describe an exception by its type, its message and the frames of the user's code."""
    details = traceback.TracebackException.from_exception(error)
    details.stack[:] = [frame for frame in details.stack if not frame.filename.startswith(_OURS)]
    return f"{type(error).__name__}: {error}\n{''.join(details.format()).rstrip()}"


@contextmanager
def running_user_code(doing: str) -> Iterator[None]:
    try:
        yield
    except PlantloopError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{doing} raised {user_traceback(error)}") from error


def user_file(target: Any, folder: Path) -> Path | None:
    """Return the file in "mine.py:Damper"."""
    location = target.rpartition(":")[0] if isinstance(target, str) else ""
    return folder / location if location.endswith(".py") else None


def user_object(target: Any, parameters: Mapping[str, Any], folder: Path) -> Any:
    """Make the object that a component's `python` and `parameters` describe."""
    if isinstance(target, str):
        target = imported(target, folder)
    if isinstance(target, type) or inspect.isfunction(target):
        return _constructed(target, parameters)
    return _with_attributes(target, parameters)


def imported(target: str, folder: Path) -> Any:
    location, _, name = target.rpartition(":")
    if not location:
        raise InputError(f"'python' must name a file and a class, as \"{target}:MyController\".")
    file = user_file(target, folder)
    if file is not None and not file.is_file():
        beside = [path.name for path in file.parent.glob("*.py")]
        raise InputError(f"There is no file {file}. {suggestion(file.name, beside)}")
    with running_user_code(f"Loading {location}"):
        module = _executed(file) if file else importlib.import_module(location)
    if not hasattr(module, name):
        own = [
            k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        raise InputError(f"{location} has no {name!r}. {suggestion(name, own)}")
    return getattr(module, name)


def _executed(file: Path) -> ModuleType:
    """Run a file afresh each time, so that edits count, and leave no bytecode beside it."""
    module = ModuleType(f"plantloop_user_{digest(str(file.resolve()))}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    sys.path.insert(0, str(file.parent))
    try:
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    finally:
        sys.path.remove(str(file.parent))
    return module


def _constructed(factory: Any, parameters: Mapping[str, Any]) -> Any:
    """Parameters are the constructor's arguments, or else attributes of the class."""
    accepted = inspect.signature(factory).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
    arguments = {key: value for key, value in parameters.items() if takes_any or key in accepted}
    attributes = {key: value for key, value in parameters.items() if key not in arguments}
    _refuse_unknown(attributes, [*accepted, *_attributes(factory)])
    try:
        inspect.signature(factory).bind(**arguments)
    except TypeError as error:
        raise InputError(f"{factory.__name__} is {error}. Give it in 'parameters'.") from None
    with running_user_code(f"Making {factory.__name__}"):
        return _with_attributes(factory(**arguments), attributes)


def _with_attributes(thing: Any, attributes: Mapping[str, Any]) -> Any:
    if not attributes:
        return thing
    _refuse_unknown(attributes, _attributes(thing))
    if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        fields = {field.name for field in dataclasses.fields(thing) if field.init}
        if fields.issuperset(attributes):
            return dataclasses.replace(thing, **attributes)
    changed = copy.copy(thing)
    vars(changed).update(attributes)
    return changed


def _attributes(thing: Any) -> list[str]:
    public = (name for name in dir(thing) if not name.startswith("_"))
    return [name for name in public if not callable(inspect.getattr_static(thing, name))]


def _refuse_unknown(names: Mapping[str, Any], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"It has no parameter {name!r}. {suggestion(name, known)}")
