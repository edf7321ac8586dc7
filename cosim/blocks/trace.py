"""Turning a block's Python code into one CasADi function."""

import copy
import inspect
import itertools
import traceback
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import casadi
import numpy as np
from numpy.typing import NDArray

from plantloop.blocks.block import Block, Symbol, Weights
from plantloop.fmu.errors import InputError, PlantloopError, suggestion
from plantloop.signals import Signal

_MOST_PAIRS = 10_000

# What CasADi's errors mean to the author of a block.
_ADVICE = {
    "truth value": "Python's if, and, or, min and max cannot look at a symbol. "
    "Use casadi.if_else, logic_and, logic_or, fmin and fmax.",
    "to_double": "a symbol has no value yet, so float() and the math module cannot take it. "
    "Use CasADi's functions, such as casadi.sin.",
    "not iterable": "a symbol cannot be unpacked or looped over. "
    "Index it, as in y[0], or use casadi.vertsplit(y).",
}


@dataclass(frozen=True, eq=False)
class Traced:
    """A block as a CasADi function (t, y, state, weights) → (u, next state, again).

    All are dense columns. The argument `weights` is `packed_weights`.
    """

    function: casadi.Function
    inputs: tuple[Signal, ...]
    outputs: tuple[Signal, ...]
    state: NDArray[np.float64]
    weights: Mapping[str, NDArray[np.float64]]
    feedthrough: NDArray[np.bool_]  # [output, input]: whether the one depends on the other at once
    repeats: bool  # whether it may ask to be called again
    most_repeats: int

    @property
    def packed_weights(self) -> NDArray[np.float64]:
        """All weights in one vector: in order, each one row by row."""
        return np.concatenate([np.empty(0), *(value.ravel() for value in self.weights.values())])


def trace(block: Block, period: float) -> Traced:
    """Call a block's `step` on symbols, and check what it gives."""
    block = copy.copy(block)
    object.__setattr__(block, "period", period)  # it may be a frozen dataclass
    try:
        return _trace(block)
    except PlantloopError:
        raise
    except Exception as error:
        raise InputError(_explain(block, error)) from error


def branches(function: casadi.Function) -> bool:
    """Whether it decides at run time what to compute, as a solver's loops do."""
    return any(part.class_name() == "Switch" for part in function.find_functions())


def _trace(block: Block) -> Traced:
    title = type(block).__name__
    inputs, outputs = _signals(block, "inputs"), _signals(block, "outputs")
    state = _numbers(block.init(), f"{title}.init()", dimensions=1).ravel()
    weights = {
        name: _numbers(value, f"The weight {name!r} of {title}", dimensions=2)
        for name, value in block.weights().items()
    }
    sizes = {"t": 1, "y": len(inputs), "state": state.size}
    sizes["weights"] = sum(value.size for value in weights.values())
    t, y, x, w = (casadi.MX.sym(name, size) for name, size in sizes.items())
    answer = block.step(t, casadi.MX(y), casadi.MX(x), _unpack(w, weights))
    if not isinstance(answer, tuple) or len(answer) not in (2, 3):
        raise InputError(f"{title}.step must end with `return u, state`.")
    u, following, again = (*answer, 0)[:3]
    results = [
        _column(u, len(outputs), f"{title}.step", "u", "`outputs` names"),
        _column(following, state.size, f"{title}.step", "the state", "init() gives"),
        _column(again, 1, f"{title}.step", "`again`", "it must be"),
    ]
    function = casadi.Function(
        "block", [t, y, x, w], results, list(sizes), ["u", "next", "again"], {"allow_free": True}
    )
    if function.has_free():
        raise InputError(
            f"{title}.step uses symbols of its own ({', '.join(function.get_free())}). "
            "It may only depend on t, y, state and weights."
        )
    repeats = not results[2].is_zero()
    return Traced(
        function=function,
        inputs=inputs,
        outputs=tuple(replace(signal, held=True) for signal in outputs),
        state=state,
        weights=weights,
        feedthrough=_feedthrough(function, repeats),
        repeats=repeats,
        most_repeats=block.most_repeats if repeats else 1,
    )


def _signals(block: Block, side: str) -> tuple[Signal, ...]:
    ports, where = getattr(block, side, None), f"{type(block).__name__}.{side}"
    if not isinstance(ports, list | tuple) or not all(isinstance(p, str | Signal) for p in ports):
        raise InputError(f'{where} must be a tuple of names, such as ("speed",) or ().')
    signals = tuple(Signal(port) if isinstance(port, str) else port for port in ports)
    for name, count in Counter(signal.name for signal in signals).items():
        if count > 1:
            raise InputError(f"{where} has {name!r} {count} times. Give each its own name.")
    return signals


def _numbers(value: Any, what: str, dimensions: int) -> NDArray[np.float64]:
    form = "a number or a vector" if dimensions == 1 else "a number, a vector or a matrix"
    try:
        array = np.array(() if value is None else value, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be {form}, not {value!r:.60}.") from error
    if (array.squeeze() if dimensions == 1 else array).ndim > dimensions:
        raise InputError(f"{what} must be {form}, but its shape is {array.shape}.")
    if np.isnan(array).any():
        raise InputError(f"{what} holds NaN.")
    return array


class _Weights(dict[str, Symbol]):
    def __missing__(self, name: str) -> Symbol:
        raise LookupError(f"weights() gives no {name!r}. {suggestion(str(name), self)}")


def _unpack(packed: Symbol, weights: Mapping[str, NDArray[np.float64]]) -> Weights:
    ends = [0, *itertools.accumulate(value.size for value in weights.values())]
    symbols = _Weights()
    for (name, value), start, end in zip(weights.items(), ends, ends[1:], strict=False):
        rows, columns = (*value.shape, 1, 1)[:2]
        symbols[name] = casadi.reshape(packed[start:end, 0], columns, rows).T
    return symbols


def _column(value: Any, size: int, who: str, what: str, rule: str) -> Symbol:
    if isinstance(value, np.ndarray):
        value = value.ravel().tolist()
    if isinstance(value, list | tuple):
        value = casadi.vertcat(*value)
    if isinstance(value, casadi.SX):
        raise InputError(f"{who} returns a casadi.SX for {what}. Its symbols are casadi.MX.")
    column = casadi.MX(0, 1) if value is None else casadi.MX(value)
    if column.numel() != size or min(column.shape) > 1:
        found = column.numel() if min(column.shape) <= 1 else "{}×{}".format(*column.shape)
        raise InputError(f"{who} returns {found} values for {what}, but {rule} {size}.")
    return casadi.densify(casadi.reshape(column, size, 1))


def _feedthrough(function: casadi.Function, repeats: bool) -> NDArray[np.bool_]:
    pattern = np.zeros((function.numel_out(0), function.numel_in(1)), dtype=bool)
    if repeats:
        return ~pattern  # an input may reach an output through the state, within the instant
    if any(map(_too_large_to_follow, function.find_functions())):
        return ~pattern
    if pattern.size:
        rows, columns = function.jac_sparsity(0, 1).get_triplet()
        pattern[rows, columns] = True
    return pattern


def _too_large_to_follow(part: casadi.Function) -> bool:
    """CasADi cannot see into a branch or a callback, so it lists every pair of input and output."""
    opaque = part.class_name() in ("Switch", "CallbackInternal")
    return bool(opaque and part.nnz_in() * part.nnz_out() > _MOST_PAIRS)


def _explain(block: Block, error: Exception) -> str:
    cause = next(
        (advice for sign, advice in _ADVICE.items() if sign in str(error)),
        f"{type(error).__name__}: {error}",
    )
    file = getattr(inspect.unwrap(block.step), "__code__", _explain.__code__).co_filename
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    where = f" ({Path(file).name}, line {frames[-1].lineno})" if frames else ""
    return f"The block {type(block).__name__} cannot be compiled{where}: {cause}"
