"""Trim and identification of Co-Simulation FMUs, against the exact linearisation."""

import numpy as np
import pytest

from plantloop.dynamics import Dynamics
from plantloop.fmu.errors import InputError, SimulationError
from support.fmus import fmu
from support.plants import PENDULUM, TANK, load

TWO_BY_TWO = """
  input Real force, heat(nominal = 1e3);
  output Real position(start = 0, fixed = true), T(start = 300, fixed = true);
  Real speed(start = 0, fixed = true);
equation
  der(position) = speed;
  der(speed) = force - 0.01*(T - 300);
  5e3*der(T) = heat - 100*(T - 300);
"""


def step_responses(linear, count):
    """The outputs read after each period, when the inputs have already acted."""
    x, responses = np.zeros_like(linear.B), []
    for _ in range(count):
        x = linear.A @ x + linear.B
        responses.append(linear.C @ x + linear.D)
    return np.array(responses)


def assert_same_response(identified, exact, count, tolerance):
    found, expected = step_responses(identified, count), step_responses(exact, count)
    size = np.abs(expected).max(axis=(0, 2), keepdims=True)
    np.testing.assert_allclose(found / size, expected / size, atol=tolerance)


@pytest.mark.parametrize("fmi", [2, 3])
@pytest.mark.parametrize("variable_step", [True, False])
def test_a_strict_lag_is_trimmed_and_identified(fmi, variable_step):
    path = fmu("Lag", fmi, interfaces=("cs",), saves_state=False, variable_step=variable_step)
    with Dynamics.load(path, {"a": 2, "b": 3}) as plant:
        assert plant.level == "black box"
        assert "Model Exchange" in plant.limit
        point = plant.trim({"y": 3}, period=0.1)
        linear = plant.sampled(0.1, point)
    assert point["u"] == pytest.approx(2, rel=1e-5)
    assert not linear.physical
    assert linear.A.item() == pytest.approx(np.exp(-0.2), rel=1e-7)
    assert (linear.C @ linear.B).item() == pytest.approx(1.5 * (1 - np.exp(-0.2)), rel=1e-7)


def test_a_nonlinear_plant_is_identified_where_it_was_trimmed(tmp_path):
    with load(tmp_path, TANK, "black box") as box, load(tmp_path, TANK) as tank:
        point = box.trim({"outflow": 1.2})
        assert point["inflow"] == pytest.approx(1.2, rel=1e-4)
        identified = box.linearise(point, period=0.5)
        assert len(identified.A) == 1
        assert_same_response(identified, tank.sampled(0.5, tank.trim({"outflow": 1.2})), 200, 1e-3)


@pytest.mark.parametrize(
    ("body", "parameters", "count", "order"),
    [
        (PENDULUM, {"damping": 0.0}, 200, 3),  # its feedthrough takes a state
        (PENDULUM.replace("- 9*sin", "+ 9*sin"), {}, 20, 3),
        (TWO_BY_TWO, {}, 200, 3),
    ],
    ids=["undamped", "unstable", "integrating"],
)
def test_plants_that_never_settle_are_identified_at_their_start(
    tmp_path, body, parameters, count, order
):
    with load(tmp_path, body, "black box", **parameters) as box:
        identified = box.sampled(0.05)
    with load(tmp_path, body, **parameters) as plant:
        assert_same_response(identified, plant.sampled(0.05), count, 1e-3)
    assert len(identified.A) == order


def test_the_motion_from_a_start_that_is_not_at_rest_becomes_the_drift():
    with Dynamics.load(fmu("Lag", interfaces=("cs",)), {"x": 2}) as plant:
        linear = plant.sampled(0.1)
    assert (linear.C @ linear.drift).item() == pytest.approx(2 * np.exp(-0.1) - 2)


def test_what_a_black_box_cannot_do_is_explained(tmp_path):
    with load(tmp_path, TWO_BY_TWO, "black box") as box:
        with pytest.raises(InputError, match="period"):
            box.linearise()
        with pytest.raises(InputError, match="cannot be reached"):
            box.casadi  # noqa: B018
        with pytest.raises(InputError, match="cannot be reached"):
            box.derivative(0, [], [0, 0])
        with pytest.raises(SimulationError, match="outputs still move"):
            box.trim({"force": 1})


def test_a_response_that_is_not_linear_is_refused(tmp_path):
    body = """
  input Real u;
  output Real x(start = 0, fixed = true);
equation
  der(x) = u^3 - 20*x;
"""
    with (
        load(tmp_path, body, "black box") as box,
        pytest.raises(SimulationError, match="No linear model"),
    ):
        box.sampled(0.1)


def test_silence_at_first_is_not_taken_for_rest(tmp_path):
    body = """
  input Real u;
  Real filling(start = 0, fixed = true);
  output Real overflow = max(filling - 0.5, 0);
equation
  300*der(filling) = u - filling;
"""
    with load(tmp_path, body, "black box") as box:
        assert box.trim({"u": 1}, period=0.01)["overflow"] == pytest.approx(0.5, rel=1e-4)
