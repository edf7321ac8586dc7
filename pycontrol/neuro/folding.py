"""A step compiled to C and repeated over the samples of a record, for many starts at once."""

import os
from collections.abc import Callable
from pathlib import Path

import casadi
import numpy as np
from numpy.typing import ArrayLike

from plantloop.blocks.block import Symbol
from plantloop.control.objective import Array
from plantloop.fmu.compiler import PLATFORM, compile_library, library_suffix
from plantloop.fmu.storage import cached, digest

_CHUNK = 40  # steps in one call of compiled code


class Constants:
    """Turns arrays into symbols, so that the code depends on their shapes and not their values."""

    def __init__(self) -> None:
        self._symbols: list[Symbol] = []
        self._values: list[Array] = []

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
    """Repeats (carry, sample, fixed) → (next carry, trace), given as SX expressions."""

    def __init__(
        self, carry: Symbol, sample: Symbol, fixed: Symbol, after: Symbol, trace: Symbol = None
    ) -> None:
        results = [casadi.densify(after), casadi.SX(0, 1) if trace is None else trace]
        step = casadi.Function("step", [carry, sample, fixed], results)
        first = casadi.MX.sym("carry", carry.shape[0])
        samples = casadi.MX.sym("samples", sample.shape[0], _CHUNK)
        given = casadi.MX.sym("fixed", fixed.shape[0])
        outputs = _repeat(step, first, casadi.horzsplit(samples), given)
        chunk = casadi.Function("block", [first, samples, given], list(outputs))
        key = digest(casadi.__version__, PLATFORM, chunk.serialize()) + library_suffix()
        self._chunk = casadi.external("block", str(cached("folds", key, _builder(chunk))))

    def __call__(self, carry: Symbol, samples: Symbol, fixed: Symbol) -> tuple[Symbol, Symbol]:
        """Return the last carry and all traces, as MX. `samples` come from `padded`."""
        chunks = casadi.horzsplit(casadi.MX(samples), _CHUNK)
        return _repeat(self._chunk, carry, chunks, fixed)


def padded(record: Array) -> Array:
    """Return a column for each sample, in whole chunks. A last row is 1 while the record lasts."""
    columns = np.vstack([record.T, np.ones(len(record))])
    return np.pad(columns, ((0, 0), (0, -len(record) % _CHUNK)))


def for_each_column(weights: Symbol, result: Symbol) -> Callable[[Array], Array]:
    """Return a function that evaluates `result` for each column of weights, on all cores."""
    one, maps = casadi.Function("one", [weights], [result]), {}

    def evaluate(columns: Array) -> Array:
        count = columns.shape[1]
        if count not in maps:
            maps[count] = one.map(count, "thread", min(count, os.cpu_count() or 1))
        return np.asarray(maps[count](columns).full())

    return evaluate


def _repeat(
    function: casadi.Function, carry: Symbol, parts: list[Symbol], fixed: Symbol
) -> tuple[Symbol, Symbol]:
    traces = []
    for part in parts:
        carry, trace = function(carry, part, fixed)
        traces.append(trace)
    return carry, casadi.horzcat(*traces)


def _builder(function: casadi.Function) -> Callable[[Path], None]:
    def build(library: Path) -> None:
        generator, source = casadi.CodeGenerator("fold"), library.with_suffix(".c")
        generator.add(function)
        source.write_text(generator.dump(), encoding="utf-8")
        compile_library([source], library)

    return build
