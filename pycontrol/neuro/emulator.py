"""The plant as training steps it, in deviations from its operating point."""

from collections.abc import Sequence
from functools import cached_property

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.equilibrium import design_point
from plantloop.control.neuro.folding import Constants, Fold, highest
from plantloop.control.neuro.lanes import LANES
from plantloop.control.objective import Array, Objective
from plantloop.fmu.errors import InputError

MARGINAL = 1 + 1e-7  # the largest size of a pole that does not count as unstable
_CHUNK = 4096  # steps


class Emulator:
    """z⁺ = f(z, v), where v is the actuated inputs followed by the exciting ones.

    A nonlinear Modelica plant is stepped by its own equations, and any other by its linear model.
    """

    def __init__(self, objective: Objective, exciting: Sequence[str], period: float) -> None:
        self.plant, self.period = objective.plant, period
        self._whole = design_point(objective, {}, period)[0].model
        self._inputs = [*objective.actuated, *exciting]
        self._signals = objective.variables.elements
        self.linear = self._whole.select(inputs=self._inputs)
        self.size, self.actuated = len(self.linear.A), len(objective.actuated)
        self.u0, self.d0 = np.split(self.linear.point.u, [self.actuated])
        # An identified model has an undamped pole only to within its accuracy.
        if np.abs(np.linalg.eigvals(self.linear.A)).max() > (MARGINAL if self.physical else 1.0001):
            raise InputError(
                f"{objective.component} is unstable, and the network's inputs are scaled by its "
                "response without control. Stabilise it within the model, or use lqr, nmpc or sac."
            )

    @property
    def physical(self) -> bool:
        return self.linear.physical

    @cached_property
    def nonlinear(self) -> bool:
        if self.plant.level != "symbolic":
            return False
        x, u = casadi.SX.sym("x", self.size), casadi.SX.sym("u", len(self.plant.u0))
        equations = self.plant.casadi
        results = casadi.vertcat(equations.rhs(0, x, u), equations.output(0, x, u))
        arguments = casadi.vertcat(x, u)
        slopes = casadi.jacobian(results, arguments)
        return bool(casadi.symvar(slopes))

    @property
    def origin(self) -> str:
        """Where the steps and the sensitivity H come from, in a few words."""
        if not self.physical:
            return f"measured on the FMU, of order {self.size}"
        return "its equations, with H linearised" if self.nonlinear else "linearised"

    def step(self, z: Symbol, v: Symbol, constant: Constants) -> Symbol:
        if not self.nonlinear:
            return constant(self.linear.A) @ z + constant(self.linear.B) @ v
        point = self._whole.point
        return self._exact_step(point.t, point.x + z, self._all_inputs(v)) - point.x

    def read(
        self, names: Sequence[str], z: Symbol, v: Symbol, constant: Constants, sparse: bool = True
    ) -> Symbol:
        """Return the deviations of some states and outputs."""
        chosen = self.linear.select(outputs=names)
        if not self.nonlinear:
            return constant(chosen.C, sparse=sparse) @ z + constant(chosen.D, sparse=True) @ v
        point, plant = self._whole.point, self.plant
        x = point.x + z
        values = casadi.vertcat(x, plant.casadi.output(point.t, x, self._all_inputs(v)))
        everything = plant.states.elements + plant.outputs.elements
        return values[[everything.index(name) for name in names]] - chosen.point.y

    def uncontrolled(self, record: Array) -> tuple[Array, dict[str, float]]:
        """Return z after each step of a record, a row for each, and the peak of every signal."""
        states, carry = np.empty((len(record), self.size)), np.zeros((1, LANES))
        for at in range(0, len(record), _CHUNK):
            samples = record[at : at + _CHUNK]
            trail = np.empty((len(samples), self.size, LANES))
            carry = self._coasting(carry, samples, trail)
            states[at : at + _CHUNK] = trail[..., 0]
        return states, dict(zip(self._signals, carry[self.size :, 0].tolist(), strict=True))

    @cached_property
    def _coasting(self) -> Fold:
        constant, peaks = Constants(), casadi.SX.sym("peaks", len(self._signals))
        z, d = casadi.SX.sym("z", self.size), casadi.SX.sym("d", len(self.d0))
        v = casadi.vertcat(np.zeros(self.actuated), d)
        after = self.step(z, v, constant)
        higher = highest(peaks, casadi.fabs(self.read(self._signals, after, v, constant)), after)
        return Fold(
            casadi.vertcat(z, peaks), d, constant, casadi.vertcat(after, higher), writes=after
        )

    @cached_property
    def _exact_step(self) -> casadi.Function:
        return self.plant.casadi.step(self.period)

    def _all_inputs(self, v: Symbol) -> Symbol:
        inputs = casadi.SX(self._whole.point.u)
        inputs[[self.plant.inputs.positions(name)[0] for name in self._inputs]] += v
        return inputs
