import numpy as np
import pytest
from scipy import signal

from plantloop.control import PID
from plantloop.fmu.errors import InputError
from support.blocks import FakeContext, stepper_of

SIGNALS = ("plant.y", "plant.u", "plant.x[1]", "plant.x[2]", "schedule.kp", "reference.y")


def test_the_law_matches_its_transfer_functions():
    rng = np.random.default_rng(0)
    y, r = rng.normal(size=(2, 50))
    block = stepper_of(PID(kp=2, ki=3, kd=0.5, setpoint_weight=0.7, feedforward=1))
    integral = signal.lfilter([0, 3 * 0.1], [1, -1], r - y)
    lag = 0.5 / 2 / 10
    derivative = signal.lfilter([0.5, -0.5], [lag + 0.1, -lag], y - y[0])
    expected = 2 * (0.7 * r - y) + integral - derivative + 1
    np.testing.assert_allclose(block.run(np.c_[y, r])[:, 0], expected, atol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_integral_does_not_wind_up(sign):
    block = stepper_of(PID(kp=sign * 0.5, ki=sign * 3, setpoint=0, bounds=[-1, 1]))
    assert block.run([[-1]] * 1000)[-1, 0] == sign
    assert block(100, [0.1])[0] == pytest.approx(sign * 0.45)


def test_a_derivative_alone_and_nan():
    block = stepper_of(PID(kd=1, setpoint=0, bounds=[-20, float("inf")]))
    assert block.run([[5], [6]])[:, 0].tolist() == [0, -10]
    assert np.isnan(block(0.2, [np.nan])[0])


def test_signals_become_inputs_and_numbers_weights():
    recipe = PID(measure="plant.y", actuate="plant.u", kp="schedule.kp", ki="1/4", setpoint=1)
    design = recipe.design(FakeContext(SIGNALS, connect={"control.setpoint": "reference.y"}))
    assert [port.name for port in design.component.inputs] == ["measurement", "setpoint", "kp"]
    assert design.reads == {"measurement": "plant.y", "kp": "schedule.kp"}
    assert design.drives == {"plant.u": "output"}
    assert design.component.weights()["ki"] == 0.25


def test_an_array_has_a_loop_for_each_element():
    block = stepper_of(PID(measure="plant.x", kp=[1, 2], ki=10, setpoint=1, initial=5), SIGNALS)
    assert block.run([[0, -1]] * 2).tolist() == [[6, 9], [7, 11]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "at least one of the gains"),
        ({"kp": 1, "bounds": [2, 0]}, "lower bound first"),
        ({"kp": 1, "bounds": [0, float("nan")]}, "'bounds'"),
        ({"kp": float("inf")}, "'kp'.*finite"),
        ({"kp": [1, 2]}, "'kp' has 2 elements"),
        ({"kp": 1, "measure": "plant.yy"}, "mean 'plant.y'"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        PID(**keys).design(FakeContext(SIGNALS))
