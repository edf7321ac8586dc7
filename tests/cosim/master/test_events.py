"""Model Exchange, Event Mode and clocks."""

import numpy as np
import pytest

import plantloop
from support.loops import model, scenario, table

SOLVERS = [{"interface": "me", "tolerance": 1e-9}, {"solver": "rk4"}]
EVENT_HANDLERS = [(fmi, keys) for fmi in (2, 3) for keys in SOLVERS] + [(3, {"event_mode": True})]


def ball_height(time, g=9.81, e=0.7):
    fall = np.sqrt(2 / g)
    if time <= fall:
        return 1 - g * time**2 / 2
    time, speed = time - fall, e * g * fall
    while time > 2 * speed / g:
        time, speed = time - 2 * speed / g, e * speed
    return speed * time - g * time**2 / 2


@pytest.mark.parametrize(("fmi", "keys"), EVENT_HANDLERS)
def test_state_events_are_located(fmi, keys):
    result = plantloop.run(scenario({"ball": model("Ball", fmi, keys=keys)}, stop=2))
    np.testing.assert_allclose(
        result["ball.h"], [ball_height(t) for t in result["time"]], atol=1e-6
    )
    assert result["ball.bounces"].iloc[-1] == 4


@pytest.mark.parametrize(("fmi", "keys"), EVENT_HANDLERS)
def test_time_events_are_hit_on_and_between_instants(fmi, keys):
    result = plantloop.run(scenario({"stair": model("Stair", fmi, keys=keys)}))
    assert result["stair.count"].tolist() == [0, 0, 0, 1, 1, 2, 2, 2, 3, 3, 4]
    assert result["stair.area"].iloc[-1] == pytest.approx(1.5, abs=1e-7)


@pytest.mark.parametrize("keys", SOLVERS)
def test_step_events_are_handled(keys):
    result = plantloop.run(scenario({"saw": model("Sawtooth", keys=keys)}, stop=3.5))
    np.testing.assert_allclose(result["saw.y"], result["time"], atol=1e-8)
    assert result["saw.wraps"].iloc[-1] == 3


@pytest.mark.parametrize(("fmi", "keys"), [*EVENT_HANDLERS, (2, {}), (3, {})])
def test_a_model_may_end_the_run(fmi, keys):
    result = plantloop.run(scenario({"stair": model("Stair", fmi, {"last": 3}, keys)}))
    assert result["time"].iloc[-2:].tolist() == [0.7, 0.75]
    assert result["stair.count"].iloc[-1] == 3
    assert "stair asked to end the run at t = 0.75." in result.info.notes


@pytest.mark.parametrize("keys", [SOLVERS[0], {"solver": "rk4", "solver_step": 0.01}])
def test_tables_act_between_instants_on_model_exchange(keys):
    """A ramp, then a pulse that lies wholly inside one step."""
    source = table([0, 0.5, 0.5, 0.72, 0.72, 0.74, 0.74, 1], u=[0, 0.5, 0, 0, 50, 50, 0, 0])
    components = {"plant": model("Lag", parameters={"a": 0}, keys=keys), "source": source}
    result = plantloop.run(scenario(components, {"plant.u": "source.u"}))
    time = result["time"]
    exact = np.minimum(time, 0.5) ** 2 / 2 + (time > 0.73)
    np.testing.assert_allclose(result["plant.y"], exact, atol=1e-7)


def test_coupled_model_exchange_fmus_are_integrated_as_one():
    keys = SOLVERS[0]
    components = {
        "position": model("Lag", 2, {"a": 0, "x": 1}, keys),
        "spring": model("Gain", 3, {"k": -4}, keys),
        "speed": model("Lag", 3, {"a": 0}, keys),
    }
    connect = {"position.u": "speed.y", "spring.u": "position.y", "speed.u": "spring.y"}
    result = plantloop.run(scenario(components, connect, step=0.5, stop=10))
    np.testing.assert_allclose(result["position.y"], np.cos(2 * result["time"]), atol=1e-6)


def test_cvode_takes_a_stiff_model_and_rk4_says_that_it_cannot():
    def run(solver):
        plant = model("Lag", parameters={"a": 1e7, "b": 1e7, "u": 1}, keys={"solver": solver})
        return plantloop.run(scenario({"plant": plant}, stop=10))

    assert run("cvode")["plant.y"].iloc[-1] == pytest.approx(1)
    with pytest.raises(plantloop.RunFailed, match=r"plant failed at t = .*(infinite|NaN)"):
        run("rk4")


def test_an_event_that_never_settles_is_reported_as_chatter():
    stair = model("Stair", parameters={"chatter": True}, keys={"interface": "me"})
    with pytest.raises(plantloop.RunFailed, match=r"stair failed at t = 0.25: the model chatters"):
        plantloop.run(scenario({"stair": stair}))


@pytest.mark.parametrize("interface", ["cs", "me"])
def test_sliding_friction_is_reported_as_chatter(tmp_path, interface):
    (tmp_path / "Slider.mo").write_text(
        "model Slider output Real v(start=1, fixed=true); "
        "equation der(v) = if v > 0 then -2 else 2; end Slider;"
    )
    plant = {"model": tmp_path / "Slider.mo", "interface": interface}
    with pytest.raises(plantloop.RunFailed, match=r"plant failed .*t = 0.5.*chatter") as failure:
        plantloop.run(scenario({"plant": plant}), timeout=30)
    assert len(failure.value.result.frame) >= 5


@pytest.mark.parametrize("interface", ["cs", "me"])
@pytest.mark.parametrize("step", [0.05, 0.2])
def test_clocks_tick_at_their_own_times(interface, step):
    components = {
        "c": model("Clocked", keys={"interface": interface}),
        "source": table([0, 0.4, 0.401, 1], "hold", u=[1, 2, 2, 2], tick=[0, 1, 0, 0]),
    }
    connect = {"c.u": "source.u", "c.triggered": "source.tick"}
    result = plantloop.run(scenario(components, connect, step=step))
    last = result.frame.iloc[-1]
    counts = [last[f"c.{name}_count"] for name in ("periodic", "triggered", "countdown", "alarm")]
    assert counts == [11, 1, 10, 4]
    assert (last["c.sample"], last["c.alarm_time"]) == (2, 1.0)
    assert result["c.sample"].iloc[0] == 1
    assert result["c.alarm"].sum() == 4
