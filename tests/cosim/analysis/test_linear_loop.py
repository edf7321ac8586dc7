import pickle
import shutil

import casadi
import control
import numpy as np
import pytest
from scipy import linalg

import plantloop
from plantloop.analysis import linear_loop
from plantloop.dynamics import Dynamics
from plantloop.system import resolve
from support.loops import Law, model, scenario, table
from support.paths import ROOT

MOTOR = """model Motor
  parameter Real friction = 0.5;
  parameter Real spring = 0;
  input Real force(start=0);
  output Real position(start=0.1, fixed=true);
  output Real speed(start=0, fixed=true);
equation
  der(position) = speed;
  der(speed) = force - friction*speed - spring*position;
end Motor;"""


@pytest.fixture(scope="module")
def motor(tmp_path_factory):
    path = tmp_path_factory.mktemp("motor") / "Motor.mo"
    path.write_text(MOTOR)
    return lambda **parameters: {"model": path, "parameters": parameters, "tolerance": 1e-10}


def analysed(*arguments, **keys):
    with resolve(scenario(*arguments, **keys)) as system:
        return linear_loop(system)


def pid(measure="plant.y", actuate="plant.u", **keys):
    return {"use": "pid", "measure": measure, **({"actuate": actuate} if actuate else {}), **keys}


def same_poles(found, expected, tolerance=1e-6):
    """Poles at the origin only say how a delay is stored."""
    found, expected = (np.asarray(z)[abs(np.asarray(z)) > 1e-4] for z in (found, expected))
    np.testing.assert_allclose(np.poly(found), np.poly(expected), atol=tolerance)


def same_as_python_control(loop, L):
    (cut,) = loop.cuts
    np.testing.assert_allclose(cut.response, L(np.exp(1j * cut.frequency * L.dt)), 1e-4, 1e-8)
    same_poles(loop.poles, control.feedback(L).poles())
    same_poles(loop.open_loop_poles, L.poles())
    _, phases, _, _, crossovers, _ = control.stability_margins(
        control.frd(L, np.geomspace(1e-2, 0.999 * np.pi / L.dt, 3000)), returnall=True
    )
    worst = np.argmin(abs(phases))
    assert (cut.phase_margin, cut.crossover) == pytest.approx(
        (phases[worst], crossovers[worst]), 1e-3
    )
    for factor in {cut.gain_margin_up, cut.gain_margin_down} - {0, np.inf}:
        assert abs(control.feedback(factor * L).poles()).max() == pytest.approx(1, abs=1e-6)
    inside = np.geomspace(max(cut.gain_margin_down, 1e-3), min(cut.gain_margin_up, 1e3), 12)[1:-1]
    assert all(abs(control.feedback(factor * L).poles()).max() < 1 for factor in inside)


def test_a_proportional_loop_has_the_closed_form_and_no_idle_integral():
    loop = analysed({"plant": model("Lag"), "control": pid(kp=3.0, setpoint=1.0, period=0.2)})
    a = np.exp(-0.2)
    assert loop.period == pytest.approx(0.2)
    np.testing.assert_allclose(loop.poles, [a - 3 * (1 - a)])
    np.testing.assert_allclose(loop.open_loop_poles, [a])
    assert loop.cuts[0].signal == "plant.u"
    assert loop.cuts[0].gain_margin_up == pytest.approx((1 + a) / (3 * (1 - a)))
    assert "plant.x = 0.75" in loop.notes[0]


def test_an_unstable_plant_has_a_downward_margin():
    loop = analysed({"plant": model("Lag", parameters={"a": -1.0}), "control": pid(kp=4.0)})
    assert loop.cuts[0].gain_margin_down == pytest.approx(0.25, 1e-6)


def test_a_controller_reads_feedthrough_of_the_step_before():
    loop = analysed({"plant": model("Gain"), "control": pid(kp=0.4)})
    same_poles(loop.poles, [-0.4])
    assert loop.cuts[0].gain_margin_up == pytest.approx(2.5)


@pytest.mark.parametrize("side", ["plant.force", "control.measurement"])
def test_a_pid_with_gain_and_delay_agrees_with_python_control(motor, side):
    source = {"plant.force": "control.output", "control.measurement": "plant.position"}
    loop = analysed(
        {
            "plant": motor(),
            "control": pid(None, None, kp=1.0, ki=0.2, kd=1.0, filter_time=0.05, period=0.1),
        },
        {**source, side: {"from": source[side], "gain": 1.5, "delay": 0.2}},
        step=0.05,
    )
    z = control.tf([1, 0], [1], 0.1)
    law = 1.0 + 0.02 / (z - 1) + (z - 1) / (0.15 * z - 0.05)
    same_as_python_control(loop, 1.5 * law * control.tf([1], [1, 0.5, 0]).sample(0.1) / z**2)


def test_an_lqr_on_an_undamped_chain_agrees_with_python_control():
    keys = {"use": "lqr", "design_on": "plant", "actuate": ["u"], "period": 0.8}
    loop = analysed({"plant": {"model": "SwingChain"}, "control": keys}, stop=8.0)
    with Dynamics.load("SwingChain") as dynamics:
        plant = dynamics.sampled(0.8).select(inputs=["u"])
    K, *_ = control.dlqr(plant.A, plant.B, np.eye(20), 1)
    same_poles(loop.open_loop_poles, np.linalg.eigvals(plant.A))
    same_as_python_control(loop, control.ss(plant.A, plant.B, K, 0, 0.8))


def test_an_lqg_has_the_poles_of_its_regulator_and_its_filter(motor):
    keys = {"use": "lqg", "design_on": "plant", "measure": "position"}
    loop = analysed({"plant": motor(), "control": {**keys, "noise": 0.01, "disturbance": 1.0}})
    plant = control.ss([[0, 1], [0, -0.5]], [[0], [1]], [[1, 0]], 0).sample(0.1)
    *_, regulator = control.dlqr(plant, np.eye(2), 1)
    *_, estimator = control.dlqe(plant.A, plant.B, plant.C, 1, 1e-4)
    same_poles(loop.poles, [*regulator, *estimator])


def cascade(motor, gain=1.0, delay=0.0):
    components = {
        "plant": motor(),
        "outer": pid("plant.position", None, kp=1.5, period=0.3),
        "inner": pid("plant.speed", None, setpoint="outer.output", kp=4.0, period=0.1),
    }
    connect = {"plant.force": {"from": "inner.output", "gain": gain, "delay": delay}}
    return scenario(components, connect, step=0.05, stop=6.0)


@pytest.mark.parametrize("delay", [0.0, 0.05, 0.15])
def test_the_poles_of_two_periods_and_a_part_delay_predict_the_run(motor, delay):
    result = plantloop.run(cascade(motor, delay=delay))
    assert result.loop.period == pytest.approx(0.3)
    samples = result["plant.position"].to_numpy()[::6]
    # Cayley-Hamilton: the characteristic polynomial annihilates every free response.
    left = np.convolve(samples, np.poly(result.loop.poles).real, "valid")
    assert abs(left).max() < 1e-7 < 1e-2 < abs(samples).max()


def test_the_gain_margin_of_two_periods_is_where_the_loop_turns_unstable(motor):
    margin = plantloop.run(cascade(motor)).loop.cuts[0].gain_margin_up
    below, above = (plantloop.run(cascade(motor, k * margin)).loop for k in (0.95, 1.05))
    assert abs(below.poles).max() < 1 < abs(above.poles).max()


def test_each_input_is_cut_with_the_others_closed(motor):
    components = {
        "one": model("Lag"),
        "two": model("Lag", parameters={"a": 2.0}),
        "first": pid("two.y", "one.u", kp=2.0),
        "second": pid("one.y", "two.u", kp=-3.0, ki=-1.0),
    }
    loop = analysed(components)
    one, two = (control.tf([1], [1, a]).sample(0.1) for a in (1, 2))
    L = 2 * one * two * (3 + control.tf([0.1], [1, -1], 0.1))
    assert [cut.signal for cut in loop.cuts] == ["one.u", "two.u"]
    for cut in loop.cuts:
        np.testing.assert_allclose(cut.response, L(np.exp(0.1j * cut.frequency)), 1e-5)


def test_models_that_feed_each_other_are_joined():
    components = {"valve": model("Lag", parameters={"a": 5.0}), "plant": model("Lag")}
    loop = analysed(
        {**components, "control": pid(actuate="valve.u", kp=30.0)}, {"plant.u": "valve.y"}
    )
    same_as_python_control(loop, 30 * control.tf([1], [1, 6, 5]).sample(0.1))


def test_a_nonlinear_plant_is_taken_at_the_last_set_point_whatever_the_limits():
    components = {
        "plant": {"model": "Tank"},
        "wanted": table([0, 1], level=[1.0, 4.0]),
        "control": pid("plant.level", None, setpoint="wanted.level", kp=1, ki=0.1, bounds=[0, 0.1]),
        "slow": {"use": "rate_limit", "input": "control.output", "rate": 1e-3},
    }
    loop = analysed(components, {"plant.inflow": "slow.output"})
    tank = control.tf([1], [1, 0.1 / (2 * np.sqrt(4))]).sample(0.1)
    same_as_python_control(loop, tank * (1 + control.tf([0.01], [1, -1], 0.1)))
    assert "plant.level = 4," in loop.notes[0]
    assert "bounds of control" in loop.notes[1]


def test_an_angle_that_keeps_growing_does_not_spoil_the_steady_state(motor):
    law = pid("plant.speed", "plant.force", setpoint=2.0, kp=1.0, ki=1.0)
    loop = analysed({"plant": motor(), "control": law})
    assert "plant.speed = 2," in loop.notes[0]
    assert abs(loop.poles).max() == pytest.approx(1, abs=1e-9)


def test_separate_loops_are_shown_at_the_longest_period():
    components = {"plant": model("Lag"), "control": pid(kp=1.0), "other": model("Lag")}
    loop = analysed({**components, "slow": pid("other.y", "other.u", kp=1.0, period=0.2)})
    same_poles(loop.poles, [(2 * np.exp(-0.1) - 1) ** 2, 2 * np.exp(-0.2) - 1])


def test_open_loops_and_python_controllers_give_nothing():
    wires = {"control.y": "plant.y", "plant.u": "control.u"}
    assert analysed({"plant": model("Lag"), "control": Law(lambda t, y: -y)}, wires) is None
    assert analysed({"plant": model("Lag"), "u": {"use": "step", "actuate": "plant.u"}}) is None


class Iterating(plantloop.Block):
    inputs, outputs = ("y",), ("u",)

    def step(self, t, y, state, weights):
        return -y, state, casadi.fabs(y) > 1e9


@pytest.mark.parametrize(
    ("plant", "law", "delay", "why"),
    [
        ({"interfaces": ("cs",)}, None, 0, "no Model Exchange"),
        ({}, Iterating(), 0, "iterates"),
        ({}, None, 50.0, "the limit is 300"),
    ],
)
def test_what_cannot_be_analysed_still_runs_and_says_why(tmp_path, plant, law, delay, why):
    block = law or {"use": "expression", "expression": "-plant.y"}
    wires = {"plant.u": {"from": "control.u" if law else "control.output", "delay": delay}}
    wires |= {"control.y": "plant.y"} if law else {}
    given = scenario({"plant": model("Lag", **plant), "control": block}, wires, stop=60.0)
    result = plantloop.run(given, report=tmp_path / "r.html")
    assert result.info.failure is None
    assert why in result.loop.notes[0]
    assert why in (tmp_path / "r.html").read_text()


def test_a_result_is_analysed_when_asked_even_after_pickling(tmp_path):
    class Local(plantloop.Block):
        inputs, outputs = ("y",), ("u",)

        def step(self, t, y, state, weights):
            return -y, state

    wires = {"control.y": "plant.y", "plant.u": "control.u"}
    for given in (
        scenario({"plant": model("Lag"), "control": pid(kp=1.0)}),
        scenario({"plant": model("Lag"), "control": Local()}, wires),
    ):
        with plantloop.Simulation(given) as simulation:
            simulation.step(3)
            stepped = simulation.result()
        for result in (plantloop.run(given), stepped):
            assert "loop" not in vars(result)
            copy = pickle.loads(pickle.dumps(result))
            same_poles(copy.loop.poles, [2 * linalg.expm([[-0.1]]).item() - 1])
    copy.report(tmp_path / "r.html")
    assert 'data-verdict="stable"' in (tmp_path / "r.html").read_text()


def test_a_model_edited_since_the_run_is_not_passed_off_as_the_one_that_ran(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "quickstart", tmp_path / "quickstart")
    result = plantloop.run(folder / "scenario.toml")
    (folder / "Room.mo").write_text((folder / "Room.mo").read_text().replace("= 80", "= 90"))
    assert "changed since the run" in result.loop.notes[0]
