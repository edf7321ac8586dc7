"""Loading compiled routines. Once they are in the cache, a run does not even import Numba."""

import ctypes
from functools import cache
from pathlib import Path

from plantloop.fmu.compiler import PLATFORM, library_suffix
from plantloop.fmu.storage import cached, digest

SIGNATURE = (ctypes.c_int, ctypes.c_int64, ctypes.c_int64)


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
