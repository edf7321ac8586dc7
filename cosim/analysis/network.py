"""A loop's elements wired together, and their steady state."""

import itertools
from collections.abc import Callable, Iterable

import numpy as np

from plantloop.analysis.elements import Element, Law
from plantloop.analysis.surroundings import Surroundings
from plantloop.dynamics.point import Array
from plantloop.dynamics.steady import Problem
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.system import System

_TOLERANCE = 1e-8
# Past these the search gives up, so that a loop with no steady state does not hold up the run.
_MOST_RESIDUALS, _MOST_JACOBIANS = 400, 30


class Network:
    """All states x and inputs u in one vector z, with u = W y + given."""

    def __init__(self, system: System, elements: list[Element]) -> None:
        self.elements = elements
        nodes = [element.node for element in elements]
        self.states = _spans(len(element.x0) for element in elements)
        self.inputs = _spans(len(element.inputs) for element in elements)
        self.outputs = _spans(len(element.outputs) for element in elements)
        self.size = self.states[-1].stop
        targets = [port for element in elements for port in element.inputs]
        sources = [port for element in elements for port in element.outputs]
        place = {port: index for index, port in enumerate(sources)}
        self.W, self._given = np.zeros((len(targets), len(sources))), np.zeros(len(targets))
        surroundings = Surroundings(system, nodes)
        for row, target in enumerate(targets):
            link = system.links.get(target)
            if link is None or link.source.is_input or link.source.node not in nodes:
                self._given[row] = surroundings.value(target)
            elif link.source in place:
                self.W[row, place[link.source]], self._given[row] = link.factor, link.offset
            else:
                raise InputError(f"It reads {link.source}, which is no real output or state.")

    def parts(self, z: Array) -> Iterable[tuple[Element, Array, Array]]:
        """Yield each element with its state and its inputs."""
        x, u = z[: self.size], z[self.size :]
        for element, states, inputs in zip(self.elements, self.states, self.inputs, strict=True):
            yield element, x[states], u[inputs]

    def start(self) -> Array:
        """The first state, once the blocks have seen their inputs: some act only from then on."""
        z = np.concatenate([*(e.x0 for e in self.elements), *(e.u0 for e in self.elements)])
        for _ in self.elements:
            z[self.size :] += self._residual(z)[self.size :]
        for element, x, u in self.parts(z):
            if isinstance(element, Law):
                x += element.respond(x, u)[: len(x)]
        return z

    def steady_state(self, start: Array) -> Array | None:
        """Return the steady state nearest to `start`, if one is found."""
        scale = np.maximum(1.0, np.abs(start))
        nearby = start + 1e-3 * scale * np.random.default_rng(0).uniform(0.5, 1, len(start))
        depends = (self._jacobian(start) != 0) | (self._jacobian(nearby) != 0)
        # What nothing moves, such as an integral of no gain, is not free to choose. What nothing
        # reads, such as the angle of a motor, need not rest.
        free = depends.any(axis=1) & depends.any(axis=0)

        def point(shift: Array) -> Array:
            z = start.copy()
            z[free] += scale[free] * shift
            return z

        count = int(free.sum())
        problem = Problem(
            _rationed(lambda s: self._residual(point(s))[free], _MOST_RESIDUALS, (count,)),
            _rationed(
                lambda s: (self._jacobian(point(s)) * scale)[np.ix_(free, free)],
                _MOST_JACOBIANS,
                (count, count),
            ),
            np.full(count, -np.inf),
            np.full(count, np.inf),
            _TOLERANCE,
        )
        solution = problem.solve()
        return point(solution.z) if problem.solves(solution) else None

    def slopes(self, z: Array) -> tuple[Array, Array]:
        """Return the derivatives by z of the states' changes, and of the outputs."""
        changes, outputs = np.zeros((self.size, len(z))), np.zeros((self.W.shape[1], len(z)))
        spans = zip(self.parts(z), self.states, self.inputs, self.outputs, strict=True)
        for (element, x, u), states, inputs, rows in spans:
            columns = np.r_[states, self.size + np.arange(inputs.start, inputs.stop)]
            changes[states, columns], outputs[rows, columns] = np.split(
                element.slopes(x, u), [len(x)]
            )
        return changes, outputs

    def _residual(self, z: Array) -> Array:
        answers = [np.split(element.respond(x, u), [len(x)]) for element, x, u in self.parts(z)]
        changes, y = (np.concatenate(side) for side in zip(*answers, strict=True))
        return np.concatenate([changes, self.W @ y + self._given - z[self.size :]])

    def _jacobian(self, z: Array) -> Array:
        changes, outputs = self.slopes(z)
        return np.vstack([changes, self.W @ outputs - np.eye(len(z))[self.size :]])


def _spans(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(sizes)])]


def _rationed(
    function: Callable[[Array], Array], calls: int, shape: tuple[int, ...]
) -> Callable[[Array], Array]:
    """Answer NaN, which ends a search, where the plant fails or once the calls are spent."""
    counter = itertools.count()

    def rationed(z: Array) -> Array:
        try:
            return function(z) if next(counter) < calls else np.full(shape, np.nan)
        except SimulationError:
            return np.full(shape, np.nan)

    return rationed
