import json
import math
import pickle

import numpy as np
import pytest
from scipy import optimize

from plantloop.fmu.errors import InputError
from plantloop.names import Names
from plantloop.results.metrics import Metrics
from plantloop.signals import Signal
from support.recordings import recorded

HELD = Signal("u", held=True)
NAMES = Names(["plant.level", "plant.x[1]", "plant.x[2]", "y[1]", "y[2]", "y[3]"], "a signal")


def metric(formula, time, columns, **options):
    return recorded(time, columns, {"m": formula}, **options).metrics["m"]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("max(y)", 8),
        ("min(y)", 0),
        ("mean(y)", 4),
        ("integral(y)", 16),
        ("initial(y) + final(y)", 8),
        ("integral(u)", 1 * 1 + 3 * 5),
        ("rms(u)", math.sqrt((1 + 3 * 25) / 4)),
        ("std(u)", math.sqrt(3)),
        ("integral(u * y)", 1 * 1 + 5 * 15),
        ("integral(u * time)", 0.5 + 5 * 7.5),
        ("integral(u > 2)", 3),
        ("integral(1)", 4),
        ("integral(y, start=0.5, stop=2)", 4 - 0.25),
        ("integral(u, 0.5, 2)", 0.5 + 5),
        ("mean(y, start=2, stop=3)", 5),
        ("mean(y, start=2, stop=99)", 6),
        ("mean(y, start=final(time) - 1)", 7),
        ("max(y, stop=3)", 6),
        ("at(y, 2.5)", 5),
        ("at(u, 0.99)", 1),
        ("at(u, 1)", 5),
        ("max(abs(y - final(y)))", 8),
        ("max(y) / max(u, stop=2) - 1", 0.6),
        ("min(max(y, u, 3))", 3),
        ("max(y if u < 2 else -y)", 0),
        ("max(clip(y, 1, 3))", 3),
        ("2^3", 8),
    ],
)
def test_uneven_rows_against_hand_sums(formula, expected):
    assert metric(formula, [0, 1, 4], {"y": [0, 2, 8], HELD: [1, 5, 99]}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("max(abs(x))", 6),
        ("mean(abs(x))", 2),
        ("rms(x)", math.sqrt(14 * 2 / 3)),
        ("integral(x)", 4),
        ("max(sum(x))", 4),
        ("max(norm(x))", math.sqrt(56)),
        ("max(x[1:2])", 2),
        ("sum(final(x[2:3] - x[1:2]))", 4),
        ("min(final(x))", -4),
        ("max(abs(x - final(x)), start=1)", 3),
    ],
)
def test_arrays(formula, expected):
    columns = {"x[1]": [0, 2], "x[2]": [0, -4], "x[3]": [0, 6]}
    assert metric(formula, [0, 2], columns) == pytest.approx(expected)


def test_integers_and_booleans_are_held():
    assert metric("mean(on)", [0, 1, 4], {Signal("on", "boolean"): [1, 0, 1]}) == 0.25


def test_a_window_edge_meets_a_row_despite_rounding():
    time = np.arange(5) * 0.1
    assert time[3] > 0.3
    assert metric("at(u, 0.3)", time, {HELD: np.arange(5)}) == 3


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize(("offset", "gain"), [(0, 1), (300, -2)])
def test_step_response_against_closed_forms(offset, gain, keep):
    zeta = 0.3
    damped = math.sqrt(1 - zeta**2)

    def step(t):
        return 1 - np.exp(-zeta * t) * np.sin(damped * t + math.acos(zeta)) / damped

    def crossing(level, early, late):
        return optimize.brentq(lambda t: step(t) - level, early, late)

    time = np.linspace(0, 80, 100_001)
    formulas = {"over": "overshoot(y)", "settle": "settling_time(y)", "rise": "rise_time(y)"}
    found = recorded(time, {"y": offset + gain * step(time)}, formulas, keep=keep).metrics
    assert found == pytest.approx(
        {
            "over": 100 * math.exp(-math.pi * zeta / damped),
            "settle": crossing(1.02, 10, 12),
            "rise": crossing(0.9, 0, 3) - crossing(0.1, 0, 3),
        },
        rel=1e-6,
    )


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("settling_time(y, 0.05, 0)", math.log(20)),
        ("settling_time(y, target=0, tolerance=0.5)", math.log(6)),
        ("settling_time(y, target=0, start=2)", math.log(50)),
        ("settling_time(y, tolerance=9)", 0),
        ("settling_time(y * 0)", 0),
        ("settling_time(y + time, target=time)", math.log(50)),
        ("overshoot(y)", 0),
    ],
)
def test_decay(formula, expected):
    time = np.linspace(0, 30, 30_001)
    assert metric(formula, time, {"y": 3 * np.exp(-time)}) == pytest.approx(expected, abs=1e-6)


def test_an_array_settles_with_its_slowest_element():
    time = np.linspace(0, 60, 60_001)
    columns = {"x[1]": 100 * np.exp(-time), "x[2]": np.exp(-time / 2)}
    assert metric("settling_time(x)", time, columns) == pytest.approx(2 * math.log(50))


def test_a_held_signal_settles_at_its_jump():
    assert metric("settling_time(u)", [0, 1, 2, 9], {HELD: [0, 0, 1, 1]}) == 2


@pytest.mark.parametrize(
    "formula",
    [
        "settling_time(sin(time))",
        "settling_time(time)",
        "settling_time(y, target=7)",
        "overshoot(y)",
        "rise_time(time, target=100)",
        "mean(y, start=11)",
        "at(y, -1)",
        "max(log(-y))",
        "1 / min(y - 1)",
        "mean(y, start=settling_time(time))",
    ],
)
def test_undefined_is_nan_and_null(formula):
    result = recorded(np.linspace(0, 10, 10_001), {"y": np.ones(10_001)}, {"m": formula})
    assert math.isnan(result.metrics["m"])
    assert json.loads(result.metrics_json(), parse_constant=pytest.fail) == {"m": None}


def test_runs_of_one_row_and_of_none():
    formulas = {"mean": "mean(y)", "area": "integral(y)", "settle": "settling_time(y)"}
    assert recorded([0], {"y": [3]}, formulas).metrics == {"mean": 3, "area": 0, "settle": 0}
    assert all(map(math.isnan, recorded([], {"y": []}, formulas).metrics.values()))


def test_long_runs_match_numpy_however_the_rows_arrive():
    random = np.random.default_rng(1)
    time = np.cumsum(random.uniform(0.1, 1, 70_000))
    y, u = random.normal(size=(2, len(time)))
    formulas = {"a": "integral(y)", "b": "integral(u)", "c": "std(y)", "d": "max(y, start=9000)"}
    results = [
        recorded(time, {"y": y, HELD: u}, formulas, chunk=chunk, stride=7, shown=["y"]).metrics
        for chunk in (None, 999, 2**14)
    ]
    assert results[0] == results[1] == results[2]
    duration = time[-1] - time[0]
    area = np.trapezoid(y, time)
    assert results[0] == pytest.approx(
        {
            "a": area,
            "b": u[:-1] @ np.diff(time),
            "c": math.sqrt(np.trapezoid((y - area / duration) ** 2, time) / duration),
            "d": y[time >= 9000].max(),
        },
        rel=1e-10,
    )


def test_a_metric_uses_earlier_ones_without_computing_them_again():
    formulas = {"m0": "max(y)"} | {f"m{i + 1}": f"m{i} + m{i}" for i in range(500)}
    assert recorded([0, 1], {"y": [0, 1]}, formulas).metrics["m500"] == 2.0**500


def test_a_metric_may_have_the_name_of_its_signal():
    found = recorded([0, 1], {"y": [1, 2]}, {"y": "max(y)", "low": "min(y)"}).metrics
    assert found == {"y": 2, "low": 1}


def test_signals_needed():
    metrics = Metrics({"a": "max(plant.x) + mean(y[2:3] * plant.x)", "b": "a"}, NAMES)
    assert metrics.signals == ["plant.x[1]", "plant.x[2]", "y[2]", "y[3]"]
    assert pickle.loads(pickle.dumps(metrics)).signals == metrics.signals


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("max(plant.levle)", "Did you mean 'plant.level'"),
        ("2 * pek", "Did you mean 'peak'"),
        ("later", "defined before"),
        ("maximum(plant.level)", "Did you mean 'max'"),
        ("plant.level", "varies in time"),
        ("sum(plant.x)", "varies in time"),
        ("final(plant.x)", "has 2 elements"),
        ("max(plant.x + y)", "arrays of 2 and 3"),
        ("max(y[2:4])", r"'y\[4\]' is not a signal"),
        ("mean(plant.level, begin=1)", r"Write mean\(x, \[start"),
        ("mean(plant.level, 5, 2)", "after it stops"),
        ("mean(plant.level, plant.level)", "one number"),
        ("max(plant.level, 0, stop=1)", "no start or stop"),
        ("settling_time(plant.level, 2)", "fraction"),
    ],
)
def test_refused_before_the_run(formula, message):
    with pytest.raises(InputError, match=f"Metric 'm'.*{message}"):
        Metrics({"peak": "max(plant.level)", "m": formula, "later": "1"}, NAMES)


def test_text_is_refused():
    with pytest.raises(InputError, match="'mode', which is text"):
        metric("max(mode)", [0], {Signal("mode", "text"): [0]})
