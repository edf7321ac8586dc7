"""Timed changes and faulty sensors."""

import numpy as np
import pytest
from scipy import stats

import plantloop
from support.loops import Law, model, scenario, table


def sensed(stop=1.0, seed=0, **faults):
    components = {"ramp": table([0, stop], x=[0, stop]), "reader": Law(lambda t, y: y)}
    connect = {"reader.y": {"from": "ramp.x", **faults}}
    result = plantloop.run(scenario(components, connect, stop=stop, seed=seed))
    return result["reader.y"].to_numpy(), result["time"].to_numpy()


def test_delay_gain_and_bias():
    values, time = sensed(delay=0.3, gain=2, bias=1)
    np.testing.assert_allclose(values, 2 * np.maximum(time - 0.3, 0) + 1)


def test_a_stuck_sensor_holds_its_last_value_for_a_while():
    values, _ = sensed(stuck=True, during=[0.3, 0.6])
    np.testing.assert_allclose(values, [0, 0.1, 0.2, 0.2, 0.2, 0.2, 0.6, 0.7, 0.8, 0.9, 1])


def test_noise_is_normal_white_and_follows_the_seed():
    values, time = sensed(stop=2000, noise=0.5)
    noise = values - time
    assert stats.kstest(noise / 0.5, "norm").pvalue > 0.01
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.03
    assert np.array_equal(values, sensed(stop=2000, noise=0.5)[0])
    assert not np.array_equal(values, sensed(stop=2000, seed=1, noise=0.5)[0])


def test_dropout_repeats_the_last_sample_at_its_rate():
    values, _ = sensed(stop=2000, dropout=0.25)
    assert np.mean(np.diff(values) == 0) == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("fmi", [2, 3])
@pytest.mark.parametrize("keys", [{}, {"interface": "me", "tolerance": 1e-10}])
def test_a_parameter_changes_at_its_time(fmi, keys):
    components = {"plant": model("Lag", fmi, {"x": 1.0}, keys)}
    result = plantloop.run(scenario(components, changes=[{"at": 0.4, "set": {"plant.a": 3}}]))
    time = result["time"]
    np.testing.assert_allclose(
        result["plant.y"], np.exp(-time - 2 * (time - 0.4).clip(0)), rtol=1e-7
    )


def test_weights_attributes_and_inputs_change_for_the_instant_itself():
    class Constant(plantloop.Controller):
        inputs, outputs, level = (), ("u",), 1.0

        def step(self, t, y, state):
            return self.level, state

    components = {"source": {"use": "step"}, "python": Constant(), "plant": model("Gain")}
    change = {"at": 0.5, "set": {"source.after": 2, "python.level": 2, "plant.u": 2}}
    frame = plantloop.run(scenario(components, changes=[change])).frame
    assert frame["source.output"].tolist() == frame["python.u"].tolist() == [1] * 5 + [2] * 6
    assert frame["plant.u"].tolist() == [0] * 5 + [2] * 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"at": 0.5, "set": {"plant.b": 2}}, "Only an unconnected input or a tunable parameter"),
        ({"at": 0.5, "set": {"plant.aa": 2}}, "Did you mean 'a'"),
        ({"at": 0.55, "set": {"plant.a": 2}}, "nearest valid value is 0.6"),
        ({"at": 2, "set": {"plant.a": 2}}, "outside the run"),
    ],
)
def test_a_bad_change_is_refused_before_the_run(change, message):
    with pytest.raises(plantloop.InputError, match=message):
        plantloop.run(scenario({"plant": model("Lag")}, changes=[change]))
