"""Derivatives and outputs from a Model Exchange FMU, as a function of (t, x, u, p) alone."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from plantloop.dynamics.differences import difference_jacobian
from plantloop.dynamics.layout import Layout
from plantloop.dynamics.point import Array
from plantloop.fmu.errors import SimulationError
from plantloop.fmu.instance import FmiError, Instance
from plantloop.model import Model

# Some FMUs need a stop time to look for their events efficiently.
FAR_FUTURE = 1e12


def start_values(model: Model, layout: Layout) -> tuple[Array, Array]:
    """Return the inputs and parameters that the model is given before it is initialised."""
    u, p = (
        np.concatenate([np.zeros(0), *map(model.start_of, vector.variables)], dtype=float)
        for vector in (layout.u, layout.p)
    )
    return u, p


class Exchange:
    """Evaluates an FMU at any point, in any order.

    An FMU keeps each `if` on its branch until it is told of an event, and an event may change its
    discrete states. So where there can be events, each point is reached by one from a new start.
    Event indicators cannot show that none is needed: those of `floor` and `mod` are periodic.
    """

    def __init__(self, model: Model, layout: Layout) -> None:
        self._model, self._layout = model, layout
        description = model.description
        self._derivatives = (
            "GetDerivatives" if description.fmi == 2 else "GetContinuousStateDerivatives"
        )
        self._stepwise = any(v.variability != "continuous" for v in layout.u.variables)
        self._switches = self._stepwise or description.event_indicators > 0
        self._directional: bool | None = None  # not tried yet
        self._instance: Instance | None = None
        self.u0, self.p0 = start_values(model, layout)
        self._start, self._p, self._had_event, self._next_event = 0.0, self.p0, False, math.inf
        try:
            instance = self._restart(self.p0)
            self.x0 = self._exchange(instance, "GetContinuousStates", np.zeros(layout.x.size))
        except FmiError as error:
            self.close()
            raise SimulationError(f"{model.name} cannot be initialised: {error}.") from error

    def close(self) -> None:
        instance, self._instance = self._instance, None
        if instance:
            instance.__exit__(FmiError)

    def evaluate(self, t: float, x: Array, u: Array, p: Array) -> Array:
        """Return dx/dt followed by y."""
        with self._at(t, x, u, p) as instance:
            return self._read(instance)

    def jacobian(self, t: float, x: Array, u: Array, p: Array) -> Array:
        """Return the derivative of (dx/dt, y) by (x, u), on the branches that hold at the point."""
        layout = self._layout
        scale = np.concatenate([layout.x.scale(x), layout.u.scale(u)])
        point = np.concatenate([x, u])

        def near(z: Array) -> Array:
            try:
                if self._stepwise:
                    return self.evaluate(t, z[: len(x)], z[len(x) :], p)
                instance = self._instance or self._go(t, x, u, p)
                self._place(instance, t, z[: len(x)], z[len(x) :])
                return self._read(instance)
            except SimulationError:
                self.close()
                return np.full(layout.x.size + layout.y.size, np.nan)

        if self._directional is None:
            self._directional = self._directional_works(t, x, u, p, near, scale)
        if self._directional:
            try:
                with self._at(t, x, u, p) as instance:
                    return np.column_stack([self._along(instance, e) for e in np.eye(len(point))])
            except SimulationError:
                pass  # differences may still work here
        self.evaluate(t, x, u, p)
        return difference_jacobian(near, point, scale)

    def _directional_works(
        self, t: float, x: Array, u: Array, p: Array, near: Callable[[Array], Array], scale: Array
    ) -> bool:
        """FMUs advertise directional derivatives that fail or are wrong, so try one."""
        layout = self._layout
        offered = self._model.description.interfaces["me"].directional_derivatives
        if not (offered and len(scale) and layout.u.double and layout.y.double):
            return False
        point = np.concatenate([x, u])
        direction = scale * np.random.default_rng(0).uniform(0.5, 1.0, len(point))
        try:
            with self._at(t, x, u, p) as instance:
                claimed = self._along(instance, direction)
        except SimulationError:
            return False
        found = difference_jacobian(lambda s: near(point + s * direction), np.zeros(1), np.ones(1))
        floor = 1e-9 * np.abs(claimed).max(initial=0.0)
        return np.allclose(claimed, found[:, 0], rtol=1e-7, atol=floor)

    def _along(self, instance: Instance, direction: Array) -> Array:
        layout = self._layout
        unknown = np.concatenate([layout.rates.references, layout.y.references])
        known = np.concatenate([layout.x.references, layout.u.references])
        seed, result = np.ascontiguousarray(direction), np.zeros(layout.x.size + layout.y.size)
        two = self._model.description.fmi == 2
        values = (seed, result) if two else (seed, len(seed), result, len(result))
        instance.call("GetDirectionalDerivative", unknown, len(unknown), known, len(known), *values)
        return result

    @contextmanager
    def _at(self, t: float, x: Array, u: Array, p: Array) -> Iterator[Instance]:
        try:
            yield self._go(t, x, u, p)
        except FmiError as error:
            self.close()
            raise SimulationError(
                f"{self._model.name} cannot be evaluated at this point: {error}."
            ) from error

    def _go(self, t: float, x: Array, u: Array, p: Array) -> Instance:
        instance = self._instance
        if not instance or self._had_event or t < self._start or not np.array_equal(p, self._p):
            instance = self._restart(p, min(t, 0.0))
        self._place(instance, t, x, u)
        if self._switches or t >= self._next_event:
            self._had_event = True
            flags = np.zeros(2, np.int32)
            instance.call("CompletedIntegratorStep", True, flags[:1], flags[1:])
            instance.call("EnterEventMode")
            self._layout.u.set(instance, u)
            instance.settle()
            instance.call("EnterContinuousTimeMode")
            self._place(instance, t, x, u)  # the event may have moved the states
        return instance

    def _restart(self, p: Array, t: float = 0.0) -> Instance:
        self.close()
        self._instance = instance = self._model.instantiate("me")
        if not np.array_equal(p, self.p0):
            self._layout.p.set(instance, p)
        self._model.enter_initialization(instance, t, FAR_FUTURE)
        instance.exit_initialization()
        upcoming = instance.settle().next_time
        instance.call("EnterContinuousTimeMode")
        self._start, self._p, self._had_event = t, p.copy(), False
        self._next_event = math.inf if upcoming is None else upcoming
        return instance

    def _place(self, instance: Instance, t: float, x: Array, u: Array) -> None:
        instance.call("SetTime", t)
        self._exchange(instance, "SetContinuousStates", np.array(x, dtype=float))
        if not self._stepwise:
            self._layout.u.set(instance, u)

    def _read(self, instance: Instance) -> Array:
        y = self._layout.y.get(instance)  # OpenModelica's are stale once derivatives have been read
        rates = self._exchange(instance, self._derivatives, np.zeros(self._layout.x.size))
        return np.concatenate([rates, y])

    @staticmethod
    def _exchange(instance: Instance, function: str, values: Array) -> Array:
        if len(values):
            instance.call(function, values, len(values))
        return values
