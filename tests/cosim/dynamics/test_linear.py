"""Linearisation against closed forms and SciPy."""

import shutil
import sys

import numpy as np
import pytest
from scipy.signal import cont2discrete

from plantloop.dynamics import Dynamics
from plantloop.dynamics.differences import difference_jacobian
from plantloop.fmu.errors import InputError, SimulationError
from support.fmus import fmu
from support.plants import PENDULUM, TANK, load, write_model

LEVELS = [("symbolic", 3), ("derivatives", 3), ("derivatives", 2)]


@pytest.fixture
def pendulum(tmp_path):
    with load(tmp_path, PENDULUM, start=0.7) as plant:
        yield plant


@pytest.mark.parametrize(("level", "fmi"), LEVELS)
def test_matrices_are_exact(tmp_path, level, fmi):
    with load(tmp_path, PENDULUM, level, fmi, start=0.7) as plant:
        linear = plant.linearise()
    row = [-9 * np.cos(0.7), -0.4]
    assert linear.states.elements == ("angle", "speed")
    assert linear.outputs.elements == ("angle", "acceleration")
    np.testing.assert_allclose(linear.A, [[0, 1], row], atol=1e-10)
    np.testing.assert_allclose(linear.B, [[0], [1]], atol=1e-10)
    np.testing.assert_allclose(linear.C, [[1, 0], row], atol=1e-10)
    np.testing.assert_allclose(linear.D, [[0], [1]], atol=1e-10)
    np.testing.assert_allclose(linear.drift, [0, -9 * np.sin(0.7)])


@pytest.mark.parametrize("fmi", [2, 3])
def test_a_strict_fmu_accepts_every_call(fmi):
    with Dynamics.load(fmu("Lag", fmi), {"a": 3, "b": 2}) as plant:
        assert plant.level == "derivatives"
        for t in (1.0, 0.5, -1.0):
            assert plant.derivative(t, [1], [5]) == pytest.approx([7])
        linear = plant.linearise(plant.trim({"y": 4}))
    assert linear.point["u"] == pytest.approx(6)
    assert [linear.A.item(), linear.B.item()] == pytest.approx([-3, 2], abs=1e-10)


@pytest.mark.parametrize("fmi", [2, 3])
def test_events_of_a_strict_fmu_leave_no_trace(fmi):
    with Dynamics.load(fmu("Ball", fmi)) as ball:
        for height in (1.0, -0.1, 0.5, -0.2, 2.0):
            assert ball.derivative(0, [height, -3], []) == pytest.approx([-3, -9.81])


def test_arrays_of_an_fmu_follow_its_structural_parameter():
    with Dynamics.load(fmu("Arrays"), {"n": 2}) as plant:
        assert plant.inputs.elements == ("u[1]", "u[2]")
        np.testing.assert_allclose(plant.linearise().B, np.eye(2), atol=1e-10)


@pytest.mark.parametrize("level", ["symbolic", "derivatives"])
def test_the_slope_at_a_switch_is_that_of_the_branch_in_force(tmp_path, level):
    body = """
  input Real u;
  Real x(start = 1e-9, fixed = true);
equation
  der(x) = if x > 0 then 1 - 2*x + u else 5*x;
"""
    with load(tmp_path, body, level) as plant:
        assert plant.linearise().A.item() == pytest.approx(-2, abs=1e-9)


def test_differences_cope_with_sharp_features_and_edges():
    def function(z):
        with np.errstate(invalid="ignore"):
            return np.array([np.tanh(1e4 * z[0]), 1e3 + z[1] + np.sqrt(z[1]) ** 4 + z[0]])

    slopes = difference_jacobian(function, np.array([1e-5, 0.0]), np.ones(2))
    np.testing.assert_allclose(slopes, [[1e4 / np.cosh(0.1) ** 2, 0], [1, 1]], rtol=1e-6)


def test_sampling_is_the_zero_order_hold_and_keeps_the_drift(pendulum):
    linear = pendulum.linearise()
    B = np.column_stack([linear.B, linear.drift])
    A, B, *_ = cont2discrete((linear.A, B, np.eye(2), np.zeros((2, 2))), 0.3)
    sampled = pendulum.sampled(0.3)
    assert (sampled.period, sampled.physical) == (0.3, True)
    np.testing.assert_allclose(np.column_stack([sampled.A, sampled.B, sampled.drift]), np.c_[A, B])
    with pytest.raises(InputError, match="already sampled"):
        sampled.discretise(0.1)
    with pytest.raises(InputError, match="positive"):
        linear.discretise(0)


def test_select_reorders_and_measures_states(pendulum):
    chosen = pendulum.linearise().select(outputs=["speed", "angle"], inputs=["torque"])
    assert chosen.outputs.elements == ("speed", "angle")
    assert chosen.C.tolist() == [[0, 1], [1, 0]]
    assert chosen.point.y.tolist() == [0, 0.7]
    with pytest.raises(InputError, match="Did you mean 'torque'"):
        chosen.select(inputs=["torqe"])


def test_python_control_gets_the_labels(pendulum, monkeypatch):
    pytest.importorskip("control")
    system = pendulum.sampled(0.1).to_control()
    assert (system.dt, system.input_labels, system.state_labels) == (
        0.1,
        ["torque"],
        ["angle", "speed"],
    )
    monkeypatch.setitem(sys.modules, "control", None)
    with pytest.raises(InputError, match="pip install"):
        pendulum.linearise().to_control()


def test_an_infinite_slope_is_reported(tmp_path):
    with (
        load(tmp_path, TANK, level="symbolic") as plant,
        pytest.raises(SimulationError, match=r"der\(level\) or its slope"),
    ):
        plant.linearise(plant.trim({"inflow": 0}))


def test_names_units_and_limits(tmp_path):
    with load(tmp_path, TANK) as plant, load(tmp_path, TANK, area=3) as other:
        signal = plant.signal("inflow")
        assert (signal.unit.name, signal.description, signal.start) == ("m3/s", "Flow in", 0.5)
        assert (plant.nominal("level"), plant.nominal("inflow")) == (2, 1)
        assert (plant.bounds("inflow"), plant.bounds("level")) == ((0, 2), (0, np.inf))
        assert dict(zip(other.parameters.elements, other.p0, strict=True)) == {"area": 3, "k": 0.5}
        assert plant.fingerprint != other.fingerprint
        assert plant.fingerprint == load(tmp_path, TANK, area=2).fingerprint
        with pytest.raises(InputError, match="Did you mean 'level'"):
            plant.nominal("levle")
        with pytest.raises(InputError, match="1 elements, but 2"):
            plant.derivative(0, [1, 2], [0])


def test_a_scenario_may_rename_the_variables(tmp_path):
    load(tmp_path, TANK).close()
    with Dynamics.load(tmp_path / "Plant.mo", names={"h": "level"}) as plant:
        assert (plant.level, plant.states.elements) == ("symbolic", ("h",))
        assert plant.trim({"h": 4})["inflow"] == pytest.approx(1)


@pytest.mark.skipif(not shutil.which("omc"), reason="OpenModelica is not on the PATH")
def test_openmodelica_gives_fresh_outputs_and_the_states_own_names(tmp_path):
    with Dynamics.load(write_model(tmp_path, PENDULUM), compiler="openmodelica") as source:
        assert source.level == "symbolic", source.limit
    with Dynamics.load(source.model.fmu.path) as plant:
        assert plant.states.elements == ("angle", "speed")
        assert sorted(plant.output(0, [0.5, 0], [0])) == pytest.approx([-9 * np.sin(0.5), 0.5])
