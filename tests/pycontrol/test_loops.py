"""The recipes in closed loop, against answers worked out by hand."""

import math

import numpy as np
import pytest

import plantloop
from plantloop.control import LQG, LQR, PID
from support.plants import PENDULUM, TANK, load, write_model
from support.regulators import LINEAR, A, B, gain, held
from support.scenarios import TANK_SCENARIO

MASS = {"A": [[0, 1], [0, 0]], "first": [0, 0]}
STORE = """
  parameter Real area = 1;
  input Real inflow, outflow;
  output Real level(start = 1, fixed = true);
equation
  area*der(level) = inflow - outflow;
"""


@pytest.fixture
def scenario(tmp_path):
    def make(components, body=LINEAR, parameters=None, model=None, **keys):
        plant = {"model": model or write_model(tmp_path, body), "parameters": parameters or {}}
        components = {"plant": plant | {"tolerance": 1e-9}, **components}
        return plantloop.Scenario(components=components, **{"step": 0.1, "stop": 30, **keys})

    return make


def frame_of(scenario):
    return plantloop.run(scenario).frame


def test_a_tank_under_a_demand(tmp_path):
    write_model(tmp_path, STORE, "Tank")
    (tmp_path / "demand.csv").write_text("time,flow\n0,0.3\n20,0.3\n")
    (tmp_path / "tank.toml").write_text(TANK_SCENARIO)
    result = plantloop.run(tmp_path / "tank.toml")
    K = gain(*held([[0]], [[0.5]]), np.eye(1), 0.1).item()
    assert result.frame["control.inflow"].iloc[0] == pytest.approx(-K)
    assert result.frame["plant.level"].iloc[-1] == pytest.approx(-0.3 / K)
    assert result.metrics["worst"] == pytest.approx(1)


@pytest.mark.parametrize("kind", [LQR, LQG])
def test_the_loop_is_the_exact_zero_order_hold_solution(scenario, kind):
    # Without noise or load, the filter's estimate is the state.
    control = kind(design_on="plant", actuate="force", R=0.1, period=0.1)
    frame = frame_of(scenario({"control": control}, step=0.025, stop=5))
    K, (Ah, Bh) = gain(*held(A, B), np.eye(2), 0.1), held(A, B, 0.025)
    x, expected = np.array([1, -0.5]), []
    for k in range(len(frame)):
        if k % 4 == 0:
            u = -K @ x
        expected.append([x[0], u[0]])
        x = Ah @ x + Bh @ u
    np.testing.assert_allclose(frame[["plant.position", "control.force"]], expected, atol=1e-5)


@pytest.mark.parametrize("kind", [LQR, LQG])
def test_integral_action_meets_a_moving_set_point_under_load(scenario, kind):
    components = {
        "goal": {"use": "step", "at": 15, "before": 100, "after": 200, "unit": "cm"},
        "load": {"use": "step", "at": 3, "after": -1.5, "actuate": "plant.load"},
        "control": kind(
            design_on="plant",
            actuate="force",
            R=0.1,
            track={"position": "goal.output"},
            integral=3,
        ),
    }
    position = frame_of(scenario(components))["plant.position"]
    np.testing.assert_allclose([position[14.9], position[30]], [1, 2], atol=1e-4)


def test_the_integral_of_an_lqr_does_not_wind_up(scenario):
    control = LQR(
        design_on="plant", R=0.1, track={"level": 9}, integral=True, bounds={"inflow": [0, 1]}
    )
    changes = [{"at": 100, "set": {"control.track.level": 3}}]
    tank = TANK.replace(", max = 2", "")
    frame = frame_of(scenario({"control": control}, tank, stop=130, changes=changes))
    assert (frame["control.inflow"].loc[:99.9] == 1).all()
    assert frame["control.inflow"][100] < 1
    assert frame["control.level"][130] == pytest.approx(3, abs=1e-6)


def test_an_inverted_pendulum_stays_up_from_its_angle_alone(scenario):
    control = LQG(design_on="plant", measure="angle", period=0.02)
    made = scenario(
        {"control": control},
        PENDULUM,
        {"start": math.pi - 0.2},
        step=0.02,
        stop=8,
        connect={"control.angle": {"from": "plant.angle", "noise": 1e-3}},
    )
    assert np.abs(frame_of(made)["plant.angle"].loc[5:] - math.pi).max() < 0.01


@pytest.mark.parametrize(
    ("body", "parameters", "keys", "output", "goal"),
    [
        (LINEAR, {}, {}, "position", 0),
        (LINEAR, {}, {"track": {"position": 2}}, "position", 2),
        (LINEAR, {"A": [[0, 1], [0, 0]]}, {}, "position", 0),
        (LINEAR, {"A": [[0, 1], [1, 0]]}, {"track": {"position": 2}}, "position", 2),
        (TANK, {}, {"track": {"outflow": 0.8}, "integral": True}, "outflow", 0.8),
    ],
)
def test_lqg_controls_a_black_box(scenario, tmp_path, body, parameters, keys, output, goal):
    load(tmp_path, body, "black box").close()
    actuate = "force" if body is LINEAR else "inflow"
    control = LQG(design_on="plant", actuate=actuate, Q={output: 1}, R=0.01, **keys)
    frame = frame_of(scenario({"control": control}, None, parameters, tmp_path / "Plant.fmu"))
    np.testing.assert_allclose(frame[f"plant.{output}"].loc[20:], goal, atol=2e-3)


def test_a_cascade_with_feedforward_and_a_gain_schedule_needs_no_code(scenario):
    components = {
        "inner": PID(
            measure="plant.x[2]",
            setpoint="outer.output",
            kp="schedule.output",
            feedforward="cancel.output",
            bounds=[-3, 3],
            actuate="plant.force",
        ),
        "outer": PID(measure="plant.position", setpoint="ramp.output", kp=1),
        "schedule": {"use": "lookup", "input": "plant.x[1]", "points": [0, 2], "values": [3, 6]},
        "ramp": {"use": "rate_limit", "input": "goal.output", "rate": 0.5},
        "goal": {"use": "step", "at": 1, "after": 2},
        "load": {"use": "random_steps", "hold": 2, "actuate": "plant.load"},
        "cancel": {"use": "expression", "expression": "-load.output"},
    }
    frame = frame_of(scenario(components, parameters=MASS))
    (Ad, Bd), x, expected = held(MASS["A"], B), np.zeros(2), []
    for k, pull in enumerate(frame["load.output"]):
        expected.append(x[0])
        ramp = np.clip(0.05 * (k - 9), 0, 2)
        force = np.interp(x[0], [0, 2], [3, 6]) * (ramp - x[0] - x[1]) - pull
        x = Ad @ x + Bd[:, 0] * (np.clip(force, -3, 3) + pull)
    np.testing.assert_allclose(frame["plant.position"], expected, atol=1e-5)
    assert frame["load.output"].nunique() == 16
    assert expected[-1] == pytest.approx(2)


def test_a_pid_is_wired_by_connect_and_tuned_while_it_runs(scenario):
    components = {
        "control": {"use": "pid", "kp": 2, "kd": 1},
        "smooth": {"use": "filter", "time_constant": 0.02},
    }
    connect = {
        "smooth.input": "plant.position",
        "control.measurement": "smooth.output",
        "plant.force": "control.output",
    }
    with plantloop.Simulation(scenario(components, connect=connect, step=0.01, stop=80)) as sim:
        sim.set("control.setpoint", 1)
        sim.step(3000)
        assert sim.get("plant.position") == pytest.approx(0.5, abs=1e-6)
        sim.set("control.ki", 1)
        sim.step(4900)
        assert sim.get("plant.position") == pytest.approx(1, abs=1e-4)


def test_a_regulator_can_drive_through_a_rate_limit(scenario):
    components = {
        "control": LQR(design_on="plant", actuate="force"),
        "drive": {"use": "rate_limit", "input": "control.force", "rate": 0.5, "initial": 0},
    }
    frame = frame_of(scenario(components, connect={"plant.force": "drive.output"}))
    assert frame["plant.force"].diff().abs().max() == pytest.approx(0.05)
    assert abs(frame["plant.position"][30]) < 1e-3
