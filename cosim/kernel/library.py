"""Loading compiled routines. Once they are in the cache, a run does not even import Numba."""

import ctypes
from collections.abc import Callable
from functools import cache
from pathlib import Path

from plantloop.fmu.compiler import PLATFORM, library_suffix
from plantloop.fmu.storage import cached, digest

SIGNATURE = (ctypes.c_int, ctypes.c_int64, ctypes.c_int64)
argument = ctypes.c_int64.from_param


@cache
def routine(name: str) -> int:
    """Return the address of the routine "module.function", compiling its module if need be."""
    module, _, function = name.partition(".")
    address = ctypes.cast(_library(module)[f"plantloop_{function}"], ctypes.c_void_p).value
    assert address is not None
    return address


@cache
def _library(module: str) -> ctypes.CDLL:
    def make(output: Path) -> None:
        from plantloop.kernel.build import build_library

        build_library(module, output)

    name = f"{module}-{_source_digest()}{library_suffix(PLATFORM)}"
    return ctypes.CDLL(str(cached("kernel", name, make)))


@cache
def _source_digest() -> str:
    here = Path(__file__).parent
    sources = [here / "layout.py", here / "build.py", *sorted(here.glob("routines/*.py"))]
    return digest(PLATFORM, *(source.read_bytes() for source in sources))


def caller(name: str, *, calls_python: bool) -> Callable[[object, object], int]:
    """Return a routine as a function of two `argument`s.

    Converting an integer takes longer than a light step, so callers convert theirs once. Unless the
    routine calls Python, other threads may run meanwhile.
    """
    prototype = ctypes.PYFUNCTYPE if calls_python else ctypes.CFUNCTYPE
    return prototype(ctypes.c_int)(routine(name))
