"""The two ways to learn. Each changes a column of weights for every start, in place."""

from collections.abc import Callable

import casadi
import numpy as np

from plantloop.control.neuro.folding import Fold, by_groups
from plantloop.control.neuro.lanes import LANES
from plantloop.control.neuro.loop import Loop
from plantloop.control.objective import Array
from plantloop.control.training.session import Session

_LARGEST_SLOPE = 0.01  # the norm at which the gradient of the mean cost is cut
_DECAYS = (0.9, 0.999)  # Adam's


def one_step(loop: Loop, starts: Array, session: Session, doing: str) -> Array:
    """After every sample, w ← w − rate ∂J/∂w. Returns the mean cost by epoch and start."""
    keys, total = loop.problem.keys, casadi.SX.sym("total")
    descended = loop.w - loop.constant(loop.problem.rate) * loop.slope
    fold = Fold(
        casadi.vertcat(loop.w, total, loop.state),
        loop.sample,
        loop.constant,
        casadi.vertcat(descended, total + loop.cost, loop.after),
    )

    def epoch(carry: Array) -> Array:
        for record in loop.problem.training:  # each from rest
            carry = fold(carry, record.excitation)[: len(starts) + 1]
        return carry

    costs = np.zeros((keys.epoch_count, starts.shape[1]))
    for at in session.steps(doing, len(costs), {"weights": starts, "costs": costs}):
        result = by_groups(epoch, starts)
        starts[:], costs[at] = result[:-1], result[-1] / _samples(loop)
    return costs


def whole_run(loop: Loop, starts: Array, session: Session, doing: str) -> Array:
    """After every pass over all records, one step of Adam down the exact gradient of Σ J."""
    keys, evaluate = loop.problem.keys, mean_cost_and_gradient(loop)
    costs = np.zeros((keys.epoch_count, starts.shape[1]))
    mean, square = np.zeros_like(starts), np.zeros_like(starts)
    keep = {"weights": starts, "costs": costs, "mean": mean, "square": square}
    for at in session.steps(doing, len(costs), keep):
        result = evaluate(starts)
        costs[at], slope = result[0], result[1:]
        with np.errstate(all="ignore"):  # a start that diverges turns NaN, and fails later
            slope *= np.minimum(1, _LARGEST_SLOPE / np.linalg.norm(slope, axis=0))
            mean += (1 - _DECAYS[0]) * (slope - mean)
            square += (1 - _DECAYS[1]) * (slope**2 - square)
            first, second = (1 - decay ** (at + 1) for decay in _DECAYS)
            starts -= loop.problem.rate * mean / first / (np.sqrt(square / second) + 1e-8)
    return costs


def mean_cost_and_gradient(loop: Loop) -> Callable[[Array], Array]:
    """Back-propagate through time. The result has the cost in its first row, then the gradient."""
    size, states = loop.w.numel(), loop.state.numel()
    forward = Fold(
        casadi.vertcat(loop.w, loop.state),
        loop.sample,
        loop.constant,
        casadi.vertcat(loop.w, loop.after),
        writes=loop.state,
    )
    sums, adjoint = casadi.SX.sym("sums", size + 1), casadi.SX.sym("adjoint", states)
    slopes = casadi.gradient(
        loop.cost + casadi.dot(adjoint, loop.after), casadi.vertcat(loop.w, loop.state)
    )
    backward = Fold(
        casadi.vertcat(loop.w, sums, adjoint),
        loop.sample,
        loop.constant,
        casadi.vertcat(loop.w, sums + casadi.vertcat(loop.cost, slopes[:size]), slopes[size:]),
        reads=loop.state,
    )

    def there_and_back(w: Array) -> Array:
        carry = w
        for record in loop.problem.training:
            trail = np.empty((len(record.excitation), states, LANES))
            forward(w, record.excitation, trail)
            carry = backward(carry, record.excitation[::-1], trail[::-1])[: 2 * size + 1]
        return carry[size:] / _samples(loop)

    return lambda starts: by_groups(there_and_back, starts)


def _samples(loop: Loop) -> int:
    return sum(len(record.excitation) for record in loop.problem.training)
