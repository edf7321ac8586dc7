"""A Model Exchange FMU as a CasADi function with a Jacobian."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import casadi as ca
import numpy as np

from plantloop.dynamics.differences import difference_jacobian
from plantloop.dynamics.exchange import Exchange
from plantloop.dynamics.point import Array
from plantloop.fmu.errors import SimulationError

_REMEMBERED = 1024  # points

# CasADi does not keep a callback alive, and crashes if a user's problem outlives one.
_ALIVE: list[ca.Callback] = []


class _Numeric(ca.Callback):  # type: ignore[misc]
    """Wraps `compute(z)`. A point where the FMU fails gives NaN, which solvers step back from."""

    def __init__(
        self,
        name: str,
        compute: Callable[[Array], Array],
        size: int,
        shape: tuple[int, int],
        slopes: _Numeric | None = None,
    ) -> None:
        super().__init__()
        self._compute, self._size, self._shape, self._slopes = compute, size, shape, slopes
        # Solvers ask again for each direction and each of their functions.
        self._remembered = functools.lru_cache(_REMEMBERED)(self._at)
        self.construct(name, {"enable_fd": slopes is None})
        _ALIVE.append(self)

    def get_sparsity_in(self, _: int) -> ca.Sparsity:
        return ca.Sparsity.dense(self._size)

    def get_sparsity_out(self, _: int) -> ca.Sparsity:
        return ca.Sparsity.dense(*self._shape)

    def has_eval_buffer(self) -> bool:
        return True

    def eval_buffer(self, arguments: Sequence[Any], results: Sequence[Any]) -> int:
        if results[0] is not None:  # CasADi leaves out what it does not need, and zeros
            point = bytes(8 * self._size if arguments[0] is None else arguments[0])
            np.frombuffer(results[0])[:] = self._remembered(point)
        return 0

    def _at(self, point: bytes) -> Array:
        try:
            return self._compute(np.frombuffer(point)).ravel(order="F")
        except SimulationError:
            return np.full(self._shape, np.nan).ravel()

    def has_jacobian(self) -> bool:
        return self._slopes is not None

    def get_jacobian(self, name: str, inputs: Any, outputs: Any, options: Any) -> ca.Function:
        assert self._slopes
        z, result = ca.MX.sym("z", self._size), ca.MX.sym("result", *self._shape)
        return ca.Function(name, [z, result], [self._slopes(z)], inputs, outputs, options)


def fmu_function(exchange: Exchange, outputs: int, varying: Sequence[int]) -> ca.Function:
    """Return the function from (t, x, u, the `varying` parameters) to (dx/dt, y), as vectors."""
    n, m = len(exchange.x0), len(exchange.u0)
    size, others = 1 + n + m + len(varying), [0, *range(1 + n + m, 1 + n + m + len(varying))]

    def split(z: Array) -> tuple[float, Array, Array, Array]:
        p = exchange.p0.copy()
        p[list(varying)] = z[1 + n + m :]
        return z[0], z[1 : 1 + n], z[1 + n : 1 + n + m], p

    def slopes(z: Array) -> Array:
        def moved(values: Array) -> Array:
            shifted = z.copy()
            shifted[others] = values
            return exchange.evaluate(*split(shifted))

        found = np.empty((n + outputs, size))
        found[:, 1 : 1 + n + m] = exchange.jacobian(*split(z))
        scale = np.where(z[others] != 0, np.abs(z[others]), 1.0)
        timeless = not varying and np.array_equal(moved(z[:1]), moved(z[:1] + 1e-3 * scale))
        found[:, others] = 0.0 if timeless else difference_jacobian(moved, z[others], scale)
        return found

    jacobian = _Numeric("fmu_jacobian", slopes, size, (n + outputs, size))
    return _Numeric("fmu", lambda z: exchange.evaluate(*split(z)), size, (n + outputs, 1), jacobian)
