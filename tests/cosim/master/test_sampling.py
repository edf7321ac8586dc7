"""The rules of time, checked on strict FMUs against closed forms."""

import math

import numpy as np
import pytest

import plantloop
from plantloop.expressions import constant
from support.loops import Law, model, scenario, table

LOOP = {"control.y": "plant.y", "plant.u": "control.u"}


@pytest.mark.parametrize("fmi", [2, 3])
@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize(
    "keys", [{}, {"interface": "me", "tolerance": 1e-10}, {"solver": "rk4", "solver_step": 0.01}]
)
def test_a_sampled_loop_matches_the_exact_zero_order_hold_solution(fmi, every, keys):
    control = {"python": Law(lambda t, y: 1 - 2 * y), "period": 0.1 * every}
    components = {"plant": model("Lag", fmi, {"x": 2.0}, keys), "control": control}
    frame = plantloop.run(scenario(components, LOOP, stop=3)).frame
    x, decay, rows = 2.0, math.exp(-0.1), []
    for k in range(31):
        if k % every == 0:
            read, u = x, 1 - 2 * x
        rows.append((u, x, read, u))
        x = decay * x + (1 - decay) * u
    assert list(frame) == ["plant.u", "plant.y", "control.y", "control.u"]
    np.testing.assert_allclose(frame, rows, atol=1e-7)


@pytest.mark.parametrize("variable_step", [True, False])
@pytest.mark.parametrize(("step", "steps"), [("1/60", 60_000), ("2*pi/8", 4096), (0.1, 30)])
def test_time_does_not_drift_and_ends_exactly_at_stop(step, steps, variable_step):
    size = constant(str(step))
    plant = model("Lag", 2, variable_step=variable_step)
    result = plantloop.run(scenario({"plant": plant}, step=step, stop=steps * size))
    time = result.frame.index.to_numpy()
    assert len(time) == steps + 1 and time[-1] == steps * size
    np.testing.assert_allclose(time, np.arange(steps + 1) * size, rtol=1e-15)


def test_decimal_steps_give_decimal_times():
    result = plantloop.run(scenario({"plant": model("Lag")}, stop=0.7))
    assert result.frame.index.tolist() == [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]


def test_controllers_that_feed_each_other_run_in_order_within_the_instant():
    components = {
        "last": Law(lambda t, y: y + 1),
        "middle": {"use": "expression", "expression": "2 * first.u"},
        "first": Law(lambda t, y: t, inputs=()),
    }
    result = plantloop.run(scenario(components, {"last.y": "middle.output"}))
    np.testing.assert_allclose(result["last.u"], 2 * result["time"] + 1)


def test_outputs_with_feedthrough_reflect_the_step_that_led_there():
    components = {"plant": model("Gain", parameters={"k": 3}), "control": Law(lambda t, y: t)}
    result = plantloop.run(scenario(components, LOOP))
    np.testing.assert_allclose(result["plant.y"][1:], 3 * result["time"][:-1])


def test_a_slow_model_holds_its_inputs_and_outputs_over_its_period():
    components = {"plant": model("Gain", keys={"period": 0.3}), "ramp": table([0, 1], x=[0, 1])}
    result = plantloop.run(scenario(components, {"plant.u": "ramp.x"}))
    np.testing.assert_allclose(result["plant.y"], [0] * 6 + [0.3] * 3 + [0.6] * 2)


def test_a_controller_may_keep_y_as_its_state():
    class Difference(plantloop.Controller):
        inputs, outputs = ("y",), ("u",)

        def step(self, t, y, state):
            return y - (y if state is None else state), y

    components = {"ramp": table([0, 1], x=[0, 5]), "rate": Difference()}
    result = plantloop.run(scenario(components, {"rate.y": "ramp.x"}))
    np.testing.assert_allclose(result["rate.u"], [0] + [0.5] * 10)


@pytest.mark.parametrize(
    "answer",
    [[1.0, 2.0], (1, 2), np.array([1, 2]), np.array([2.0, 1.0])[::-1], [np.ones(1), 2.0]],
    ids=["list", "integers", "integer array", "reversed view", "mixed"],
)
def test_a_controller_may_answer_in_any_usual_form(answer):
    result = plantloop.run(scenario({"c": Law(lambda t, y: answer, (), ("a", "b"))}))
    assert result.frame.iloc[-1].tolist() == [1, 2]


def test_a_state_without_feedthrough_opens_a_cycle_of_blocks():
    class Delay(plantloop.Block):
        inputs, outputs = ("x",), ("previous",)

        def init(self):
            return [1.0]

        def step(self, t, y, state, weights):
            return state, y

    components = {"twice": Law(lambda t, y: 2 * y), "delay": Delay()}
    result = plantloop.run(
        scenario(components, {"twice.y": "delay.previous", "delay.x": "twice.u"})
    )
    np.testing.assert_array_equal(result["delay.previous"], 2.0 ** np.arange(11))


def test_tables_interpolate_hold_and_jump():
    components = {
        "linear": table([0, 0.5, 0.5, 1], x=[0, 1, 3, 3]),
        "held": table([0, 0.3, 1], "hold", x=[1, 2, 5]),
    }
    result = plantloop.run(scenario(components))
    np.testing.assert_allclose(result["linear.x"], [0, 0.2, 0.4, 0.6, 0.8] + [3] * 6)
    np.testing.assert_array_equal(result["held.x"], [1] * 3 + [2] * 7 + [5])


def test_stop_may_name_a_table():
    result = plantloop.run(scenario({"demand": table([0, 0.75], x=[0, 1])}, stop="demand"))
    assert result["time"].iloc[-1] == pytest.approx(0.7)


def test_any_variable_is_recorded_at_a_coarser_interval_while_metrics_see_every_step():
    components = {"plant": model("Lag"), "pulse": table([0, 0.1, 0.2, 1], x=[0, 9, 0, 0])}
    keys = {"record": ["plant.x", "plant.a"], "record_interval": 0.4}
    result = plantloop.run(
        scenario(components, {"plant.u": "pulse.x"}, metrics={"peak": "max(pulse.x)"}, **keys)
    )
    assert list(result.frame) == ["plant.x", "plant.a"]
    assert result.frame.index.tolist() == [0, 0.4, 0.8, 1]
    assert result.metrics == {"peak": 9}


def test_a_run_may_start_at_any_time():
    plant = model("Lag", parameters={"x": 1.0})
    result = plantloop.run(scenario({"plant": plant}, start=5, stop=6))
    np.testing.assert_allclose(result["plant.y"], np.exp(5 - result["time"]))


def test_many_rows_pass_through_the_board_unharmed():
    components = {"ramp": table([0, 1], x=[0, 2])}
    for isolate in (False, True):
        result = plantloop.run(scenario(components, step=1e-6), isolate=isolate)
        assert len(result.frame) == 1_000_001
        np.testing.assert_allclose(result["ramp.x"], 2 * result["time"], atol=1e-12)


def test_pacing_keeps_to_the_wall_clock_and_counts_overruns():
    import time

    slow = Law(lambda t, y: time.sleep(0.25 * (t == 0.5)) or 0.0, inputs=())
    began = time.perf_counter()
    result = plantloop.run(scenario({"slow": slow}), pace=2.0)
    assert time.perf_counter() - began >= 0.5
    assert "overruns in 10 steps, the worst by" in result.info.notes[-1]
