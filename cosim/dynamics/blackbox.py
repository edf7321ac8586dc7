"""Experiments on a Co-Simulation FMU, whose states cannot be read or set."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from plantloop.dynamics.exchange import FAR_FUTURE, start_values
from plantloop.dynamics.layout import Layout
from plantloop.dynamics.point import Array
from plantloop.fmu.errors import SimulationError
from plantloop.fmu.instance import FmiError, Instance
from plantloop.model import Model

_WINDOW = 64  # steps
_FEWEST_WINDOWS = 4
_MOST_WINDOWS = 16
_MOST_FIXED_WINDOWS = 12
_AT_REST = 1e-6  # of the motion so far
_FALLBACK_STEP = 0.01


class Run:
    """One simulation from the start. Outputs are only read after a step."""

    def __init__(self, instance: Instance, layout: Layout, u0: Array) -> None:
        self._instance, self._layout, self._u0 = instance, layout, u0
        self._t = 0.0
        fmi3 = instance.fmu.description.fmi == 3
        self._answers = [np.zeros(1) for _ in range(4 * fmi3)]  # event, terminate, early, time
        self.y = layout.y.get(instance)

    def step(self, u: Array, step: float) -> Array:
        """Hold `u` for one step, and return the outputs at its end."""
        self._layout.u.set(self._instance, u)
        self._instance.call("DoStep", self._t, step, False, *self._answers)
        if self._answers and self._answers[1].any():
            raise FmiError(f"it ended the simulation at t = {self._t:g} s")
        self._t += step
        self.y = self._layout.y.get(self._instance)
        return self.y

    def settle(self, u: Array, step: float) -> Array:
        """Hold `u` over windows of doubling length until the outputs rest, and return them."""
        variable = self._instance.fmu.description.interfaces["cs"].variable_step
        count, motion, before = _WINDOW, np.zeros(len(self.y)), np.full(len(self.y), np.inf)
        windows = _MOST_WINDOWS if variable else _MOST_FIXED_WINDOWS
        for window in range(1, windows + 1):
            outputs = np.array([self.y, *(self.step(u, step) for _ in range(count))])
            if not np.isfinite(outputs).all():
                break
            moved = np.ptp(outputs, axis=0)
            motion = np.maximum(motion, moved)
            size = self._layout.y.scale(self.y)
            # The FMU's own solver leaves a ripple that no waiting removes.
            ripple = (moved <= _AT_REST * size) & (moved <= 1.5 * before)
            resting = (ripple | (moved <= _AT_REST * motion)).all()
            dead_time = not motion.any() and not np.array_equal(u, self._u0)
            if resting and window >= (windows if dead_time else _FEWEST_WINDOWS):
                return self.y
            before = moved
            step, count = (2 * step, count) if variable else (step, 2 * count)
        raise FmiError(
            f"its outputs still move after {self._t:g} s of constant inputs. An unstable, undamped "
            "or integrating black box cannot be trimmed by simulation: start it at the operating "
            "point, or give its Modelica source or a Model Exchange FMU"
        )


class BlackBox:
    """Starts runs of a Co-Simulation FMU. Each has a new instance, so no state save is needed."""

    def __init__(self, model: Model, layout: Layout) -> None:
        self.name, self.layout, self._model = model.name, layout, model
        self.u0, self.p0 = start_values(model, layout)
        self.x0 = np.zeros(0)
        with self.run() as run:
            self.y0 = run.y

    @property
    def natural_step(self) -> float:
        description = self._model.description
        internal = description.interfaces["cs"].fixed_internal_step
        return internal or description.experiment.step or _FALLBACK_STEP

    @contextmanager
    def run(self) -> Iterator[Run]:
        try:
            with self._model.instantiate("cs") as instance:
                self._model.enter_initialization(instance, 0.0, FAR_FUTURE)
                instance.exit_initialization()
                yield Run(instance, self.layout, self.u0)
        except FmiError as error:
            raise SimulationError(f"Simulating {self.name} failed: {error}.") from error

    def steady_outputs(self, u: Array, step: float) -> Array:
        with self.run() as run:
            return run.settle(u, step)

    def steady_gains(self, u: Array, step: float) -> Array:
        """Return the derivative of the steady outputs by the inputs."""
        lower, upper = self.layout.u.limits()
        gains = np.zeros((self.layout.y.size, len(u)))
        for j, nudge in enumerate(1e-2 * np.diag(self.layout.u.scale(u))):
            above, below = np.minimum(u + nudge, upper), np.maximum(u - nudge, lower)
            change = self.steady_outputs(above, step) - self.steady_outputs(below, step)
            gains[:, j] = change / (above[j] - below[j])
        return gains
