import math

import numpy as np
import pytest

from plantloop.control import LQR
from plantloop.dynamics import Dynamics
from plantloop.fmu.errors import InputError
from support.plants import PENDULUM, load
from support.regulators import LINEAR, A, B, designed, gain, held, weights

TANK = """
  parameter Real k = 0.5, first = 0;
  input Real inflow(start = first);
  output Real level(start = 1.44, fixed = true);
equation
  der(level) = inflow - k*sqrt(max(level, 0));
"""
CAR = """
  input Real force(min = -8, max = 8);
  Real position(start = 3, fixed = true);
  output Real speed(start = 1, fixed = true);
equation
  der(position) = speed;
  der(speed) = force - 0.5*speed*abs(speed);
"""


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    with load(tmp_path_factory.mktemp("linear"), LINEAR) as dynamics:
        yield dynamics


@pytest.mark.parametrize(
    ("Q", "matrix"),
    [
        (2, [[2, 0], [0, 2]]),
        ([3, 1], [[3, 0], [0, 1]]),
        (np.array([[3, 1], [1, 2]]), [[3, 1], [1, 2]]),
        ({"position": 4}, [[4, 0], [0, 0]]),
        ({"x[2]": 5, "x": 1}, [[1, 0], [0, 5]]),
        (0, [[0, 0], [0, 0]]),
    ],
)
def test_the_gain_is_scipys(plant, Q, matrix):
    K = weights(LQR, plant, Q=Q, R={"force": 0.1})["K"]
    np.testing.assert_allclose(K, gain(*held(A, B), np.array(matrix), 0.1), atol=1e-10)


def test_an_output_with_feedthrough_adds_cross_terms(plant):
    C = A[1:]
    expected = gain(*held(A, B), 3 * C.T @ C, 0.1 + 3, 3 * C.T)
    np.testing.assert_allclose(weights(LQR, plant, Q={"acceleration": 3}, R=0.1)["K"], expected)


def test_integral_action_is_the_gain_of_the_augmented_plant(plant):
    Ad, Bd = held(A, B)
    augmented = np.block([[Ad, np.zeros((2, 1))], [np.array([[-0.1, 0, 1]])]])
    expected = gain(augmented, np.vstack([Bd, 0]), np.diag([1, 1, 4]), 1)
    found = weights(LQR, plant, track={"position": 1}, integral=4)
    np.testing.assert_allclose(np.hstack([found["K"], -found["Ki"]]), expected)


def test_it_wires_itself_to_the_inputs_that_are_free(plant):
    design = designed(LQR, plant, track={"position": "table.goal"})
    assert design.drives == {"plant.force": "force"}
    assert design.reads == {
        "x[1]": "plant.x[1]",
        "x[2]": "plant.x[2]",
        "track.position": "table.goal",
    }
    assert design.component.inputs[2].unit.name == "m"
    assert list(designed(LQR, plant, connect={}).drives) == ["plant.force", "plant.load"]


def test_spare_inputs_share_a_moving_set_point_by_their_cost(plant):
    found = weights(LQR, plant, connect={}, R=[1, 3], track={"position": "table.goal"})
    np.testing.assert_allclose(found["Nu"], [[1.5], [0.5]])
    np.testing.assert_allclose(found["Nx"], [[1], [0]], atol=1e-12)


def test_a_linear_plant_goes_to_the_origin_whatever_its_start(tmp_path):
    with load(tmp_path, LINEAR, A=[[0, 1], [0, 0]], force=2) as plant:
        design = designed(LQR, plant)
    assert design.facts["operating point"] == "the origin"


def test_a_known_load_on_an_integrator_is_balanced_at_zero(tmp_path):
    with load(tmp_path, LINEAR, A=[[0, 1], [0, 0]], load=2) as plant:
        design = designed(LQR, plant)
    assert design.facts["operating point"] == "force = -2, all else 0"


@pytest.mark.parametrize(
    ("start", "keys", "angle"),
    [
        (math.pi - 0.2, {}, math.pi),
        (0.7, {}, 0),
        (0, {"track": {"angle": 1}}, 1),
        (0, {"operating_point": {"angle": 2}, "track": {"angle": "table.goal"}}, 2),
    ],
)
def test_a_pendulum_is_designed_where_users_expect(tmp_path, start, keys, angle):
    with load(tmp_path, PENDULUM, start=start) as plant:
        found = weights(LQR, plant, **keys)
    np.testing.assert_allclose(found["x0"], [angle, 0], atol=1e-8)
    np.testing.assert_allclose(found["u0"], [9 * math.sin(angle)], atol=1e-8)
    linear = held([[0, 1], [-9 * math.cos(angle), -0.4]], B)
    np.testing.assert_allclose(found["K"], gain(*linear, np.eye(2), 1))


@pytest.mark.parametrize(("first", "level"), [(0, 1.44), (0.5, 1)])
def test_a_draining_tank_is_not_designed_empty(tmp_path, first, level):
    with load(tmp_path, TANK, first=first) as plant:
        found = weights(LQR, plant)
    np.testing.assert_allclose([found["x0"], found["u0"]], [[level], [0.5 * level**0.5]])


def test_an_actuated_input_may_be_named_in_full_as_for_a_pid(plant):
    assert designed(LQR, plant, actuate="plant.force").drives == {"plant.force": "force"}


def test_speed_can_be_held_while_the_position_grows(tmp_path):
    with load(tmp_path, CAR) as plant:
        design = designed(LQR, plant, Q={"speed": 1}, track={"speed": 3})
        with pytest.raises(InputError, match=r"No steady state.*leave it out of 'Q'"):
            designed(LQR, plant, track={"speed": 3})
    found = design.component.weights()
    np.testing.assert_allclose([found["u0"][0], found["Nu"][0, 0]], [4.5, 3])
    expected = gain(*held([[-3]], [[1]]), np.eye(1), 1).item()
    np.testing.assert_allclose(found["K"], [[0, expected]], atol=1e-12)
    assert design.facts["bounds"] == "force in [-8, 8]"


def test_a_marginal_mode_that_the_cost_ignores_is_left_alone():
    with Dynamics.load("SwingChain") as plant:
        K = weights(LQR, plant, period=0.5, actuate="u", Q={"omega": 1})["K"]
        model = plant.sampled(0.5).select(inputs=["u"])
        Q = np.diag([float(name.startswith("omega")) for name in plant.states.elements])
    P = Q
    for _ in range(5000):  # the finite horizon's limit
        expected = np.linalg.solve(1 + model.B.T @ P @ model.B, model.B.T @ P @ model.A)
        P = Q + model.A.T @ P @ (model.A - model.B @ expected)
        P = (P + P.T) / 2
    np.testing.assert_allclose(K, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("A", "b", "keys", "message"),
    [
        ([[2, 0], [0, -1]], [0, 1], {}, r"cannot be stabilised.*unstable mode at s = 2 \(x\[1\]\)"),
        ([[2, 0], [0, -1]], [0, 1], {"Q": [0, 1]}, "cannot be stabilised"),
        ([[2, 0], [0, 2]], [1, 3], {}, r"cannot be stabilised.*x\[1\], x\[2\]"),
        ([[0, 0], [0, 0]], [1, 3], {}, "cannot be stabilised.*undamped mode at s = 0"),
        ([[0, 3], [-3, 0]], [0, 0], {}, "cannot be stabilised.*0 ± 3j"),
        ([[2, 0], [0, -1]], [1, 1], {"Q": [0, 1]}, r"cost does not see the unstable.*x\[1\]"),
        ([[0, 1], [0, -1]], [0, 1], {"Q": [0, 1], "track": {"position": 1}}, "cost does not see"),
    ],
)
def test_what_cannot_be_stabilised_is_named(tmp_path, A, b, keys, message):
    with load(tmp_path, LINEAR, A=A, b=b) as plant, pytest.raises(InputError, match=message):
        designed(LQR, plant, **keys)


@pytest.mark.parametrize(
    ("A", "b", "Q"),
    [
        ([[0, 0], [0, -1]], [0, 1], [0, 1]),  # a constant that the cost ignores
        ([[-1e-6, 0], [0, -1]], [0, 1], 1),  # slow, but stable
        ([[0, 1e-7], [0, -1]], [0, 1], 1),  # weakly coupled
    ],
)
def test_awkward_plants_are_not_refused(tmp_path, A, b, Q):
    with load(tmp_path, LINEAR, A=A, b=b) as plant:
        K = weights(LQR, plant, Q=Q)["K"]
    assert K[0, 1] == pytest.approx(gain(*held([[-1]], [[1]]), np.eye(1), 1).item(), rel=1e-5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"Q": {"positoin": 1}}, "'Q'.*mean 'position'"),
        ({"Q": {"x": -1}}, r"x\[1\] is negative"),
        ({"Q": {"x": [1, 2, 3]}}, "2 elements, not 3"),
        ({"Q": [[1, 0], [0]]}, "2×2 matrix"),
        ({"Q": [[1, 2], [2, 1]]}, "no negative eigenvalue"),
        ({"Q": float("nan")}, "'Q' cannot take"),
        ({"R": 0}, "'R': Give a positive weight to force"),
        ({"actuate": ["forse"]}, "mean 'force'"),
        ({"actuate": ["force", "force"]}, "twice"),
        ({"track": {"position": [1, 2]}}, "'track'"),
        ({"track": {"x[2]": "table.goal"}}, "no constant input holds"),
        ({"bounds": {"force": [1, -1]}}, "lower bound first"),
        ({"bounds": {"position": [0, 1]}}, "use nmpc"),
        ({"integral": True}, "Each integral needs an input"),
        ({"integral": {"x[2]": 1}}, r"cannot be stabilised.*integral of x\[2\]"),
        ({"operating_point": {"lod": 1}}, "mean 'load'"),
    ],
)
def test_bad_keys_are_refused(plant, keys, message):
    with pytest.raises(InputError, match=message):
        designed(LQR, plant, **keys)


def test_a_black_box_is_sent_to_lqg(tmp_path):
    with load(tmp_path, LINEAR, "black box") as plant, pytest.raises(InputError, match="lqg"):
        designed(LQR, plant)
