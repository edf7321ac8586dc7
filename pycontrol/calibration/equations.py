"""A symbolic model over the log, compiled together with its slopes by the parameters."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import casadi as ca
import numpy as np

from plantloop.control.calibration.density import Density
from plantloop.control.calibration.fitting import Fit
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.problem import Problem
from plantloop.control.calibration.runs import designed
from plantloop.control.calibration.survey import Survey
from plantloop.dynamics import Dynamics
from plantloop.fmu.compiler import PLATFORM, compile_library, library_suffix
from plantloop.fmu.errors import PlantloopError
from plantloop.fmu.storage import cached, digest
from plantloop.graphs import reachable
from plantloop.model import start_assignment
from plantloop.running import run
from plantloop.system import System
from plantloop.system.nodes import ModelNode, Node, TableNode

_MATCH = 2e-4  # of the measurements' SD, between the equations and real runs
_POINTS_COMPARED = 3
_MOST_OPERATIONS = {"auto": 3e6, "gradients": 3e8}  # in a gradient; the first takes about 1 ms
_LONGEST_STEP = 25_000  # operations, past which compiling is slow


class NoGradients(PlantloopError):
    """The scenario has no gradients to give. The message says why."""


class Equations:
    """A `Simulator` with exact slopes."""

    def __init__(self, problem: Problem, function: ca.Function) -> None:
        """`function` maps the parameters' values to [rows, 1 + parameters]: signals and slopes."""
        self._function, z = function, ca.MX.sym("z", len(problem.priors))
        values = problem.priors.function(z)
        found = function(values)
        self._signals = ca.Function("signals", [z], [found[:, 0]])
        self._slopes = ca.Function("slopes", [z], [found[:, 1:] @ ca.jacobian(values, z)])

    def __call__(self, points: Array) -> Array:
        return np.array([self._signals(z).full().ravel() for z in points])

    def slopes(self, z: Array, at: Array, moving: Sequence[int]) -> Array:
        return np.asarray(self._slopes(z).full()[:, moving])

    def density(self, fit: Fit) -> Density:
        def sums(values: Any, measured: Any) -> list[Any]:
            # The compiled code has no derivative of its own. This has its value and its slopes.
            found = self._function(values)
            signals = found[:, 0] + found[:, 1:] @ (values - ca.stop_diff(values, 1))
            ends = np.cumsum([0, *(len(errors.time) for errors in fit.errors)]).tolist()
            parts = ca.vertsplit(measured - signals, ends)
            return [errors.sums(part) for errors, part in zip(fit.errors, parts, strict=True)]

        return fit.density(sums, [fit.problem.measured])


def equations_of(system: System, problem: Problem, found: Survey) -> Equations:
    """Compile the model with the fewest Runge-Kutta substeps that reproduce the `found` runs."""
    node = _lone_model(system, problem)
    most = _MOST_OPERATIONS[problem.settings.method]
    with Dynamics(node.model) as dynamics:
        if dynamics.limit:
            raise NoGradients(f"{node.name} is not symbolic ({dynamics.limit})")
        stepper = _Stepper(system, problem, node, dynamics, found.points[0])
        values = problem.priors.values(found.points[:_POINTS_COMPARED])
        substeps = 1
        while True:
            step = stepper.step(substeps, slopes=True)
            size = step.n_instructions()
            if size > _LONGEST_STEP or size * stepper.count > most:
                raise NoGradients(f"its equations take too long to follow {node.name} over the log")
            trial = stepper.over_log(stepper.step(substeps, slopes=False), compiled=False)
            signals = np.hstack([trial(each).full() for each in values]).T
            if np.allclose((signals - found.signals[: len(values)]) / problem.spread, 0, 0, _MATCH):
                return Equations(problem, stepper.over_log(step, compiled=True))
            substeps *= 2


def _lone_model(system: System, problem: Problem) -> ModelNode:
    names = [*problem.priors.names, *(series.signal for series in problem.series)]
    node, *others = dict.fromkeys(system.owner(name)[0] for name in names)
    if others:
        raise NoGradients("the parameters and the measured signals are not all of one model")
    assert isinstance(node, ModelNode)
    feeding: dict[Node, list[Node]] = {
        each: [link.source.node for link in system.links_into(each)]
        for each in system.nodes.values()
    }
    if node in reachable(feeding[node], feeding):
        raise NoGradients(f"{node.name} is in a feedback loop")
    if node.model.source is None:
        raise NoGradients(f"{node.name} is an FMU, which does not carry its equations")
    return node


class _Stepper:
    """The model's steps as the master takes them, with the inputs of a real run."""

    def __init__(
        self, system: System, problem: Problem, node: ModelNode, dynamics: Dynamics, z: Array
    ) -> None:
        self._problem, self._dynamics, grid = problem, dynamics, problem.grid
        self._names = [system.owner(name)[1] for name in problem.priors.names]
        self._measured = [system.owner(series.signal)[1] for series in problem.series]
        for name in self._measured:
            if name not in dynamics.outputs and name not in dynamics.states:
                raise NoGradients(f"{name} is neither an output nor a state")
        self._ticks = [(s.time[: s.fitted] - grid.start) / grid.step for s in problem.series]
        self.count = min(int(max(ticks[-1] for ticks in self._ticks)) + 1, grid.steps) + 1
        self._inputs = self._recorded_inputs(system, node, z)
        # The start is taken as linear in the parameters. Real runs will tell if it is not.
        self._values, other = problem.priors.values([z, z - np.copysign(0.01, z)])
        self._start = self._start_at(self._values)
        nudged = np.where(np.eye(len(z), dtype=bool), other, self._values)
        moves = np.array([self._start_at(values) - self._start for values in nudged])
        self._start_slopes = moves.T / (other - self._values)

    def _start_at(self, values: Array) -> Array:
        model = self._dynamics.model
        given = dict(model.values)
        for name, value in zip(self._names, values.tolist(), strict=True):
            given |= start_assignment(model.description, name, value, given)
        with Dynamics(replace(model, values=given)) as changed:
            return changed.x0

    def _recorded_inputs(self, system: System, node: ModelNode, z: Array) -> Array:
        """Return for each step: its time, and the inputs as read, at its start and at its end."""
        problem, ports = self._problem, list(map(node.port, self._dynamics.inputs.elements))
        labels = [system.label(port) for port in ports]
        scenario = problem.scenario.override(problem.case(z), freeze=designed(problem))
        frame = run(scenario.replace(record=labels or "*"), isolate=True).frame
        first = frame[labels].to_numpy(float)
        # Model Exchange sees tables continuously. All else holds over the step.
        exchange = node.given.interface == "me" or bool(node.given.solver or node.given.solver_step)
        sources = [system.links[port].source if port in system.links else port for port in ports]
        seen = np.array([exchange and isinstance(s.node, TableNode) for s in sources], dtype=bool)
        ramps = seen & np.array([not source.signal.held for source in sources], dtype=bool)
        read = np.where(seen, first, np.vstack([first[:1], first[:-1]]))
        last = np.where(ramps, np.vstack([first[1:], first[-1:]]), first)
        return np.column_stack([frame.index, read, first, last])[: self.count].T

    def step(self, substeps: int, slopes: bool) -> ca.Function:
        """Return (state, inputs, values) → (next state, signals now); with `slopes`, theirs too."""
        dynamics, size = self._dynamics, len(self._dynamics.u0)
        functions, values = dynamics.casadi.varying(), ca.SX.sym("values", len(self._names))
        p = ca.SX(ca.DM(functions.p0))
        for place, name in enumerate(self._names):
            if name in dynamics.parameters:
                p[dynamics.parameters.positions(name)] = values[place]
        x, inputs = ca.SX.sym("x", len(dynamics.x0)), ca.SX.sym("inputs", 1 + 3 * size)
        t, read, first, last = ca.vertsplit(inputs, [0, 1, 1 + size, 1 + 2 * size, 1 + 3 * size])
        period = self._problem.grid.step

        def rate(share: float, state: Any) -> Any:
            u = first + share * (last - first)
            return period / substeps * functions.rhs(t + share * period, state, u, p)

        after = x
        for begin, middle, end in (np.arange(substeps)[:, None] + [0, 0.5, 1]) / substeps:
            k1 = rate(begin, after)
            k2 = rate(middle, after + k1 / 2)
            k3 = rate(middle, after + k2 / 2)
            after = after + (k1 + 2 * k2 + 2 * k3 + rate(end, after + k3)) / 6
        y = functions.output(t, x, read, p)
        signals = ca.vertcat(
            *(
                y[dynamics.outputs.positions(name)]
                if name in dynamics.outputs
                else x[dynamics.states.positions(name)]
                for name in self._measured
            )
        )
        results, state = ca.vertcat(after, signals), x
        if slopes:
            seeds = ca.SX.sym("slopes", x.numel(), values.numel())
            directions = ca.vertcat(seeds, ca.SX.eye(values.numel()))
            results = ca.horzcat(results, ca.jtimes(results, ca.vertcat(x, values), directions))
            state = ca.horzcat(x, seeds)
        results = ca.densify(results)
        parts = [ca.vec(results[: x.numel(), :]), ca.vec(results[x.numel() :, :].T)]
        return ca.Function("step", [ca.vec(state), inputs, values], parts, {"cse": True})

    def over_log(self, step: ca.Function, compiled: bool) -> ca.Function:
        """Return the values → what `step` gives at the fitted rows."""
        values, width = ca.MX.sym("values", len(self._names)), step.size1_out(1) // len(self._ticks)
        slopes = ca.DM(self._start_slopes)
        start = ca.horzcat(ca.DM(self._start) + slopes @ (values - self._values), slopes)
        steps = step.mapaccum("steps", self.count, {"base": 64})
        steps = _compiled(steps) if compiled else steps
        signals = steps(ca.vec(start[:, :width]), ca.DM(self._inputs), values)[1]
        rows = []
        for ticks, own in zip(self._ticks, ca.vertsplit(signals, width), strict=True):
            before = np.clip(ticks + 1e-9, 0, self.count - 2).astype(int)
            share = ticks - before
            places = np.repeat(np.arange(len(ticks)), 2).tolist()
            both = np.column_stack([before, before + 1]).ravel().tolist()
            weights = ca.DM(np.column_stack([1 - share, share]).ravel())
            between = ca.DM.triplet(both, places, weights, self.count, len(ticks))
            rows.append((own @ ca.sparsify(between, 1e-9)).T)
        options = {"is_diff_in": [False], "is_diff_out": [False], "never_inline": True}
        return ca.Function("over_log", [values], [ca.vertcat(*rows)], options)


def _compiled(function: ca.Function) -> ca.Function:
    def build(library: Path) -> None:
        generator = ca.CodeGenerator("steps", {"verbose": False})
        generator.add(function)
        library.with_suffix(".c").write_text(generator.dump(), encoding="utf-8")
        compile_library([library.with_suffix(".c")], library)

    key = digest(ca.__version__, PLATFORM, function.serialize())
    return ca.external(function.name(), str(cached("calibration", key + library_suffix(), build)))
