"""The functions of a formula on CasADi values. An array is a column vector."""

import functools
from collections.abc import Callable
from typing import Any

import casadi

from plantloop.expressions.expression import ELEMENTARY, Functions, binary, unary
from plantloop.fmu.errors import InputError


def _matched(function: Callable[..., Any]) -> Callable[..., Any]:
    """Refuse arrays of unequal size, which CasADi would repeat if one size divides the other."""

    @functools.wraps(function)
    def checked(*values: Any, **named: Any) -> Any:
        sizes = {casadi.vec(value).numel() for value in (*values, *named.values())} - {1}
        if len(sizes) > 1:
            raise InputError(f"It combines arrays of {min(sizes)} and {max(sizes)} elements.")
        return function(*values, **named)

    return checked


def _extreme(of_array: Callable[..., Any], of_two: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, *more: functools.reduce(of_two, more, x) if more else of_array(x)


_OF_TWO = {
    "add": casadi.plus,
    "subtract": casadi.minus,
    "multiply": casadi.times,
    "divide": casadi.rdivide,
    "power": casadi.power,
    "atan2": casadi.atan2,
    "less": casadi.lt,
    "less_equal": casadi.le,
    "greater": casadi.gt,
    "greater_equal": casadi.ge,
    "equal": casadi.eq,
    "not_equal": casadi.ne,
    "logical_and": casadi.logic_and,
    "logical_or": casadi.logic_or,
}
_ELEMENTWISE: Functions = {
    **{name: unary(getattr(casadi, name)) for name in (*ELEMENTARY, "sign")},
    **{name: binary(function) for name, function in _OF_TWO.items()},
    "abs": unary(casadi.fabs),
    "negative": lambda x: -x,
    "logical_not": unary(casadi.logic_not),
    "mod": lambda a, b: a - b * casadi.floor(casadi.rdivide(a, b)),
    "where": lambda condition, a, b: casadi.if_else(condition, a, b),
    "clip": lambda x, low, high: casadi.fmin(casadi.fmax(x, low), high),
    "min": _extreme(casadi.mmin, casadi.fmin),
    "max": _extreme(casadi.mmax, casadi.fmax),
}

FUNCTIONS: Functions = {
    **{name: _matched(function) for name, function in _ELEMENTWISE.items()},
    "array": lambda *elements: casadi.vertcat(*elements),
    "sum": unary(casadi.sum1),
    "mean": lambda x: casadi.sum1(x) / casadi.vec(x).numel(),
    "norm": unary(casadi.norm_2),
}
