import numpy as np
import pytest
from scipy import stats

from plantloop.control import RandomSteps, Sine, Step
from plantloop.fmu.errors import InputError
from support.blocks import FakeContext, stepper_of


def test_a_step_switches_at_its_instant_despite_rounding():
    assert 3 * 0.7 < 2.1
    outputs = stepper_of(Step(at=2.1, before=-1, after=4), period=0.7).run([()] * 5)
    assert outputs.ravel().tolist() == [-1, -1, -1, 4, 4]


def test_lists_make_an_array():
    source = stepper_of(Step(at=[0.1, 0.2], after=5))
    assert [signal.name for signal in source.traced.outputs] == ["output[1]", "output[2]"]
    assert source.run([()] * 3).tolist() == [[0, 0], [5, 0], [5, 5]]


def test_a_sine_is_in_hertz():
    source = stepper_of(Sine(frequency=0.25, amplitude=2, phase="pi/2", offset=1))
    np.testing.assert_allclose([source(t)[0] for t in (0, 1, 2)], [3, 1, -1], atol=1e-14)


def test_random_steps_hold_and_do_not_depend_on_the_step():
    recipe = RandomSteps(low=2, high=3, hold=2.1)
    fine = stepper_of(recipe, period=0.1).run([()] * 420).ravel()
    coarse = stepper_of(recipe, period=0.7).run([()] * 60).ravel()
    assert np.array_equal(fine[::7], coarse)
    assert np.array_equal(fine, np.repeat(fine[::21], 21))
    assert len(set(fine)) == 20
    assert ((fine >= 2) & (fine < 3)).all()


def test_random_steps_are_uniform_and_independent():
    recipe = RandomSteps(low=[0, 0], high=1, hold=0.1)
    draws = stepper_of(recipe).run([()] * 20_000)
    other_seed = stepper_of(recipe, seed=1).run([()] * 20_000)[:, 0]
    first = draws[:, 0]
    assert stats.kstest(first, "uniform").pvalue > 0.01
    for partner in (draws[:, 1], other_seed, *(np.roll(first, lag) for lag in (1, 2, 3, 64))):
        counts = np.histogram2d(first, partner, bins=12)[0]
        assert stats.chisquare(counts.ravel()).pvalue > 1e-3


def test_random_steps_are_exact_integer_arithmetic():
    source, prime = stepper_of(RandomSteps(low=0, high=1, hold=1)), 33_554_393
    for count in (-5, 0, 7, prime - 1, 10**11):
        left, right = count // prime % prime, count % prime
        for key in source.traced.weights["keys"][0].astype(int).tolist():
            left, right = right, (left + (right + key) ** 2) % prime
        assert source(count + 0.5)[0] == (right + left / prime) / prime


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        (RandomSteps, {"hold": 1, "low": 2, "high": 1}, "Swap them"),
        (RandomSteps, {"hold": 0}, "'hold'"),
        (Sine, {"frequency": 5}, "below 5 Hz"),
        (Step, {"at": [1, 2], "after": [1, 2, 3]}, "'at' has 2 elements"),
        (Step, {"after": "high"}, "'after' cannot take 'high': expected a finite number"),
    ],
)
def test_bad_keys_are_refused(kind, keys, message):
    with pytest.raises(InputError, match=message):
        kind(**keys).design(FakeContext())
