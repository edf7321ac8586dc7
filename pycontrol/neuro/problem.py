"""What all starts and sensor sets of a training share: the records, the cost and the scales."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plantloop.control.neuro.emulator import Emulator
from plantloop.control.neuro.law import NETWORK
from plantloop.control.neuro.modes import Modes, count_modes, slowest_modes
from plantloop.control.objective import Array, Objective
from plantloop.control.riccati import optimal_gain
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, SimulationError, listing, suggestion

if TYPE_CHECKING:
    from plantloop.control.neuro.recipe import Neuro

_USUAL_MODES = 2
_STILL = 1e-9  # of the largest peak among its kind
_USUAL_GAIN = 3.0  # from e to o, of the law that minimises J[k]
_USUAL_PACE = 0.004  # the one-step rate, times the curvature of J[k] in o
_WHOLE_RUN_R, _WHOLE_RUN_RATE = 0.1, 0.03
_LONGEST_STEP_RESPONSE = 20_000  # periods


@dataclass(frozen=True, eq=False)
class Record:
    """An excitation, and the plant's response to it without control. Rows are samples."""

    excitation: Array
    states: Array
    peaks: dict[str, float]  # of all states and outputs


@dataclass(frozen=True, eq=False)
class Cost:
    """e' `matrix` e, where e is the modal states `rows` @ z, or else the signals `names`."""

    matrix: Array
    rows: Array | None = None
    names: Sequence[str] = ()


class Problem:
    def __init__(
        self,
        keys: Neuro,
        objective: Objective,
        emulator: Emulator,
        training: Sequence[Array],
        validation: Sequence[Array],
    ) -> None:
        self.keys, self.objective, self.emulator = keys, objective, emulator
        self.training = [self._responding(record) for record in training]
        self.validation = [self._responding(record) for record in validation]
        self.excitation_peaks = np.abs(np.vstack(training)).max(axis=0)
        if not self.excitation_peaks.any():
            raise InputError("The excitation is zero throughout. Lengthen 'window', or change it.")
        low, high = objective.input_bounds.T
        self.middle, self.reach = (high + low) / 2, (high - low) / 2
        # Without biases the law is odd: at rest it gives the middle of the bounds, and no more.
        centred = np.allclose((emulator.u0 - self.middle) / self.reach, 0, atol=1e-6)
        self.biases = not centred if keys.biases is None else keys.biases
        self.aims = self._aims()
        self.caution = 1  # a factor on the usual R
        self.strength = 1.0  # the factor that the training records have been given
        self.onset = 0.0  # s, where the window begins in the scenario's record

    def amplified(self, strength: float) -> Problem:
        """Return the problem with stronger training records. The true ones join the validation."""
        training = [record.excitation for record in self.training]
        factor = 1.0 if self.keys.validate_on else strength
        validation = [factor * record.excitation for record in self.validation] + training
        stronger = [strength * record for record in training]
        problem = Problem(self.keys, self.objective, self.emulator, stronger, validation)
        problem.strength, problem.onset = strength, self.onset
        return problem

    @property
    def authority(self) -> float:
        """How far a step of all inputs to their bounds moves e, over how far the records do."""
        linear, cost = self.emulator.linear, self.cost
        rows = linear.select(outputs=cost.names).C if cost.rows is None else cost.rows
        shaken = np.vstack([record.states for record in self.training])
        push = linear.B[:, : self.emulator.actuated] * self.reach
        steps = [push]
        for _ in range(min(len(self.training[0].states), _LONGEST_STEP_RESPONSE)):
            steps.append(linear.A @ steps[-1] + push)

        def size(states: Array) -> float:
            e = states @ rows.T
            return float(np.sqrt(((e @ cost.matrix) * e).sum(axis=1).max()))

        return sum(map(size, np.transpose(steps, (2, 0, 1)))) / (size(shaken) or np.inf)

    def _responding(self, excitation: Array) -> Record:
        excitation = np.ascontiguousarray(excitation)
        states, peaks = self.emulator.uncontrolled(excitation)
        if not np.isfinite(list(peaks.values())).all():
            raise SimulationError(
                f"Without control, {self.objective.component} leaves the range of its equations "
                "under one of the records. Name weaker ones in 'validate_on'."
            )
        return Record(excitation, states, peaks)

    def peaks(self, names: Sequence[str]) -> Array:
        """Return the largest deviations without control, over the training records."""
        peaks = np.max([[record.peaks[name] for name in names] for record in self.training], axis=0)
        if still := [name for name, peak in zip(names, peaks, strict=True) if not peak]:
            raise InputError(f"The excitation does not move {listing(still)}. Leave that out.")
        return np.asarray(peaks)

    def modes(self, count: int) -> Modes:
        """Return modal states whose peaks are 1 without control."""
        linear = self.emulator.linear
        modes = slowest_modes(linear.A, linear.B, self.emulator.period, count)
        states = np.vstack([record.states for record in self.training])
        peaks = np.abs(states @ modes.rows.T).max(axis=0)
        sizes = np.abs(modes.rows) @ np.abs(states).max(axis=0)
        if (still := peaks <= _STILL * sizes).any():
            mode = modes.owners[int(still.argmax())] + 1
            raise InputError(f"The excitation does not move mode {mode}. Ask for fewer modes.")
        return Modes(modes.rows / peaks[:, None], modes.owners, modes.poles)

    @cached_property
    def cost(self) -> Cost:
        keys, Q = self.keys, self.objective.Q
        if "Q" in keys.model_fields_set:
            with blaming("'Q'"):
                peaks = self.peaks(Q.names)
            return Cost(Q.matrix / np.outer(peaks, peaks), names=Q.names)
        if keys.method == "whole-run" and not keys.mode_weights:
            # This method finds whatever the cost overlooks, and spends it.
            weights = {
                name: 1 / (len(names) * self._largest_peak(names) ** 2)
                for names in self.judged.values()
                for name in names
            }
            return Cost(np.diag(list(weights.values())), names=list(weights))
        count = keys.modes or min(_USUAL_MODES, count_modes(self.emulator.linear.A))
        shares = np.array(keys.mode_weights or [1.0] + [0.007 / 10**at for at in range(count - 1)])
        with blaming("'mode_weights'" if keys.mode_weights else "'modes'"):
            modes = self.modes(len(shares))
        return Cost(np.diag(shares[modes.owners]), modes.rows)

    def _largest_peak(self, names: Sequence[str]) -> float:
        return max(record.peaks[name] for record in self.training for name in names)

    @cached_property
    def _sensitivity(self) -> Array:
        """∂e[k+1]/∂o[k], with e in the units of `cost`."""
        linear, actuated = self.emulator.linear, self.emulator.actuated
        if self.cost.rows is None:
            weighed = linear.select(outputs=self.cost.names)
            slopes = weighed.C @ linear.B + weighed.D
        else:
            slopes = self.cost.rows @ linear.B
        slopes = slopes[:, :actuated] * self.reach
        if self.keys.method == "one-step" and not (self.cost.matrix @ slopes).any():
            raise InputError(
                f"{listing(self.objective.actuated)} cannot move what the cost weighs. "
                "Change 'actuate' or 'Q'."
            )
        return np.asarray(slopes)

    @property
    def R(self) -> Array:
        """The weight of o. One step's effect shrinks with the period, and so does the usual R."""
        if "R" in self.keys.model_fields_set:
            return self.objective.R
        if self.keys.method == "whole-run":
            return self.caution * _WHOLE_RUN_R * np.eye(len(self.reach))
        Q = self.cost.matrix
        peaks = 1.0 if self.cost.rows is not None else self.peaks(self.cost.names)
        pull = np.linalg.norm(self._sensitivity.T @ Q * peaks, 2)
        return self.caution * float(pull) / _USUAL_GAIN * np.eye(len(self.reach))

    @property
    def rate(self) -> float:
        if self.keys.rate or self.keys.method == "whole-run":
            return self.keys.rate or _WHOLE_RUN_RATE
        curvature = self.R + self._sensitivity.T @ self.cost.matrix @ self._sensitivity
        return _USUAL_PACE / float(np.linalg.norm(curvature, 2))

    @cached_property
    def judged(self) -> dict[str, list[str]]:
        """The elements of each signal or array whose peak must fall."""
        variables, plant = self.objective.variables, self.objective.plant
        if self.keys.judge:
            with blaming("'judge'"):
                groups = {name: variables.expand([name]) for name in self.keys.judge}
        else:
            groups = {}
            for name in plant.outputs.elements or plant.states.elements:
                groups.setdefault(name.rpartition("[")[0] or name, []).append(name)
        records = (*self.training, *self.validation)
        moved = {
            group: names
            for group, names in groups.items()
            if all(any(record.peaks[name] for name in names) for record in records)
        }
        if not moved or (self.keys.judge and moved != groups):
            raise InputError(f"A record does not move {listing(groups.keys() - moved.keys())}.")
        return moved

    def _aims(self) -> Array:
        """The training ratio that is wished for each judged signal, and then for the effort."""
        aims = self.keys.aim
        for name in aims:
            if name not in self.judged:
                raise InputError(f"'aim': {name!r} is not judged. {suggestion(name, self.judged)}")
        return np.array([*(aims.get(name, 1.0) for name in self.judged), self.keys.effort or 2.0])

    def fixed_weights(self, measured: Sequence[str]) -> dict[str, Array]:
        """Return the weights of `law` that are not learned, for one set of sensors."""
        keys, emulator = self.keys, self.emulator
        sensors = emulator.linear.select(outputs=measured)
        weights = {"y0": sensors.point.y}
        if keys.modes:
            with blaming("'modes'"):
                weights["S"] = self.modes(keys.modes).rows
            if not emulator.physical or tuple(measured) != emulator.plant.states.elements:
                weights |= self._filter(measured)
        scales = np.ones(len(weights["S"])) if keys.modes else self.peaks(measured)
        offsets = 0 * scales
        if keys.feedforward:
            offsets = np.append(offsets, emulator.d0)
            scales = np.append(scales, np.where(self.excitation_peaks, self.excitation_peaks, 1))
        return {
            **weights,
            **NETWORK.scaling("in", offsets, scales),
            **NETWORK.scaling("out", self.middle, self.reach),
        }

    def _filter(self, measured: Sequence[str]) -> dict[str, Array]:
        """The Kalman filter takes the excitation for white noise of the same power."""
        emulator = self.emulator
        model = emulator.linear.select(outputs=measured)
        power = np.vstack([record.excitation for record in self.training]).std(axis=0)
        levels = np.append(self.keys.noise * self.reach, power)
        # In units of each sensor's peak, so that one level of noise serves all.
        peaks = self.peaks(measured)
        C, G = model.C / peaks[:, None], model.B * levels
        H = C @ G + model.D / peaks[:, None] * levels
        noise = H @ H.T + self.keys.noise**2 * np.eye(len(C))
        gain = optimal_gain(model.A.T, (C @ model.A).T, G @ G.T, noise, G @ H.T)
        if gain is None:
            raise InputError(
                f"The modal states cannot be estimated from {listing(measured)}. "
                "Add to 'measure' something that shows every undamped mode."
            )
        known = len(levels) if self.keys.feedforward else emulator.actuated
        return {
            "L": gain.T / peaks,
            "A": model.A,
            "B": model.B[:, :known],
            "C": model.C,
            "D": model.D[:, :known],
            "v0": model.point.u[:known],
        }
