"""The best trajectory for a task, by Radau collocation and IPOPT."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.nmpc.ipopt import QUIET_IPOPT
from plantloop.control.nmpc.limits import most_intervals
from plantloop.control.nmpc.prediction import Array
from plantloop.control.nmpc.radau import TABLEAU, Radau, point_times
from plantloop.control.nmpc.symbols import scalar
from plantloop.control.trajectory.goal import Task
from plantloop.fmu.errors import SimulationError

_SUBSTEPS = (1, 2, 4, 8)
_TOLERANCE = 1e-5  # of one interval's motion, in nominal values
_MOST_ITERATIONS = 1000
_FEASIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class Motion:
    """States at some `shares` of the duration, and inputs that are held over equal intervals."""

    duration: float
    shares: Array
    x: Array  # a row for each share
    u: Array  # a row for each interval

    def states(self, shares: Array) -> Array:
        return np.column_stack([np.interp(shares, self.shares, column) for column in self.x.T])

    def inputs(self, intervals: int) -> Array:
        middles = (np.arange(intervals) + 0.5) * len(self.u) / intervals
        return np.asarray(self.u[middles.astype(int)])

    def table(self, task: Task) -> tuple[Array, Array]:
        """Return the times at which the intervals meet, and a row of z for each."""
        shares = np.linspace(0, 1, len(self.u) + 1)
        times, u = task.start + self.duration * shares, np.vstack([self.u, self.u[-1]])
        # As in a run, a row's outputs are those of the input that led there.
        z = task.variables(times[None], self.states(shares).T, np.vstack([u[0], u[:-1]]).T).full().T
        z[:, -u.shape[1] :] = u
        return times, z


class Solution(NamedTuple):
    motion: Motion
    cost: float
    violation: float
    status: str | None  # IPOPT's, if it failed


def best(
    task: Task, durations: tuple[float, float], intervals: int, guesses: Sequence[Motion]
) -> Solution:
    """Solve from each guess, and refine the best until it is integrated accurately."""
    for substeps in _SUBSTEPS:
        program = _Program(task, durations, intervals, substeps)
        found = [program.solve(guess) for guess in guesses]
        solved = [each for each in found if each.status is None]
        if not solved:
            raise _failure(min(found, key=lambda each: each.violation))
        solution = min(solved, key=lambda each: each.cost)
        finest = 2 * substeps * intervals > most_intervals(task.size)
        if finest or _error(task, solution.motion, substeps) < _TOLERANCE:
            break
        guesses = [solution.motion]
    return solution


def first_guesses(task: Task, durations: tuple[float, float], count: int) -> Iterator[Motion]:
    """Yield straight lines to the end over several durations, all but the first with detours."""
    x0, random, shares = task.plant.x0, np.random.default_rng(0), np.linspace(0, 1, 101)
    n, m, (shortest, longest) = len(x0), len(task.actuated), durations
    u0 = [task.plant.start()[name] for name in task.actuated]
    line = x0 + shares[:, None] * (np.clip(x0, *task.end[:n].T) - x0)
    for k in range(count):
        wave = (k > 0) * np.sin(np.pi * (k + 1) * shares)[:, None]
        x = line + wave * np.abs(line[-1] - x0) * random.uniform(-0.5, 0.5, n)
        u = u0 + wave * task.scales[-m:] * random.uniform(-1, 1, m)
        duration = longest - (longest - shortest) * k / count
        x, u = np.clip(x, *task.bounds[:n].T), np.clip(u, *task.bounds[-m:].T)
        yield Motion(duration, shares, x, u)


class _Program:
    """Each interval has its own unknown length, tied to the next, to keep the matrices banded."""

    def __init__(
        self, task: Task, durations: tuple[float, float], intervals: int, substeps: int
    ) -> None:
        self._task, self._intervals, self._longest = task, intervals, durations[1]
        self._n, self._m = n, m = len(task.plant.x0), len(task.actuated)
        self._points = point_times(substeps)
        count, scaled = len(self._points), task.bounds / task.scales[:, None]
        self._limited = [k for k in range(n, len(scaled) - m) if np.isfinite(scaled[k]).any()]
        ending = np.flatnonzero(np.isfinite(task.end).any(axis=1)).tolist()
        lengths = [max(durations[0] / durations[1], 1e-6), 1]
        rows = np.vstack([lengths, scaled[-m:], *[scaled[:n]] * count])
        unknown = casadi.MX.sym("unknown", len(rows) * intervals)
        columns = unknown.reshape((-1, intervals))
        before = casadi.horzcat(casadi.DM(task.plant.x0 / task.scales[:n]), columns[-n:, :-1])
        interval = scalar("interval", self._interval, 1, n, len(rows)).map(intervals)
        defects, outputs, *costs = interval(casadi.DM(range(intervals)).T, before, columns)
        last = columns[:, -1]
        at_end = (
            task.start + self._longest * last[0],
            last[-n:] * task.scales[:n],
            last[1 : 1 + m] * task.scales[-m:],
        )
        ties = casadi.diff(columns[0, :]) if lengths[0] < 1 and intervals > 1 else casadi.MX(0, 1)
        zero, end = casadi.veccat(defects, ties), task.variables(*at_end) / task.scales
        g = casadi.densify(casadi.veccat(zero, outputs, end[ending, 0]))
        limits = [np.zeros((zero.numel(), 2)), *[scaled[self._limited]] * (count * intervals)]
        limits.append((task.end / task.scales[:, None])[ending])
        self._unknown_limits, self._limits = np.tile(rows, (intervals, 1)), np.vstack(limits)
        rounded, exact = (
            casadi.sum2(running) + function(*at_end)[1]
            for running, function in zip(costs, (task.rounded_costs, task.costs), strict=True)
        )
        self._cost = casadi.Function("cost", [unknown], [exact])
        self._slopes = casadi.Function("slopes", [unknown], [casadi.gradient(rounded, unknown)])
        options = {**QUIET_IPOPT, "ipopt.max_iter": _MOST_ITERATIONS}
        options |= {"ipopt.acceptable_constr_viol_tol": _FEASIBLE}
        if task.plant.level != "symbolic":  # an FMU gives no second derivatives
            options |= {"ipopt.hessian_approximation": "limited-memory", "ipopt.tol": 1e-6}
            options |= {"ipopt.limited_memory_max_history": 30}
        size = casadi.MX.sym("size")
        program = {"x": unknown, "p": size, "f": rounded / size, "g": g}
        self._solver = casadi.nlpsol("trajectory", "ipopt", program, options)

    def _interval(self, number: Symbol, before: Symbol, column: Symbol) -> list[Symbol]:
        """Return the defects, the bounded outputs, and the cost with and without rounding."""
        task, n, m = self._task, self._n, self._m
        span, scales = column[0] * self._longest / self._intervals, task.scales[:n]
        t, u = task.start + number * span, column[1 : 1 + m] * task.scales[-m:]
        points = column[1 + m :].reshape((n, -1))
        radau = Radau(task.rates, scales)
        defects, _ = radau.collocate(points, span, t, before * scales, u, casadi.MX(0, 1))
        at = [(t + c * span, points[:, k] * scales, u) for k, c in enumerate(self._points)]
        outputs = [
            (task.variables(*each) / task.scales)[self._limited, 0] for each in at if self._limited
        ]
        weights = np.resize(TABLEAU[-1], len(at)) * 3 / len(at)
        costs = [
            span * casadi.dot(casadi.vertcat(*(function(*each)[0] for each in at)), weights)
            for function in (task.rounded_costs, task.costs)
        ]
        return [defects, casadi.vertcat(casadi.MX(0, 1), *outputs), *costs]

    def solve(self, guess: Motion) -> Solution:
        task, N, n, m = self._task, self._intervals, self._n, self._m
        shares = ((np.arange(N)[:, None] + self._points) / N).ravel()
        x, u = guess.states(shares) / task.scales[:n], guess.inputs(N) / task.scales[-m:]
        first = np.c_[np.full(N, guess.duration / self._longest), u, x.reshape(N, -1)].ravel()
        (lbx, ubx), (lbg, ubg) = self._unknown_limits.T, self._limits.T
        # IPOPT's tolerance is absolute, so the cost must have slopes near one, whatever its units.
        nearby = self._slopes(np.clip(first + 0.1, lbx, ubx)).full()
        size = np.abs(nearby[np.isfinite(nearby)]).max(initial=0) or 1.0
        answer = self._solver(x0=first, p=size, lbx=lbx, ubx=ubx, lbg=lbg, ubg=ubg)
        found, g = answer["x"].full().reshape(N, -1), answer["g"].full().ravel()
        x = np.vstack([task.plant.x0, found[:, 1 + m :].reshape(-1, n) * task.scales[:n]])
        u = np.clip(found[:, 1 : 1 + m] * task.scales[-m:], *task.bounds[-m:].T)
        motion = Motion(float(found[:, 0].mean()) * self._longest, np.r_[0, shares], x, u)
        violation = float(np.nan_to_num(np.maximum(lbg - g, g - ubg), nan=np.inf).max())
        stats = self._solver.stats()
        status = None if stats["success"] else stats["return_status"].replace("_", " ").lower()
        return Solution(motion, float(self._cost(answer["x"])), violation, status)


def _error(task: Task, motion: Motion, substeps: int) -> float:
    """Return by how much finer steps move the end of any interval, in nominal values."""
    N, scales = len(motion.u), task.scales[: motion.x.shape[1]]
    shares = np.linspace(0, 1, N + 1)
    times, x = task.start + motion.duration * shares[None, :-1], motion.states(shares)
    integrate = Radau(task.rates, scales).linearised(motion.duration / N)
    ends = integrate.map(N)(times, x[:-1].T, motion.u.T, casadi.DM(0, N), 2 * substeps)[0]
    return float((np.abs(ends.full().T - x[1:]) / scales).max())


def _failure(closest: Solution) -> SimulationError:
    if closest.violation > _FEASIBLE:
        return SimulationError(
            f"No trajectory was found that meets 'end' and 'bounds' (IPOPT: {closest.status}). "
            "Allow a longer 'duration', widen 'bounds' or 'end', or try more 'starts'."
        )
    return SimulationError(
        f"The cost did not settle at a minimum (IPOPT: {closest.status}). Give the inputs "
        "'bounds' or a cost, and 'smoothing' to a model with corners."
    )
