"""Finding a plant's positions, velocities and time constants, or checking those declared."""

import numpy as np

from plantloop.control.objective import by_name
from plantloop.control.pinn.box import Box
from plantloop.control.pinn.flow import SLOWEST, Form
from plantloop.control.pinn.settings import PINN
from plantloop.dynamics.point import Array
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError
from plantloop.names import Names


def find_form(
    settings: PINN, states: Names, box: Box, period: float, x: Array, f: Array, slopes: Array
) -> Form:
    """`f` and `slopes` are dx/dt and its derivative by x, at the rows `x` from the box."""
    n = len(states.elements)
    found = _pairs(x, f, box)
    with blaming("'pairs'"):
        pairs = found if settings.pairs is None else _declared(settings.pairs, states, found)
    velocity, k, m = np.arange(n), np.zeros(n), np.zeros(n)
    for q, (v, factor) in pairs.items():
        scale = period * factor / box.half[q]
        velocity[q], k[q], m[q] = v, scale * box.half[v], scale * box.centre[v]
    decay = -period * np.median(np.diagonal(slopes, axis1=1, axis2=2), axis=0)
    with blaming("'time_constants'"):
        for name, seconds in by_name(settings.time_constants, states).items():
            decay[states.positions(name)] = period / seconds
    return Form(np.maximum(decay, SLOWEST), velocity, k, m)


def _pairs(x: Array, f: Array, box: Box) -> dict[int, tuple[int, float]]:
    """Return (v, c) for each state q whose derivative is c times another state v."""
    pairs = {}
    for q in range(x.shape[1]):
        factors = f[:, q] @ x / np.maximum((x * x).sum(axis=0), np.finfo(float).tiny)
        misfit = abs(f[:, [q]] - factors * x).max(axis=0)
        for v in np.flatnonzero((misfit < 1e-9 * abs(f[:, q]).max()) & (box.high > box.low)):
            if v != q:
                pairs[q] = (int(v), float(factors[v]))
    return pairs


def _declared(
    given: dict[str, str], states: Names, found: dict[int, tuple[int, float]]
) -> dict[int, tuple[int, float]]:
    pairs = {}
    for position, velocity in given.items():
        qs, vs = states.positions(position), states.positions(velocity)
        if [found.get(q, (None,))[0] for q in qs] != vs:
            raise InputError(f"The derivative of {position} is not {velocity}. Leave the pair out.")
        pairs.update({q: found[q] for q in qs})
    return pairs
