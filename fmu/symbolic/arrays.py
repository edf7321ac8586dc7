"""Modelica's array operations, on NumPy arrays of numbers and CasADi expressions."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.symbolic.graph import Unsupported
from plantloop.fmu.symbolic.scalars import Operation, Scalar, choose, folded, is_number

Value = NDArray[Any]  # of objects; a scalar has no dimensions


@dataclass(frozen=True)
class Record:
    """One element of a value that is a record."""

    fields: tuple[Value, ...]


def pack(elements: Iterable[Any], shape: tuple[int, ...] = (-1,)) -> Value:
    """Make an array without letting NumPy look inside the expressions."""
    return np.fromiter(elements, dtype=object).reshape(shape)


def scalar(element: Any) -> Value:
    return pack([element], ())


def each(operation: Operation, *values: Value) -> Value:
    """Apply an operation element by element; a scalar goes with every element."""
    if not any(value.ndim for value in values):
        return scalar(operation(*(value.item() for value in values)))
    spread = np.broadcast_arrays(*values)
    return pack(map(operation, *(value.flat for value in spread), strict=True), spread[0].shape)


def merge(condition: Scalar, chosen: Value, other: Value) -> Value:
    """Return `chosen` where the condition holds, else `other`."""

    def pick(a: Any, b: Any) -> Any:
        if isinstance(a, Record) and isinstance(b, Record):
            pairs = zip(a.fields, b.fields, strict=True)
            return Record(tuple(merge(condition, *pair) for pair in pairs))
        return a if isinstance(a, Record | str) else choose(condition, a, b)

    return chosen if chosen is other else each(pick, chosen, other)


def stack(values: Sequence[Value], shape: tuple[int, ...]) -> Value:
    """Arrange equally shaped values along new leading dimensions."""
    inner = values[0].shape if values else ()
    return pack((element for value in values for element in value.flat), shape + inner)


def whole_number(value: Value) -> int:
    if not is_number(value.item()):
        raise Unsupported("a size or range that changes during the run")
    return round(float(value.item()))


def product(a: Value, b: Value) -> Value:
    """Multiply vectors and matrices, skipping the zeros of the left one."""
    rows, columns = np.atleast_2d(a), b.reshape(len(b), -1).T
    used = [[k for k, entry in enumerate(row) if not is_number(entry) or entry] for row in rows]
    sums = (
        folded(sum(row[k] * column[k] for k in nonzero))
        for row, nonzero in zip(rows, used, strict=True)
        for column in columns
    )
    return pack(sums, a.shape[:-1] + b.shape[1:])


def take(base: Value, subscripts: Sequence[Value | None]) -> Value:
    """Return `base[subscripts]`, counting from 1; None is a colon."""
    for axis, subscript in reversed(list(enumerate(subscripts))):
        if subscript is not None:
            rows = np.moveaxis(base, axis, 0) if axis else base
            picked = stack([_row(rows, index) for index in subscript.flat], subscript.shape)
            picked = picked.reshape(subscript.shape + rows.shape[1:])
            base = np.moveaxis(picked, 0, axis) if subscript.ndim else picked
    return base


def _row(rows: Value, index: Scalar) -> Value:
    if is_number(index):
        # A guard that is only known at run time may keep a wrong subscript from being used.
        inside = 1 <= index <= len(rows)
        return rows[round(index) - 1, ...] if inside else np.full(rows.shape[1:], np.nan, object)
    found = rows[0, ...]
    for place in range(1, len(rows)):
        found = merge(index == place + 1, rows[place, ...], found)
    return found


def update(base: Value, value: Value, subscripts: Sequence[Value | None]) -> Value:
    """Return a copy of `base` after `base[subscripts] := value`."""
    places = take(np.arange(base.size).astype(object).reshape(base.shape), subscripts)
    result = base.flatten()
    for place, element in zip(places.flat, np.broadcast_to(value, places.shape).flat, strict=True):
        if not is_number(place):
            result = pack(choose(place == k, element, old) for k, old in enumerate(result))
        elif not np.isnan(place):
            result[place] = element
    return result.reshape(base.shape)


def _fill(value: Value, *sizes: Value) -> Value:
    shape = tuple(map(whole_number, sizes))
    return np.broadcast_to(value, shape + value.shape)


def _size(value: Value, axis: Value | None = None) -> Value:
    sizes = pack(map(float, value.shape))
    return sizes if axis is None else sizes[whole_number(axis) - 1, ...]


def _join(axis: int, values: Sequence[Value]) -> Value:
    """`[a; b]` and `[a, b]`, which first make matrices of scalars and vectors."""
    ndim = max(2, *(value.ndim for value in values))
    return np.concatenate([v.reshape(v.shape + (1,) * (ndim - v.ndim)) for v in values], axis)


def _matrix(size: int, entry: Callable[[int, int], Scalar]) -> Value:
    return pack(itertools.starmap(entry, np.ndindex(size, size)), (size, size))


def _skew(vector: Value) -> Value:
    x, y, z = vector
    return pack([0.0, -z, y, z, 0.0, -x, -y, x, 0.0], (3, 3))


def _linspace(first: Value, last: Value, count: Value) -> Value:
    a, b, n = first.item(), last.item(), whole_number(count)
    return pack(a + (b - a) * k / (n - 1) for k in range(n))


BUILTINS: dict[str, Callable[..., Value]] = {
    "no_event": lambda value: value,
    "smooth": lambda order, value: value,
    "homotopy": lambda actual, simplified: actual,
    "zeros": lambda *sizes: _fill(scalar(0.0), *sizes),
    "ones": lambda *sizes: _fill(scalar(1.0), *sizes),
    "fill": _fill,
    "linspace": _linspace,
    "identity": lambda n: _matrix(whole_number(n), lambda i, j: float(i == j)),
    "diagonal": lambda v: _matrix(len(v), lambda i, j: v[i] if i == j else 0.0),
    "symmetric": lambda m: _matrix(len(m), lambda i, j: m[min(i, j), max(i, j)]),
    "skew": _skew,
    "cross": lambda a, b: product(_skew(a), b),
    "outer_product": lambda a, b: product(a.reshape(-1, 1), b.reshape(1, -1)),
    "transpose": lambda m: m.swapaxes(0, 1),
    "size": _size,
    "ndims": lambda value: scalar(float(value.ndim)),
    "scalar": lambda value: value.reshape(()),
    "vector": lambda value: value.reshape(-1),
    "matrix": lambda value: value.reshape((*value.shape, 1, 1)[:2]),
    "cat": lambda axis, *values: np.concatenate(values, whole_number(axis) - 1),
    "promoted_cat1": lambda *values: _join(0, values),
    "promoted_cat2": lambda *values: _join(1, values),
}
