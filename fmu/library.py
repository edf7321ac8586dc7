"""Load FMUs' shared libraries, once a process.

None is ever unloaded: many leak or crash when loaded anew, OpenModelica's after 1,021 times.
Nothing here takes a lock, so a forked child cannot inherit one that is held.
"""

import contextlib
import ctypes
import functools
import inspect
import itertools
import re
import shutil
import typing
from collections import defaultdict
from pathlib import Path
from typing import Any

from plantloop.fmu.description import InterfaceName
from plantloop.fmu.errors import InputError, listing
from plantloop.fmu.opened import Fmu
from plantloop.fmu.storage import cached, digest, file_digest

# How the loaders of Linux and macOS name a library that they cannot find.
_MISSING = re.compile(r"([^\s:/]+): cannot open shared object|Library not loaded: \S*?([^\s/]+)\s")


class Library:
    """One loaded copy of an FMU's binary."""

    def __init__(self, dll: ctypes.CDLL, fmi: int, prefix: str, idle: list[Library]) -> None:
        self.corrupt = False  # after Fatal
        self._dll = dll
        self._fmi = fmi
        self._prefix = prefix
        self._idle = idle
        self._addresses: dict[str, int] = {}
        self._functions: dict[str, Any] = {}

    def address(self, function: str) -> int:
        """Return the address of an FMI function, named without its prefix; 0 if it is missing."""
        if function not in self._addresses:
            symbol: Any = getattr(self._dll, self._prefix + function, None)
            self._addresses[function] = ctypes.cast(symbol, ctypes.c_void_p).value or 0
        return self._addresses[function]

    def function(self, function: str) -> Any:
        """Return an FMI function ready to call, or None if it is missing."""
        if function not in self._functions:
            address = self.address(function)
            self._functions[function] = (
                _prototype(self._fmi, function)(address) if address else None
            )
        return self._functions[function]

    def give_back(self) -> None:
        """Let another instance use this copy."""
        if not self.corrupt and self not in self._idle:
            self._idle.append(self)


_idle: defaultdict[tuple[object, ...], list[Library]] = defaultdict(list)
_loads: defaultdict[Path, itertools.count[int]] = defaultdict(itertools.count)


def borrow_library(fmu: Fmu, interface: InterfaceName, *, private: bool) -> Library:
    """Return a library in which one more instance may live.

    Instances share one, unless `private` is set or the FMU can be instantiated only once a
    process: then each live instance has a copy of its own. A fresh copy also replaces one that
    has reported Fatal.
    """
    paths = fmu.binaries(interface)
    abilities = fmu.description.interfaces
    private |= any(each.once_per_process for each in abilities.values())
    idle = _idle[paths, paths[0].stat().st_mtime_ns, abilities[interface].identifier, private]
    if private:
        try:
            return idle.pop()
        except IndexError:
            return _load(fmu, interface, idle)
    if not idle or idle[-1].corrupt:
        idle[:] = [_load(fmu, interface, idle)]
    return idle[-1]


def _load(fmu: Fmu, interface: InterfaceName, idle: list[Library]) -> Library:
    fmi = fmu.description.fmi
    paths = fmu.binaries(interface)
    identifier = fmu.description.interfaces[interface].identifier
    failure = f"{listing(path.name for path in paths)} has no FMI {fmi} functions"
    for path in paths:
        number = next(_loads[path])
        try:
            dll = _open_with_siblings(private_copy(path, number) if number else path, path.parent)
        except OSError as error:
            failure = _explain(path, error)
            continue
        for prefix in (f"fmi{fmi}", f"{identifier}_fmi{fmi}"):
            if hasattr(dll, f"{prefix}FreeInstance"):
                return Library(dll, fmi, prefix, idle)
    raise InputError(f"Cannot load {fmu.path}: {failure}.")


def private_copy(path: Path, number: int) -> Path:
    """Copy a library into the cache, so that loading it gives it global variables of its own."""

    def make(folder: Path) -> None:
        if path.parent.parent.name == "binaries":  # it may look for the files beside it
            shutil.copytree(path.parent, folder, copy_function=shutil.copyfile)
            folder.chmod(0o755)
        else:
            folder.mkdir()
            shutil.copyfile(path, folder / path.name)

    name = f"{digest(str(path), file_digest(path))}-{number}"
    return cached("library-copies", name, make) / path.name


def _open_with_siblings(path: Path, folder: Path, tried: frozenset[str] = frozenset()) -> Any:
    """Load a library, first loading those in `folder` that it needs but cannot find."""
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        missing = _missing_name(error)
        sibling = next((each for each in folder.rglob("*") if each.name == missing), None)
        if sibling is None:
            raise
    if sibling.name in tried:  # it is linked by a relative path
        with contextlib.chdir(folder):
            return ctypes.CDLL(str(path))
    tried |= {sibling.name}
    _open_with_siblings(sibling, folder, tried)
    return _open_with_siblings(path, folder, tried)


def _missing_name(error: OSError) -> str | None:
    found = _MISSING.search(str(error))
    return found and (found[1] or found[2])


def _explain(path: Path, error: OSError) -> str:
    missing = _missing_name(error)
    if missing and missing != path.name:
        beside = (path.parent / missing).exists()  # without a name of its own, preloading fails
        fix = f"Add {path.parent} to LD_LIBRARY_PATH" if beside else "Install it"
        return (
            f"{path.name} needs the shared library {missing}, which the system cannot find. "
            f"{fix}, or ask the FMU's maker to link it in"
        )
    cause = re.sub(rf"^.*?{re.escape(path.name)}: ", "", str(error))
    return f"{path.name} does not load ({cause}). Ask its maker for a build for this machine"


@functools.cache
def _prototype(fmi: int, function: str) -> Any:
    """Take a function's C signature from FMPy's bindings; any pointer may be a plain address."""
    from fmpy import fmi2, fmi3

    owners = (fmi2.FMU2Slave, fmi2.FMU2Model) if fmi == 2 else (fmi3.FMU3Slave, fmi3.FMU3Model)
    name = f"fmi{fmi}{function}"
    signature = inspect.signature(next(getattr(o, name) for o in owners if hasattr(o, name)))

    def c_type(annotation: Any) -> Any:
        declared = next(iter(typing.get_args(annotation)), annotation)
        if hasattr(declared, "contents") or hasattr(declared, "_argtypes_"):  # data or function
            return ctypes.c_void_p
        return {int: ctypes.c_int, bytes: ctypes.c_char_p}.get(declared, declared)

    _, *parameters = signature.parameters.values()
    arguments = [c_type(parameter.annotation) for parameter in parameters]
    return ctypes.CFUNCTYPE(c_type(signature.return_annotation), *arguments)
