"""Move one variable's values between NumPy and an instance, for every FMI type."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.description import Variable
from plantloop.fmu.values import dtype_of, representable

Call = Callable[..., object]
_FMI2_ACCESSORS = {"Float64": "Real", "Int32": "Integer", "Enumeration": "Integer"}


def accessor(fmi: int, variable: Variable) -> str:
    """Return what follows Get or Set in the name of the FMI function for a variable."""
    if fmi == 2:
        return _FMI2_ACCESSORS.get(variable.type, variable.type)
    return "Int64" if variable.type == "Enumeration" else variable.type


def _as_fmi2_holds_it(fmi: int, variable: Variable) -> Variable:
    """FMI 2 passes enumerations and Booleans as C ints."""
    if fmi == 2 and variable.type in ("Enumeration", "Boolean"):
        return Variable(variable.name, variable.reference, "Int32", "", "")
    return variable


def _exchange(call: Call, fmi: int, verb: str, variable: Variable, *buffers: object) -> None:
    count = () if fmi == 2 or variable.type == "Clock" else (variable.size,)
    reference = ctypes.byref(ctypes.c_uint(variable.reference))
    call(verb + accessor(fmi, variable), reference, 1, *buffers, *count)


def get_values(call: Call, fmi: int, variable: Variable) -> NDArray[Any]:
    """Read a variable into a flat array."""
    if variable.type == "String":
        texts = (ctypes.c_char_p * variable.size)()
        _exchange(call, fmi, "Get", variable, texts)
        return np.array([(text or b"").decode(errors="replace") for text in texts], dtype=object)
    if variable.type == "Binary":
        sizes, places = np.zeros((2, variable.size), np.uintp)
        _exchange(call, fmi, "Get", variable, sizes, places)
        return np.array(
            list(map(ctypes.string_at, places.tolist(), sizes.tolist(), strict=True)), dtype=object
        )
    values = np.zeros(variable.size, dtype_of(_as_fmi2_holds_it(fmi, variable)))
    _exchange(call, fmi, "Get", variable, values)
    return values.astype(dtype_of(variable), copy=False)


def set_values(call: Call, fmi: int, variable: Variable, values: object) -> None:
    """Write a variable from flat values."""
    flat = representable(variable, values)
    pointers = ctypes.c_char_p * variable.size
    if variable.type == "String":
        _exchange(call, fmi, "Set", variable, pointers(*(text.encode() for text in flat)))
    elif variable.type == "Binary":
        sizes = np.array([len(each) for each in flat], np.uintp)
        _exchange(call, fmi, "Set", variable, sizes, pointers(*flat))
    else:
        _exchange(call, fmi, "Set", variable, representable(_as_fmi2_holds_it(fmi, variable), flat))
