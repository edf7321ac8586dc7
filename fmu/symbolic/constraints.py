"""Index reduction: differentiating the constraints between states, as a rigid gear has."""

from collections.abc import Callable

import casadi as ca
import numpy as np

from plantloop.fmu.symbolic.blocks import column, incidence
from plantloop.fmu.symbolic.graph import Unsupported

_HIGHEST_INDEX = 5


def differentiate_constraints(
    residuals: list[ca.SX],
    chains: list[list[ca.SX]],
    t: ca.SX,
    inputs: ca.SX,
    where: Callable[[int], str],
) -> list[int]:
    """Extend `residuals` and `chains` in place by Pantelides' method.

    A chain is a variable followed by its derivatives. Afterwards the equations determine the last
    of each chain. Returns, for every residual, the number of the one that it stems from.
    """
    origins = list(range(len(residuals)))
    latest = list(origins)
    for _ in range(_HIGHEST_INDEX):
        pattern = incidence([residuals[i] for i in latest], [chain[-1] for chain in chains])
        if ca.sprank(pattern) == len(latest):
            return origins
        rows, columns = _overdetermined(pattern)
        for j in columns:
            chains[j].append(ca.SX.sym(f"der({chains[j][-1]})"))
        for i in rows:
            if ca.depends_on(residuals[latest[i]], inputs):
                raise Unsupported("a constraint that needs the derivative of an input", where(i))
        variables = column([t, *(symbol for chain in chains for symbol in chain[:-1])])
        rates = column([1.0, *(symbol for chain in chains for symbol in chain[1:])])
        derived = ca.jtimes(column([residuals[latest[i]] for i in rows]), variables, rates)
        for i, residual in zip(rows, ca.vertsplit(ca.densify(derived)), strict=True):
            latest[i] = len(residuals)
            residuals.append(residual)
            origins.append(i)
    raise Unsupported("equations that do not determine their unknowns", where(rows[0]))


def _overdetermined(pattern: ca.Sparsity) -> tuple[list[int], list[int]]:
    """Return the equations that outnumber the unknowns in them, and those unknowns."""
    from scipy.sparse import csgraph, csr_array

    matrix = csr_array((np.ones(pattern.nnz()), pattern.get_triplet()), shape=pattern.shape)
    row_of = csgraph.maximum_bipartite_matching(matrix, perm_type="row").tolist()
    rows = sorted(set(range(pattern.size1())).difference(row_of))
    columns: set[int] = set()
    for i in rows:  # grows along alternating paths
        reached = set(matrix.indices[matrix.indptr[i] : matrix.indptr[i + 1]].tolist()) - columns
        columns |= reached
        rows += [row_of[j] for j in sorted(reached)]
    return rows, sorted(columns)
