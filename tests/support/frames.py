"""A shear frame from its matrices, and the one-step rule written out: answers to compare with."""

from contextlib import contextmanager

import numpy as np
from scipy import linalg

from plantloop.control.neuro.loop import Loop
from plantloop.control.neuro.trainer import pose
from plantloop.system import design_context


def frame(m=(22.7,) * 6, k=(29700.0,) * 6, zeta=0.005, storeys=(1, 2), count=2):
    """A and B for the states (x, v) and the inputs (u, ag), and the rows that give q from x."""
    n, M = len(m), np.diag(m)
    drift = np.eye(n) - np.eye(n, k=-1)
    K = drift.T @ np.diag(k) @ drift
    squares, shapes = linalg.eigh(K, M)
    C = M @ shapes @ np.diag(2 * zeta * np.sqrt(squares)) @ shapes.T @ M
    A = np.block([[np.zeros((n, n)), np.eye(n)], [-linalg.solve(M, np.hstack([K, C]))]])
    forces = linalg.solve(M, count * drift.T[:, np.array(storeys) - 1])
    B = np.pad(np.column_stack([forces, -np.ones(n)]), ((n, 0), (0, 0)))
    return A, B, shapes.T @ M


def sampled(A, B, period):
    both = linalg.expm(np.pad(np.hstack([A, B]), ((0, B.shape[1]), (0, 0))) * period)
    return both[: len(A), : len(A)], both[: len(A), len(A) :]


def textbook(ag, read, period=0.01, bound=23.8, second_mode=0.007):
    """G, H for o, E, the rows that give the network's inputs, and Q, for the six-storey frame."""
    A, B, modal = frame()
    G, HE = sampled(A, B, period)
    states = [np.zeros(12)]
    for sample in ag:
        states.append(G @ states[-1] + HE[:, 2] * sample)

    def scaled(rows):
        return rows / np.abs(rows @ np.transpose(states)).max(axis=1, keepdims=True)

    S = scaled(linalg.block_diag(modal[:2], modal[:2]))
    Q = S.T @ np.diag([1, second_mode] * 2) @ S
    return G, bound * HE[:, :2], HE[:, 2].copy(), scaled(np.eye(12)[read]), Q


def layers(columns, hidden=5, inputs=5):
    """Turn a column of weights for each start into W1 and W2, indexed by start first."""
    first, second = np.split(columns.T, [hidden * inputs], axis=1)
    W1, W2 = first.reshape(-1, inputs, hidden), second.reshape(len(first), hidden, -1)
    return W1.transpose(0, 2, 1).copy(), W2.transpose(0, 2, 1).copy()


def one_step_rule(W1, W2, G, H, E, S, Q, ag, r, rate, epochs):
    """The rule of Kim et al., in place and for all starts at once."""
    pull, peak = Q @ H, np.abs(ag).max()
    for _ in range(epochs):
        z = np.zeros((len(W1), len(G)))
        for sample in ag:
            p = np.column_stack([z @ S.T, np.full(len(z), sample / peak)])
            h = np.tanh(np.einsum("sij,sj->si", W1, p))
            o = np.tanh(np.einsum("sij,sj->si", W2, h))
            z = z @ G.T + o @ H.T + E * sample
            outer = -(z @ pull + r * o) * (1 - o**2)
            inner = np.einsum("sij,si->sj", W2, outer) * (1 - h**2)
            W2 += rate * outer[:, :, None] * h[:, None]
            W1 += rate * inner[:, :, None] * p[:, None]


@contextmanager
def posed(scenario):
    """The loop that the component `control` trains in."""
    with design_context(scenario, "control") as context:
        keys = scenario.components["control"]
        excitation, sets = keys._checked(context)
        yield Loop(pose(keys, excitation, context.rng()), sets[0])
