"""A step repeated over the samples of a record, for many starts at once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import casadi
import numpy as np
from numpy.typing import ArrayLike

from plantloop.blocks.block import Symbol
from plantloop.control.neuro.lanes import LANES, compile_loop
from plantloop.control.objective import Array
from plantloop.studies.local import cores

_NOTHING = casadi.SX(0, 1)


class Constants:
    """Turns arrays into symbols, so that the code depends on their shapes and not their values."""

    def __init__(self) -> None:
        self._symbols: list[Symbol] = [_NOTHING]
        self._values: list[Array] = [np.zeros(0)]

    def __call__(self, values: ArrayLike, *, sparse: bool = False) -> Symbol:
        matrix = casadi.DM(np.asarray(values, float))
        matrix = casadi.sparsify(matrix) if sparse else matrix
        symbol = casadi.SX.sym(f"c{len(self._symbols)}", matrix.sparsity())
        self._symbols += symbol.nonzeros()
        self._values.append(np.array(matrix.nonzeros()))
        return symbol

    @property
    def symbol(self) -> Symbol:
        return casadi.vertcat(*self._symbols)

    @property
    def values(self) -> Array:
        return np.concatenate(self._values)


class Fold:
    """Repeats carry ← after(carry, sample), given as SX expressions, for a group of starts.

    A start may also have a trail, with values of its own for each step: `reads` is a symbol for
    them, and `writes` takes their place.
    """

    def __init__(
        self,
        carry: Symbol,
        sample: Symbol,
        constants: Constants,
        after: Symbol,
        *,
        reads: Symbol = _NOTHING,
        writes: Symbol = _NOTHING,
    ) -> None:
        results = [casadi.densify(after), casadi.densify(writes)]
        arguments = [carry, reads, sample, constants.symbol]
        self._loop = compile_loop(casadi.Function("step", arguments, results, {"cse": True}))
        self._constants, self._size = constants.values, carry.numel()
        self._widths = (sample.numel(), max(reads.numel(), writes.numel()))

    def __call__(self, first: Array, samples: Array, trail: Array | None = None) -> Array:
        """Return the last carry. It begins with the rows `first`, and zeros below them.

        `first` has a column for each start of a group, `samples` a row for each step, and `trail`
        is indexed by step, value and start. The steps of both may be reversed views.
        """
        carry = np.zeros((self._size, LANES))
        carry[: len(first)] = first
        trail = np.empty((len(samples), 0, LANES)) if trail is None else trail
        _check(samples, (len(samples), self._widths[0]))
        _check(trail, (len(samples), self._widths[1], LANES))
        addresses = (array.ctypes.data for array in (carry, trail, samples, self._constants))
        self._loop(*addresses, len(samples), trail.strides[0], samples.strides[0])
        return carry


def _check(steps: Array, shape: tuple[int, ...]) -> None:
    """The machine code gets bare addresses, and would run past the end of any other array."""
    fits = steps.shape == shape and steps.dtype == np.float64
    if not (fits and len(steps) and steps[0].flags.c_contiguous):
        raise ValueError(f"Expected floats of the shape {shape}, not {steps.shape}.")


def highest(peaks: Symbol, sizes: Symbol, state: Symbol) -> Symbol:
    """Return the new peaks. They turn infinite with the state, since `fmax` passes over NaN."""
    broken = casadi.logic_not(casadi.sum1(sizes) + casadi.sumsqr(state) < np.inf)
    return casadi.fmax(peaks, sizes) + casadi.if_else(broken, np.inf, 0)


def by_groups(function: Callable[[Array], Array], columns: Array) -> Array:
    """Apply a function to the columns, a group at a time and on all cores."""
    count = columns.shape[1]
    filled = np.pad(columns, ((0, 0), (0, -count % LANES)), "edge")
    groups = np.hsplit(filled, filled.shape[1] // LANES)
    share = -(-len(groups) // cores())
    with ThreadPoolExecutor() as threads:
        parts = threads.map(
            lambda at: np.hstack([function(group) for group in groups[at : at + share]]),
            range(0, len(groups), share),
        )
        return np.hstack(list(parts))[:, :count]
