"""Check values against the type, shape and limits of an FMU's variable."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.description import Scalar, Variable
from plantloop.fmu.errors import InputError, suggestion

_NOT_NAMED_AS_IN_NUMPY = {
    "Boolean": "bool",
    "Clock": "bool",
    "Enumeration": "int64",
    "String": "object",
    "Binary": "object",
}


def dtype_of(variable: Variable) -> np.dtype[Any]:
    """Return the NumPy type that holds a variable's values."""
    return np.dtype(_NOT_NAMED_AS_IN_NUMPY.get(variable.type, variable.type.lower()))


def coerce(variable: Variable, value: object) -> NDArray[Any]:
    """Turn what a user gives for `variable` into a flat array of its type, or raise InputError.

    Takes one value for all elements, or a list, flat or nested row by row. Text may spell a
    number, `true`, `false`, an enumeration's item or, for a Binary, hexadecimal bytes.
    """
    given = np.array(value, dtype=object)
    if given.shape not in ((), variable.shape, (variable.size,)):
        wanted = "×".join(map(str, variable.shape))
        raise InputError(
            f"{variable.name} takes {f'{wanted} values, or one for all' if wanted else 'one value'}"
            f", but was given {'×'.join(map(str, given.shape))}."
        )
    scalars = [_scalar(variable, each) for each in given.flat]
    for scalar in scalars:
        _check_limits(variable, scalar)
    values = np.array(scalars, dtype=dtype_of(variable))
    return values if given.ndim else values.repeat(variable.size)


def representable(variable: Variable, values: object) -> NDArray[Any]:
    """Return flat `values` in the variable's type, refusing any that the type would change."""
    dtype = dtype_of(variable)
    if isinstance(values, np.ndarray) and values.dtype == dtype and dtype.kind != "O":
        flat = values.ravel()
    else:
        scalars = [_scalar(variable, each) for each in np.array(values, dtype=object).flat]
        flat = np.array(scalars, dtype=dtype)
    if flat.size != variable.size:
        raise InputError(f"{variable.name} takes {variable.size} values, not {flat.size}.")
    return flat


def _scalar(variable: Variable, value: object) -> Scalar:
    value = value.item() if isinstance(value, np.generic) else value
    kind = dtype_of(variable).kind
    if variable.type == "String":
        return _text(variable, value)
    if variable.type == "Binary":
        return _bytes(variable, value)
    if kind == "b":
        return _truth(variable, value)
    number = _number(variable, value)
    return _real(variable, number) if kind == "f" else _whole(variable, number)


def _refusal(variable: Variable, wanted: str, value: object) -> InputError:
    return InputError(f"{variable.name} must be {wanted}, not {value!r:.60}.")


def _text(variable: Variable, value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise _refusal(variable, "text in quotes, with no null character", value)
    return value


def _bytes(variable: Variable, value: Any) -> bytes:
    try:
        return value if isinstance(value, bytes) else bytes.fromhex(value)
    except TypeError, ValueError:
        raise _refusal(variable, "bytes, or hexadecimal text such as 'c0ffee'", value) from None


def _truth(variable: Variable, value: object) -> bool:
    spelling = str(value).lower().removesuffix(".0")
    if spelling not in ("true", "1", "false", "0"):
        raise _refusal(variable, "true or false", value)
    return spelling in ("true", "1")


def _number(variable: Variable, value: object) -> float:
    if isinstance(value, str):
        if value in variable.items:
            return variable.items[value]
        try:
            return int(value) if value.lstrip("+-").isdecimal() else float(value)
        except ValueError:
            if variable.items:
                raise InputError(
                    f"{variable.name} has no item {value!r}. {suggestion(value, variable.items)}"
                ) from None
    if not isinstance(value, numbers.Real):
        raise _refusal(variable, "a number", value)
    return value if isinstance(value, int) else float(value)


def _real(variable: Variable, number: float) -> float:
    if float(np.finfo(dtype_of(variable)).max) < abs(number) < math.inf:
        raise _refusal(variable, f"small enough for a {variable.type}", number)
    return float(number)


def _whole(variable: Variable, number: float) -> int:
    if isinstance(number, float) and not number.is_integer():
        raise _refusal(variable, "a whole number", number)
    limits = np.iinfo(dtype_of(variable))
    if not limits.min <= number <= limits.max:
        raise _refusal(variable, f"from {limits.min} to {limits.max}", number)
    return int(number)


def _check_limits(variable: Variable, value: Scalar) -> None:
    if isinstance(value, str | bytes):
        return
    if math.isnan(value):
        raise _refusal(variable, "a number", value)
    if variable.items and value not in variable.items.values():
        items = ", ".join(f"{name} ({number})" for name, number in variable.items.items())
        raise _refusal(variable, f"one of {items}", value)
    if variable.minimum is not None and value < variable.minimum:
        raise _refusal(variable, f"at least {variable.minimum:.15g}", value)
    if variable.maximum is not None and value > variable.maximum:
        raise _refusal(variable, f"at most {variable.maximum:.15g}", value)
