"""A linear model about an operating point, continuous or sampled."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plantloop.dynamics.point import Array, OperatingPoint
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.names import Names


@dataclass(frozen=True, eq=False)
class Linearisation:
    """A plant's response to small deviations δx = x − point.x, δu and δy.

    Continuous (`period` is None):   d(δx)/dt = A δx + B δu + drift
    Sampled, with u held:            δx[k+1] = A δx[k] + B δu[k] + drift
    Both:                            δy = C δx + D δu

    `drift` is zero at an equilibrium. In D δu, u is the input that the plant holds as y is read:
    for a controller at instant k that is u[k−1].

    `physical` says that the states are the plant's own variables, which a controller can read.
    Those of an identified model are not: they need an estimator.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    drift: Array
    point: OperatingPoint
    period: float | None = None
    physical: bool = True

    @property
    def states(self) -> Names:
        return self.point.states

    @property
    def inputs(self) -> Names:
        return self.point.inputs

    @property
    def outputs(self) -> Names:
        return self.point.outputs

    def discretise(self, period: float) -> Linearisation:
        """Return the exact sampled model for inputs that are held over each `period` (s)."""
        check_period(period)
        if self.period is not None:
            if math.isclose(period, self.period, rel_tol=1e-9):
                return self
            raise InputError(
                f"This model is already sampled every {self.period:g} s. "
                f"Ask the plant for another with sampled({period:g})."
            )
        from scipy.linalg import expm

        n = len(self.A)
        rates = np.column_stack([self.A, self.B, self.drift])
        generator = np.zeros((rates.shape[1], rates.shape[1]))
        generator[:n] = rates * period
        with np.errstate(over="ignore", invalid="ignore"):
            step = np.asarray(expm(generator), dtype=float)[:n]
        if not np.isfinite(step).all():
            raise SimulationError(
                f"The linear model grows beyond any number within {period:g} s. "
                "Choose a shorter period."
            )
        return replace(self, A=step[:, :n], B=step[:, n:-1], drift=step[:, -1], period=period)

    def select(
        self, *, inputs: Iterable[str] | None = None, outputs: Iterable[str] | None = None
    ) -> Linearisation:
        """Keep some inputs and outputs, in the order given. The other inputs stay at the point.

        A physical state may be named as an output.
        """
        point, C, D = self.point, self.C, self.D
        if outputs is not None:
            readable = self._readable()
            rows = positions(readable, outputs)
            C = np.vstack([np.eye(len(self.A)), C])[rows]
            D = np.vstack([np.zeros_like(self.B), D])[rows]
            chosen = Names([readable.elements[row] for row in rows], self.outputs.what)
            point = replace(point, y=np.concatenate([point.x, point.y])[rows], outputs=chosen)
        columns = positions(self.inputs, self.inputs.elements if inputs is None else inputs)
        chosen = Names([self.inputs.elements[column] for column in columns], self.inputs.what)
        point = replace(point, u=point.u[columns], inputs=chosen)
        return replace(self, B=self.B[:, columns], C=C, D=D[:, columns], point=point)

    def _readable(self) -> Names:
        """Name the rows of [I; C], leaving blank the states that cannot or need not be named."""
        states = [
            name if self.physical and name not in self.outputs else ""
            for name in self.states.elements
        ]
        what = f"a state or {self.outputs.what}" if self.physical else self.outputs.what
        return Names([*states, *self.outputs.elements], what)

    def to_control(self) -> Any:
        """Return a python-control `StateSpace` of the deviations, without the drift.

        Its labels are the names, with `_` for each dot, which python-control reserves.
        """
        try:
            import control
        except ImportError as error:
            raise InputError(
                "python-control is not installed. Run: pip install 'plantloop[control]'"
            ) from error
        labels = {
            kind: [name.replace(".", "_") for name in getattr(self, kind).elements]
            for kind in ("states", "inputs", "outputs")
        }
        return control.ss(self.A, self.B, self.C, self.D, self.period or 0, **labels)


def positions(names: Names, chosen: Iterable[str]) -> list[int]:
    """Return where the chosen scalars and arrays stand. A lone string is one name."""
    listed = [chosen] if isinstance(chosen, str) else chosen
    return [position for name in listed for position in names.positions(name)]


def check_period(period: float) -> None:
    """Refuse a sampling period that is not a positive number."""
    if not 0 < period < math.inf:
        raise InputError(f"The period must be a positive number of seconds, not {period!r}.")
