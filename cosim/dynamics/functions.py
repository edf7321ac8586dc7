"""A plant's equations as named CasADi functions, for optimisation and code generation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import casadi as ca
import numpy as np

from plantloop.dynamics.callback import fmu_function
from plantloop.dynamics.exchange import Exchange
from plantloop.dynamics.layout import Layout
from plantloop.dynamics.linearisation import check_period, positions
from plantloop.dynamics.point import Array
from plantloop.dynamics.symbolic import Symbolic
from plantloop.fmu.errors import InputError, SimulationError

_MOST_SUBSTEPS = 1024
_SUBSTEPS_TO_RULE_OUT_A_POINT = 32
_STEP_TOLERANCE = 1e-6  # in nominal values


@dataclass(frozen=True, eq=False)
class CasadiFunctions:
    """`rhs`, `output` and `step`, each a function of (t, x, u), or of (t, x, u, p) after `varying`.

    From Modelica they are SX, so they generate C. From an FMU they are MX calls into it.
    """

    _layout: Layout
    _exchange: Exchange
    _symbolic: Symbolic | None
    _varying: tuple[int, ...] | None = None
    _width: float = 0.0

    def varying(self, *parameters: str) -> CasadiFunctions:
        """Return functions with a fourth argument `p`: the named parameters, or else all."""
        names = self._layout.p.names
        chosen = positions(names, parameters or names.elements)
        return replace(self, _varying=tuple(dict.fromkeys(chosen)))

    def smoothed(self, width: float) -> CasadiFunctions:
        """Return functions whose corners are rounded over `width`, which helps optimisers.

        sign(v) becomes tanh(v/width) and abs(v) becomes √(v² + width²); min and max follow from
        abs. An `if` stays as it is.
        """
        if not 0 < width < math.inf:
            raise InputError(f"The smoothing width must be a positive number, not {width!r}.")
        if self._symbolic is None:
            raise InputError(
                "Only a symbolic plant can be smoothed; see its `limit` for the cause."
            )
        return replace(self, _width=width)

    @property
    def p0(self) -> Array:
        """The model's values of the argument `p`."""
        return self._exchange.p0[list(self._varying or ())]

    @cached_property
    def rhs(self) -> ca.Function:
        """(t, x, u) → xdot."""
        return self._function("rhs", self._results[0], "xdot")

    @cached_property
    def output(self) -> ca.Function:
        """(t, x, u) → y."""
        return self._function("output", self._results[1], "y")

    def step(
        self, period: float, substeps: int | None = None, method: Literal["rk4", "cvodes"] = "rk4"
    ) -> ca.Function:
        """Return (t, x, u) → x_next, the state after `period` seconds with u held.

        "rk4" takes equal Runge-Kutta substeps; by default enough for an error of 1e-6 nominal
        values at points around the start. "cvodes" adapts its steps and suits stiff plants, but
        cannot be generated as C.
        """
        check_period(period)
        if method not in ("rk4", "cvodes"):
            raise InputError(f"There is no method {method!r}. Choose from: rk4, cvodes.")
        if method == "cvodes":
            return self._adaptive_step(period)
        substeps = self.substeps(period) if substeps is None else substeps
        if not isinstance(substeps, int | np.integer) or substeps < 1:
            raise InputError(f"substeps must be a whole number from 1 up, not {substeps!r}.")
        t, x, *held = self._arguments.values()
        for k in range(substeps):
            x = self._substep(period / substeps, t + k * period / substeps, x, *held)
        return self._function("step", x, "x_next")

    def substeps(self, period: float) -> int:
        """Return how many Runge-Kutta substeps `step` takes by default."""
        layout, exchange = self._layout, self._exchange
        random = np.random.default_rng(0)
        x, u = (
            np.column_stack(
                [vector.scatter(start, 0.1 * vector.scale(start), random) for _ in range(8)]
            )
            for vector, start in ((layout.x, exchange.x0), (layout.u, exchange.u0))
        )
        held = [u] if self._varying is None else [u, self.p0]

        def ends(count: int) -> Array:
            end = ca.DM(x)
            for k in range(count):
                end = self._substep(period / count, k * period / count, end, *held)
            return np.asarray(end.full().T / layout.x.scale(exchange.x0), dtype=float)

        count, coarse = 1, ends(1)
        while count <= _MOST_SUBSTEPS:
            fine = ends(2 * count)
            # A point may leave the model's range, but too long a substep looks just the same.
            defined = np.isfinite(fine).all(axis=1)
            trusted = defined.all() or (defined.any() and count >= _SUBSTEPS_TO_RULE_OUT_A_POINT)
            if trusted and np.allclose(coarse[defined], fine[defined], 1e-9, _STEP_TOLERANCE):
                return count
            count, coarse = 2 * count, fine
        raise SimulationError(
            f"{_MOST_SUBSTEPS} Runge-Kutta substeps do not follow the plant over {period:g} s: it "
            'is stiff, or it switches. Use method="cvodes" or smoothed(width), or give substeps.'
        )

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        sizes = {"t": 1, "x": self._layout.x.size, "u": self._layout.u.size}
        if self._varying is not None:
            sizes["p"] = len(self._varying)
        kind = ca.SX if self._symbolic else ca.MX
        return {name: kind.sym(name, size) for name, size in sizes.items()}

    @cached_property
    def _results(self) -> Sequence[Any]:
        varying, layout = list(self._varying or ()), self._layout
        if self._symbolic is None:
            call = fmu_function(self._exchange, layout.y.size, varying)
            cuts = [0, layout.x.size, layout.x.size + layout.y.size]
            return list(ca.vertsplit(call(ca.vertcat(*self._arguments.values())), cuts))
        t, x, u, *chosen = self._arguments.values()
        p = ca.SX(ca.DM(self._exchange.p0))
        if varying:
            p[varying] = chosen[0]
        return list(self._symbolic.function(t, x, u, p, self._width))

    def _function(self, name: str, result: Any, label: str) -> ca.Function:
        symbols, labels = list(self._arguments.values()), list(self._arguments)
        options = {"cse": self._symbolic is not None}
        return ca.Function(name, symbols, [ca.densify(result)], labels, [label], options)

    @cached_property
    def _substep(self) -> ca.Function:
        t, x, *held = self._arguments.values()
        h = type(t).sym("h")
        k1 = self.rhs(t, x, *held)
        k2 = self.rhs(t + h / 2, x + h / 2 * k1, *held)
        k3 = self.rhs(t + h / 2, x + h / 2 * k2, *held)
        k4 = self.rhs(t + h, x + h * k3, *held)
        return ca.Function("rk4", [h, t, x, *held], [x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)])

    def _adaptive_step(self, period: float) -> ca.Function:
        t, x, *held = self._arguments.values()
        elapsed = type(t).sym("elapsed")
        ode = {
            "t": elapsed,
            "x": x,
            "p": ca.vertcat(t, *held),
            "ode": self.rhs(t + elapsed, x, *held),
        }
        options = {"reltol": 1e-9, "abstol": 1e-11 * self._layout.x.scale(self._exchange.x0).min()}
        integrator = ca.integrator("cvodes", "cvodes", ode, 0.0, period, options)
        symbols = [ca.MX.sym(name, symbol.numel()) for name, symbol in self._arguments.items()]
        end = integrator(x0=symbols[1], p=ca.vertcat(symbols[0], *symbols[2:]))["xf"]
        return ca.Function("step", symbols, [end], list(self._arguments), ["x_next"])
