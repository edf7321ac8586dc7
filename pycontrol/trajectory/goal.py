"""What a trajectory is to achieve: the keys, and their meaning for one plant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import casadi
import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, StrictInt

from plantloop.blocks.block import Symbol
from plantloop.components import dotted
from plantloop.control.keys import Bounds, NameList, expecting
from plantloop.control.nmpc.exact import equations
from plantloop.control.nmpc.prediction import Array
from plantloop.control.nmpc.symbols import scalar
from plantloop.control.objective import distinct
from plantloop.expressions.expression import Expression, unary
from plantloop.expressions.symbolic import FUNCTIONS
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError
from plantloop.names import Names
from plantloop.settings import Interval, Number, Settings

if TYPE_CHECKING:
    from plantloop.dynamics import Dynamics

_ROUNDING = 1e-4  # of `abs` in a cost, in the smallest nominal value of an input


def _as_range(value: Any) -> Any:
    return value if isinstance(value, tuple) else (value, value)


def _positive(span: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= span[0] <= span[1] < np.inf or not span[1]:
        raise ValueError("expected a positive time, or a finite [shortest, longest]")
    return span


if TYPE_CHECKING:  # what it has become, once it is checked
    type _Range = tuple[float, float]
else:
    _Range = Annotated[
        Number | Bounds,
        expecting("a number, or [low, high] in that order"),
        AfterValidator(_as_range),
    ]
_Dotted = BeforeValidator(lambda keys: dotted(keys))
_Formula = Annotated[str | Number, expecting('a formula, such as "force^2"')]


class Goal(Settings):
    """Minimise ∫ cost dt + end_cost, from the model's start, within `bounds`, to reach `end`.

    Parameters
    ----------
    duration
        In seconds. [shortest, longest] leaves it free.
    cost, end_cost
        Formulas of states, outputs, inputs and `time`. `cost = 1` asks for the shortest time. If
        neither is given, the cost is the sum of the squared inputs, each over its nominal value.
    end
        A number or [low, high] for some states and outputs at the end.
    bounds
        [low, high] for inputs, states and outputs, all along. They are hard. Inputs and states that
        are not named keep the `min` and `max` of the model.
    actuate
        The inputs to choose. The others keep their start values.
    starts
        The number of first guesses. The best of their local optima is kept.
    smoothing
        The width over which the model's sign, abs, min and max are rounded.
    """

    duration: Annotated[_Range, AfterValidator(_positive)]
    cost: _Formula | None = None
    end_cost: _Formula | None = None
    end: Annotated[dict[str, _Range], _Dotted] = Field(default_factory=dict)
    bounds: Annotated[dict[str, Bounds], _Dotted] = Field(default_factory=dict)
    actuate: NameList | None = None
    starts: Annotated[StrictInt, Field(ge=1, le=1000)] = 4
    smoothing: Interval | None = None


@dataclass(frozen=True, eq=False)
class Task:
    """A goal for one plant. Its functions take (t, x, the actuated inputs u), in the plant's units.

    `names` are those of z: the states, then the other outputs, then u. `bounds` and `end` have a
    row [low, high] for each.
    """

    plant: Dynamics
    start: float
    actuated: tuple[str, ...]
    names: tuple[str, ...]
    scales: Array
    bounds: Array
    end: Array
    rates: casadi.Function  # with an empty fourth argument, as `Radau` takes it
    variables: casadi.Function
    costs: casadi.Function  # the running cost and the end's
    rounded_costs: casadi.Function  # for the solver, which needs slopes

    @property
    def size(self) -> int:
        return len(self.plant.x0) + len(self.actuated)


def task_for(goal: Goal, plant: Dynamics, free: Sequence[str], start: float = 0.0) -> Task:
    """Check a goal against a plant. `free` are the inputs to choose if the goal names none."""
    if plant.level == "black box":
        raise InputError(f"The states of {plant.name} cannot be reached: {plant.limit}.")
    with blaming("'actuate'"):
        actuated = distinct(plant.inputs.expand(goal.actuate or free))
    if not (plant.inputs.elements and plant.states.elements):
        raise InputError(f"{plant.name} needs a continuous state and a real input.")
    if not actuated:
        raise InputError(f"All inputs of {plant.name} are wired. Name those to plan in 'actuate'.")
    shown = tuple(dict.fromkeys(plant.states.elements + plant.outputs.elements))
    names = Names([*shown, *actuated], f"a state, an output or an actuated input of {plant.name}")
    own = {name: plant.bounds(name) for name in (*plant.states.elements, *actuated)}
    with blaming("'bounds'"):
        bounds = _ranges({**goal.bounds}, names, own)
    with blaming("'end'"):
        Names(shown, f"a state or output of {plant.name}").expand(goal.end)
        end = _ranges(goal.end, names, {})
    _refuse_conflicts(names.elements, plant.x0, bounds, end)
    rates, outputs = equations(plant, goal.smoothing)
    sizes, nothing = (1, len(plant.x0), len(actuated)), casadi.MX(0, 1)
    scales = np.array([plant.nominal(name) for name in names.elements])

    def inputs(u: Symbol) -> Symbol:
        given = zip(plant.inputs.elements, plant.u0, strict=True)
        return casadi.vertcat(*(u[actuated.index(n)] if n in actuated else u0 for n, u0 in given))

    def variables(t: Symbol, x: Symbol, u: Symbol) -> list[Symbol]:
        return [casadi.vertcat(outputs(t, x, inputs(u), nothing), u)]

    def costs(functions: Mapping[str, Any]) -> casadi.Function:
        def body(t: Symbol, x: Symbol, u: Symbol) -> list[Symbol]:
            if goal.cost is None and goal.end_cost is None:
                return [casadi.sumsqr(u / scales[len(shown) :]), 0]
            z = variables(t, x, u)[0]
            return [_value(goal, key, t, z, names, functions) for key in ("cost", "end_cost")]

        return scalar("costs", body, *sizes)

    width = _ROUNDING * scales[len(shown) :].min()
    return Task(
        *(plant, start, actuated, names.elements, scales, bounds, end),
        rates=scalar("rates", lambda t, x, u, w: [rates(t, x, inputs(u), w)], *sizes, 0),
        variables=scalar("variables", variables, *sizes),
        costs=costs(FUNCTIONS),
        rounded_costs=costs({**FUNCTIONS, "abs": unary(lambda v: casadi.sqrt(v**2 + width**2))}),
    )


def _ranges(given: Mapping[str, Any], names: Names, usual: Mapping[str, Any]) -> Array:
    ranges = np.array([usual.get(name, (-np.inf, np.inf)) for name in names.elements], float)
    for name in sorted(given, key=lambda name: -len(names.positions(name))):  # arrays first
        ranges[names.positions(name)] = given[name]
    return ranges


def _refuse_conflicts(names: Sequence[str], x0: Array, bounds: Array, end: Array) -> None:
    for at, (name, (low, high)) in enumerate(zip(names, bounds, strict=True)):
        limits = f"its bounds [{low:g}, {high:g}]. Widen them in 'bounds'."
        if at < len(x0) and not low <= x0[at] <= high:
            raise InputError(f"{name} starts at {x0[at]:g}, outside {limits}")
        if end[at, 0] > high or end[at, 1] < low:
            raise InputError(f"'end' puts {name} outside {limits}")


def _value(
    goal: Goal, key: str, t: Symbol, z: Symbol, names: Names, functions: Mapping[str, Any]
) -> Symbol:
    with blaming(repr(key)):
        formula = Expression(str(getattr(goal, key) or 0))
        value = casadi.MX(
            formula.evaluate(lambda n: t if n == "time" else z[names.positions(n)], functions)
        )
        if value.numel() != 1:
            raise formula.error(f"It gives {value.numel()} numbers. Add them up with sum().")
    return value
