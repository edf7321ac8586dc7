"""Functions, branches, loops and linear solves that CasADi can write as C."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import casadi

from plantloop.blocks.block import Symbol

Body = Callable[..., Sequence[Symbol]]

# Scalar code is the fastest, but the compiler's time grows with it.
_MOST_SCALAR_OPERATIONS = 6_000
_MOST_ROWS_ELIMINATED = 24
_RADIX = 4
_MOST_PIECES = 5


def function(name: str, body: Body, *like: Any) -> casadi.Function:
    """Trace `body` on dense symbols. Each of `like` is a column's length, or has a `shape`."""
    shapes = [(each, 1) if isinstance(each, int) else each.shape for each in like]
    symbols = [casadi.MX.sym(f"a{at}", *shape) for at, shape in enumerate(shapes)]
    return casadi.Function(name, symbols, [casadi.MX(result) for result in body(*symbols)])


def scalar(name: str, body: Body, *like: Any) -> casadi.Function:
    """Like `function`, but as straight scalar code where that is short. `body` may not branch."""
    traced = function(name, body, *like)
    parts = [traced, *traced.find_functions()]
    if any(part.class_name() == "CallbackInternal" for part in parts):
        return traced
    if sum(map(_operations, parts)) > 4 * _MOST_SCALAR_OPERATIONS:
        return traced
    expanded = traced.expand(name, {"cse": True})
    return expanded if expanded.n_instructions() <= _MOST_SCALAR_OPERATIONS else traced


def _operations(part: casadi.Function) -> float:
    """Estimate the length of a function's scalar form, without making it."""
    if not part.is_a("MXFunction"):
        return int(part.n_instructions()) if part.is_a("SXFunction") else math.inf
    nodes = [part.instruction_MX(k) for k in range(part.n_instructions())]
    if any(node.op() == casadi.OP_SOLVE for node in nodes):
        return math.inf
    products = (node for node in nodes if node.op() == casadi.OP_MTIMES)
    return sum(node.dep(1).nnz() * node.size2() for node in products)


def when(condition: Symbol, body: Body, values: Sequence[Symbol], *fixed: Symbol) -> list[Symbol]:
    """Return body(*values, *fixed) if `condition` holds, and `values` at no cost if not."""
    action = function("action", lambda *given: _dense(body(*given)), *values, *fixed)
    return list(
        _optional(action, _skipping(action, len(values))).call([condition, *values, *fixed])
    )


def repeat(
    body: casadi.Function, values: Sequence[Symbol], *fixed: Symbol, most: int
) -> list[Symbol]:
    """Run `*values, again = body(*values, *fixed)` while `again` holds, at least once.

    CasADi has no loops of unknown length. Branches that each hold four times the passes of the one
    before give one, in code that grows as log(most). `body` must itself stop by `most` passes.
    """
    count = len(values)

    def chained(first: casadi.Function, rest: Sequence[casadi.Function]) -> casadi.Function:
        def run(*given: Symbol) -> Sequence[Symbol]:
            *carried, again = first.call(list(given))
            for later in rest:
                *carried, again = later.call([again, *carried, *given[count:]])
            return [*carried, again]

        return function(body.name() + "_loop", run, *values, *fixed)

    skip = _skipping(body, count)
    passes, later = body, [_optional(body, skip)]
    while sum(_RADIX**k for k in range(len(later))) + 1 < most:
        passes = chained(passes, [later[-1]] * (_RADIX - 1))
        later.append(_optional(passes, skip))
    rest = _optional(chained(body, later[1:]), skip)  # so that a single pass skips all at once
    *carried, again = body.call([*values, *fixed])
    return list(rest.call([again, *carried, *fixed])[:count])


def scan(
    body: casadi.Function,
    carried: Symbol,
    rows: Sequence[Symbol],
    *fixed: Symbol,
    backward: bool = False,
) -> list[Symbol]:
    """Run `carried, *found = body(carried, *columns, *fixed)` along the columns of `rows`.

    Returns the last `carried`, and each of `found` side by side. Long rows are cut into equal
    pieces that share a function, so the code grows as the logarithm of their length.
    """

    @functools.cache
    def over(count: int) -> casadi.Function:
        like = [casadi.Sparsity.dense(row.size1(), count) for row in rows]
        return (
            function(f"{body.name()}_{count}", run, carried, *like, *fixed) if count > 1 else body
        )

    def run(value: Symbol, *given: Symbol) -> list[Symbol]:
        count, order = given[0].size2(), -1 if backward else 1
        length = math.ceil(count / _MOST_PIECES)
        cut = (
            casadi.horzsplit(row, [*range(0, count, length), count]) for row in given[: len(rows)]
        )
        found = []
        for piece in list(zip(*cut, strict=True))[::order]:
            value, *results = over(piece[0].size2()).call([value, *piece, *given[len(rows) :]])
            found.append(results)
        return [value, *(casadi.horzcat(*each[::order]) for each in zip(*found, strict=True))]

    return run(carried, *rows, *fixed)


def each_column(body: casadi.Function, rows: Sequence[Symbol], *fixed: Symbol) -> Symbol:
    """Return body(*columns, *fixed) side by side. Unlike `map`, this does not copy `fixed`."""
    passing = function("each", lambda kept, *given: [kept, body(*given)], 0, *body.mx_in())
    return scan(passing, casadi.MX(0, 1), rows, *fixed)[1]


def _skipping(action: casadi.Function, count: int) -> casadi.Function:
    """Stand in for an action, with its first `count` arguments and then zeros as the results."""
    given = action.mx_in()
    zeros = [casadi.MX.zeros(*action.size_out(k)) for k in range(count, action.n_out())]
    return casadi.Function("skip", given, [*given[:count], *zeros])


def _optional(action: casadi.Function, skip: casadi.Function) -> casadi.Function:
    return casadi.Function.if_else("branch", action, skip, {"never_inline": True})


def _dense(results: Sequence[Symbol]) -> list[Symbol]:
    return [casadi.densify(casadi.MX(result)) for result in results]


def solve(matrix: Symbol, right: Symbol) -> Symbol:
    """Solve a system that needs no pivoting: positive definite, or the identity less a slope."""
    rows = matrix.size1()
    if rows > _MOST_ROWS_ELIMINATED:
        return casadi.solve(matrix, casadi.densify(right), "qr", {"eps": 0.0})
    A, B = casadi.SX.sym("A", matrix.sparsity()), casadi.SX.sym("B", right.sparsity())
    table = casadi.vertsplit(casadi.densify(casadi.horzcat(A, B)))
    for k in range(rows):
        table[k] = table[k] * (1 / table[k][k])
        for i in range(k + 1, rows):
            table[i] = table[i] - table[i][k] * table[k]
    answer = [row[:, rows:] for row in table]
    for k in reversed(range(rows)):
        for i in range(k):
            answer[i] = answer[i] - table[i][k] * answer[k]
    return casadi.Function("solve", [A, B], [casadi.vertcat(*answer)])(matrix, right)


def finite(value: Symbol) -> Symbol:
    """Whether all elements are finite."""
    return casadi.norm_1(casadi.vec(value)) < math.inf


def largest(value: Symbol) -> Symbol:
    """The largest magnitude; NaN if any element is not finite, which CasADi's norm would skip."""
    return casadi.norm_inf(casadi.vec(value)) + casadi.if_else(finite(value), 0, math.nan)


class Packing:
    """Named matrices as one column of their nonzeros, to pass them between functions."""

    def __init__(self, examples: Mapping[str, Any]) -> None:
        self._patterns = {name: casadi.MX(each).sparsity() for name, each in examples.items()}
        self._ends = [0, *itertools.accumulate(each.nnz() for each in self._patterns.values())]
        self.size = self._ends[-1]

    def pack(self, values: Mapping[str, Any]) -> Symbol:
        fitted = (casadi.project(casadi.MX(values[name]), p) for name, p in self._patterns.items())
        columns = (casadi.sparsity_cast(each, casadi.Sparsity.dense(each.nnz())) for each in fitted)
        return casadi.vertcat(*columns)

    def unpack(self, packed: Symbol) -> dict[str, Symbol]:
        pieces = zip(self._patterns.items(), casadi.vertsplit(packed, self._ends), strict=True)
        return {
            name: casadi.sparsity_cast(piece, pattern) if pattern.nnz() else casadi.MX(pattern)
            for (name, pattern), piece in pieces
        }
