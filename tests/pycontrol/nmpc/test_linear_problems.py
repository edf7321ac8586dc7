"""On a linear plant, NMPC gives what the Riccati equation or a general solver gives."""

import numpy as np
import pytest
from scipy import optimize

import plantloop
from plantloop.control import LQR
from plantloop.fmu.modelica import ModelicaSource, build
from support.predictive import closed, loop
from support.regulators import A, B, gain, held

F, G = held(A, B)
FIRST = np.array([1, -0.5])
SOLVERS = pytest.mark.parametrize("solver", ["gauss-newton", "ipopt"])


def planned(cost, count, bounds=(None, None), loads=0.0, limit=None):
    """The inputs that minimise cost(states after each period, inputs), by SciPy."""

    def states(u):
        rows = [FIRST]
        for force in u + loads:
            rows.append(F @ rows[-1] + G[:, 0] * force)
        return np.array(rows[1:])

    found = optimize.minimize(
        lambda u: cost(states(u), u),
        np.zeros(count),
        method="SLSQP",
        jac="3-point",
        bounds=[bounds] * count,
        constraints=[{"type": "ineq", "fun": lambda u: limit(states(u))}] if limit else (),
        options={"ftol": 1e-13, "maxiter": 300},
    )
    assert found.success
    return found.x


def first_input(linear, **keys):
    return closed(linear, 0.1, 0.1, actuate="force", **keys)["plant.force"].iloc[0]


@SOLVERS
@pytest.mark.parametrize("horizon", [1, 37])
def test_without_bounds_it_is_the_lqr(linear, solver, horizon):
    keys = {"actuate": "force", "Q": [3, 1], "R": 0.2, "horizon": horizon, "solver": solver}
    frame = closed(linear, 0.1, 1, **keys)
    K, x, forces = gain(F, G, np.diag([3.0, 1]), 0.2), FIRST, []
    for _ in frame.index:
        forces.append(-(K @ x)[0])
        x = F @ x + G[:, 0] * forces[-1]
    np.testing.assert_allclose(frame["plant.force"], forces, atol=1e-5)


def test_it_tracks_as_the_lqr_does(linear):
    keys = {"actuate": "force", "track": {"position": 2}, "R": 0.1}
    lqr = plantloop.run(loop(linear, 0.1, 3, kind=LQR, **keys))
    np.testing.assert_allclose(
        closed(linear, 0.1, 3, **keys)["plant.force"], lqr["plant.force"], atol=1e-5
    )


@SOLVERS
def test_terminal_and_rate_weights_under_input_bounds(linear, solver):
    def cost(x, u):
        moves = np.diff(u, prepend=0)
        return (x[:-1] ** 2).sum() + 30 * x[-1, 0] ** 2 + 0.01 * u @ u + 2 * moves @ moves

    best = planned(cost, 12, (-0.3, 0.6))
    assert best.max() == pytest.approx(0.6) or best.min() == pytest.approx(-0.3)
    keys = {"R": 0.01, "rate": 2, "terminal": {"position": 30}, "bounds": {"force": [-0.3, 0.6]}}
    found = first_input(linear, horizon=12, solver=solver, **keys)
    assert found == pytest.approx(best[0], abs=2e-4)


@SOLVERS
def test_a_soft_bound_that_can_be_met_is_met(linear, solver):
    best = planned(lambda x, u: (x**2).sum() + u @ u, 10, limit=lambda x: x[:, 1] + 0.6)
    keys = {"horizon": 10, "terminal": 1, "bounds": {"x[2]": [-0.6, np.inf]}}
    assert first_input(linear, solver=solver, **keys) == pytest.approx(best[0], abs=2e-4)


def test_a_soft_bound_that_cannot_be_met_is_regained_at_full_force(linear):
    bounds = {"position": [-0.5, 0.5], "force": [-1, 1]}
    frame = closed(linear, 0.1, 3, actuate="force", bounds=bounds, R=100)
    assert frame["plant.force"].iloc[0] == pytest.approx(-1, abs=1e-4)
    assert frame["plant.position"].loc[0.5:].abs().max() < 0.5 + 1e-3


def notes(*given, **keys):
    result = plantloop.run(loop(*given, actuate="force", **keys))
    return result, " ".join(result.info.notes)


def test_a_note_tells_of_a_soft_bound_that_was_passed_and_not_of_one_that_was_kept(linear):
    bounds = {"position": [-2, 0.5], "x[2]": [-0.7, np.inf], "force": [-1, 1]}
    result, said = notes(linear, 0.1, 2, bounds=bounds, penalty=1e4)
    count = (result["plant.position"] > 0.501).sum()
    assert f"In {count} of 21 samples, position was above its soft bound, by up to 0.5" in said
    assert "position was below" not in said
    assert "soft bound" not in notes(linear, 0.1, 1, bounds={"x[2]": [-0.6, np.inf]})[1]


def test_failed_solves_at_a_tiny_set_point_ask_for_a_nominal_value(linear):
    said = notes(linear, 0.1, 0.1, track={"position": 1e-6}, iterations=1)[1]
    assert "give position a `nominal` value" in said


def test_a_note_tells_of_set_points_that_no_steady_state_has(linear):
    cart = {"model": linear, "parameters": {"A": [[0, 1], [0, 0]]}}
    said = notes(cart, 0.1, 0.3, track={"x[2]": 0.5})[1]
    assert "No steady state was found with x[2] = 0.5" in said
    assert "leave it out of 'Q'" in said
    assert "steady" not in notes(cart, 0.1, 0.3, track={"x[2]": 0.5}, Q={"x[2]": 1})[1]


@SOLVERS
def test_it_reads_set_points_and_loads_ahead(linear, solver):
    time = 0.1 * np.arange(9)
    table = {"time": time, "goal": np.sin(5 * time), "load": 3.0 * (time > 0.25)}

    def cost(x, u):  # at rest, the force is 2 position − load
        misses, efforts = x[:, 0] - table["goal"][1:], u - (2 * table["goal"] - table["load"])[:-1]
        return misses @ misses + 0.01 * efforts @ efforts

    keys = {"Q": {"position": 1}, "terminal": {"position": 1}, "R": 0.01, "horizon": 8}
    keys |= {"track": {"position": "table.goal"}, "preview": ["position", "load"]}
    found = first_input(
        linear, table=table, connect={"plant.load": "table.load"}, solver=solver, **keys
    )
    assert found == pytest.approx(planned(cost, 8, loads=table["load"][:-1])[0], abs=1e-3)


@pytest.mark.parametrize(
    ("keys", "offset"),
    [
        ({}, False),
        ({"feedforward": []}, True),
        ({"feedforward": [], "offset_free": True}, False),
        ({"feedforward": [], "measure": "position"}, False),
        ({"feedforward": [], "measure": "position", "offset_free": False}, True),
    ],
)
def test_a_load_leaves_no_offset_if_measured_or_estimated(linear, keys, offset):
    load = {"table": {"time": [0, 1], "load": [0, 1.5]}, "connect": {"plant.load": "table.load"}}
    frame = closed(linear, 0.2, 30, track={"position": 2}, horizon=5, **load, **keys)
    miss = abs(frame["plant.position"].iloc[-1] - 2)
    assert miss > 0.1 if offset else miss < 1e-4


def test_an_fmu_without_source_serves_through_its_derivatives(linear):
    fmu = build(ModelicaSource(linear)).fmu
    keys = {"horizon": 4, "bounds": {"force": [-0.2, 0.2]}}
    ours, theirs = (closed(model, 0.1, 0.3, actuate="force", **keys) for model in (linear, fmu))
    np.testing.assert_allclose(theirs["plant.force"], ours["plant.force"], atol=2e-4)


@pytest.mark.parametrize("most", [5e4, np.inf])
def test_watts_keep_a_room_at_the_edge_of_its_band(linear, most):
    """Only the effort costs, and one watt hardly moves the plant."""
    room = {"A": [[-1e-4, 0], [0, -1]], "b": [5e-7, 0], "first": [15, 0]}
    keys = {"Q": 0, "actuate": "force", "bounds": {"force": [0, most], "position": [20, 24]}}
    frame = closed({"model": linear, "parameters": room}, 600, 3000, **keys)
    np.testing.assert_allclose(frame["plant.position"].iloc[1:], 20, atol=1e-3)
    assert frame["plant.force"].iloc[-1] == pytest.approx(20 * 1e-4 / 5e-7, rel=1e-3)
