"""From a traced block to C, and from C to a library that the kernel calls."""

import ctypes
import re
import threading
from pathlib import Path

import casadi

from plantloop.blocks.compiled import CompiledBlock, Native
from plantloop.blocks.trace import Traced, branches, trace
from plantloop.fmu.compiler import PLATFORM, compile_library, library_suffix
from plantloop.fmu.errors import InputError
from plantloop.fmu.storage import cached, digest

__all__ = ["Traced", "c_source", "compile_block", "trace"]

_FORMAT = "1"  # change it with anything that changes the C of a given function

# Scalar code is the fastest while it is short. Past this, matrix operations stay loops.
_MOST_UNROLLED = 2_500

# Branches are many small functions that copy. Inlined, they take five times as long to compile.
_APART = "#ifdef __GNUC__\n#define APART __attribute__((noinline))\n#else\n#define APART\n#endif\n"

_loaded: dict[Path, Native] = {}
_loading = threading.Lock()


def compile_block(traced: Traced) -> CompiledBlock:
    """Compile and load a block. Blocks that differ only in weights or first state share code."""
    _refuse_foreign_calls(traced.function)
    key = digest(_FORMAT, casadi.__version__, PLATFORM, traced.function.serialize())
    path = cached("blocks", key + library_suffix(), lambda draft: _build(traced.function, draft))
    with _loading:
        if path not in _loaded:
            _loaded[path] = _load(path)
    return CompiledBlock(
        native=_loaded[path],
        inputs=traced.inputs,
        outputs=traced.outputs,
        state=traced.state,
        weights=traced.weights,
        feedthrough=traced.feedthrough,
        most_repeats=traced.most_repeats,
    )


def c_source(function: casadi.Function) -> str:
    """Return C that defines `block`. It needs only the standard library."""
    _refuse_foreign_calls(function)
    generator = casadi.CodeGenerator("law", {"verbose": False})
    generator.add(_unrolled(function))
    source: str = generator.dump()
    if foreign := re.search(r"#error .* for (\w+)|#include <(\w+)/", source):
        raise _not_compilable(foreign[1] or foreign[2])
    if branches(function):
        return _APART + re.sub(r"(?m)^(?=static int casadi_f|void casadi_copy)", "APART ", source)
    return source


def _refuse_foreign_calls(function: casadi.Function) -> None:
    for part in function.find_functions():
        if part.class_name() == "CallbackInternal":
            raise _not_compilable("a casadi.Callback, which is Python")
        if part.is_a("Nlpsol") and part.class_name() != "Sqpmethod":
            raise _not_compilable(f"the solver {part.class_name().removesuffix('Interface')}")


def _not_compilable(culprit: str) -> InputError:
    return InputError(
        f"The block cannot be compiled: it calls {culprit}. Use plain CasADi operations, "
        "or write it as a plantloop.Controller, which runs in Python and cannot be exported."
    )


def _unrolled(function: casadi.Function) -> casadi.Function:
    # Unrolled, every branch would be computed, and nested branches multiply.
    if branches(function) or function.nnz_in() > _MOST_UNROLLED:
        return function
    try:
        scalar = function.expand()
    except RuntimeError:  # some operations, such as a linear solve, have no scalar form
        return function
    return scalar if scalar.n_instructions() <= _MOST_UNROLLED else function


def _build(function: casadi.Function, library: Path) -> None:
    source = library.with_suffix(".c")
    source.write_text(c_source(function), encoding="utf-8")
    compile_library([source], library)


def _load(path: Path) -> Native:
    library = ctypes.CDLL(str(path))
    sizes = [ctypes.c_longlong() for _ in range(4)]
    library.block_work(*map(ctypes.byref, sizes))
    library.block_incref()
    address = ctypes.cast(library.block, ctypes.c_void_p).value or 0
    return Native(library, address, library.block_checkout(), *(size.value for size in sizes))
