"""The two ways to learn. Each changes a column of weights for every start, in place."""

from collections.abc import Callable

import casadi
import numpy as np

from plantloop.control.neuro.folding import Fold, for_each_column, padded
from plantloop.control.neuro.loop import Loop
from plantloop.control.objective import Array
from plantloop.control.training.session import Session

_LARGEST_SLOPE = 0.01  # the norm at which the gradient of the mean cost is cut
_DECAYS = (0.9, 0.999)  # Adam's


def one_step(loop: Loop, starts: Array, session: Session, doing: str) -> Array:
    """After every sample, w ← w − rate ∂J/∂w. Returns the mean cost by epoch and start."""
    keys, constants, size = loop.problem.keys, loop.constant, loop.w.numel()
    total, rate = casadi.SX.sym("total"), casadi.SX.sym("rate")
    fold = Fold(
        casadi.vertcat(loop.w, total, loop.state),
        loop.sample,
        casadi.vertcat(rate, constants.symbol),
        casadi.vertcat(
            loop.w - rate * loop.live * loop.slope, total + loop.live * loop.cost, loop.after
        ),
    )
    w, fixed = casadi.MX.sym("w", size), np.append(keys.learning_rate, constants.values)
    carry = casadi.vertcat(w, 0)
    for record in loop.problem.training:  # each from rest
        first = casadi.vertcat(carry, np.zeros(loop.state.numel()))
        carry = fold(first, padded(record.excitation), fixed)[0][: size + 1]
    epoch = for_each_column(w, carry)

    costs = np.zeros((keys.epoch_count, starts.shape[1]))
    for at in session.steps(doing, len(costs), {"weights": starts, "costs": costs}):
        result = epoch(starts)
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
            starts -= keys.learning_rate * mean / first / (np.sqrt(square / second) + 1e-8)
    return costs


def mean_cost_and_gradient(loop: Loop) -> Callable[[Array], Array]:
    """Back-propagate through time. The result has the cost in its first row, then the gradient."""
    size, states = loop.w.numel(), loop.state.numel()
    given = casadi.vertcat(loop.w, loop.constant.symbol)
    forward = Fold(loop.state, loop.sample, given, loop.after, trace=loop.state)
    sums, adjoint = casadi.SX.sym("sums", size + 1), casadi.SX.sym("adjoint", states)
    cost = loop.live * loop.cost
    slopes = casadi.gradient(
        cost + casadi.dot(adjoint, loop.after), casadi.vertcat(loop.w, loop.state)
    )
    backward = Fold(
        casadi.vertcat(sums, adjoint),
        casadi.vertcat(loop.state, loop.sample),
        given,
        casadi.vertcat(sums + casadi.vertcat(cost, slopes[:size]), slopes[size:]),
    )
    w, total = casadi.MX.sym("w", size), casadi.MX.zeros(size + 1)
    fixed = casadi.vertcat(w, loop.constant.values)
    for record in loop.problem.training:
        samples = padded(record.excitation)
        history = casadi.vertcat(forward(np.zeros(states), samples, fixed)[1], samples)
        last = casadi.vertcat(total, np.zeros(states))
        total = backward(last, history[:, ::-1], fixed)[0][: size + 1]
    return for_each_column(w, total / _samples(loop))


def _samples(loop: Loop) -> int:
    return sum(len(record.excitation) for record in loop.problem.training)
