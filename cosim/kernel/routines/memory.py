"""Reading memory and calling C functions by address, from Numba."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic as _intrinsic

from plantloop.kernel.layout import FMI_FAILED, FMI_WARNING, FUNCTION, NOT_FINITE, OK

Record = Any
_WORD = ir.IntType(64)
OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a helper of the routines."""
    return cast(Function, numba.njit(**OPTIONS)(function))


def routine[Function: Callable[..., Any]](
    function: Function, signature: str = "int32(int64, int64)"
) -> Function:
    """Mark a function `status = f(frame, record)` that programs can call."""
    vars(function)["signature"] = signature
    return function


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], _intrinsic(function))


def _cast_to(target: Any) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(target))

    return emit


@intrinsic
def view(_: Any, address: Any, layout: Any) -> Any:
    """The record at an address."""
    return layout.dtype(types.int64, layout), _cast_to(layout.dtype)


@intrinsic
def cells(_: Any, address: Any, kind: Any) -> Any:
    """The array of a NumPy scalar type at an address."""
    pointer = types.CPointer(kind.dtype)
    return pointer(types.int64, kind), _cast_to(pointer)


@intrinsic
def floats(_: Any, address: Any) -> Any:
    pointer = types.CPointer(types.float64)
    return pointer(types.int64), _cast_to(pointer)


@intrinsic
def integers(_: Any, address: Any) -> Any:
    pointer = types.CPointer(types.int64)
    return pointer(types.int64), _cast_to(pointer)


@intrinsic
def address_of(_: Any, record: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], _WORD)

    return types.int64(record), emit


def _caller(result: Any) -> Callable[..., Any]:
    def typer(_: Any, address: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
            values = [builder.extract_value(given[1], i) for i in range(len(arguments))]
            kind = ir.FunctionType(context.get_value_type(result), [v.type for v in values])
            return builder.call(builder.inttoptr(given[0], kind.as_pointer()), values)

        return result(types.int64, arguments), emit

    return intrinsic(typer)


# call(address, (a, b, …)). Every 64-bit ABI passes pointers, sizes and flags in whole registers.
call = _caller(types.int32)
call_for_word = _caller(types.int64)
call_for_float = _caller(types.float64)


@compiled
def execute(frame: Record, program: int) -> int:
    """Run a program: its length, then a routine and a record for each operation."""
    words = integers(program)
    for i in range(words[0]):
        status: int = call(words[2 * i + 1], (address_of(frame), words[2 * i + 2]))
        if status != OK:
            return status
    return OK


@compiled
def fmi(frame: Record, function: int, arguments: tuple[Any, ...]) -> int:
    """Call an FMI function on its instance and check the status."""
    bound = view(function, FUNCTION)
    frame.site = bound.site
    status = call(bound.address, (bound.instance, *arguments))
    if status > FMI_WARNING or status < 0:
        frame.detail = status
        return FMI_FAILED
    return OK


@compiled
def check_finite(frame: Record, first: int, count: int) -> int:
    values = floats(frame.values)
    for slot in range(first, first + count):
        if not np.isfinite(values[slot]):
            return blame(frame, NOT_FINITE, slot, values[slot])
    return OK


@compiled
def blame(frame: Record, status: int, slot: int, value: float) -> int:
    frame.detail = slot
    frame.culprit = value
    return status


@compiled
def copy(source: int, target: int, count: int) -> None:
    """Copy floats between two addresses."""
    for i in range(count):
        floats(target)[i] = floats(source)[i]


@compiled
def cleared(scratch: int) -> Any:
    """Zero the words that take an FMU's answers, so that flags of any width read correctly."""
    words = integers(scratch)
    for i in range(6):
        words[i] = 0
    return words


@compiled
def end_run(frame: Record, time: float) -> None:
    """Note that the FMU called last has asked to stop."""
    frame.ending = frame.site + 1
    frame.ended_at = time
