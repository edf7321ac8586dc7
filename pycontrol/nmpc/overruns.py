"""How often, and how far, a run passes each soft bound."""

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.nmpc.prediction import Array
from plantloop.control.nmpc.problem import Problem

# Of the nominal value, or of the range between the bounds if that is less. A bound that is kept
# is still missed by the error of one period's prediction.
_NEGLIGIBLE = 1e-4


def blank_tally(problem: Problem) -> Array:
    """Return a row (samples, largest excess) for each lower bound, then for each upper one."""
    return np.zeros((2 * len(problem.bounded), 2))


def tallied(problem: Problem, tally: Symbol, v: Symbol, d: Symbol, c: Symbol, w: Symbol) -> Symbol:
    """Count one more sample, given as `Problem` takes it."""
    if not problem.bounded:
        return tally
    nominal = problem.model.nominal(problem.bounded)
    low, high = casadi.horzsplit(problem.tuning.unpack(c)["soft_bounds"])
    size = casadi.if_else(high > low, casadi.fmin(high - low, nominal), nominal)
    excess = problem.excess(v, d, c, w) * np.tile(nominal, 2)
    passed = excess > _NEGLIGIBLE * casadi.repmat(size, 2)
    return casadi.horzcat(tally[:, 0] + passed, casadi.fmax(tally[:, 1], excess))


def overrun_notes(problem: Problem, tally: casadi.DM, samples: float, estimated: bool) -> list[str]:
    if not problem.bounded:
        return []
    plant, notes = problem.model.objective.plant, []
    sides = [(name, side) for side in ("below", "above") for name in problem.bounded]
    was = "was estimated" if estimated else "was"
    for (name, side), (count, worst) in zip(sides, tally.full(), strict=True):
        if count:
            amount = f"{worst:.3g} {unit.name if (unit := plant.signal(name).unit) else ''}".strip()
            notes.append(
                f"In {count:.0f} of {samples:.0f} samples, {name} {was} {side} its soft bound, "
                f"by up to {amount}."
            )
    return notes
