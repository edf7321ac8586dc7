"""Algebraic loops: damped Newton iteration on the inputs that close them."""

import numpy as np

from plantloop.kernel.layout import FRAME, LINKS, LOOP_UNSOLVED, NOT_FINITE, OK, SOLVE
from plantloop.kernel.routines.memory import (
    Record,
    compiled,
    copy,
    execute,
    floats,
    integers,
    routine,
    view,
)

_TOLERANCE = 1e-12
_NOISE = 1e-6  # accepted where an FMU's own solver or single precision allows no better
_DIFFERENCE = 1e-5
_MOST_ITERATIONS = 50
_SHORTEST_STEP = 1e-4


@routine
def solve(frame_address: int, record: int) -> int:
    """Find the inputs z with source(z) = z. The last evaluation is always at the answer.

    The Jacobian is kept from call to call, and renewed when it stops halving the residual.
    """
    frame, loop = view(frame_address, FRAME), view(record, SOLVE)
    values, links = floats(frame.values), view(loop.links, LINKS)
    n = links.count
    z, residual = loop.work, loop.work + 8 * n
    for i in range(n):
        floats(z)[i] = values[integers(links.targets)[i]]
    status = _evaluate(frame, loop, z, residual)
    for _ in range(_MOST_ITERATIONS):
        if status != OK or frame.ending:
            return status
        error = _size(loop, z, residual)
        if error <= _TOLERANCE:
            return OK
        fresh = not values[loop.known]
        if fresh:
            status = _differentiate(frame, loop)
            if status != OK:
                return status
        status = _improve(frame, loop, error, fresh) if values[loop.known] else LOOP_UNSOLVED
        if status == LOOP_UNSOLVED:
            values[loop.known] = 0.0
            status = _evaluate(frame, loop, z, residual)
            if fresh and status == OK:
                if error <= _NOISE:
                    return OK
                break
    frame.site = loop.site
    return LOOP_UNSOLVED


@compiled
def _evaluate(frame: Record, loop: Record, z: int, residual: int) -> int:
    values, links = floats(frame.values), view(loop.links, LINKS)
    for i in range(links.count):
        values[integers(links.targets)[i]] = floats(z)[i]
    status = execute(frame, loop.body)
    for i in range(links.count):
        source = values[integers(links.sources)[i]]
        wanted = floats(links.factors)[i] * source + floats(links.offsets)[i]
        floats(residual)[i] = wanted - floats(z)[i]
    return status


@compiled
def _size(loop: Record, z: int, residual: int) -> float:
    worst = 0.0
    for i in range(view(loop.links, LINKS).count):
        worst = max(worst, abs(floats(residual)[i]) / (floats(loop.scales)[i] + abs(floats(z)[i])))
    return worst


@compiled
def _improve(frame: Record, loop: Record, error: float, fresh: bool) -> int:
    """Move z along the Newton direction, as far as lowers the residual."""
    n = view(loop.links, LINKS).count
    z, residual, direction = loop.work, loop.work + 8 * n, loop.work + 16 * n
    trial, outcome = loop.work + 24 * n, loop.work + 32 * n
    copy(residual, direction, n)
    _substitute(frame.values + 8 * loop.jacobian, frame.values + 8 * loop.pivots, direction, n)
    length = 1.0
    while length >= _SHORTEST_STEP:
        for i in range(n):
            floats(trial)[i] = floats(z)[i] - length * floats(direction)[i]
        status = _evaluate(frame, loop, trial, outcome)
        if status != OK and status != NOT_FINITE:
            return status
        if status == OK and _size(loop, z, outcome) < (1.0 - 0.5 * length) * error:
            copy(trial, z, n)
            copy(outcome, residual, n)
            return OK
        if not fresh or error <= _NOISE:
            break
        length *= 0.5
    return LOOP_UNSOLVED


@compiled
def _differentiate(frame: Record, loop: Record) -> int:
    n = view(loop.links, LINKS).count
    z, residual, outcome = floats(loop.work), floats(loop.work + 8 * n), loop.work + 32 * n
    jacobian = frame.values + 8 * loop.jacobian
    for j in range(n):
        here = z[j]
        z[j] += _DIFFERENCE * (floats(loop.scales)[j] + abs(here))
        status = _evaluate(frame, loop, loop.work, outcome)
        difference, z[j] = z[j] - here, here
        if status != OK:
            return status
        for i in range(n):
            floats(jacobian)[i * n + j] = (floats(outcome)[i] - residual[i]) / difference
    floats(frame.values)[loop.known] = _factorise(jacobian, frame.values + 8 * loop.pivots, n)
    return OK


@compiled
def _factorise(matrix: int, pivots: int, n: int) -> bool:
    """LU in place with row pivoting; false if singular. LAPACK would cost SciPy's import."""
    a = floats(matrix)
    for k in range(n):
        best = k
        for i in range(k + 1, n):
            if abs(a[i * n + k]) > abs(a[best * n + k]):
                best = i
        floats(pivots)[k] = best
        for j in range(k, n):
            a[k * n + j], a[best * n + j] = a[best * n + j], a[k * n + j]
        if not abs(a[k * n + k]) > 1e-9:
            return False
        for i in range(k + 1, n):
            a[i * n + k] /= a[k * n + k]
            if a[i * n + k] != 0:
                for j in range(k + 1, n):
                    a[i * n + j] -= a[i * n + k] * a[k * n + j]
    return True


@compiled
def _substitute(matrix: int, pivots: int, vector: int, n: int) -> None:
    a, b = floats(matrix), floats(vector)
    for k in range(n):
        best = np.int64(floats(pivots)[k])
        b[k], b[best] = b[best], b[k]
        for i in range(k + 1, n):
            b[i] -= a[i * n + k] * b[k]
    for k in range(n - 1, -1, -1):
        for j in range(k + 1, n):
            b[k] -= a[k * n + j] * b[j]
        b[k] /= a[k * n + k]
