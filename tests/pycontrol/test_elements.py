import numpy as np
import pytest
from scipy import interpolate, signal

from plantloop.control import Expression, Filter, Lookup, RateLimit
from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError
from plantloop.signals import Signal
from support.blocks import FakeContext, stepper_of

SIGNALS = ("a.u", "a.x[1]", "a.x[2]", Signal("a.T", unit=Unit("K")))
NOISE = np.random.default_rng(0).normal(size=(200, 1))


def test_an_expression_wires_itself():
    recipe = Expression(expression="gain * a.x + a.x[2] + a.u * time", parameters={"gain": 2})
    design = recipe.design(FakeContext(SIGNALS))
    assert design.reads == {name: name for name in ("a.x[1]", "a.x[2]", "a.u")}
    assert stepper_of(recipe, SIGNALS)(10, [1, 3, 5]).tolist() == [55, 59]


def test_a_list_of_formulas_with_an_input_from_connect():
    recipe = Expression(expression=["-e", "3", "sum(a.x) > 0"])
    block = stepper_of(recipe, SIGNALS, connect={"control.e": "a.u"})
    assert block(0, [4, 1, 1]).tolist() == [-4, 3, 1]


@pytest.mark.parametrize(("kind", "order"), [("lowpass", 1), ("lowpass", 5), ("highpass", 2)])
def test_butterworth_filters_match_scipy(kind, order):
    block = stepper_of(Filter(kind=kind, order=order, cutoff=0.8, initial=0))
    expected = signal.sosfilt(signal.butter(order, 0.8, kind, fs=10, output="sos"), NOISE[:, 0])
    np.testing.assert_allclose(block.run(NOISE)[:, 0], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("keys", "num", "den"),
    [
        ({"num": [2, 1], "den": [3, 2, 5]}, [2, 1], [3, 2, 5]),
        ({"den": [1, 0]}, [1], [1, 0]),
        ({"num": 3, "den": [2]}, [3], [2]),
        ({"time_constant": 0.5}, [1], [0.5, 1]),
    ],
)
def test_transfer_functions_match_scipy(keys, num, den):
    expected = signal.lfilter(*signal.bilinear(num, den, fs=10), NOISE[:, 0])
    outputs = stepper_of(Filter(**keys, initial=0)).run(NOISE)
    np.testing.assert_allclose(outputs[:, 0], expected, atol=1e-12)


@pytest.mark.parametrize(("kind", "expected"), [("lowpass", [300, -2]), ("highpass", [0, 0])])
def test_a_filter_starts_without_a_bump_even_at_a_short_period(kind, expected):
    block = stepper_of(Filter(input="a.x", kind=kind, order=8, cutoff=0.1), SIGNALS, period=1e-4)
    np.testing.assert_allclose(block.run([[300, -2]] * 500), [expected] * 500, atol=1e-10)


def test_the_output_keeps_the_unit_of_the_input():
    (output,) = stepper_of(RateLimit(input="a.T", rate=1), SIGNALS).traced.outputs
    assert output.unit == Unit("K")


def test_a_rate_limit():
    inputs = np.array([[5, 9, 9, 5.15, 0, 0]]).T
    outputs = stepper_of(RateLimit(rate=[-10, 1])).run(inputs)
    np.testing.assert_allclose(outputs[:, 0], [5, 5.1, 5.2, 5.15, 4.15, 3.15])
    outputs = stepper_of(RateLimit(rate=2, initial=0)).run(inputs[:2])
    np.testing.assert_allclose(outputs[:, 0], [0.2, 0.4])


def test_a_curve_matches_numpy_and_holds_its_ends():
    points, values = [-1, 0, 0.25, 1], [3, -1, 2, 7]
    outputs = stepper_of(Lookup(points=points, values=values)).run(NOISE)
    np.testing.assert_allclose(outputs, np.interp(NOISE, points, values), atol=1e-14)
    held = stepper_of(Lookup(points=points, values=values, interpolate="hold"))
    assert held.run([[-2], [0], [0.2], [1], [9]])[:, 0].tolist() == [3, -1, -1, 7, 7]


def test_a_map_matches_scipy():
    points, values = [[-1, 0, 1], [-1, 1]], np.array([[1, 2], [5, -3], [0, 4]])
    block = stepper_of(Lookup(input=["a.u", "a.T"], points=points, values=values), SIGNALS)
    inputs = NOISE.reshape(-1, 2)
    expected = interpolate.RegularGridInterpolator(points, values * 1.0)(inputs.clip(-1, 1))
    np.testing.assert_allclose(block.run(inputs)[:, 0], expected, atol=1e-14)


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        (Expression, {"expression": "gian * a.u", "parameters": {"gain": 1}}, "mean 'gain'"),
        (Expression, {"expression": "a.uu"}, "mean 'a.u'"),
        (Expression, {"expression": "a.x", "actuate": "a.u"}, "2 elements, and a.u 1"),
        (Expression, {"expression": "time", "parameters": {"time": 1}}, "another name"),
        (Filter, {}, "needs either 'cutoff'"),
        (Filter, {"den": [1, 1], "order": 2}, "needs either 'cutoff'"),
        (Filter, {"cutoff": 5}, "below 5 Hz"),
        (Filter, {"num": [1, 0], "den": [1]}, "add a fast pole"),
        (RateLimit, {"rate": [1, 2]}, "fall is negative"),
        (RateLimit, {"rate": -1}, "a positive number"),
        (Lookup, {"points": [1, 1], "values": [1, 2]}, "rising"),
        (Lookup, {"points": [1, 2], "values": [1, 2, 3]}, "needs 2 numbers"),
        (Lookup, {"points": [[1, 2], [1, 2]], "values": [[1, 2], [3]]}, "2 rows of 2 numbers"),
        (Lookup, {"points": [[1, 2]] * 2, "values": [[1, 2]] * 2, "input": "a.u"}, "two lists"),
    ],
)
def test_bad_keys_are_refused(kind, keys, message):
    with pytest.raises(InputError, match=message):
        kind(**keys).design(FakeContext(SIGNALS))
