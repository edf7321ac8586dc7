"""The modal states and the two ways to learn, against the textbook."""

import numpy as np
import pytest

from plantloop.control import Neuro
from plantloop.control.neuro import learning
from plantloop.control.neuro.judging import Verdict, judge
from plantloop.control.neuro.modes import slowest_modes
from plantloop.control.training.session import Session
from plantloop.fmu.errors import InputError
from support import frames
from support.loops import scenario

SENSORS = ["x[1]", "x[2]", "v[1]", "v[2]"]


def building(**keys):
    components = {
        "quake": {"table": "synthetic", "scale": 0.1, "motion": {"duration": 4}},
        "plant": {"model": "ShearBuilding"},
        "control": Neuro(design_on="plant", bounds={"u": [-23.8, 23.8]}, **keys),
    }
    return scenario(components, {"plant.ag": "quake.acceleration"}, step=0.01, stop="quake")


def test_modal_states_are_those_of_the_mode_shapes():
    A, B, modal = frames.frame(m=[1, 3, 2], k=[900, 500, 400], zeta=0.05)
    rows = slowest_modes(*frames.sampled(A, B, 0.01), 0.01, 2).rows
    expected = np.kron(np.eye(2), modal[:2])
    factors = np.tile(rows[:2, 0] / modal[:2, 0], 2)[:, None]
    assert rows / factors == pytest.approx(expected, abs=1e-9)


def test_a_free_body_has_no_modes_to_tell_apart():
    with pytest.raises(InputError, match="repeated pole"):
        slowest_modes(np.array([[1, 0.1], [0, 1]]), np.array([[0.005], [0.1]]), 0.1, 2)


def test_the_one_step_rule_is_the_published_one():
    with frames.posed(building(measure=SENSORS, R=0.005, rate=0.3, epochs=3)) as loop:
        starts, ag = loop.first_weights(11, 0), loop.problem.training[0].excitation[:, 0]
        expected = frames.layers(starts)
        learning.one_step(loop, starts, Session(), "")
    before = expected[1].copy()
    frames.one_step_rule(*expected, *frames.textbook(ag, [0, 1, 6, 7]), ag, 0.005, 0.3, 3)
    assert np.abs(expected[1] - before).max() > 0.1
    for found, wanted in zip(frames.layers(starts), expected, strict=True):
        assert found == pytest.approx(wanted, abs=1e-7)


def test_the_gradient_over_several_records_is_that_of_the_cost():
    keys = {"method": "whole-run", "window": 1, "train_on": "synthetic", "biases": True}
    with frames.posed(building(modes=1, hidden=2, **keys)) as loop:
        evaluate, w = learning.mean_cost_and_gradient(loop), loop.first_weights(1, 0)
    assert not np.allclose(*(record.excitation for record in loop.problem.training))
    nudges = 1e-6 * np.eye(len(w))
    slopes = (evaluate(w + nudges)[0] - evaluate(w - nudges)[0]) / 2e-6
    assert evaluate(w)[1:, 0] == pytest.approx(slopes, rel=1e-5, abs=1e-9)


def test_stability_is_that_of_the_poles_at_rest():
    with frames.posed(building(measure=SENSORS, R=0.004, epochs=4, judge="x")) as loop:
        starts, ag = loop.first_weights(32, 0), loop.problem.training[0].excitation[:, 0]
        learning.one_step(loop, starts, Session(), "")
        verdict = judge(loop, starts)
    G, H, _, S, _ = frames.textbook(ag, [0, 1, 6, 7])
    W1, W2 = frames.layers(starts)
    stable = np.abs(np.linalg.eigvals(G + H @ W2 @ W1[..., :4] @ S)).max(axis=1) < 1
    assert set(stable[verdict.calming]) == {True, False}
    assert (verdict.stable == stable & verdict.calming).all()


def test_the_kept_start_is_the_best_in_validation_among_those_that_meet_the_aims():
    def kept(aim):
        training = np.array([[[0.1, 0.2, 0.3, 0.6], [0.5] * 4]])
        validation = np.array([[[0.1, 0.6, 0.5, 0.4], [0.5] * 4]])
        stable = np.array([False, True, True, True])
        return Verdict(training, validation, stable, np.zeros(4), np.array([aim, 1])).kept

    assert [kept(1), kept(0.4), kept(0.25), kept(0.15)] == [3, 2, 1, 3]
