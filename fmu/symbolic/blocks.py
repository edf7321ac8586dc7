"""Solving equations for their unknowns, block by block, in closed form where they are linear."""

import math
from collections.abc import Callable, Sequence

import casadi as ca

from plantloop.fmu.errors import listing
from plantloop.fmu.symbolic.graph import Unsupported
from plantloop.fmu.symbolic.scalars import Scalar

Estimate = Callable[[ca.SX], float]

_LARGEST_DENSE_BLOCK = 60
_LARGEST_NONLINEAR_BLOCK = 12
_NEWTON_STEPS = 24
_NEWTON_RELATIVE, _NEWTON_ABSOLUTE = 1e-9, 1e-11
_PIVOT_THRESHOLD = 0.1
_SUMS = (ca.OP_ADD, ca.OP_SUB, ca.OP_NEG, ca.OP_TWICE)


def column(elements: Sequence[Scalar]) -> ca.SX:
    return ca.densify(ca.vertcat(ca.SX(0, 1), *elements))


def incidence(residuals: Sequence[ca.SX], unknowns: Sequence[ca.SX]) -> ca.Sparsity:
    """Return which unknown (column) occurs in which equation (row)."""
    return ca.jacobian_sparsity(column(residuals), column(unknowns))


def solve(
    residuals: Sequence[ca.SX],
    unknowns: Sequence[ca.SX],
    guess: Callable[[ca.SX], Scalar],
    estimate: Estimate,
    where: Callable[[int], str],
) -> tuple[ca.SX, list[str]]:
    """Return the unknowns that make the residuals zero, and where iteration was needed.

    `guess(unknown)` starts an iteration. `estimate(coefficient)` is its value if it depends on
    parameters alone, else NaN. `where(row)` is an equation's place in the source.
    """
    pattern = incidence(residuals, unknowns)
    count, rows, columns, row_starts, column_starts, _, _ = pattern.btf()
    by_row = pattern.T
    starts, occurring = by_row.colind(), by_row.row()
    solved: dict[int, ca.SX] = {}
    iterated = []
    for block in range(count):
        own_rows = rows[row_starts[block] : row_starts[block + 1]]
        own = columns[column_starts[block] : column_starts[block + 1]]
        used = {j for i in own_rows for j in occurring[starts[i] : starts[i + 1]]}
        earlier = sorted(used.difference(own))
        r, z = column([residuals[i] for i in own_rows]), column([unknowns[j] for j in own])
        try:
            if _is_affine(r, z):
                offset = ca.substitute(r, z, ca.SX.zeros(len(own)))
                answer = _solve_linear(ca.jacobian(r, z), -offset, estimate)
            else:
                answer = _newton(r, z, column([guess(unknowns[j]) for j in own]))
                iterated.append(where(own_rows[0]))
        except Unsupported as error:
            names = listing(str(unknowns[j]) for j in own)
            raise Unsupported(f"{error} for {names}", where(own_rows[0])) from None
        if earlier:
            symbols, values = [unknowns[j] for j in earlier], [solved[j] for j in earlier]
            answer = ca.substitute(answer, column(symbols), column(values))
        solved.update(zip(own, ca.vertsplit(ca.densify(answer)), strict=True))
    return column([solved[j] for j in range(len(unknowns))]), iterated


def _is_affine(residual: ca.SX, unknown: ca.SX) -> bool:
    """A constant Jacobian would not prove this: that of `z + sign(z)` is one too."""
    function = ca.Function("block", [unknown], [residual], {"allow_free": True})
    varies: dict[int, bool] = {}
    for k in range(function.n_instructions()):
        operation = function.instruction_id(k)
        if operation == ca.OP_OUTPUT:
            continue
        leaf = operation in (ca.OP_INPUT, ca.OP_CONST, ca.OP_PARAMETER)
        operands = [] if leaf else [varies[slot] for slot in function.instruction_input(k)]
        if any(operands) and not (
            operation in _SUMS
            or (operation == ca.OP_MUL and not all(operands))
            or (operation == ca.OP_DIV and not operands[1])
            or (operation == ca.OP_IF_ELSE_ZERO and not operands[0])
        ):
            return False
        varies[function.instruction_output(k)[0]] = operation == ca.OP_INPUT or any(operands)
    return True


def _solve_linear(matrix: ca.SX, right: ca.SX, estimate: Estimate) -> ca.SX:
    """Eliminate sparsely with pivots that cannot vanish in a run; solve the rest without pivots."""
    n = right.numel()
    if n == 1:
        return right / matrix
    rows: dict[int, dict[int, tuple[Scalar, float]]] = {i: {} for i in range(n)}
    for i, j, entry in zip(*matrix.sparsity().get_triplet(), matrix.nonzeros(), strict=True):
        rows[i][j] = (ca.SX(entry), estimate(ca.SX(entry)))
    sides = ca.vertsplit(ca.densify(right))
    pivots, rest = [], []
    for j in _fewest_first(matrix):
        holders = [i for i, row in rows.items() if j in row]
        sizes = {i: abs(rows[i][j][1]) for i in holders if 0 < abs(rows[i][j][1]) < math.inf}
        if not sizes:
            rest.append(j)
            continue
        large = [i for i, size in sizes.items() if size >= _PIVOT_THRESHOLD * max(sizes.values())]
        chosen = min(large, key=lambda i: len(rows[i]))
        pivot_row = rows.pop(chosen)
        pivot, pivot_size = pivot_row.pop(j)
        for i in set(holders) - {chosen}:
            entry, size = rows[i].pop(j)
            factor = entry / pivot
            sides[i] = sides[i] - factor * sides[chosen]
            for k, (other, other_size) in pivot_row.items():
                old, old_size = rows[i].get(k, (0.0, 0.0))
                rows[i][k] = (old - factor * other, old_size - size / pivot_size * other_size)
        pivots.append((j, pivot, pivot_row, sides[chosen]))
    if len(rest) > _LARGEST_DENSE_BLOCK:
        raise Unsupported(f"over {_LARGEST_DENSE_BLOCK} coupled equations with varying factors")
    found: dict[int, ca.SX] = {}
    if rest:
        core = ca.horzcat(*(column([row.get(j, (0.0,))[0] for row in rows.values()]) for j in rest))
        answer = ca.solve(ca.sparsify(core), column([sides[i] for i in rows]))
        found.update(zip(rest, ca.vertsplit(ca.densify(answer)), strict=True))
    for j, pivot, row, side in reversed(pivots):
        found[j] = (side - sum(entry * found[k] for k, (entry, _) in row.items())) / pivot
    return column([found[j] for j in range(n)])


def _fewest_first(matrix: ca.SX) -> list[int]:
    """Order the columns so that elimination fills in few entries."""
    pattern = ca.DM.ones(matrix.sparsity())
    return list((pattern.T @ pattern).sparsity().amd())


def _newton(residual: ca.SX, unknown: ca.SX, guess: ca.SX) -> ca.SX:
    """Unroll Newton's method. Without convergence the result is NaN, never a wrong number."""
    if unknown.numel() > _LARGEST_NONLINEAR_BLOCK:
        raise Unsupported(f"over {_LARGEST_NONLINEAR_BLOCK} coupled nonlinear equations")
    slope = ca.sparsify(ca.jacobian(residual, unknown))
    if ca.sprank(slope.sparsity()) < unknown.numel() or not ca.depends_on(slope, unknown):
        raise Unsupported("an equation that switches on its own result")
    step = ca.solve(slope, residual)
    for _ in range(_NEWTON_STEPS):
        change = ca.substitute(step, unknown, guess)
        guess = guess - change
    converged = ca.norm_1(change) <= _NEWTON_RELATIVE * ca.norm_1(guess) + _NEWTON_ABSOLUTE
    return guess + ca.if_else(converged, 0.0, math.nan)
