"""Hard plants with default settings, and what happens when a solve fails."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import plantloop
from plantloop.control import NMPC
from support.nonlinear import CART, FOUR_TANKS, REACTOR
from support.paths import ROOT
from support.plants import TANK, write_model
from support.predictive import closed, loop

UPRIGHT = {"phi": np.pi}


@pytest.fixture(scope="module")
def reactor(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("reactor"), REACTOR)


def test_the_manipulator_follows_its_path(tmp_path):
    report = tmp_path / "exact.html"
    metrics = plantloop.run(ROOT / "examples" / "manipulator" / "exact.toml", report=report).metrics
    assert "iterates at each instant" in report.read_text("utf-8")  # and is not differentiated
    assert metrics["mae_alpha"] < 5.8e-5
    assert metrics["mae_beta"] < 7.7e-5
    assert metrics["failed_solves"] == 0


@pytest.mark.parametrize("track", [UPRIGHT, {"y": 1}])
def test_a_pendulum_swings_up(track):
    frame = closed("Pendulum", 0.1, 7, track=track)
    assert abs(frame["plant.phi"].iloc[-1]) == pytest.approx(np.pi, abs=1e-2)
    assert frame["plant.phi"].min() < -0.5 < 0.5 < frame["plant.phi"].max()
    assert frame["plant.tau"].abs().max() <= 2


def test_both_solvers_find_the_same_swing():
    ours, ipopt = (
        closed("Pendulum", 0.1, 0.5, track=UPRIGHT, solver=solver, diagnostics=True)
        for solver in ("gauss-newton", "ipopt")
    )
    np.testing.assert_allclose(ours["control.solver.cost"], ipopt["control.solver.cost"], rtol=1e-3)


def test_a_motor_with_a_seventh_of_the_torque_swings_many_times():
    keys = {"track": UPRIGHT, "bounds": {"tau": [-0.7, 0.7]}, "horizon": 100}
    frame = closed("Pendulum", 0.1, 12, kind=NMPC, **keys)
    assert frame["plant.phi"].iloc[-1] == pytest.approx(np.pi, abs=1e-2)


def test_a_horizon_too_short_for_the_swing_is_noted():
    scenario = loop("Pendulum", 0.1, 3, track=UPRIGHT, bounds={"tau": [-0.7, 0.7]}, horizon=4)
    assert "lengthen 'horizon'" in " ".join(plantloop.run(scenario).info.notes)


def test_a_pole_swings_up_on_a_cart(tmp_path):
    frame = closed(write_model(tmp_path, CART), 0.1, 8, kind=NMPC, track={"angle": np.pi})
    np.testing.assert_allclose(frame[["plant.angle", "plant.x"]].iloc[-1], [np.pi, 0], atol=1e-2)


def test_four_tanks_reach_their_levels(tmp_path):
    frame = closed(write_model(tmp_path, FOUR_TANKS), 10, 600, track={"h[1]": 14, "h[2]": 11})
    np.testing.assert_allclose(frame[["plant.h[1]", "plant.h[2]"]].iloc[-1], [14, 11], atol=0.01)


@pytest.mark.parametrize(
    ("first", "goal"), [([0.877, 324.5], 350), ([1, 380], 350), ([0.877, 324.5], 385)]
)
def test_a_stiff_reactor_settles_also_after_it_ignites(reactor, first, goal):
    plant = {"model": reactor, "parameters": {"first": first}}
    frame = closed(plant, 0.05, 5, actuate="coolant", track={"T": goal})
    assert frame["plant.T"].iloc[-1] == pytest.approx(goal, abs=0.1)


def test_the_prediction_holds_through_ignition(reactor):
    def rates(_, x):
        rate = 7.2e10 * np.exp(-8750 / x[1]) * x[0]
        return [1 - x[0] - rate, 350 - x[1] + 209.2 * rate + 2.092 * (300 - x[1])]

    end = solve_ivp(rates, (0, 0.1), [1, 380], "Radau", rtol=1e-10, atol=1e-12).y[:, -1]
    keys = {"Q": 0, "terminal": {"T": 1}, "R": 1e-12, "bounds": {"coolant": [300, 300]}}
    plant = {"model": reactor, "parameters": {"first": [1, 380]}}
    frame = closed(plant, 0.05, 0.05, actuate="coolant", horizon=2, diagnostics=True, **keys)
    assert frame["control.solver.cost"].iloc[0] ** 0.5 == pytest.approx(end[1], rel=2e-3)


def test_the_filter_holds_a_reactor_that_differs_from_its_model(reactor):
    keys = {"actuate": "coolant", "track": {"T": 350}, "measure": "T", "noise": 0.2, "horizon": 10}
    scenario = loop(reactor, 0.05, 10, **keys)
    changed = scenario.override({"plant.k0": 8e10, "plant.heat": 200}, freeze=["control"])
    assert plantloop.run(changed)["plant.T"].iloc[-1] == pytest.approx(350, abs=0.01)


def test_solves_that_stop_early_are_counted_and_keep_the_bounds():
    result = plantloop.run(loop("Pendulum", 0.1, 1, track=UPRIGHT, iterations=1, diagnostics=True))
    failures = result["control.solver.failures"].iloc[-1]
    assert failures > 0
    assert f"In {failures:.0f} of 11 samples" in " ".join(result.info.notes)
    assert result["plant.tau"].abs().max() <= 2
    assert (result["control.solver.seconds"] > 0).all()


@pytest.mark.parametrize("solver", ["gauss-newton", "ipopt"])
def test_a_model_without_an_answer_leaves_the_last_plan_in_force(reactor, solver):
    """The controller is told of a feed so cold that its prediction overflows."""
    table = {"time": [0, 0.48, 0.63], "feed": [350, -1e300, 350]}
    keys = {"actuate": "coolant", "track": {"T": 350}, "feedforward": ["feed"], "solver": solver}
    sound = closed(reactor, 0.05, 1, **keys)
    misled = loop(reactor, 0.05, 1, table=table, connect={"control.feed": "table.feed"}, **keys)
    frame = plantloop.run(misled).frame
    assert frame["control.solver.failures"].iloc[-1] == 3
    np.testing.assert_allclose(frame["plant.coolant"], sound["plant.coolant"], atol=0.5)


def test_a_budget_limits_the_warm_solves():
    frame = closed("Pendulum", 0.1, 7, track=UPRIGHT, budget=2, diagnostics=True)
    assert frame["control.solver.iterations"].iloc[1:].max() == 2
    assert frame["plant.phi"].iloc[-1] == pytest.approx(np.pi, abs=1e-2)


def test_it_leaves_a_rest_where_the_cost_has_no_slope():
    frame = closed("Pendulum", 0.1, 0.5, track={"y": 1}, Q={"y": 1}, R=0.01, horizon=10)
    assert frame["plant.tau"].abs().max() == pytest.approx(2, abs=1e-3)


def test_it_fills_an_empty_tank_whose_slope_is_infinite(tmp_path):
    empty = TANK.replace("start = 1, fixed", "start = 0, fixed").replace("start = 0.5", "start = 0")
    frame = closed(write_model(tmp_path, empty), 0.5, 15, track={"outflow": 0.5})
    assert frame["plant.outflow"].iloc[-1] == pytest.approx(0.5, abs=1e-2)
