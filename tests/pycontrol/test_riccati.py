import decimal

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg

from plantloop.control.riccati import faintest_mode, hidden_modes, optimal_gain
from support.regulators import held

SEEDS = st.integers(0, 10**6)
PERIODS = st.sampled_from([1e-3, 0.03, 0.5])
LASTING = st.sampled_from(
    [[[0]], [[0.7]], [[0, 2], [-2, 0]], [[0, 1], [0, 0]], [[0, 0], [0, 0]], [[0.3, 1], [-1, 0.3]]]
)


def with_hidden_part(seed, period, lasting):
    """A random system that drives a part which it does not show, in rotated coordinates."""
    rng, size = np.random.default_rng(seed), len(lasting)
    rates = linalg.block_diag(rng.normal(size=(3, 3)), lasting)
    rates[3:, :3] = rng.normal(size=(size, 3))
    turn = linalg.qr(rng.normal(size=rates.shape))[0]
    C = np.pad(rng.normal(size=(2, 3)), ((0, 0), (0, size)))
    return turn @ linalg.expm(rates * period) @ turn.T, C @ turn.T, turn[:, 3:]


@given(SEEDS, PERIODS, LASTING)
@settings(max_examples=100)
def test_hidden_modes_are_found_in_any_coordinates(seed, period, lasting):
    A, C, hidden = with_hidden_part(seed, period, lasting)
    modes, rest = hidden_modes(A, C)
    assert rest.shape[1] == 3
    np.testing.assert_allclose(rest.T @ hidden, 0, atol=1e-6)
    assert {mode.unstable for mode in modes} == {np.trace(lasting) > 0}


@given(SEEDS, PERIODS, LASTING)
@settings(max_examples=100)
def test_no_gain_is_returned_for_a_mode_out_of_reach(seed, period, lasting):
    A, C, hidden = with_hidden_part(seed, period, lasting)
    assert optimal_gain(A.T, period * C.T, np.eye(len(A)), np.eye(2), 0 * C.T) is None
    assert np.linalg.norm(hidden.T @ faintest_mode(A, C).direction) > 0.999


def test_nearly_free_control_of_a_building_reaches_the_least_cost():
    chain = np.array([[2, -1, 0], [-1, 2, -1], [0, -1, 1]])
    rates = np.block([[0 * chain, np.eye(3)], [-6000 * chain, -0.6 * chain]])
    A, B = held(rates, np.eye(6)[:, 3:4] / 100, 0.01)
    Q, R = rates[5:].T @ rates[5:], np.array([[1e-17]])
    K = optimal_gain(A, B, Q, R, 0 * B)
    with decimal.localcontext(prec=50):
        A, B, Q, R, K = (np.vectorize(decimal.Decimal)(matrix) for matrix in (A, B, Q, R, K))
        costs = []
        for _ in range(6):  # policy iteration, which ends at the optimum from any stable gain
            closed, P = A - B @ K, Q + K.T @ R @ K
            for _ in range(20):
                closed, P = closed @ closed, P + closed.T @ P @ closed
            K = B.T @ P @ A / (R + B.T @ P @ B)
            costs.append(P.diagonal().astype(float))
    np.testing.assert_allclose(costs[0], costs[-1], rtol=1e-9)
