"""The keys that every controller designed on a plant shares: its inputs, cost, goals and bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import casadi
import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from plantloop.components import dotted
from plantloop.control.keys import Bounds, Matrix, NameList, Value, Vector, expecting
from plantloop.control.parts import Law, Parts
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, listing
from plantloop.names import Names
from plantloop.recipe import Context, Design, Recipe
from plantloop.settings import Number
from plantloop.signals import Signal

if TYPE_CHECKING:
    from plantloop.dynamics import Dynamics

Array = NDArray[np.float64]

_Dotted = BeforeValidator(lambda keys: dotted(keys))
ByName = Annotated[dict[str, Number | Vector], expecting("numbers by name, such as { level = 1 }")]
Weight = Annotated[
    Number | Vector | Matrix | dict[str, Number | Vector],
    expecting("one number, numbers by name such as { level = 1 }, or a matrix"),
]


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The cost z' `matrix` z of the scalars z that are named."""

    names: tuple[str, ...]
    matrix: Array


@dataclass(frozen=True, eq=False)
class Objective:
    """A regulator's keys, checked against its plant. All names are of scalars."""

    component: str  # the plant's name in the scenario
    plant: Dynamics
    variables: Names  # the states and outputs
    actuated: tuple[str, ...]
    Q: Quadratic
    R: Array
    track: Mapping[str, float | list[float] | str]  # as given: a key may be an array's name
    input_bounds: Array  # a row [low, high] for each of `actuated`
    variable_bounds: Mapping[str, tuple[float, float]]

    @property
    def tracked(self) -> list[str]:
        """The elements of the keys of `track`, in turn."""
        return self.variables.expand(self.track)

    @property
    def constant_targets(self) -> dict[str, float]:
        """The set points that are numbers."""
        numbers = {key: value for key, value in self.track.items() if not isinstance(value, str)}
        return by_name(numbers, self.variables)

    def ports(self, names: Sequence[str]) -> list[Signal]:
        """Return ports that keep the names and units of some of the plant's variables."""
        return [replace(self.plant.signal(name), start=None, held=False) for name in names]

    def read(self, parts: Parts, key: str, names: Sequence[str]) -> None:
        """Let a block read some of the plant's variables, as the vector `key`."""
        parts.add(key, self.ports(names), [f"{self.component}.{name}" for name in names])

    def add_set_points(self, parts: Parts) -> None:
        """Give a block an input or a weight `track.NAME` for each set point."""
        for key, value in self.track.items():
            parts.value(f"track.{key}", value, self.ports(self.variables.expand([key])))

    def set_points(self, values: Mapping[str, Any]) -> Any:
        """Return the set points of `tracked`, from a block's inputs and weights."""
        ones = {key: np.ones(len(self.variables.positions(key))) for key in self.track}
        return casadi.vertcat(*(values[f"track.{key}"] * each for key, each in ones.items()))

    def finish(self, parts: Parts, law: Law, state: Array, facts: Mapping[str, str]) -> Design:
        """Make the block, with outputs that drive the plant's inputs."""
        drives = [f"{self.component}.{name}" for name in self.actuated]
        return parts.design(law, self.ports(self.actuated), state=state, drives=drives, facts=facts)


class Regulator(Recipe):
    """A controller that is designed on a plant, and wires itself to it.

    An array's name covers all its elements.

    Parameters
    ----------
    design_on
        The plant's component.
    actuate
        The inputs to drive; by default all the real ones that `[connect]` leaves free.
    Q, R
        The weights of the cost Σ x'Qx + u'Ru, unscaled: one number for all, a list (the diagonal),
        a matrix, or numbers by name. Q may name states and outputs; what it leaves out weighs 0.
    track
        Set points of states or outputs: numbers, or signals such as "table.column".
    bounds
        [low, high] by name. An input that is not named keeps the `min` and `max` of the model.
    """

    design_on: str
    actuate: NameList | None = None
    Q: Weight = 1.0
    R: Weight = 1.0
    track: Annotated[dict[str, Value], _Dotted] = Field(default_factory=dict)
    bounds: Annotated[dict[str, Bounds], _Dotted] = Field(default_factory=dict)

    def objective(self, context: Context) -> Objective:
        """Check the keys against the plant."""
        with blaming("'design_on'"):
            plant = context.dynamics(self.design_on)
        states, outputs = plant.states.elements, plant.outputs.elements
        what = "a state or output" if states else "an output"
        variables = Names(dict.fromkeys(states + outputs), f"{what} of {self.design_on}")
        with blaming("'actuate'"):
            actuated = self._actuated(context, plant)
        with blaming("'Q'"):
            Q = quadratic(self.Q, variables, states or outputs)
        with blaming("'R'"):
            R = _input_weights(self.R, actuated)
        with blaming("'track'"):
            distinct(variables.expand(self.track))
            by_name({k: v for k, v in self.track.items() if not isinstance(v, str)}, variables)
        with blaming("'bounds'"):
            what = f"a state, an output or an actuated input of {self.design_on}"
            bounded = Names([*variables.elements, *actuated], what)
            bounds = {
                element: self.bounds[name]
                for name in _arrays_first(self.bounds, bounded)
                for element in bounded.expand([name])
            }
        input_bounds = np.array([bounds.pop(name, plant.bounds(name)) for name in actuated], float)
        return Objective(
            self.design_on, plant, variables, actuated, Q, R, self.track, input_bounds, bounds
        )

    def _actuated(self, context: Context, plant: Dynamics) -> tuple[str, ...]:
        if self.actuate:
            prefix = f"{self.design_on}."
            names = [n if n in plant.inputs else n.removeprefix(prefix) for n in self.actuate]
            return distinct(plant.inputs.expand(names))
        inputs, own = plant.inputs.elements, f"{context.name}."
        sources = {name: context.source_of(f"{self.design_on}.{name}") or own for name in inputs}
        free = tuple(name for name in inputs if sources[name].startswith(own))
        if not free:
            fix = "Name those to drive." if inputs else "Declare an `input Real` in its model."
            raise InputError(f"{self.design_on} has no real input that is free. {fix}")
        return free


def by_name(given: Mapping[str, Any], names: Names) -> dict[str, float]:
    """Return a number for each element. An element's own entry beats its array's."""
    values: dict[str, float] = {}
    for name in _arrays_first(given, names):
        elements, numbers = names.expand([name]), np.ravel(given[name])
        if numbers.size not in (1, len(elements)):
            raise InputError(f"{name!r} has {len(elements)} elements, not {numbers.size}.")
        values.update(zip(elements, np.broadcast_to(numbers, len(elements)).tolist(), strict=True))
    return values


def quadratic(given: Any, names: Names, everything: Sequence[str]) -> Quadratic:
    """Read a `Weight`. Unless it is by name, it weighs `everything`, in that order."""
    if isinstance(given, Mapping):
        values = by_name(given, names)
        everything, given = list(values), list(values.values())
    size, shape = len(everything), np.array(given, dtype=object).shape
    ragged = len(shape) == 1 and any(isinstance(row, list) for row in given)
    if ragged or shape not in ((), (size,), (size, size)):
        raise InputError(
            f"It needs one number, {size} numbers or a {size}×{size} matrix, "
            f"for: {listing(everything)}."
        )
    matrix = np.array(given, dtype=float) if len(shape) == 2 else np.diag(given * np.ones(size))
    if (matrix.diagonal() < 0).any():
        lowest = everything[int(matrix.diagonal().argmin())]
        raise InputError(f"The weight of {lowest} is negative.")
    if len(shape) == 2:
        scaled = _unit_diagonal(matrix)
        if not np.allclose(scaled, scaled.T, atol=1e-9) or np.linalg.eigvalsh(scaled)[0] < -1e-9:
            raise InputError("The matrix must be symmetric, with no negative eigenvalue.")
    return Quadratic(tuple(everything), (matrix + matrix.T) / 2)


def distinct(elements: Sequence[str]) -> tuple[str, ...]:
    """Refuse a list that names something twice."""
    seen = set()
    for name in elements:
        if name in seen:
            raise InputError(f"It names {name!r} twice.")
        seen.add(name)
    return tuple(elements)


def _input_weights(given: Any, actuated: Sequence[str]) -> Array:
    names = Names(actuated, "an actuated input")
    if isinstance(given, Mapping):
        values = by_name(given, names)
        given = [values.get(name, 0.0) for name in actuated]
    matrix = quadratic(given, names, actuated).matrix
    if free := [
        name for name, weight in zip(actuated, matrix.diagonal(), strict=True) if not weight
    ]:
        raise InputError(f"Give a positive weight to {listing(free)}.")
    if np.linalg.eigvalsh(_unit_diagonal(matrix))[0] < 1e-12:
        raise InputError("The matrix must be positive definite.")
    return matrix


def _unit_diagonal(matrix: Array) -> Array:
    scale = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    return np.asarray(matrix / np.outer(scale, scale))


def _arrays_first(given: Mapping[str, Any], names: Names) -> list[str]:
    return sorted(given, key=lambda name: -len(names.positions(name)))
