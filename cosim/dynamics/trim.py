"""Steady states by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from plantloop.dynamics.layout import Layout
from plantloop.dynamics.linearisation import positions
from plantloop.dynamics.point import Array, OperatingPoint
from plantloop.dynamics.steady import Problem, Solution
from plantloop.fmu.errors import InputError, SimulationError, listing
from plantloop.names import Names

Function = Callable[[Array, Array], Array]


class Trim:
    """The search for a steady state: z = (x, u) such that dx/dt = 0 and the fixed outputs hold.

    `evaluate(x, u)` returns dx/dt followed by y, and `jacobian(x, u)` its derivative by z.
    """

    def __init__(
        self,
        name: str,
        layout: Layout,
        start: OperatingPoint,
        fixed: Mapping[str, ArrayLike],
        free: Sequence[str] | None,
    ) -> None:
        self._name, self._start = name, start
        x, u, y = layout.x, layout.u, layout.y
        self._unknowns = x.names.elements + u.names.elements
        everything = dict.fromkeys(self._unknowns + y.names.elements)
        self._fixed = _by_element(fixed, Names(everything, f"a state, input or output of {name}"))
        self._z = np.concatenate([start.x, start.u])
        self._scale = np.concatenate([x.scale(start.x), u.scale(start.u)])
        self._lower, self._upper = np.concatenate([x.limits(), u.limits()], axis=1)
        self._free = self._free_inputs(u.names, free)
        moving = set(x.names.elements).union(self._free).difference(self._fixed)
        self._moving = [k for k, element in enumerate(self._unknowns) if element in moving]
        for k, element in enumerate(self._unknowns):
            if element in self._fixed:
                self._z[k] = self._within_bounds(k, self._fixed[element])
        aims = set(self._fixed).difference(self._unknowns)
        outputs = [(k, element) for k, element in enumerate(y.names.elements) if element in aims]
        self._rows = [*range(x.size), *(x.size + k for k, _ in outputs)]
        self._wanted = np.array([0.0] * x.size + [self._fixed[element] for _, element in outputs])
        self._equations = [f"der({element}) = 0" for element in x.names.elements]
        self._equations += [f"{element} = {self._fixed[element]:g}" for _, element in outputs]

    def solve(self, evaluate: Function, jacobian: Function, tolerance: float) -> OperatingPoint:
        """Return the steady state nearest to the start, or raise an InputError."""
        scale = self._scale[self._moving]
        failures: list[SimulationError] = []

        def guarded(function: Function, shift: Array, shape: tuple[int, ...]) -> Array:
            try:
                return function(*self._place(shift))[self._rows]
            except SimulationError as error:
                failures.append(error)
                return np.full((len(self._rows), *shape), np.nan)

        problem = Problem(
            lambda shift: guarded(evaluate, shift, ()) - self._wanted,
            lambda shift: guarded(jacobian, shift, self._z.shape)[:, self._moving] * scale,
            (self._lower - self._z)[self._moving] / scale,
            (self._upper - self._z)[self._moving] / scale,
            tolerance,
        )
        with np.errstate(all="ignore"):
            solution = problem.solve()
        if failures and solution.miss > 1e300:
            raise failures[0]
        if not problem.solves(solution):
            raise InputError(self._explain(problem, solution))
        x, u = self._place(solution.z)
        return replace(self._start, x=x, u=u, y=evaluate(x, u)[len(x) :])

    def _place(self, shift: Array) -> tuple[Array, Array]:
        z = self._z.copy()
        z[self._moving] += shift * self._scale[self._moving]
        return z[: len(self._start.x)], z[len(self._start.x) :]

    def _free_inputs(self, inputs: Names, free: Sequence[str] | None) -> list[str]:
        if free is None:
            aiming = any(element not in inputs for element in self._fixed)
            return [name for name in inputs.elements if aiming and name not in self._fixed]
        chosen = [inputs.elements[k] for k in positions(inputs, free)]
        if both := [name for name in chosen if name in self._fixed]:
            raise InputError(f"{listing(both)} of {self._name} cannot be both fixed and free.")
        return chosen

    def _within_bounds(self, k: int, value: float) -> float:
        if not self._lower[k] <= value <= self._upper[k]:
            raise InputError(
                f"{self._name}.{self._unknowns[k]} cannot be {value:g}: the model limits it to "
                f"[{self._lower[k]:g}, {self._upper[k]:g}]."
            )
        return value

    def _explain(self, problem: Problem, best: Solution) -> str:
        asked = listing(f"{name} = {value:g}" for name, value in self._fixed.items())
        misses = np.nan_to_num(best.misses, nan=np.inf)
        unmet = [self._equations[k] for k in np.flatnonzero(misses >= 0.1 * misses.max())]
        stuck = np.flatnonzero((best.z <= problem.lower) | (best.z >= problem.upper))
        held = [name for name in self._start.inputs.elements if name not in self._free]
        text = f"No steady state of {self._name} was found{f' with {asked}' if asked else ''}: "
        text += f"{listing(unmet)} cannot be met"
        if len(stuck):
            limited = listing(self._unknowns[self._moving[k]] for k in stuck)
            text += f" within the model's min and max of {limited}"
        fixes = [f"let an input move ({listing(held)})"] if held else []
        fixes += ["ask for fewer or other values"] if asked else []
        fixes += ["start the model nearer to a steady state"]
        return f"{text}. {', or '.join(fixes)[0].upper()}{', or '.join(fixes)[1:]}."


def _by_element(given: Mapping[str, ArrayLike], names: Names) -> dict[str, float]:
    """Spread each value over the elements of its name."""
    found: dict[str, float] = {}
    for name, value in given.items():
        elements = names.expand([name])
        values = as_vector(value, len(elements), repr(name), spread=True)
        found.update(zip(elements, values.tolist(), strict=True))
    return found


def as_vector(value: ArrayLike, size: int, what: str, *, spread: bool = False) -> Array:
    """Return `size` finite numbers. With `spread`, one number stands for all of them."""
    try:
        values = np.array(value, dtype=float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers, not {value!r}.") from error
    if spread and len(values) == 1:
        values = values.repeat(size)
    if len(values) != size:
        raise InputError(f"{what} has {size} elements, but {len(values)} values were given.")
    if not np.isfinite(values).all():
        raise InputError(f"{what} must be finite, not {value!r}.")
    return values
