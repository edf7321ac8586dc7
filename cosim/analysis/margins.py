"""The loop gain at one cut, and how far it keeps from −1."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import schur

from plantloop.analysis.lifting import Lifted
from plantloop.dynamics.point import Array
from plantloop.results.info import LoopCut

Complex = NDArray[np.complex128]
Response = Callable[[Array], Complex]

_POINTS_A_DECADE = 60
_AROUND_A_POLE = np.array([-10, -3, -1, -0.3, 0.3, 1, 3, 10])  # in its half-widths
_NARROWINGS, _PIECES = 7, 16
_LARGEST_MARGIN = 1e8  # beyond it, a crossing is a pole or a zero on the unit circle


class LoopGains:
    """L = 1/S − 1, where S leads from a disturbance at the cut to the signal there.

    With several periods a sine comes back with its aliases. S is then its own frequency's share.
    """

    def __init__(self, closed: Lifted, period: int, step: float) -> None:
        self._closed, self._period, self._step = closed, period, step
        self._triangle, self._basis = schur(closed.A, output="complex")

    def at(self, probe: int) -> Response:
        closed, T = self._closed, self._triangle
        own = closed.probes == probe
        B, C = self._basis.conj().T @ closed.B[:, own], closed.C[own] @ self._basis
        D, times = closed.D[np.ix_(own, own)], closed.instants[own] * self._step

        def response(frequency: Array) -> Complex:
            sine = np.exp(1j * np.outer(times, frequency))
            z, x = np.exp(1j * frequency * self._period * self._step), B @ sine
            for row in reversed(range(len(T))):
                x[row] = (x[row] + T[row, row + 1 :] @ x[row + 1 :]) / (z - T[row, row])
            return np.asarray(1 / np.mean(sine.conj() * (C @ x + D @ sine), axis=0) - 1)

        return response


def frequencies(poles: Complex, period: float, highest: float) -> Array:
    """Return a grid that starts well below the slowest pole, and is fine at resonances."""
    s = np.log(poles[abs(poles) > 1e-9]) / period
    lowest = np.min(abs(s[abs(s) > 1e-7 / period]), initial=highest / 10) / 30
    grid = np.geomspace(lowest, highest, int(_POINTS_A_DECADE * np.log10(highest / lowest)))
    sharp = s[s.imag > 10 * abs(s.real)]
    widths = np.maximum(abs(sharp.real), 1e-4 * sharp.imag)
    near = (sharp.imag[:, None] + widths[:, None] * _AROUND_A_POLE).ravel()
    return np.union1d(grid, near[(near > lowest) & (near < highest)])


def loop_cut(signal: str, response: Response, grid: Array) -> LoopCut:
    """Find the margins. The grid ends at the Nyquist frequency, where L is real."""
    L = response(grid)
    slow = response(grid[0] * np.array([1e-3, 2e-3]))
    steady = slow[:1][np.isclose(slow[:1], slow[1:], rtol=1e-3)]  # none under an integrator
    turning = response(_roots(lambda w: response(w).imag, grid, L.imag))
    real = np.concatenate([steady, turning[abs(turning.imag) < 1e-4 * abs(turning)], L[-1:]]).real
    factors = -1 / real[(-real > 1 / _LARGEST_MARGIN) & (-real < _LARGEST_MARGIN)]
    crossovers = _roots(lambda w: np.abs(response(w)) - 1, grid, np.abs(L) - 1)
    phases = np.degrees(np.angle(-response(crossovers)))
    worst = np.argmin(abs(phases)) if len(phases) else None
    return LoopCut(
        signal,
        grid,
        L,
        gain_margin_up=float(factors[factors > 1].min(initial=np.inf)),
        gain_margin_down=float(factors[factors <= 1].max(initial=0.0)),
        phase_margin=np.inf if worst is None else float(phases[worst]),
        crossover=np.nan if worst is None else float(crossovers[worst]),
    )


def _roots(function: Callable[[Array], Array], grid: Array, values: Array) -> Array:
    """Narrow down all changes of sign together, since one call costs as much as many."""
    changes = np.flatnonzero(values[:-1] * values[1:] < 0)
    low, high, rows = grid[changes], grid[changes + 1], np.arange(len(changes))
    for _ in range(_NARROWINGS if len(changes) else 0):
        points = np.linspace(low, high, _PIECES + 1, axis=1)
        signs = np.sign(function(points.ravel())).reshape(points.shape)
        piece = np.argmax(signs[:, 1:] != signs[:, :1], axis=1)
        low, high = points[rows, piece], points[rows, piece + 1]
    return np.asarray((low + high) / 2)
