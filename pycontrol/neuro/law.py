"""The controller's law. Training, the run and the exported FMU all use this one function."""

from collections.abc import Mapping

import casadi

from plantloop.blocks.block import Symbol
from plantloop.control.training.networks import Dense

NETWORK = Dense("net", ("tanh", "tanh"))


def law(
    weights: Mapping[str, Symbol], y: Symbol, d: Symbol, state: Symbol
) -> tuple[Symbol, Symbol]:
    """Return the plant's inputs u and the next state, for the readings y and the excitation d.

    The network sees d after one of these, each divided by its peak without control:

    - y itself;
    - with the weight S, the modal states S (y − y0), where y is the plant's state;
    - with the weight L too, S x̂ for the estimate of a Kalman filter, where v = (u, d) − v0:

          x̂[k] = x̄[k] + L (y[k] − y0 − C x̄[k] − D v[k−1])        x̄[k+1] = A x̂[k] + B v[k]

    The state is (x̄, v) with a filter, and otherwise empty.
    """
    seen = y - weights["y0"]
    if "L" in weights:
        n = weights["A"].shape[0]
        prior, held = state[:n], state[n:]
        estimate = prior + weights["L"] @ (seen - weights["C"] @ prior - weights["D"] @ held)
        seen = estimate
    if "S" in weights:
        seen = weights["S"] @ seen
    u = NETWORK(weights, casadi.vertcat(seen, d))
    if "L" in weights:
        v = casadi.vertcat(u, d) - weights["v0"]
        state = casadi.vertcat(weights["A"] @ estimate + weights["B"] @ v, v)
    return u, state


def state_size(weights: Mapping[str, Symbol]) -> int:
    return int(sum(weights["B"].shape)) if "L" in weights else 0
