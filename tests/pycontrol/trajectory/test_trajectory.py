"""Open-loop optimal control, against closed forms."""

import numpy as np
import pytest

import plantloop
from plantloop import InputError, SimulationError
from plantloop.control import Trajectory, optimal_trajectory
from plantloop.fmu.modelica import ModelicaSource, build
from support.plants import write_model
from support.regulators import LINEAR

MOVE = {"actuate": "force", "end": {"position": 1, "x[2]": 0}, "intervals": 40, "starts": 1}


@pytest.fixture(scope="module")
def mass(tmp_path_factory):
    """A unit mass, at rest at zero."""
    model = write_model(tmp_path_factory.mktemp("mass"), LINEAR)
    return {"model": model, "parameters": {"A": [[0, 1], [0, 0]], "first": [0, 0]}}


def test_the_least_effort_is_a_ramp(mass):
    best = optimal_trajectory(mass, duration=1, **MOVE)
    middles = best.frame.index[:-1] + 1 / 80
    np.testing.assert_allclose(best.frame["force"].iloc[:-1], 6 - 12 * middles, atol=5e-3)
    assert best.cost == pytest.approx(12, rel=1e-3)
    assert max(best.mismatch["x[1]"], best.mismatch["x[2]"]) < 1e-5
    assert best.replay["plant.position"].iloc[-1] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("speed", "time"), [(np.inf, 2), (0.5, 2.5)])
def test_the_shortest_time(mass, speed, time):
    bounds = {"force": [-1, 1], "x[2]": [-speed, speed]}
    best = optimal_trajectory(mass, cost=1, duration=[0.1, 10], bounds=bounds, **MOVE)
    assert best.duration == pytest.approx(time, rel=1e-4)
    assert best.frame["force"].iloc[[0, -1]].tolist() == pytest.approx([1, -1], abs=1e-4)


def test_time_is_traded_for_effort(mass):
    """T + 12 / T³ is least at T⁴ = 36."""
    best = optimal_trajectory(mass, cost="force^2", end_cost="time", duration=[1, 9], **MOVE)
    assert best.duration == pytest.approx(36**0.25, rel=1e-3)


def test_the_least_fuel_coasts(mass):
    """Thrust for τ at both ends covers τ (3 − τ)."""
    keys = {"cost": "abs(force)", "duration": 3, "bounds": {"force": [-1, 1]}}
    assert optimal_trajectory(mass, **keys, **MOVE).cost == pytest.approx(3 - 5**0.5, rel=5e-3)


def test_an_fmu_without_source_serves(mass):
    fmu = {**mass, "model": build(ModelicaSource(mass["model"])).fmu}
    best = optimal_trajectory(fmu, duration=1, **{**MOVE, "intervals": 2})
    np.testing.assert_allclose(best.frame["force"].iloc[:2], [4, -4], atol=1e-4)


def test_a_pendulum_swings_up_on_the_compiled_model():
    best = optimal_trajectory("Pendulum", cost=1, duration=[1, 6], end={"phi": np.pi, "w": 0})
    assert best.frame["phi"].min() < -0.5
    assert best.frame["tau"].abs().max() <= 2
    assert best.replay["plant.phi"].iloc[-1] == pytest.approx(np.pi, abs=1e-2)
    assert 0 < best.mismatch["phi"] < 1e-2


def test_in_a_scenario_it_tells_how_far_a_changed_plant_strays(mass):
    keys = {"cost": 1, "duration": [0.1, 3], "bounds": {"force": [-1, 1]}, "end": MOVE["end"]}
    components = {"plant": mass, "plan": Trajectory(design_on="plant", actuate="force", **keys)}
    scenario = plantloop.Scenario(step=0.1, stop=2, components=components)
    assert plantloop.run(scenario)["plant.position"].iloc[-1] == pytest.approx(1, abs=1e-5)
    heavier = plantloop.run(scenario.override({"plant.b": [0, 0.5]}, freeze=["plan"]))
    assert "strayed furthest from it, by 0.5" in " ".join(heavier.info.notes)
    assert "past its end" not in " ".join(heavier.info.notes)
    longer = plantloop.Scenario(step=0.1, stop=3, components=components)
    assert "past its end" in " ".join(plantloop.run(longer).info.notes)


def test_wired_inputs_must_be_named(mass):
    table = {"table": {"time": [0, 1], "force": [0, 0], "load": [0, 0]}}
    components = {"plant": mass, "table": table, "plan": Trajectory(design_on="plant", duration=1)}
    connect = {"plant.force": "table.force", "plant.load": "table.load"}
    with pytest.raises(InputError, match="Name those to plan in 'actuate'"):
        plantloop.run(plantloop.Scenario(step=0.1, stop=1, components=components, connect=connect))


def test_an_end_out_of_reach_is_refused(mass):
    with pytest.raises(SimulationError, match="longer 'duration'"):
        optimal_trajectory(mass, duration=1, bounds={"force": [-1, 1]}, **MOVE)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"end": {"positon": 1}}, "'end'.*position"),
        ({"end": {"force": 1}}, "'end'"),
        ({"cost": "speed^2"}, "'cost'.*speed"),
        ({"cost": "x^2"}, "sum()"),
        ({"bounds": {"force": [1, -1]}}, "bounds"),
        ({"bounds": {"x[1]": [0.5, 2]}}, "starts at 0, outside"),
        ({"bounds": {"position": [-1, 0.5]}}, "'end' puts position outside"),
        ({"duration": [3, 1]}, "duration"),
        ({"duration": 0}, "duration"),
        ({"actuate": "thrust"}, "'actuate'"),
        ({"intervals": 10**6}, "intervals"),
    ],
)
def test_bad_keys_are_named(mass, keys, message):
    with pytest.raises(InputError, match=message):
        optimal_trajectory(mass, **{"duration": 1, **MOVE, **keys})
