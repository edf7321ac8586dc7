"""The discrete Riccati equation, and the modes that keep it from having a solution."""

import cmath
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from plantloop.fmu.errors import listing

Array = NDArray[np.float64]

_MOST_DOUBLINGS = 46
_MOST_NEWTON_STEPS = 30
_NEAR = 1e-4  # rounding splits a repeated eigenvalue by up to about this much
_MARGIN = 1e-7  # poles this close to the unit circle are marginal


@dataclass(frozen=True, eq=False)
class Mode:
    """A pole in the z-plane, with its direction among the states."""

    pole: complex
    direction: NDArray[np.complex128]

    @property
    def unstable(self) -> bool:
        return abs(self.pole) > 1 + _MARGIN

    def describe(self, states: Sequence[str], period: float) -> str:
        """Name the mode by its pole in the s-plane and the states that take part in it."""
        s = cmath.log(self.pole) / period
        rate = f"{s.real:.4g}" if abs(abs(self.pole) - 1) > _MARGIN else "0"
        swing = f" ± {abs(s.imag):.4g}j" if abs(self.pole.imag) > _MARGIN else ""
        shares = np.abs(self.direction)
        large = zip(states, shares > 0.1 * shares.max(), strict=True)
        leading = [name for name, takes_part in large if name and takes_part]
        kind = "unstable" if self.unstable else "undamped"
        return f"the {kind} mode at s = {rate}{swing}" + f" ({listing(leading)})" * bool(leading)


def optimal_gain(A: Array, B: Array, Q: Array, R: Array, S: Array) -> Array | None:
    """Return the K of u = −K x that minimises Σ x'Qx + u'Ru + 2x'Su; None if that is not stable.

    SciPy's solver often gives up on weights as far apart as SI units make them, such as
    R = 1e-17 for a force. Doubling does not, and Newton's method restores the digits it loses.
    """
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        K = np.linalg.solve(R, S.T)
        P = _endless_cost(A - B @ K, B @ np.linalg.solve(R, B.T), Q - S @ K)
        for _ in range(_MOST_NEWTON_STEPS):
            K, before = np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A + S.T), K
            if np.allclose(K, before, rtol=0, atol=1e-11 * np.abs(K).max(initial=0)):
                break
            P = _endless_cost(A - B @ K, 0 * A, Q + K.T @ R @ K - S @ K - K.T @ S.T)
        if np.abs(np.linalg.eigvals(A - B @ K)).max(initial=0) < 1 - 1e-12:
            return np.asarray(K, dtype=float)
    return None


def _endless_cost(A: Array, G: Array, P: Array) -> Array:
    """Solve X = P + A'X (I + G X)⁻¹ A by doubling the horizon until nothing is left at its end."""
    for _ in range(_MOST_DOUBLINGS):
        ahead, spread = np.hsplit(np.linalg.solve(np.eye(len(A)) + G @ P, np.hstack([A, G])), 2)
        A, G, P = A @ ahead, G + A @ spread @ A.T, P + A.T @ P @ ahead
        G, P = (G + G.T) / 2, (P + P.T) / 2
        if np.abs(A).max(initial=0) < 1e-20:
            return np.asarray(P)
    raise np.linalg.LinAlgError("the cost grows without end")


def hidden_modes(A: Array, C: Array) -> tuple[list[Mode], Array]:
    """Find the modes of x⁺ = A x that neither decay nor show in C x.

    Returns
    -------
    The modes, and orthonormal columns that span all the directions at right angles to them.
    """
    modes, rest = [], np.eye(len(A))
    C = _unit_rows(C)
    while rest.size and np.linalg.matrix_rank(C @ rest, tol=_NEAR) < rest.shape[1]:
        visibility, mode = _faintest(rest.T @ A @ rest, C @ rest)
        if mode is None or visibility > 1e-9:
            break
        modes.append(Mode(mode.pole, rest @ mode.direction))
        plane = np.array([mode.direction.real, mode.direction.imag])
        rest = rest @ linalg.null_space(plane, rcond=1e-9)
    return modes, rest


def faintest_mode(A: Array, C: Array) -> Mode | None:
    """Return the lasting mode that shows least in C x, if it hardly does.

    With A' and B', that is the one that the inputs cannot move.
    """
    visibility, mode = _faintest(A, _unit_rows(C))
    return mode if visibility < _NEAR else None


def time_constant(A: Array, period: float) -> float:
    """Return that of the slowest pole of a stable system, in seconds."""
    radius = float(np.abs(np.linalg.eigvals(A)).max(initial=0))
    return -period / math.log(radius) if radius else 0.0


def _faintest(A: Array, C: Array) -> tuple[float, Mode | None]:
    """Apply the Popov-Belevitch-Hautus test to the lasting poles that could fail it."""
    identity = np.eye(len(A))
    # At a short period, A is nearly the identity, and all that matters is in the difference.
    size = max(float(np.linalg.norm(A - identity, 1)), 1e-4)
    poles, vectors = np.linalg.eig(A)
    shown = np.linalg.norm(C @ vectors, axis=0)
    lasting = np.flatnonzero(np.abs(poles) > 1 - _NEAR * size)
    candidates = set()
    for i in lasting:
        cluster = poles[np.abs(poles - poles[i]) < _NEAR * size]
        if len(cluster) > 1 or shown[i] <= max(shown[lasting].min(), _NEAR):
            candidates |= {complex(poles[i]), complex(cluster.mean())}
    best: tuple[float, Mode | None] = (math.inf, None)
    for pole in sorted(candidates, key=lambda pole: (abs(pole), pole.imag)):
        if abs(pole) > 1 - _MARGIN and pole.imag >= 0:
            shifted = A - (pole if pole.imag > 1e-14 else pole.real) * identity
            _, singular, directions = np.linalg.svd(np.vstack([shifted / size, C]), False)
            if singular[-1] < best[0]:
                best = (singular[-1], Mode(pole, directions[-1].conj().astype(complex)))
    return best


def _unit_rows(C: Array) -> Array:
    lengths = np.linalg.norm(C, axis=1)
    return np.asarray(C[lengths > 0] / lengths[lengths > 0, None])
