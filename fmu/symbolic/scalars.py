"""Modelica's scalar operations on numbers and CasADi expressions alike."""

import operator
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np

Scalar = Any  # a float or a 1×1 SX
Operation = Callable[..., Scalar]


def is_number(value: Scalar) -> bool:
    return not isinstance(value, ca.SX)


def folded(value: Scalar) -> Scalar:
    """Turn a constant expression into a float, so that it can pick a branch or an element."""
    return value if isinstance(value, ca.SX) and not value.is_constant() else float(value)


def choose(condition: Scalar, chosen: Scalar, other: Scalar) -> Scalar:
    """Return `chosen` where the condition holds. The value not taken may be NaN."""
    if is_number(condition):
        return chosen if condition else other
    if chosen is other or (is_number(chosen) and is_number(other) and chosen == other):
        return chosen
    return ca.if_else(condition, chosen, other)


def _divide(a: Scalar, b: Scalar) -> Scalar:
    return a / b if not is_number(b) or b else a * np.inf


def _truncate(value: Scalar) -> Scalar:
    return ca.sign(value) * ca.floor(ca.fabs(value))


OPERATIONS: dict[str, Operation] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _divide,
    "power": ca.power,
    "negate": operator.neg,
    "plus": lambda a: a,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "and": ca.logic_and,
    "or": ca.logic_or,
    "not": ca.logic_not,
    "abs": ca.fabs,
    "min": ca.fmin,
    "max": ca.fmax,
    "integer": ca.floor,
    "div": lambda a, b: _truncate(_divide(a, b)),
    "mod": lambda a, b: a - ca.floor(_divide(a, b)) * b,
    "rem": ca.fmod,
    "semi_linear": lambda x, above, below: x * choose(x >= 0, above, below),
    **{
        name: getattr(ca, name)
        for name in (
            *("sign", "sqrt", "floor", "ceil", "exp", "log", "log10", "sin", "cos", "tan"),
            *("asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
        )
    },
}

# The operand that can make an operation or its slope infinite or NaN.
_FRAGILE = {"divide": 1, "power": 0, "sqrt": 0, "log": 0, "log10": 0, "asin": 0, "acos": 0}
_HARMLESS = 0.5
_KEEP_WHOLE = (ca.OP_ADD, ca.OP_SUB, ca.OP_MUL, ca.OP_NEG, ca.OP_TWICE, ca.OP_FMIN, ca.OP_FMAX)


def apply(name: str, operands: tuple[Scalar, ...], active: Scalar, width: Operation) -> Scalar:
    """Apply an operation inside a branch that is taken where `active` holds.

    In a branch that is not taken, a fragile operand is replaced: reverse-mode differentiation
    would multiply its NaN by zero and spoil the gradient. Corners are rounded where
    `width(*operands)` is positive, but not between whole numbers, which may be subscripts.
    """
    if all(map(is_number, operands)):
        return float(OPERATIONS[name](*operands))
    if name in _FRAGILE and not is_number(operands[_FRAGILE[name]]):
        safe = list(operands)
        safe[_FRAGILE[name]] = choose(active, safe[_FRAGILE[name]], _HARMLESS)
        operands = tuple(safe)
    exact = OPERATIONS[name](*operands)
    if name in _ROUNDED and not all(map(_is_whole, operands)):
        radius = width(*operands)
        return choose(radius > 0, _ROUNDED[name](radius, *operands), exact)
    return folded(exact)


def _is_whole(value: Scalar) -> bool:
    pending, seen = [ca.SX(value)], set()
    while pending:
        part = pending.pop()
        if part.element_hash() in seen:
            continue
        seen.add(part.element_hash())
        if part.op() == ca.OP_IF_ELSE_ZERO:
            pending.append(part.dep(1))
        elif part.op() in _KEEP_WHOLE:
            pending += map(part.dep, range(part.n_dep()))
        elif part.op() not in (ca.OP_FLOOR, ca.OP_CEIL) and not part.is_integer():
            return False
    return True


def _fillet(width: Scalar, gap: Scalar) -> Scalar:
    """√(gap² + width²) − |gap|, written so that nothing cancels."""
    return width**2 / (ca.sqrt(gap**2 + width**2) + ca.fabs(gap))


_ROUNDED: dict[str, Operation] = {
    "sign": lambda width, v: ca.tanh(v / width),
    "abs": lambda width, v: ca.sqrt(v**2 + width**2),
    "max": lambda width, a, b: ca.fmax(a, b) + _fillet(width, a - b) / 2,
    "min": lambda width, a, b: ca.fmin(a, b) - _fillet(width, a - b) / 2,
}
