"""Calling a Python controller through CPython's C API. The caller holds the interpreter's lock."""

import numpy as np

from plantloop.kernel.layout import FRAME, PYTHON, PYTHON_FAILED
from plantloop.kernel.routines.memory import (
    Record,
    call,
    call_for_float,
    call_for_word,
    cells,
    check_finite,
    compiled,
    floats,
    integers,
    routine,
    view,
)

# Words of NumPy's public PyArrayObject, after the object header.
_DATA, _DIMENSIONS, _SHAPE, _STRIDES, _DTYPE = 0, 1, 2, 3, 5


@routine
def controller(frame_address: int, record: int) -> int:
    """u, state = step(t, y, state). `y` is a new array each time, so a controller may keep it."""
    frame, py = view(frame_address, FRAME), view(record, PYTHON)
    frame.site = py.site
    y = call_for_word(py.call_alone, (py.copy_inputs,))
    if y == 0:
        return PYTHON_FAILED
    t = call_for_word(py.new_float, (frame.time,))
    arguments = integers(py.arguments)
    arguments[0] = t
    arguments[1] = y
    arguments[2] = call_for_word(py.list_item, (py.box, 0))
    answer = call_for_word(py.call, (py.step, py.arguments, 3, 0)) if t else 0
    call(py.release, (t,))
    call(py.release, (y,))
    if answer == 0:
        return PYTHON_FAILED
    accepted = _take_usual(frame, py, answer) or _take_any(py, answer)
    call(py.release, (answer,))
    return check_finite(frame, py.outputs, py.count) if accepted else PYTHON_FAILED


@compiled
def _type_of(py: Record, thing: int) -> int:
    kind: int = integers(thing + py.header)[-1]
    return kind


@compiled
def _take_usual(frame: Record, py: Record, answer: int) -> bool:
    """Take the answer here if its form is one of the usual few."""
    if _type_of(py, answer) != py.tuple_type or call_for_word(py.tuple_size, (answer,)) != 2:
        return False
    u, outputs = call_for_word(py.tuple_item, (answer, 0)), frame.values + 8 * py.outputs
    kind = _type_of(py, u)
    if kind == py.array_type:
        taken = _take_array(py, u, outputs)
    elif kind == py.list_type:
        taken = call_for_word(py.list_size, (u,)) == py.count
        for i in range(py.count):
            taken = taken and _take_float(py, call_for_word(py.list_item, (u, i)), outputs + 8 * i)
    else:
        taken = py.count == 1 and _take_float(py, u, outputs)
    if taken:
        state = call_for_word(py.tuple_item, (answer, 1))
        call(py.retain, (state,))
        call(py.list_store, (py.box, 0, state))
    return taken


@compiled
def _take_array(py: Record, array: int, outputs: int) -> bool:
    fields = integers(array + py.header)
    dimensions = cells(array + py.header + 8 * _DIMENSIONS, np.int32)[0]
    if fields[_DTYPE] != py.float64 or dimensions != 1 or integers(fields[_SHAPE])[0] != py.count:
        return False
    stride = integers(fields[_STRIDES])[0]
    for i in range(py.count):
        floats(outputs)[i] = floats(fields[_DATA] + i * stride)[0]
    return True


@compiled
def _take_float(py: Record, number: int, output: int) -> bool:
    kind = _type_of(py, number)
    if kind != py.float_type and kind != py.scalar_type:
        return False
    floats(output)[0] = call_for_float(py.float_value, (number,))
    return True


@compiled
def _take_any(py: Record, answer: int) -> bool:
    integers(py.arguments)[0] = answer
    nothing: int = call_for_word(py.call, (py.accept, py.arguments, 1, 0))
    call(py.release, (nothing,))
    return nothing != 0
