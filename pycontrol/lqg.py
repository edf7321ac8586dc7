"""The linear-quadratic-Gaussian regulator: an LQR on the estimate of a Kalman filter."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import casadi
import numpy as np
from scipy import linalg

from plantloop.blocks.block import Symbol, Weights
from plantloop.control.feedback import Feedback, named_values
from plantloop.control.keys import NameList, Vector, expecting
from plantloop.control.lqr import LinearRegulator
from plantloop.control.objective import Array, Objective, by_name, distinct
from plantloop.control.parts import Parts
from plantloop.control.riccati import hidden_modes, optimal_gain
from plantloop.dynamics import Linearisation
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, listing
from plantloop.names import Names
from plantloop.recipe import Context, Design
from plantloop.settings import Number

_USUAL_NOISE = 0.01  # of the nominal value
_USUAL_SIGNAL_TO_NOISE = 30

Levels = Annotated[Number | dict[str, Number | Vector], expecting("one number, or numbers by name")]


class LQG(LinearRegulator):
    """The law of `LQR` on the current estimate of a stationary Kalman filter.

        x̂[k]   = x̄[k] + L (y[k] − C x̄[k] − D u[k−1])
        x̄[k+1] = A x̂[k] + B u[k]

    The estimate sets out from the model's start values. A black box is identified first, and its
    Q weighs outputs.

    Parameters
    ----------
    measure
        The outputs or states that it reads; by default all outputs.
    noise
        The standard deviations of the measurements; by default 1 % of their nominal values.
    disturbance
        Those of an unknown value that is added, anew in each period, to the plant's inputs or to
        states that are named. By default each input's moves the measurements by 30 times the noise.
    applied
        A signal that measures what the actuated inputs really were over the last period, where an
        actuator does not follow its command. The filter takes it for u[k−1].
    """

    measure: NameList | None = None
    noise: Levels | None = None
    disturbance: Levels | None = None
    applied: str | None = None

    def design(self, context: Context) -> Design:
        objective = self.objective(context)
        measured, noise = self._sensors(objective)
        feedback, parts = self._feedback(objective, context.period), Parts(context)
        if unmeasured := [name for name in feedback.integral if name not in measured]:
            raise InputError(f"To integrate its error, add {listing(unmeasured)} to 'measure'.")
        objective.read(parts, "read", measured)
        if self.applied or parts.connected("applied"):
            parts.read("applied", self.applied, objective.ports(objective.actuated))
        feedback.add_to(parts)
        linear, n = feedback.linear, len(feedback.linear.A)
        model = linear.model.select(outputs=measured)
        with blaming("'disturbance'"):
            disturbance = self._disturbance(feedback, model, noise)
        rows, y0 = linear.rows(measured)
        parts.weights.update(
            L=_kalman_gain(feedback, model, disturbance, noise),
            A=linear.A,
            B=linear.B,
            C=rows[:, :n],
            D=rows[:, n:],
            x_offset=model.point.x + model.drift - np.hstack([linear.A, linear.B]) @ linear.origin,
            y_offset=y0 - rows @ linear.origin,
        )

        def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            y, prior, held = v["read"], state[:n], state[-len(objective.actuated) :]
            if "applied" in v:
                prior, held = prior + v["B"] @ (v["applied"] - held), v["applied"] + 0 * held
            x = prior + v["L"] @ (y - v["C"] @ prior - v["D"] @ held - v["y_offset"])
            read = {name: y[measured.index(name)] for name in feedback.integral}
            u, memory = feedback.law(v, x, read, state[n:])
            return u, casadi.vertcat(v["A"] @ x + v["B"] @ u + v["x_offset"], memory)

        first = objective.plant.x0 if model.physical else np.zeros(n)
        facts = feedback.facts() | {
            "noise": named_values(dict(zip(measured, noise, strict=True))),
            "disturbance": named_values(disturbance),
        }
        return objective.finish(parts, law, np.append(first, feedback.first_state()), facts)

    def _sensors(self, objective: Objective) -> tuple[Sequence[str], Array]:
        plant = objective.plant
        with blaming("'measure'"):
            measured = distinct(objective.variables.expand(self.measure or plant.outputs.elements))
            if not measured:
                raise InputError(f"{self.design_on} has no real output. Name the states to read.")
        with blaming("'noise'"):
            if self.noise is None:
                return measured, _USUAL_NOISE * np.array([plant.nominal(n) for n in measured])
            noise = _levels(self.noise, Names(measured, "measured"), measured)
            if silent := [name for name in measured if not noise.get(name)]:
                raise InputError(f"Give a positive level to {listing(silent)}.")
        return measured, np.array([noise[name] for name in measured])

    def _disturbance(
        self, feedback: Feedback, model: Linearisation, noise: Array
    ) -> dict[str, float]:
        inputs, plant = model.inputs.elements, feedback.objective.plant
        if self.disturbance is not None:
            names = Names(inputs + plant.states.elements, f"an input or state of {self.design_on}")
            levels = _levels(self.disturbance, names, inputs)
            if not any(levels.values()):
                raise InputError("With none, the measurements would go unused. Give a level.")
            return levels
        (A, B), integrals = feedback.augmented, len(feedback.integral)
        C = np.pad(model.C / noise[:, None], ((0, 0), (0, integrals)))
        # Forgetting after some thousand periods keeps the sum finite where the loop leaves a drift.
        energy = linalg.solve_discrete_lyapunov(0.9999 * (A - B @ feedback.gain).T, C.T @ C)
        effects = np.sum(model.B * (energy[: len(model.A), : len(model.A)] @ model.B), axis=0)
        effects += np.sum((model.D / noise[:, None]) ** 2, axis=0)
        return {
            name: _USUAL_SIGNAL_TO_NOISE / effect**0.5
            for name, effect in zip(inputs, effects.tolist(), strict=True)
            if effect > 1e-24 * effects.max()
        }


def _levels(
    given: float | Mapping[str, object], names: Names, usual: Sequence[str]
) -> dict[str, float]:
    levels = by_name(given, names) if isinstance(given, Mapping) else dict.fromkeys(usual, given)
    if any(level < 0 for level in levels.values()):
        raise InputError("A standard deviation cannot be negative.")
    return levels


def _kalman_gain(
    feedback: Feedback, model: Linearisation, disturbance: Mapping[str, float], noise: Array
) -> Array:
    """Return L, leaving out the lasting modes that the sensors miss and the law does not need."""
    n, objective = len(model.A), feedback.objective
    unseen, rest = hidden_modes(model.A, model.C)
    K = feedback.gain[:, :n]
    for mode in unseen:
        if (np.abs(K @ mode.direction) > 1e-6 * np.linalg.norm(K, axis=1)).any():
            culprit = mode.describe(feedback.linear.state_names, feedback.period)
            raise InputError(
                f"{objective.component} cannot be stabilised from {listing(model.outputs.elements)}"
                f", which cannot see {culprit}. Add to 'measure' something that shows it"
                + ("." if mode.unstable else ", or leave it out of 'Q'.")
            )
    levels = np.array([disturbance.get(name, 0.0) for name in model.inputs.elements])
    kicks = np.array([disturbance.get(name, 0.0) for name in feedback.linear.state_names])
    A, C = rest.T @ model.A @ rest, model.C @ rest
    G = rest.T @ np.hstack([model.B * levels, np.diag(kicks)[:, kicks > 0]])
    # The filter would never correct a lasting mode that nothing disturbs.
    calm = linalg.null_space(hidden_modes(A.T, G.T)[1].T)
    G = np.hstack([G, 0.1 * (np.linalg.norm(G) or noise.min()) * calm])
    # The disturbance of one period shows in the measurement at its end, through C G and through D.
    H = C @ G
    H[:, : len(levels)] += model.D * levels
    gain = optimal_gain(A.T, (C @ A).T, G @ G.T, H @ H.T + np.diag(noise**2), G @ H.T)
    if gain is None:
        raise InputError(
            f"No Kalman filter for {objective.component} converges. Add to 'measure', or bring "
            "'noise' and 'disturbance' closer together."
        )
    return np.asarray(rest @ gain.T)
