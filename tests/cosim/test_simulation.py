import numpy as np
import pytest

import plantloop
from support.loops import Law, model, scenario

WAYS = [{}, {"saves_state": False}, {"keys": {"interface": "me"}}]


class Summing(plantloop.Controller):
    """Changes its state in place, as users do."""

    inputs, outputs = ("y",), ("u",)

    def init(self, rng):
        return {"sum": 0.0, "rng": rng}

    def step(self, t, y, state):
        state["sum"] += 1 - y[0] + state["rng"].normal(0, 0.1)
        return 0.2 * state["sum"], state


def noisy_loop(**options):
    components = {
        "plant": model("Lag", 2, **options),
        "control": Summing(),
        "load": {"use": "random_steps", "hold": 0.2},
    }
    connect = {"control.y": {"from": "plant.y", "noise": 0.1, "delay": 0.2}, "plant.u": "control.u"}
    return scenario(components, connect, stop=2, changes=[{"at": 1.5, "set": {"plant.a": 4}}])


def finish(sim):
    sim.step(10**9)
    return sim.result().frame


@pytest.mark.parametrize("options", WAYS)
def test_stepping_and_reset_give_what_run_gives(options):
    expected = plantloop.run(noisy_loop(**options)).frame
    with plantloop.Simulation(noisy_loop(**options)) as sim:
        while not sim.finished:
            sim.step()
        assert sim.time == 2 and sim.result().frame.equals(expected)
        sim.reset()
        sim.set("plant.a", 9)
        sim.step(3)
        sim.reset()
        assert finish(sim).equals(expected)


@pytest.mark.parametrize("options", WAYS)
def test_a_snapshot_is_restored_repeatedly_and_in_any_order(options):
    with plantloop.Simulation(noisy_loop(**options)) as sim:
        sim.step(3)
        sim.set("plant.a", 2)
        early = sim.snapshot()
        sim.step(5)
        late = sim.snapshot()
        expected = finish(sim)
        sim.restore(early)
        sim.set("plant.a", 7)
        assert sim.time == 0.3 and not finish(sim).equals(expected)
        sim.reset()
        for _ in range(2):
            sim.restore(late)
            assert finish(sim).equals(expected)


@pytest.mark.parametrize("options", WAYS)
def test_reset_with_other_values_and_seed_equals_a_fresh_run(options):
    base, values = noisy_loop(**options), {"plant.x": 3, "plant.b": 2}
    with plantloop.Simulation(base) as sim:
        old = sim.snapshot()
        sim.reset(values, seed=5)
        assert finish(sim).equals(plantloop.run(base.override({**values, "seed": 5})).frame)
        with pytest.raises(plantloop.InputError, match="other values or seed"):
            sim.restore(old)
        sim.reset()
        assert finish(sim).equals(plantloop.run(base).frame)


@pytest.mark.parametrize("options", WAYS)
def test_closing_the_loop_from_outside_has_no_hidden_delay(options):
    plant = model("Lag", **options)
    components = {"plant": plant, "c": Law(lambda t, y: 1 - 2 * y)}
    expected = plantloop.run(scenario(components, {"c.y": "plant.y", "plant.u": "c.u"})).frame
    with plantloop.Simulation(scenario({"plant": plant})) as sim:
        while not sim.finished:
            sim.set("plant.u", 1 - 2 * sim.get("plant.y"))
            assert sim.get("plant.x") == sim.get("plant.y")
            sim.step()
        sim.set("plant.u", 1 - 2 * sim.get("plant.y"))
    assert sim.result().frame.equals(expected[["plant.u", "plant.y"]])


def test_arrays_texts_and_weights_are_set_and_read():
    components = {"a": model("Arrays"), "t": model("Types"), "pid": {"use": "pid", "kp": 2}}
    with plantloop.Simulation(scenario(components)) as sim:
        sim.set("a.u", [1, 2, 3])
        sim.set("a.k[3]", 10)
        sim.set("t.String_input", "hello")
        sim.set("t.Enumeration_input", "high")
        sim.set("pid.kp", 5)
        sim.set("pid.measurement", 1)
        assert sim.get("a.k").tolist() == [2, 2, 10]
        sim.step()
        assert sim.get("a.y").tolist() == [2, 4, 30] and sim.get("a.C").shape == (2, 3)
        assert (sim.get("t.String_output"), sim.get("t.Enumeration_output")) == ("hello", 3)
        assert (sim.get("pid.kp"), sim.get("pid.output")) == (5, -5)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("plant.u", 1.0, "driven by control.u"),
        ("plant.b", 1.0, "tunable"),
        ("plant.a", np.nan, "must be a number"),
        ("plant.a", [1, 2], "takes one value"),
        ("plnt.a", 1.0, "Did you mean 'plant'"),
    ],
)
def test_a_bad_set_is_refused(name, value, message):
    with (
        plantloop.Simulation(noisy_loop()) as sim,
        pytest.raises(plantloop.InputError, match=message),
    ):
        sim.set(name, value)


@pytest.mark.parametrize("fault", ["error", "fatal", "nan"])
def test_after_a_failure_the_rows_stay_and_reset_works(fault):
    with plantloop.Simulation(scenario({"plant": model("Faulty", fault=fault)})) as sim:
        with pytest.raises(plantloop.SimulationError, match="plant failed"):
            sim.step(10)
        with pytest.raises(plantloop.SimulationError, match="cannot go on"):
            sim.step()
        assert len(sim.result().frame) == 6
        sim.reset()
        sim.step(4)
        assert sim.time == 0.4


def test_it_refuses_to_step_past_the_end_or_once_closed():
    with plantloop.Simulation(scenario({"plant": model("Lag")})) as sim:
        sim.step(10)
        with pytest.raises(plantloop.SimulationError, match="It has ended, at t = 1"):
            sim.step()
        sim.reset()
    for call in (sim.step, sim.reset, sim.snapshot):
        with pytest.raises(plantloop.SimulationError, match="closed"):
            call()
