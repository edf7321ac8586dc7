"""A plant's equations, evaluated and integrated for many points at once. A point is a row."""

from collections.abc import Callable
from contextlib import suppress

import casadi
import numpy as np

from plantloop.dynamics import Dynamics
from plantloop.dynamics.point import Array
from plantloop.fmu.errors import SimulationError

_MOST_SUBSTEPS = 1024
_TOLERANCE = 2e-6  # of the states' sizes


class Equations:
    """f, ∂f/∂x and g of a time-invariant plant. Where it is not defined, they are NaN."""

    def __init__(self, plant: Dynamics) -> None:
        self.plant, self.symbolic = plant, plant.level == "symbolic"
        if self.symbolic:
            t, x, u = plant.casadi.rhs.sx_in()
            f = plant.casadi.rhs(t, x, u)
            slopes = casadi.densify(casadi.jacobian(f, x, {"allow_reverse": False}))
            both = [casadi.vertcat(f, casadi.vec(slopes.T))]
            self._both = _Rows(casadi.Function("both", [t, x, u], both, {"cse": True}))

    def linearised(self, x: Array, u: Array) -> tuple[Array, Array]:
        """Return f and ∂f/∂x."""
        n, plant = x.shape[1], self.plant

        def both(x: Array, u: Array) -> Array:
            return np.append(plant.derivative(0, x, u), plant.jacobians(0, x, u)[0])

        rows = self._both(x, u) if self.symbolic else _each(both, x, u, n + n * n)
        return rows[:, :n], rows[:, n:].reshape(-1, n, n)

    def outputs(self, x: Array, u: Array) -> Array:
        return _each(
            lambda x, u: self.plant.output(0, x, u), x, u, len(self.plant.outputs.elements)
        )

    def varies_in_time(self, x: Array, u: Array) -> bool:
        if self.symbolic:
            return bool(self.plant.casadi.rhs.sparsity_jac(0, 0).nnz())
        first, *later = (
            _each(lambda x, u, t=t: self.plant.derivative(t, x, u), x, u, x.shape[1])  # type: ignore[misc]
            for t in (0.0, 0.37, 29.3, 4.1e3, 5.3e5)
        )
        return not np.allclose(first, later, rtol=1e-9, atol=0, equal_nan=True)

    def integrator(
        self, period: float, x: Array, u: Array, sizes: Array
    ) -> Callable[[Array, Array], Array]:
        """Return (x, u) → the state a period later, by a method that is accurate at these points.

        Equal Runge-Kutta steps also get through dry friction, where adaptive ones stall.
        """
        count, coarse = 2, np.full(x.shape, np.nan)
        while self.symbolic and count <= _MOST_SUBSTEPS:
            method = self._runge_kutta(period, count)
            fine = method(x, u)
            with np.errstate(invalid="ignore"):
                agree = (abs(fine - coarse) <= _TOLERANCE * sizes).all(axis=1)
                roughly = (abs(fine - coarse) <= 100 * _TOLERANCE * sizes).all(axis=1)
            if agree.all() or (count == _MOST_SUBSTEPS and roughly.mean() > 0.9):
                return method
            count, coarse = 2 * count, fine
        adaptive = self.plant.casadi.step(period, method="cvodes")
        return lambda x, u: _each(lambda x, u: adaptive(0, x, u).full().ravel(), x, u, x.shape[1])

    def _runge_kutta(self, period: float, count: int) -> Callable[[Array, Array], Array]:
        substep = _Rows(self.plant.casadi.step(period / count, substeps=1))

        def integrate(x: Array, u: Array) -> Array:
            for _ in range(count):
                x = substep(x, u)
            return x

        return integrate


class _Rows:
    """Calls a function of (t, x, u) on rows, without the cost of converting them."""

    def __init__(self, function: casadi.Function) -> None:
        self._function, self._count = function, 0

    def __call__(self, x: Array, u: Array) -> Array:
        if len(x) != self._count:
            self._count, self._mapped = len(x), self._function.map(len(x))
            self._buffer, self._evaluate = self._mapped.buffer()
        arguments = [np.zeros(len(x)), *(np.ascontiguousarray(v, float).ravel() for v in (x, u))]
        result = np.empty(len(x) * self._function.nnz_out(0))
        for at, values in enumerate(arguments):
            self._buffer.set_arg(at, memoryview(values))
        self._buffer.set_res(0, memoryview(result))
        self._evaluate()
        return result.reshape(len(x), -1)


def _each(function: Callable[[Array, Array], Array], x: Array, u: Array, width: int) -> Array:
    rows = np.full((len(x), width), np.nan)
    for at in np.flatnonzero(np.isfinite(x).all(axis=1)):
        with suppress(SimulationError, RuntimeError):  # the second is how CasADi fails
            rows[at] = function(x[at], u[at])
    return rows
