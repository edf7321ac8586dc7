"""Networks that are trained on inputs and outputs alone."""

import numpy as np
import pytest
from scipy import signal

import plantloop
from plantloop import InputError
from support.fmus import fmu
from support.plants import write_model
from support.regulators import LINEAR, A, B
from support.surrogates import PERIOD, scenario, trained

QUICK = {"steps": 100, "layers": [8], "run_length": 2000}


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    lag = fmu("Lag", 2, interfaces=("cs",), saves_state=False)
    keys = {"track": {"y": 0.6}, "bounds": {"u": [-1, 1]}, "R": 1e-3}
    return scenario(tmp_path_factory.mktemp("lag"), lag, QUICK, **keys)


def test_a_black_box_gives_its_closed_form_step_response(loop):
    network, _ = trained(loop)
    predicted = network.self_loop(network.at_rest([0], [0]), np.full((30, 1), 0.7))
    np.testing.assert_allclose(predicted.T[0], -0.7 * np.expm1(-PERIOD * np.arange(31)), atol=2e-3)
    with pytest.raises(InputError, match="Use step or self_loop"):
        network.at(0.05, network.at_rest([0], [0]), [0])


def test_nmpc_takes_a_black_box_to_its_set_point_at_full_power(loop):
    trained(loop)
    frame = plantloop.run(loop).frame
    np.testing.assert_allclose(frame["control.u"].iloc[:8], 1, atol=1e-3)  # 0.6 takes 0.92 s
    np.testing.assert_allclose(frame["plant.y"].iloc[15:], 0.6, atol=2e-3)
    assert frame["control.solver.failures"].iloc[-1] == 0


def test_a_history_stands_in_for_the_states(tmp_path):
    model, keys = write_model(tmp_path, LINEAR), {"actuate": ["force"], "Q": {"position": 1}}
    hidden = scenario(tmp_path, model, {**QUICK, "history": 2}, bounds={"force": [-1, 1]}, **keys)
    network, _ = trained(hidden.override({"plant.first": [0, 0]}))
    assert network.predicted == ("position", "acceleration")
    force = np.sign(np.sin(np.arange(40) / 4))
    _, position, _ = signal.lsim((A, B, [[1, 0]], 0), force, PERIOD * np.arange(40), interp=False)
    predicted = network.self_loop(network.at_rest([0, 0], [0, 0]), np.outer(force, [1, 0]))
    np.testing.assert_allclose(predicted[:-1, 0], position, atol=0.01)


def test_an_unstable_plant_needs_a_box_and_is_learned_within_it(loop, tmp_path, monkeypatch):
    monkeypatch.setattr("plantloop.control.pinn.histories._SAMPLES", 2000)
    values = {"plant.a": -1, "control.pinn.run_length": 200}
    unstable = loop.replace(folder=tmp_path).override(values)
    with pytest.raises(InputError, match=r"y runs away.*pinn\.box"):
        trained(unstable)
    network, _ = trained(unstable.override({"control.pinn.box": {"y": [-2, 2]}}))
    predicted = network.self_loop(network.at_rest([0], [0]), np.full((10, 1), 0.5))
    np.testing.assert_allclose(predicted.T[0], 0.5 * np.expm1(PERIOD * np.arange(11)), atol=5e-3)
