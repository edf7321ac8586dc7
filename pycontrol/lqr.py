"""The discrete linear-quadratic regulator."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, StrictBool

from plantloop.blocks.block import Symbol, Weights
from plantloop.control.equilibrium import design_point
from plantloop.control.feedback import Feedback
from plantloop.control.keys import Vector, expecting
from plantloop.control.objective import ByName, Objective, Regulator, by_name
from plantloop.control.parts import Parts
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, listing
from plantloop.names import Names
from plantloop.recipe import Context, Design
from plantloop.settings import Number


class LinearRegulator(Regulator):
    """A `Regulator` that is designed on the plant's linear model at one steady state.

    Parameters
    ----------
    operating_point
        Values of states, outputs and inputs that fix that steady state, beside those of `track`.
        With neither, it is the origin of a linear plant, and the rest nearest to the start of
        another.
    integral
        Adds Σ w z² to the cost, where z integrates the error from the set point. It is w for all
        that is tracked, w by name, or true for w = 1.
    """

    operating_point: ByName = Field(default_factory=dict)
    integral: Annotated[
        StrictBool | Number | dict[str, Number | Vector],
        expecting("true, a weight, or weights by name"),
    ] = False

    def _feedback(self, objective: Objective, period: float) -> Feedback:
        plant = objective.plant
        if objective.variable_bounds:
            raise InputError(
                f"'bounds': a linear regulator can bound only the inputs that it drives, not "
                f"{listing(objective.variable_bounds)}. Weigh that more in 'Q', or use nmpc."
            )
        with blaming("'operating_point'"):
            everything = objective.variables.elements + plant.inputs.elements
            chosen = by_name(self.operating_point, Names(everything, f"a variable of {plant.name}"))
        with blaming("'integral'"):
            integral = self._integral_weights(objective)
        return Feedback.design(*design_point(objective, chosen, period), integral, period)

    def _integral_weights(self, objective: Objective) -> dict[str, float]:
        tracked = objective.tracked
        if isinstance(self.integral, Mapping):
            names = Names(tracked, "in 'track'") if tracked else objective.variables
            weights = by_name(self.integral, names)
        else:
            names_given = isinstance(self.Q, Mapping)
            regulated = objective.Q.names if names_given else objective.plant.outputs.elements
            weights = dict.fromkeys(tracked or regulated or objective.Q.names, float(self.integral))
        if any(weight < 0 for weight in weights.values()):
            raise InputError("A weight cannot be negative.")
        weights = {name: weight for name, weight in weights.items() if weight}
        if len(weights) > len(objective.actuated):
            raise InputError(
                f"Each integral needs an input of its own, and {listing(objective.actuated)} "
                f"cannot hold all of {listing(weights)}. Choose among them by name, as in "
                f"integral = {{ {next(iter(weights))} = 1 }}."
            )
        return weights


class LQR(LinearRegulator):
    """u = u0 − K (x − x0), where K minimises Σ x'Qx + u'Ru over the samples, from all states.

    The plant is sampled with its inputs held. See `LinearRegulator` and `Regulator` for the keys.

    Examples
    --------
    >>> LQR(design_on="plant", Q={"level": 1.0}, R=0.1, track={"level": 1.5}, period=0.1)
    """

    def design(self, context: Context) -> Design:
        objective = self.objective(context)
        states = objective.plant.states.elements
        if not states:
            raise InputError(
                f"An LQR reads all the states, and {self.design_on} has none that can be read"
                + (f": {objective.plant.limit}" if objective.plant.level == "black box" else "")
                + '. With use = "lqg" its outputs are enough.'
            )
        feedback, parts = self._feedback(objective, context.period), Parts(context)
        names = list(dict.fromkeys([*states, *feedback.integral]))
        objective.read(parts, "read", names)
        feedback.add_to(parts)

        def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            read = {name: v["read"][names.index(name)] for name in feedback.integral}
            return feedback.law(v, v["read"][: len(states)], read, state)

        return objective.finish(parts, law, feedback.first_state(), feedback.facts())
