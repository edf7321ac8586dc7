"""The optimal state feedback that `lqr` and `lqg` share: its design, its law and its facts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import casadi
import numpy as np
from scipy import linalg

from plantloop.blocks.block import Symbol, Weights
from plantloop.control.linear import LinearPlant
from plantloop.control.objective import Array, Objective
from plantloop.control.parts import Parts, saturate
from plantloop.control.riccati import faintest_mode, hidden_modes, optimal_gain, time_constant
from plantloop.fmu.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Feedback:
    """u = u0 + Nu (r − r0) − K (x − x0 − Nx (r − r0)) + Ki z, with z⁺ = z + period (r − y)."""

    linear: LinearPlant
    steady: Array  # (x0, u0), as a deviation from the linear model's point
    integral: Mapping[str, float]  # the weights of z, by the name of y
    period: float

    @classmethod
    def design(
        cls, linear: LinearPlant, steady: Array, integral: Mapping[str, float], period: float
    ) -> Feedback:
        """Without set points, what is integrated gets its steady value for one."""
        if integral and not linear.objective.track:
            rows, values = linear.rows(list(integral))
            track = dict(zip(integral, (values + rows @ steady).tolist(), strict=True))
            linear = replace(linear, objective=replace(linear.objective, track=track))
        return cls(linear, steady, integral, period)

    @property
    def objective(self) -> Objective:
        return self.linear.objective

    @cached_property
    def augmented(self) -> tuple[Array, Array]:
        """A and B of the plant's states followed by the integrals."""
        n, count = len(self.linear.A), len(self.integral)
        errors = -self.period * self.linear.rows(list(self.integral))[0]
        A = linalg.block_diag(self.linear.A, np.eye(count)) if count else self.linear.A.copy()
        A[n:, :n] = errors[:, :n]
        return A, np.vstack([self.linear.B, errors[:, n:]])

    @cached_property
    def _solution(self) -> tuple[Array, Array]:
        """The gain on the augmented state, and the closed loop's A without the ignored modes."""
        (A, B), cost, n = self.augmented, self.linear.cost, len(self.linear.A)
        Q = np.diag([0.0] * n + list(self.integral.values()))
        Q[:n, :n] = cost[:n, :n]
        S = np.pad(cost[:n, n:], ((0, len(self.integral)), (0, 0)))
        ignored, rest = hidden_modes(A, Q)
        tracked = self.linear.rows(self.objective.tracked)[0][:, :n]
        for mode in ignored:
            seen = np.abs(tracked @ mode.direction[:n]) > 1e-8 * np.linalg.norm(tracked, axis=1)
            if mode.unstable and any(m.unstable for m in hidden_modes(A.T, B.T)[0]):
                raise InputError(self._why_not(A, B, np.eye(len(A))))
            if mode.unstable or seen.any():
                raise InputError(
                    f"The cost does not see {mode.describe(self._states, self.period)} of "
                    f"{self.objective.component}, so the controller would leave it alone. "
                    "Give it a weight in 'Q'."
                )
        A, B = rest.T @ A @ rest, rest.T @ B
        gain = optimal_gain(A, B, rest.T @ Q @ rest, cost[n:, n:], rest.T @ S)
        if gain is None:
            raise InputError(self._why_not(A, B, rest))
        return gain @ rest.T, A - B @ gain

    @property
    def gain(self) -> Array:
        """[K, −Ki]."""
        return self._solution[0]

    @property
    def _states(self) -> list[str]:
        return [*self.linear.state_names, *(f"the integral of {name}" for name in self.integral)]

    def _why_not(self, A: Array, B: Array, rest: Array) -> str:
        mode = faintest_mode(A.T, B.T)
        if mode is None:
            return (
                "The Riccati equation cannot be solved accurately. Bring the weights in 'Q' and "
                "'R' closer together, or choose another period."
            )
        mode = replace(mode, direction=rest @ mode.direction)
        fix = "Actuate an input that reaches it"
        if not mode.unstable:
            fix += ", or leave it out of 'Q'" + " and 'integral'" * bool(self.integral)
        return (
            f"{self.objective.component} cannot be stabilised through "
            f"{listing(self.objective.actuated)}, which cannot move "
            f"{mode.describe(self._states, self.period)}. {fix}."
        )

    def add_to(self, parts: Parts) -> None:
        """Give a block the set points and weights that `law` needs."""
        linear, n, weights = self.linear, len(self.linear.A), parts.weights
        weights["K"] = self.gain[:, :n]
        if self.integral:
            weights["Ki"] = -self.gain[:, n:]
            if (direct := linear.rows(list(self.integral))[0][:, n:]).any():
                weights["Di"] = direct
        self.objective.add_set_points(parts)
        weights["bounds"] = self.objective.input_bounds
        weights["x0"], weights["u0"] = np.split(linear.origin + self.steady, [n])
        if tracked := self.objective.tracked:
            rows, values = linear.rows(tracked)
            weights["r0"] = values + rows @ self.steady
            weights["Nx"], weights["Nu"] = np.split(self._shift, [n])

    @cached_property
    def _shift(self) -> Array:
        shift = self.linear.shift(self.linear.steady_states()[1], self.objective.tracked)
        if not shift.any() and any(isinstance(v, str) for v in self.objective.track.values()):
            raise InputError(
                f"'track': no constant input holds {listing(self.objective.tracked)} at another "
                "value, so it cannot follow a set point. Track something else, or give the weights "
                "in 'Q' only to what can stay steady meanwhile."
            )
        return shift

    def first_state(self) -> Array:
        """The integrals, then the inputs that the plant holds."""
        plant = self.objective.plant
        held = [plant.u0[plant.inputs.positions(name)[0]] for name in self.objective.actuated]
        return np.array([0.0] * len(self.integral) + held)

    def law(
        self, v: Weights, x: Symbol, read: Mapping[str, Symbol], state: Symbol
    ) -> tuple[Symbol, Symbol]:
        """Return u and the next state, for the plant's states x and the values that were `read`."""
        objective, count = self.objective, len(self.integral)
        z, held = state[:count, 0], state[count:, 0]
        x0, u0, r = v["x0"], v["u0"], objective.set_points(v)
        if objective.track:
            x0, u0 = x0 + v["Nx"] @ (r - v["r0"]), u0 + v["Nu"] @ (r - v["r0"])
        wanted = u0 - v["K"] @ (x - x0) + (v["Ki"] @ z if count else 0)
        u = saturate(wanted, v["bounds"][:, 0], v["bounds"][:, 1])
        if count:
            places = {name: place for place, name in enumerate(objective.tracked)}
            error = casadi.vertcat(*(r[places[name]] - read[name] for name in self.integral))
            if "Di" in v:  # what was read still shows the previous input
                error -= v["Di"] @ (u - held)
            winding_up = (v["Ki"].T @ (wanted - u)) * error > 0
            z += casadi.if_else(winding_up, 0, self.period * error)
        return u, casadi.vertcat(z, u)

    def facts(self) -> dict[str, str]:
        linear, objective, n = self.linear, self.objective, len(self.linear.A)
        plant, steady = objective.plant, self.steady
        if not linear.model.physical and (aims := objective.constant_targets):
            rows, values = linear.rows(objective.tracked)
            now = dict(zip(objective.tracked, values + rows @ steady, strict=True))
            steady = steady + self._shift @ [aims.get(name, now[name]) - now[name] for name in now]
        names = plant.states.elements or plant.outputs.elements
        rows, values = linear.rows(names)
        point = dict(zip(names, values + rows @ steady, strict=True))
        point.update(zip(objective.actuated, (linear.origin + steady)[n:], strict=True))
        shown = {name: x for name, x in point.items() if abs(x) > 1e-9 * plant.nominal(name)}
        others = "" if shown == point else "all else 0" if shown else "the origin"
        facts = {
            "operating point": ", ".join(filter(None, [named_values(shown), others])),
            "model": "linearised" if linear.model.physical else f"identified, of order {n}",
            "slowest time constant": f"{time_constant(self._solution[1], self.period):.3g} s",
        }
        bounds = zip(objective.actuated, objective.input_bounds, strict=True)
        limited = [f"{name} in [{b[0]:g}, {b[1]:g}]" for name, b in bounds if np.isfinite(b).any()]
        return facts | ({"bounds": listing(limited)} if limited else {})


def named_values(values: Mapping[str, float]) -> str:
    """Write `name = value, …` for a report."""
    return listing(f"{name} = {value:.5g}" for name, value in values.items())
