"""Networks that are trained on a plant's equations."""

import os
import signal
import sys

import casadi
import numpy as np
import pandas
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import plantloop
from plantloop import InputError
from plantloop.control import train
from plantloop.control.pinn.predictor import learned_predictor
from plantloop.control.pinn.residual import Residual
from plantloop.dynamics import Dynamics
from plantloop.fmu.modelica import ModelicaSource, build
from support.plants import TANK, write_model
from support.regulators import LINEAR
from support.surrogates import PERIOD, pendulum, scenario, trained

POINTS = np.random.default_rng(1).uniform([-2, -4, -10], [2, 4, 10], (300, 3))


def swing(x, torque, t=PERIOD, damping=0.4):
    def rates(_, x):
        return [x[1], torque - 9 * np.sin(x[0]) - damping * x[1]]

    return solve_ivp(rates, (0, t), x, rtol=1e-9, atol=1e-9).y[:, -1]


def mean_errors(predicted, **options):
    return abs(predicted - [swing(v[:2], v[2], **options) for v in POINTS]).mean(axis=0)


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    return pendulum(tmp_path_factory.mktemp("pendulum"))


@pytest.fixture(scope="module")
def network(loop):
    return trained(loop)[0]


def test_one_step_follows_scipy_as_closely_as_reported(loop, network):
    errors, learned = mean_errors(network.step(POINTS[:, :2], POINTS[:, 2:])), trained(loop)[1]
    assert (errors < [1e-3, 1e-2]).all()
    reported = [learned.figures[f"One-step error, mean: {name}"] for name in ("angle", "speed")]
    np.testing.assert_allclose(reported, errors, rtol=0.4)
    assert not learned.notes


def test_it_predicts_within_the_period_and_starts_exactly(network):
    x, u = POINTS[:, :2], POINTS[:, 2:]
    np.testing.assert_allclose(network.at(0, x, u), x, atol=1e-12)
    np.testing.assert_allclose(network.at(PERIOD, x, u), network.step(x, u), atol=1e-12)
    assert (mean_errors(network.at(0.04, x, u), t=0.04) < [1e-3, 1e-2]).all()
    with pytest.raises(InputError, match=r"from 0 to 0\.1 s"):
        network.at(0.2, x, u)
    with pytest.raises(InputError, match="one for each of torque"):
        network.step(x, x)


def test_the_controller_gets_the_same_network_and_its_slopes(loop, network):
    x, u = casadi.MX.sym("x", 2), casadi.MX.sym("u")
    following = network.function()(x, u)
    slopes = [casadi.jacobian(following, each) for each in (x, u)]
    wanted = casadi.Function("wanted", [x, u], [following, *slopes])([0.3, -1], 2)
    np.testing.assert_allclose(wanted[0].full().ravel(), network.step([0.3, -1], 2), atol=1e-12)
    with Dynamics.load(loop.folder / "Plant.mo") as plant:
        predictor = learned_predictor(trained(loop)[1], plant)
    found = predictor.linearised(0, [0.3, -1], 2, predictor.weights)
    for one, other in zip(found, wanted, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-12)


def test_the_loop_reaches_its_set_point_without_torch(loop, network, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = plantloop.run(loop)
    last = result.frame.iloc[-1]
    assert last["plant.angle"] == pytest.approx(0.8, abs=5e-3)
    assert last["control.torque"] == pytest.approx(9 * np.sin(0.8), abs=0.05)
    assert (last["control.solver.failures"], last["control.outside"]) == (0, 0)


def test_leaving_the_box_is_counted_and_told(loop, network):
    result = plantloop.run(loop.override({"plant.start": 2.6}, freeze=["control"]))
    frame = result.frame
    outside = frame["plant.angle"].abs() > 2.02
    assert frame["control.outside"].iloc[-1] >= outside.sum() > 0
    assert any("outside the box" in note for note in result.info.notes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"plant.damping": 1}, "another plant.*--freeze control"),
        ({"control.period": 0.2}, r"period of 0\.1 s, not 0\.2 s"),
        ({"control.pinn.layers": [8]}, r"pinn\.layers = \[16, 16\]"),
        ({"control.pinn.box.angle": [-3, 3]}, r"pinn\.box"),
        ({"control.weights": "other.safetensors"}, "not trained yet"),
    ],
)
def test_weights_for_something_else_are_refused(loop, network, change, message):
    with pytest.raises(InputError, match=message):
        plantloop.run(loop.override(change))


def test_a_seed_gives_the_same_bits_even_after_an_interruption(tmp_path, monkeypatch):
    short, loss = pendulum(tmp_path, steps=30), Residual.__call__
    first = trained(short)[1].arrays["step_W1"]
    assert (trained(short.replace(seed=5))[1].arrays["step_W1"] != first).any()
    steps = []

    def interrupted(self, weights, step):
        steps.append(step)
        if step == 14:
            os.kill(os.getpid(), signal.SIGINT)
        return loss(self, weights, step)

    monkeypatch.setattr(Residual, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(short)
    np.testing.assert_array_equal(trained(short)[1].arrays["step_W1"], first)
    assert steps == list(range(30))


def test_a_poor_network_says_so(tmp_path):
    assert "The network is poor" in trained(pendulum(tmp_path, steps=10, rate=1e-5))[1].notes[0]


def test_data_pull_the_network_towards_the_real_plant(tmp_path, network):
    torques, states = np.random.default_rng(0).uniform(-10, 10, 300), [np.zeros(2)]
    for torque in torques[:-1]:
        states.append(swing(states[-1], torque, damping=2))
    log = pandas.DataFrame(states, PERIOD * np.arange(300), ["plant.angle", "speed"])
    log.assign(torque=torques).to_csv(tmp_path / "log.csv", index_label="time")
    mixed, _ = trained(pendulum(tmp_path, data="log.csv", data_weight=10, steps=200))
    x, u = np.array(states[:-1]), torques[:-1, None]
    with_data, without = (abs(each.step(x, u) - states[1:]).mean() for each in (mixed, network))
    assert with_data < without / 5


def test_a_stiff_plant_gets_its_structure_and_box_found(tmp_path):
    A, b = np.array([[0, 3], [-400, -2000]]), np.array([0, 1000])
    stiff = scenario(tmp_path, write_model(tmp_path, LINEAR), {}, bounds={"force": [-1, 1]})
    values = {"plant.A": A.tolist(), "plant.b": b.tolist(), "control.actuate": ["force"]}
    network, learned = trained(stiff.override(values))
    assert learned.arrays["form_velocity"].tolist() == [1, 1]
    assert learned.arrays["form_decay"][1] == pytest.approx(2000 * PERIOD)
    assert 2 < network.box.high[0] < 3.2  # it rests at 2.5 under the largest force
    v = network.box.draw(100, np.random.default_rng(0))
    exact = v[:, :3] @ expm(PERIOD * np.pad(np.column_stack([A, b]), ((0, 1), (0, 0))))[:2].T
    assert abs(network.step(v[:, :2], v[:, 2:]) - exact).mean() < 3e-3


def test_a_model_exchange_fmu_serves_and_its_outputs_are_learned(tmp_path, monkeypatch):
    monkeypatch.setattr("plantloop.control.pinn.physics._OUTPUT_POINTS", 500)
    monkeypatch.setattr("plantloop.control.pinn.physics._TEST_POINTS", {"derivatives": 20})
    fmu = build(ModelicaSource(write_model(tmp_path, TANK))).fmu
    network, learned = trained(scenario(tmp_path, fmu, {"box": {"level": [0.2, 4]}, "steps": 300}))
    level = np.linspace(0.3, 3.9, 20)
    drained = (np.sqrt(level) - 0.5 * PERIOD / 4) ** 2
    np.testing.assert_allclose(network.step(level[:, None], 0 * level[:, None]).T[0], drained, 5e-3)
    with Dynamics.load(fmu) as plant:
        predictor = learned_predictor(learned, plant)
    assert predictor.variables == ("level", "outflow")
    z = predictor.output(0, 2.25, 1, predictor.weights).full().ravel()
    np.testing.assert_allclose(z, [2.25, 0.75], atol=5e-3)
