"""`Dynamics`: a plant's equations, by name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from plantloop.dynamics.blackbox import BlackBox
from plantloop.dynamics.exchange import Exchange
from plantloop.dynamics.identification import identify
from plantloop.dynamics.layout import REAL_TYPES, Layout, Vector
from plantloop.dynamics.linearisation import Linearisation, check_period
from plantloop.dynamics.point import Array, OperatingPoint
from plantloop.dynamics.trim import Trim, as_vector
from plantloop.fmu.description import Variable
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.fmu.storage import digest, file_digest
from plantloop.model import Model, open_model
from plantloop.signals import Signal

if TYPE_CHECKING:
    from plantloop.dynamics.functions import CasadiFunctions
    from plantloop.dynamics.symbolic import Symbolic

Level = Literal["symbolic", "derivatives", "black box"]

_TRIM_TOLERANCE = 1e-8
_SIMULATED_TRIM_TOLERANCE = 1e-4


class Dynamics:
    """dx/dt = f(t, x, u) and y = g(t, x, u) of a plant, as a context manager.

    Attributes
    ----------
    states, inputs, outputs, parameters : Names
        The real scalars in x, u, y and p. Other inputs and parameters hold their start values.
        A black box has no states.
    x0, u0, p0
        Their values after initialisation.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.name = model, model.name
        self._layout = layout = Layout(model.description, model.name)
        self.states, self.inputs = layout.x.names, layout.u.names
        self.outputs, self.parameters = layout.y.names, layout.p.names
        kind = Exchange if "me" in model.description.interfaces else BlackBox
        self._fmu: Exchange | BlackBox = kind(model, layout)
        self.x0, self.u0, self.p0 = self._fmu.x0.copy(), self._fmu.u0.copy(), self._fmu.p0.copy()

    @classmethod
    def load(
        cls,
        model: str | Path,
        parameters: Mapping[str, Any] | None = None,
        class_name: str | None = None,
        **options: Any,
    ) -> Self:
        """Open a `.mo`, a `.fmu` or a bundled model. `options` are those of `open_model`."""
        return cls(open_model(model, parameters=parameters, class_name=class_name, **options))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the FMU's instance."""
        if isinstance(self._fmu, Exchange):
            self._fmu.close()

    @property
    def level(self) -> Level:
        if isinstance(self._fmu, BlackBox):
            return "black box"
        return "derivatives" if self.limit else "symbolic"

    @property
    def limit(self) -> str | None:
        """What keeps the plant from the next level, with file and line where there is one."""
        return self._symbolic if isinstance(self._symbolic, str) else None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the model and of the values that it is given.

        Weight files keep it, so it is the same on every machine and in every release.
        """
        model = self.model
        if model.source and model.built:
            from plantloop.fmu.modelica.identity import identity

            compiled_in = sorted(model.parameters.keys() - model.built.remaining.keys())
            given = [(name, np.asarray(model.parameters[name]).tolist()) for name in compiled_in]
            contents = [identity(model.source), repr(given)]
        else:
            path = model.fmu.path
            members = sorted(path.rglob("*")) if path.is_dir() else [path]
            contents = [file_digest(member) for member in members if member.is_file()]
        changed = {
            variable.name: values.tolist()
            for variable, values in model.values.items()
            if tuple(values.tolist()) != variable.start
        }
        return digest(
            *contents, repr(sorted(model.fmu.structure.items())), repr(sorted(changed.items()))
        )

    def signal(self, name: str) -> Signal:
        """Describe a real scalar of the model."""
        element, variable = self._scalar(name)
        start = self.u0[self.inputs.positions(element)[0]] if element in self.inputs else None
        return Signal(
            element,
            unit=variable.unit,
            description=variable.description,
            held=variable.variability != "continuous",
            relative=variable.relative,
            start=None if start is None else float(start),
        )

    def nominal(self, name: str) -> float:
        """Return a scalar's `nominal`; where it has none, its size at the start but at least 1."""
        element, variable = self._scalar(name)
        typical = np.array([self._start_values.get(element, 0.0)])
        return float(Vector([replace(variable, shape=())], "").scale(typical)[0])

    def bounds(self, name: str) -> tuple[float, float]:
        """Return a scalar's `min` and `max`; infinite where it has none."""
        lower, upper = Vector([replace(self._scalar(name)[1], shape=())], "").limits()
        return float(lower[0]), float(upper[0])

    def derivative(self, t: float, x: ArrayLike, u: ArrayLike) -> Array:
        """Return dx/dt."""
        return self._equations.evaluate(*self._arguments(t, x, u))[: len(self.x0)]

    def output(self, t: float, x: ArrayLike, u: ArrayLike) -> Array:
        """Return y."""
        return self._equations.evaluate(*self._arguments(t, x, u))[len(self.x0) :]

    def jacobians(self, t: float, x: ArrayLike, u: ArrayLike) -> tuple[Array, Array, Array, Array]:
        """Return A = ∂f/∂x, B = ∂f/∂u, C = ∂g/∂x and D = ∂g/∂u."""
        slopes, n = self._equations.jacobian(*self._arguments(t, x, u)), len(self.x0)
        return slopes[:n, :n], slopes[:n, n:], slopes[n:, :n], slopes[n:, n:]

    @cached_property
    def casadi(self) -> CasadiFunctions:
        """The equations as CasADi functions."""
        from plantloop.dynamics.functions import CasadiFunctions

        symbolic = None if isinstance(self._symbolic, str) else self._symbolic
        return CasadiFunctions(self._layout, self._exchange, symbolic)

    def start(self) -> OperatingPoint:
        """Return the point at which a run starts."""
        fmu = self._fmu
        y = fmu.y0.copy() if isinstance(fmu, BlackBox) else self.output(0.0, fmu.x0, fmu.u0)
        return OperatingPoint(
            fmu.x0.copy(), fmu.u0.copy(), y, self.states, self.inputs, self.outputs
        )

    def trim(
        self,
        fixed: Mapping[str, ArrayLike] | None = None,
        free: Sequence[str] | None = None,
        t: float = 0.0,
        *,
        period: float | None = None,
    ) -> OperatingPoint:
        """Find the steady state nearest to the start, within the model's `min` and `max`.

        Parameters
        ----------
        fixed
            Values of states, outputs and inputs. One number covers all elements of an array.
        free
            The inputs that may move. By default, all that are not fixed if a state or an output
            is fixed, and otherwise none.
        period
            For a black box, the step with which it is first simulated.
        """
        search = Trim(self.name, self._layout, replace(self.start(), t=t), fixed or {}, free)
        if isinstance(box := self._fmu, BlackBox):
            step = box.natural_step if period is None else period
            check_period(step)
            return search.solve(
                lambda _, u: box.steady_outputs(u, step),
                lambda _, u: box.steady_gains(u, step),
                _SIMULATED_TRIM_TOLERANCE,
            )
        return search.solve(
            lambda x, u: self._equations.evaluate(t, x, u, self._fmu.p0),
            lambda x, u: self._equations.jacobian(t, x, u, self._fmu.p0),
            _TRIM_TOLERANCE,
        )

    def linearise(
        self, point: OperatingPoint | None = None, *, period: float | None = None
    ) -> Linearisation:
        """Linearise at `point`, by default the start. With a `period`, this is `sampled`."""
        if period is not None:
            return self.sampled(period, point)
        if isinstance(self._fmu, BlackBox):
            raise InputError(
                f"{self.name} is a black box, so only a sampled model can be identified. "
                "Call linearise(period=…) with the controller's period."
            )
        point = point or self.start()
        arguments, n = self._arguments(point.t, point.x, point.u), len(self.x0)
        results, slopes = self._equations.evaluate(*arguments), self._equations.jacobian(*arguments)
        if not np.isfinite(table := np.column_stack([slopes, results])).all():
            culprit = self._layout.results[np.argwhere(~np.isfinite(table))[0, 0]]
            raise SimulationError(
                f"{self.name} cannot be linearised at this point: {culprit} or its slope is not "
                "finite there. Choose another operating point, or other start values."
            )
        A, B, C, D = slopes[:n, :n], slopes[:n, n:], slopes[n:, :n], slopes[n:, n:]
        return Linearisation(A, B, C, D, results[:n], replace(point, y=results[n:]))

    def sampled(self, period: float, point: OperatingPoint | None = None) -> Linearisation:
        """Return the linear model for inputs held over each `period`, at every level.

        That of a black box is identified from simulations, and its states are not `physical`.
        """
        check_period(period)
        if isinstance(self._fmu, BlackBox):
            return identify(self._fmu, point or self.start(), period)
        return self.linearise(point).discretise(period)

    @cached_property
    def _symbolic(self) -> Symbolic | str:
        if isinstance(self._fmu, BlackBox):
            return "the FMU has no Model Exchange; export it with that, or give the Modelica source"
        if self.model.source is None:
            return "an FMU does not carry its equations; give the Modelica source"
        from plantloop.dynamics.symbolic import symbolic_form

        return symbolic_form(self.model, self._layout, self._fmu)

    @property
    def _exchange(self) -> Exchange:
        if isinstance(self._fmu, BlackBox):
            raise InputError(f"The states of {self.name} cannot be reached: {self.limit}.")
        return self._fmu

    @property
    def _equations(self) -> Symbolic | Exchange:
        return self._exchange if isinstance(self._symbolic, str) else self._symbolic

    @cached_property
    def _start_values(self) -> dict[str, float]:
        parameters = zip(self.parameters.elements, self._fmu.p0.tolist(), strict=True)
        return {**dict(parameters), **self.start().as_dict()}

    def _arguments(self, t: float, x: ArrayLike, u: ArrayLike) -> tuple[float, Array, Array, Array]:
        states = as_vector(x, len(self.x0), f"The state of {self.name}")
        return t, states, as_vector(u, len(self.u0), f"The input of {self.name}"), self._fmu.p0

    def _scalar(self, name: str) -> tuple[str, Variable]:
        element, *more = self.model.names.expand([name])
        variable = self.model.description.elements[element][0]
        if more:
            raise InputError(
                f"{self.name}.{name} is an array. Name one element, such as {element!r}."
            )
        if variable.type not in REAL_TYPES:
            raise InputError(f"{self.name}.{name} is not real, but of the type {variable.type}.")
        return element, variable
