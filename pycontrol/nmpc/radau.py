"""Radau IIA collocation with three points: of order five, and stable however stiff the plant."""

import math
from dataclasses import dataclass
from functools import cached_property

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.nmpc.prediction import Array
from plantloop.control.nmpc.symbols import function, repeat, scalar, solve

POINTS = np.array([(4 - math.sqrt(6)) / 10, (4 + math.sqrt(6)) / 10, 1.0])
_POWERS = np.arange(3)
# Row i integrates, from 0 to point i, the parabola through values at the points.
TABLEAU = (POINTS[:, None] ** (_POWERS + 1) / (_POWERS + 1)) @ np.linalg.inv(
    POINTS[:, None] ** _POWERS
)


def point_times(substeps: int) -> Array:
    """Return when the collocation points lie, as shares of the whole span."""
    return np.asarray((np.arange(substeps)[:, None] + POINTS).ravel() / substeps)


_MOST_NEWTON_STEPS = 16
_MOST_PIECES = 256  # beyond those planned for one period
_SETTLED = 1e-3  # two more Newton steps follow, each squaring the error


def _tamed(slopes: Symbol) -> Symbol:
    """Take infinite slopes as zero, so that a plant can leave a point such as an empty tank."""
    values = slopes.nz[:]
    kept = casadi.if_else(casadi.fabs(values) < math.inf, values, 0)
    return casadi.sparsity_cast(kept, slopes.sparsity()) if slopes.nnz() else slopes


@dataclass(frozen=True, eq=False)
class Radau:
    """Integrates dx/dt = rates(t, x, u, w).

    The unknowns z of a piece of length h are the changes of x up to its three points, in `scales`,
    with the three of each state together.
    """

    rates: casadi.Function
    scales: Array

    def collocate(
        self, points: Symbol, span: Symbol, t: Symbol, x: Symbol, *held: Symbol
    ) -> tuple[Symbol, Symbol]:
        """Return what is zero if `points` lie on the motion over `span`, and the x at its end.

        `points` has a row for each state, in `scales`, and three columns for each substep.
        """
        defects, h = [], 3 * span / points.size2()
        for k, three in enumerate(casadi.horzsplit(points, 3)):
            inner = [point * self.scales for point in casadi.horzsplit(three)]
            rates = [
                self.rates(t + (k + c) * h, at, *held) for c, at in zip(POINTS, inner, strict=True)
            ]
            change = h * casadi.horzcat(*rates) @ TABLEAU.T
            defects += [(at - x - change[:, i]) / self.scales for i, at in enumerate(inner)]
            x = inner[-1]
        return casadi.vertcat(*defects), x

    def linearised(self, period: float) -> casadi.Function:
        """Return (t, x, u, w, substeps) → (x one period later, ∂/∂x, ∂/∂u).

        A substep on which Newton's method fails is split. If that does not help, x is NaN.
        """
        n, m, weights = self._sizes
        newton, finish = self._newton(), self._finish()

        def piece(*given: Symbol) -> list[Symbol]:
            x, slopes, done, h, count, t, u, w, substeps = given
            arguments, zero = (h, t + done, x, u, w), casadi.MX.zeros(3 * n)
            first = [zero, zero, casadi.MX(1), casadi.MX(math.inf), casadi.MX(0), casadi.MX(0)]
            z, step, _, defect, settled, _ = repeat(
                newton, first, *arguments, most=_MOST_NEWTON_STEPS
            )
            # Where the plant switches there may be no solution, only a small enough defect.
            good = casadi.logic_or(settled, defect < _SETTLED**2)
            end, chained = finish(z - casadi.if_else(settled, step, 0), slopes, *arguments)
            done = done + good * h
            h = casadi.if_else(good, casadi.fmin(2 * h, period / substeps), h / 4)
            again = casadi.logic_and(done < period * (1 - 1e-9), count < substeps + _MOST_PIECES)
            again = casadi.logic_and(again, h > 1e-9 * period)
            x, slopes = casadi.if_else(good, end, x), casadi.if_else(good, chained, slopes)
            return [x, slopes, done, casadi.fmin(h, period - done), count + 1, again]

        def whole(t: Symbol, x: Symbol, u: Symbol, w: Symbol, substeps: Symbol) -> list[Symbol]:
            first = [x, casadi.MX(casadi.DM(np.eye(n, n + m))), casadi.MX(0), period / substeps]
            first.append(casadi.MX(0))
            body = function("piece", piece, *first, t, u, w, substeps)
            x, slopes, done, *_ = repeat(body, first, t, u, w, substeps, most=4 * _MOST_PIECES)
            x = x + casadi.if_else(done < period * (1 - 1e-9), math.nan, 0)
            return [x, slopes[:, :n], slopes[:, n:]]

        return function("integrate", whole, 1, n, m, weights, 1)

    @property
    def _sizes(self) -> list[int]:
        return [self.rates.numel_in(k) for k in (1, 2, 3)]

    def _points(self, z: Symbol, x: Symbol) -> list[tuple[float, Symbol]]:
        return [(float(c), x + self.scales * z[i::3]) for i, c in enumerate(POINTS)]

    @cached_property
    def _sloped(self) -> casadi.Function:
        """(t, x, u, w) → the rates, and their slopes in x and in u, with x in `scales`."""

        def body(t: Symbol, x: Symbol, u: Symbol, w: Symbol) -> list[Symbol]:
            rates = self.rates(t, x, u, w) / self.scales
            A, B = (_tamed(casadi.jacobian(rates, each)) for each in (x, u))
            return [rates, A @ casadi.diag(casadi.DM(self.scales)), B]

        return scalar("rates", body, 1, *self._sizes)

    def _system(self, z: Symbol, h: Symbol, t: Symbol, x: Symbol, *held: Symbol) -> list[Symbol]:
        """Return the defects, their slope in z, and minus their slopes in scaled x and in u."""
        found = [self._sloped(t + c * h, at, *held) for c, at in self._points(z, x)]
        rates, A, B = zip(*found, strict=True)
        columns = [casadi.DM(TABLEAU[:, [j]]) * h for j in range(3)]
        by_z = sum(casadi.kron(A[j], columns[j] @ casadi.DM.eye(3)[j, :]) for j in range(3))
        by_x, by_u = (sum(map(casadi.kron, slopes, columns, strict=True)) for slopes in (A, B))
        defects = z - h * casadi.vec(TABLEAU @ casadi.horzcat(*rates).T)
        return [defects, casadi.MX.eye(z.numel()) - by_z, by_x, by_u]

    def _newton(self) -> casadi.Function:
        """One pass of Newton's method, which steps back while the defects do not shrink."""
        n, m, weights = self._sizes

        def body(*given: Symbol) -> list[Symbol]:
            z, step, share, defect, _, count, h, t, x, u, w = given
            trial = z - share * step
            defects, slope, *_ = self._system(trial, h, t, x, u, w)
            better, following = casadi.sumsqr(defects) < defect, solve(slope, defects)
            size = casadi.kron(casadi.fabs(x) / self.scales, casadi.DM.ones(3)) + casadi.fabs(trial)
            small = casadi.sumsqr(following / casadi.fmin(size + 1e-3, 1)) < _SETTLED**2
            settled = casadi.logic_and(better, small)
            kept = [(trial, z), (following, step), (1, 0.4 * share)]
            kept.append((casadi.sumsqr(defects), defect))
            z, step, share, defect = (casadi.if_else(better, new, old) for new, old in kept)
            hopeful = casadi.logic_and(count + 1 < _MOST_NEWTON_STEPS, defect < math.inf)
            return [
                z,
                step,
                share,
                defect,
                settled,
                count + 1,
                casadi.logic_and(1 - settled, hopeful),
            ]

        return scalar("newton", body, 3 * n, 3 * n, 1, 1, 1, 1, 1, 1, n, m, weights)

    def _finish(self) -> casadi.Function:
        """A last Newton step, which also carries ∂x/∂(x, u) of the period's start onward."""
        n, m, weights = self._sizes
        scales, inverse = (casadi.diag(casadi.DM(s)) for s in (self.scales, 1 / self.scales))

        def body(
            z: Symbol, slopes: Symbol, h: Symbol, t: Symbol, x: Symbol, *held: Symbol
        ) -> list[Symbol]:
            defects, slope, by_x, by_u = self._system(z, h, t, x, *held)
            moves = solve(slope, casadi.horzcat(defects, by_x, by_u))[2::3, :]
            direct = casadi.horzcat(casadi.MX(n, n), moves[:, 1 + n :])
            chained = slopes + scales @ (moves[:, 1 : 1 + n] @ (inverse @ slopes) + direct)
            return [x + self.scales * (z[2::3] - moves[:, 0]), chained]

        return scalar("finish", body, 3 * n, np.empty((n, n + m)), 1, 1, n, m, weights)
