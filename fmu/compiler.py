"""Compile C into a shared library with zig, for this machine or another."""

import importlib.util
import os
import platform as machine
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from plantloop.fmu.errors import InputError, SimulationError, suggestion
from plantloop.fmu.storage import cache_folder

_ARCHITECTURE = {"amd64": "x86_64", "arm64": "aarch64"}.get(
    machine.machine().lower(), machine.machine().lower()
)
PLATFORM = f"{_ARCHITECTURE}-{'windows' if sys.platform == 'win32' else sys.platform}"
"""This machine, as FMI 3 names it."""

# A named target means a baseline processor and an old C library: the result runs elsewhere too.
_ZIG_TARGETS = {
    "x86_64-linux": "x86_64-linux-gnu.2.17",
    "aarch64-linux": "aarch64-linux-gnu.2.17",
    "x86_64-windows": "x86_64-windows-gnu",
    "aarch64-windows": "aarch64-windows-gnu",
    "x86_64-darwin": "x86_64-macos",
    "aarch64-darwin": "aarch64-macos",
}
_SUFFIXES = {"linux": ".so", "windows": ".dll", "darwin": ".dylib"}
_FMI2_FOLDERS = {"linux": "linux64", "windows": "win64", "darwin": "darwin64"}

# No fused multiply-add, so that results do not depend on the processor or the optimisation level.
_FLAGS = (
    *("-fPIC", "-g0", "-w", "-ffp-contract=off", "-fno-math-errno"),
    *("-fno-sanitize=undefined", "-fno-stack-protector", "-fomit-frame-pointer", "-fno-plt"),
)

# The optimiser's time grows much faster than a function's length. Sizes are in statements.
_LOOP_SIZE = 15  # since it unrolls them
_LARGEST_OPTIMISED_FUNCTION = 3_000
_MOST_OPTIMISED_IN_FILE = 40_000
_LARGEST_SKIPPED_FUNCTION = 30_000  # even leaving a function alone is slow beyond this
_END_OF_FUNCTION = b"\n}"


class CompilerError(SimulationError):
    """The C compiler refused its input."""


def library_suffix(platform: str | None = None) -> str:
    """Return `.so`, `.dll` or `.dylib` for an FMI 3 platform tuple; None is this machine."""
    return _SUFFIXES[_checked(platform).partition("-")[2]]


def binary_folder(fmi: int, platform: str | None = None) -> str:
    """Return the name of the folder under `binaries/`, such as `x86_64-linux` or `linux64`."""
    chosen = _checked(platform)
    return chosen if fmi == 3 else _FMI2_FOLDERS[chosen.partition("-")[2]]


def compile_library(
    sources: Sequence[Path],
    output: Path,
    *,
    includes: Sequence[Path] = (),
    defines: Sequence[str] = (),
    platform: str | None = None,
) -> None:
    """Compile C files into a shared library, with strict floating-point arithmetic.

    Each function is optimised, unless it is so large that the optimiser would stall.

    Parameters
    ----------
    includes
        Folders to search for headers. The FMI headers are always found.
    defines
        Macros, as `NAME` or `NAME=value`.
    platform
        An FMI 3 platform tuple such as `x86_64-windows`; None is this machine.
    """
    target = ["-target", _ZIG_TARGETS[_checked(platform)]]
    folders = [*includes, _package_folder("fmpy") / "c-code"]
    options = [*_FLAGS, *(f"-I{f.resolve()}" for f in folders), *(f"-D{d}" for d in defines)]
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".objects-", dir=output.parent) as folder:
        scratch = Path(folder).resolve()
        objects = [f"{index}.o" for index in range(len(sources))]
        for source, name in zip(sources, objects, strict=True):
            plan = _plan(source.resolve(), scratch / source.name)
            _zig([*target, *plan, *options, "-o", name], scratch)
        _zig([*target, "-O2", "-shared", "-s", *objects, "-lm", "-o", output.name], scratch)
        (scratch / output.name).replace(output)


def _checked(platform: str | None) -> str:
    chosen = platform or PLATFORM
    if chosen not in _ZIG_TARGETS:
        raise InputError(f"Cannot compile for {chosen!r}. {suggestion(chosen, _ZIG_TARGETS)}")
    return chosen


def _plan(source: Path, copy: Path) -> list[str]:
    """Return the arguments that compile a file, with its largest functions left unoptimised.

    Functions are taken to end with a brace in the first column, as generated ones do.
    """
    functions = source.read_bytes().split(_END_OF_FUNCTION)
    sizes = [text.count(b";") + _LOOP_SIZE * text.count(b"for (") for text in functions]
    if max(sizes) > _LARGEST_SKIPPED_FUNCTION:
        return ["-O0", "-c", str(source)]
    if max(sizes) <= _LARGEST_OPTIMISED_FUNCTION and sum(sizes) <= _MOST_OPTIMISED_IN_FILE:
        return ["-O2", "-c", str(source)]
    total = 0
    for index in sorted(range(len(sizes)), key=sizes.__getitem__):
        total += sizes[index]
        skip = sizes[index] > _LARGEST_OPTIMISED_FUNCTION or total > _MOST_OPTIMISED_IN_FILE
        pragma = b'_Pragma("clang optimize %s")\n' % (b"off" if skip else b"on")
        functions[index] = pragma + functions[index]
    copy.write_bytes(_END_OF_FUNCTION.join(functions))
    return ["-O2", f"-I{source.parent}", "-c", str(copy)]


def _package_folder(name: str) -> Path:
    """Find an installed package without importing it."""
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise CompilerError(f"The package {name} is missing. Install plantloop again.")
    return Path(spec.origin).parent


def _zig(arguments: Sequence[str], scratch: Path) -> None:
    caches = {
        "ZIG_GLOBAL_CACHE_DIR": str(cache_folder() / "zig"),
        "ZIG_LOCAL_CACHE_DIR": str(scratch / "cache"),
    }
    done = subprocess.run(
        [_package_folder("ziglang") / "zig", "cc", *arguments],
        cwd=scratch,
        env=os.environ | caches,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode:
        first = re.search(r"^.*\berror:.*$", done.stderr, re.MULTILINE)
        cause = first[0] if first else done.stderr.strip() or f"exit status {done.returncode}"
        raise CompilerError(f"The C compiler failed: {cause}")
