"""Takes a base model from one displacement to the next, for fitting and for the loop alike."""

from collections.abc import Mapping

import casadi
from casadi import fabs, if_else, logic_and, logic_not, logic_or
from numpy.typing import ArrayLike

from plantloop.blocks.block import Block, Symbol, Weights
from plantloop.control.hysteresis.base import BaseModel, Move
from plantloop.fmu.errors import InputError

MOST_PARTS = 100_000  # of one move


def state_size(model: BaseModel) -> int:
    return 2 * (3 + len(model.memory)) + 1


def stepper(model: BaseModel) -> casadi.Function:
    """Return (u, state, parameters, band) → (force, state, again). The state starts at zero.

    A point is (u, f, direction, memory). The state has the last accepted point, a trial point, and
    the parts left of a split move. A retreat of less than `band` is only tried, from the accepted
    point, and leaves no memory: so noise starts no new branch, and the force stays continuous.
    Once it has arrived, calling it again with the same u changes nothing.
    """
    size = 3 + len(model.memory)
    u, band = casadi.SX.sym("u"), casadi.SX.sym("band")
    state = casadi.SX.sym("state", state_size(model))
    values = casadi.SX.sym("p", len(model.parameters))
    p = {parameter.name: values[j] for j, parameter in enumerate(model.parameters)}
    accepted, trial, left = state[:size], state[size:-1], state[-1]

    start = if_else(logic_or(left > 0, u == trial[0]), trial, accepted)
    gap, longest, parts = u - start[0], model.longest_move(p), casadi.SX(1)
    if longest is not None:
        # The slack keeps rounding, and so the choice of units, from adding a part.
        needed = casadi.fmin(casadi.ceil(fabs(gap) / longest - 1e-9), MOST_PARTS)
        parts = if_else(left > 0, left, casadi.fmax(needed, 1))
    goal = if_else(parts > 1, start[0] + gap / parts, u)
    reached = if_else(gap == 0, start, _moved(model, start, goal, casadi.sign(gap), p))

    retreat = -accepted[2] * (u - accepted[0])
    accepts = logic_and(parts <= 1, logic_not(logic_and(retreat > 0, retreat < band)))
    following = casadi.vertcat(if_else(accepts, reached, accepted), reached, parts - 1)
    results = casadi.cse([reached[1], following, parts > 1])
    return casadi.Function("step", [u, state, values, band], results)


def _moved(
    model: BaseModel, start: Symbol, u: Symbol, direction: Symbol, p: Mapping[str, Symbol]
) -> Symbol:
    move = Move(u, start[0], start[1], direction, start[2] == 0, start[2] * direction < 0)
    force, memory = model.move(move, {n: start[3 + j] for j, n in enumerate(model.memory)}, p)
    if set(memory) != set(model.memory):
        raise InputError(
            f"{type(model).__name__}.move returns the memory {sorted(memory)}, "
            f"but `memory` names {sorted(model.memory)}."
        )
    return casadi.vertcat(u, force, direction, *(memory[name] for name in model.memory))


class Alone(Block):
    """One base model as a block. Its weights are the parameters, then the band."""

    inputs = ("displacement",)
    outputs = ("force",)
    most_repeats = MOST_PARTS

    def __init__(self, model: BaseModel) -> None:
        self.model = model

    def init(self) -> ArrayLike:
        return [0.0] * state_size(self.model)

    def weights(self) -> Mapping[str, ArrayLike]:
        return {"parameters": [0.0] * len(self.model.parameters), "band": 0.0}

    def step(self, t: Symbol, y: Symbol, state: Symbol, weights: Weights) -> tuple[Symbol, ...]:
        return tuple(stepper(self.model)(y, state, weights["parameters"], weights["band"]))
