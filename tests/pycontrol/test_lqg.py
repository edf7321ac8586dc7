import numpy as np
import pytest
from scipy import linalg

from plantloop.control import LQG
from plantloop.fmu.errors import InputError
from support.plants import load
from support.regulators import LINEAR, A, B, designed, held, weights


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    with load(tmp_path_factory.mktemp("linear"), LINEAR) as dynamics:
        yield dynamics


def current_gain(A, C, W, V):
    P = linalg.solve_discrete_are(A.T, C.T, W, V)
    return P @ C.T @ np.linalg.inv(C @ P @ C.T + V)


def test_the_filter_gain_is_scipys(plant):
    found = weights(LQG, plant, measure="position", noise=0.02, disturbance={"load": 3, "x": 0.1})
    Ad, Bd = held(A, B)
    expected = current_gain(Ad, np.eye(2)[:1], 9 * Bd @ Bd.T + 0.01 * np.eye(2), [[0.02**2]])
    np.testing.assert_allclose(found["L"], expected)


def test_a_disturbance_that_the_sensor_feels_at_once_is_allowed_for(plant):
    found = weights(LQG, plant, noise={"position": 0.1, "acceleration": 2}, disturbance={"load": 3})
    Ad, Bd = held(A, B)
    with_last_load = np.pad(Ad, (0, 1))
    G, C = 3 * np.vstack([Bd, 1]), np.array([[1, 0, 0], [*A[1], 1]])
    expected = current_gain(with_last_load, C, G @ G.T, np.diag([0.01, 4]))
    np.testing.assert_allclose(found["L"], expected[:2])


@pytest.mark.parametrize("strength", [1e-6, 1, 1e6])
def test_the_default_filter_does_not_depend_on_the_units_of_the_input(plant, tmp_path, strength):
    with load(tmp_path, LINEAR, b=[0, strength], e=[0, strength]) as scaled:
        found = weights(LQG, scaled, measure="position", R=strength**2)
    np.testing.assert_allclose(found["L"], weights(LQG, plant, measure="position")["L"], rtol=1e-6)


def test_an_unmeasured_position_matters_only_if_the_cost_weighs_it(tmp_path):
    with load(tmp_path, LINEAR, A=[[0, 1], [0, 0]]) as plant:
        assert weights(LQG, plant, measure="x[2]", Q={"x[2]": 1})["L"][1, 0] > 0.1
        with pytest.raises(InputError, match=r"cannot see the undamped mode at s = 0 \(x\[1\]\)"):
            designed(LQG, plant, measure="x[2]")


def test_a_mode_that_nothing_disturbs_is_still_estimated(tmp_path):
    with load(tmp_path, LINEAR, A=[[0, 0], [0, -1]], b=[1, 1]) as plant:
        found = weights(LQG, plant, measure="x", disturbance={"load": 1})
    errors = (np.eye(2) - found["L"] @ found["C"]) @ found["A"]
    assert np.abs(np.linalg.eigvals(errors)).max() < 0.9


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"measure": "positon"}, "mean 'position'"),
        ({"noise": {"position": 1}}, "positive level to acceleration"),
        ({"noise": -1}, "cannot be negative"),
        ({"disturbance": 0}, "would go unused"),
        ({"measure": "x[2]", "integral": {"position": 1}}, "add position to 'measure'"),
    ],
)
def test_bad_keys_are_refused(plant, keys, message):
    with pytest.raises(InputError, match=message):
        designed(LQG, plant, **keys)
