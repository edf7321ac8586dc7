"""Time the training of neuro-controllers, beside the same rule in NumPy and in a Numba loop.

The plant is the six-storey frame, and each start takes 100 epochs of 800 steps. Times are CPU
seconds summed over all cores, after compilation.
"""

import tempfile
import time
from itertools import combinations
from pathlib import Path

import numba
import numpy as np
from harness import ROOT, best_seconds, print_table, seconds, use_test_support

import plantloop
from plantloop.control import Neuro, train
from plantloop.control.neuro import learning
from plantloop.control.training.session import Session

use_test_support()
from support import frames  # noqa: E402

STARTS, EPOCHS, R, RATE = 100, 100, 0.005, 0.3
PAIRS = [[f"{s}[{floor}]" for s in "xv" for floor in pair] for pair in combinations(range(1, 7), 2)]


@numba.njit(fastmath=True, inline="always")
def multiply(matrix, vector, out):
    for i in range(matrix.shape[0]):
        total = 0.0
        for j in range(matrix.shape[1]):
            total += matrix[i, j] * vector[j]
        out[i] = total


@numba.njit(fastmath=True)
def numba_rule(W1, W2, G, H, E, S, Q, ag, r, rate, epochs):
    """`frames.one_step_rule` as plain loops that allocate nothing."""
    pull, peak = np.ascontiguousarray((Q @ H).T), np.abs(ag).max()
    p, h, o, outer, free = np.empty(5), np.empty(5), np.empty(2), np.empty(2), np.empty(12)
    for start in range(len(W1)):
        first, second = W1[start], W2[start]
        for _ in range(epochs):
            z = np.zeros(12)
            for sample in ag:
                multiply(S, z, p)
                p[4] = sample / peak
                multiply(first, p, h)
                np.tanh(h, h)
                multiply(second, h, o)
                np.tanh(o, o)
                multiply(G, z, free)
                for i in range(12):
                    z[i] = free[i] + H[i, 0] * o[0] + H[i, 1] * o[1] + E[i] * sample
                multiply(pull, z, outer)
                for i in range(2):
                    outer[i] = -rate * (outer[i] + r * o[i]) * (1 - o[i] ** 2)
                for i in range(5):
                    inner = (second[0, i] * outer[0] + second[1, i] * outer[1]) * (1 - h[i] ** 2)
                    second[0, i] += outer[0] * h[i]
                    second[1, i] += outer[1] * h[i]
                    for j in range(5):
                        first[i, j] += inner * p[j]


def with_network(modal: plantloop.Scenario, **keys: object) -> plantloop.Scenario:
    shared = {"bounds": {"u": [-23.8, 23.8]}, "window": 8, "judge": ["x", "drift", "a"]}
    network = Neuro(design_on="plant", R=R, rate=RATE, **shared, **keys)
    return modal.replace(components={**modal.components, "control": network})


def the_rule_alone(modal: plantloop.Scenario) -> None:
    with frames.posed(with_network(modal, measure=PAIRS[0])) as loop:
        first, ag = loop.first_weights(STARTS, 0), loop.problem.training[0].excitation[:, 0].copy()
        given, found = (*frames.textbook(ag, [0, 1, 6, 7]), ag, R, RATE), {}

        def ours() -> None:
            learning.one_step(loop, weights := first.copy(), Session(), "")
            found["plantloop"] = frames.layers(weights)

        def theirs(name, rule, epochs=EPOCHS) -> None:
            found[name] = frames.layers(first)
            rule(*found[name], *given, epochs)

        ours()
        theirs("Numba loop", numba_rule, 1)
        works = {
            "plantloop": ours,
            "Numba loop": lambda: theirs("Numba loop", numba_rule),
            "NumPy, all starts at once": lambda: theirs("NumPy", frames.one_step_rule),
        }
        times = best_seconds(works, 2, time.process_time)
    for layers in found.values():
        for layer, expected in zip(layers, found["plantloop"], strict=True):
            np.testing.assert_allclose(layer, expected, atol=1e-5)
    rows = [(name, value, value / times["plantloop"]) for name, value in times.items()]
    print_table(f"{STARTS} starts, to equal weights", ["", "seconds", "× plantloop"], rows)


def whole_trainings(modal: plantloop.Scenario, folder: Path) -> None:
    cases = {
        "modal.toml, 100 starts": (modal, 10, 12),
        "15 floor pairs, 100 starts each": (with_network(modal, search=PAIRS), 60, 180),
    }
    rows = []
    for name, (scenario, target, hours) in cases.items():
        scenario = scenario.override({"control.weights": str(folder / "weights.safetensors")})
        spent = seconds(lambda s=scenario: train(s, force=True), time.process_time)
        rows.append((name, spent, target, hours))
    header = ["", "seconds", "target", "published, hours"]
    print_table("`train`, with code generation, validation and the weight file", header, rows)


if __name__ == "__main__":
    example = plantloop.load(ROOT / "examples" / "seismic" / "modal.toml")
    the_rule_alone(example)
    with tempfile.TemporaryDirectory() as scratch:
        whole_trainings(example, Path(scratch))
