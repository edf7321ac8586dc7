import shlex

import numpy as np
import pandas
import pytest

import plantloop
from plantloop import InputError, SimulationError, tune
from support.loops import command, model, scenario

SQUARE = {"p.k": (-2, 3), "p.b": (-2, 3)}


@pytest.fixture
def bowl():
    """Least at k = 1, b = 2."""
    metrics = {"cost": "final((p.k - 1)^2 + (p.b - 2)^2)", "sum": "final(p.k + p.b)"}
    return scenario({"p": model("Gain")}, metrics=metrics, stop=0.1)


def test_the_least_is_found_whatever_the_workers(bowl):
    one, two = (tune(bowl, SQUARE, "cost", runs=100, jobs=jobs) for jobs in (1, 2))
    assert one.settings == pytest.approx({"p.k": 1, "p.b": 2}, abs=1e-4)
    assert one.frame.equals(two.frame) and len(one.frame) <= 100
    assert one.before == {"cost": 4, "sum": 1}
    assert plantloop.run(one.scenario).metrics == one.metrics


@pytest.mark.parametrize(("limit", "k"), [("sum <= 2", 0.5), ("sum>=4", 1.5)])
def test_a_limit_is_kept(bowl, limit, k):
    tuned = tune(bowl, SQUARE, "cost", limits=[limit], runs=150, jobs=1)
    assert tuned.settings == pytest.approx({"p.k": k, "p.b": k + 1}, abs=1e-3)
    assert (tuned.metrics["sum"] - (2 * k + 1)) * np.sign(k - 1) >= 0


def test_lists_mix_with_ranges_and_the_end_of_a_range_is_noted(bowl):
    tuned = tune(bowl, {"p.k": "-3:1:3", "p.b": "0.001:1"}, "cost", jobs=1)
    assert tuned.settings == pytest.approx({"p.k": 1, "p.b": 1}, abs=1e-3)
    assert "p.b is at the end of its range" in tuned.notes[0]


def test_a_gain_is_tuned_to_the_riccati_solution():
    f, g = np.exp(-0.1), 1 - np.exp(-0.1)
    p = max(np.roots([g * g, 1 - f * f - g * g, -1]))
    control = {"use": "pid", "measure": "p.y", "actuate": "p.u", "setpoint": 0, "kp": 1}
    system = scenario(
        {"p": model("Lag", parameters={"x": 1.0}), "c": control},
        metrics={"cost": "integral(p.y^2 + c.output^2)"},
        stop=15,
    )
    tuned = tune(system, {"c.kp": (0.01, 10)}, "cost", runs=40, jobs=1)
    assert tuned.settings["c.kp"] == pytest.approx(f * g * p / (1 + g * g * p), rel=1e-3)


def test_limits_that_nothing_keeps_are_an_error_and_the_trials_are_kept(bowl, tmp_path):
    with pytest.raises(SimulationError, match="Nothing that was tried keeps sum > 7"):
        tune(bowl, SQUARE, "cost", limits=["sum > 7"], runs=30, output=tmp_path / "t.csv", jobs=1)
    assert 10 < len(pandas.read_csv(tmp_path / "t.csv")) <= 30


@pytest.mark.parametrize(
    ("vary", "options", "cause"),
    [
        (SQUARE, {"minimise": "cots"}, "Did you mean 'cost'"),
        (SQUARE, {"limits": ["sum = 1"]}, "A limit reads"),
        (SQUARE, {"limits": ["sun < 1"]}, "Did you mean 'sum'"),
        (SQUARE, {"runs": 0}, "from 10 to"),
        ({"p.k": (3, 1)}, {}, "empty"),
        ({"p.k": (0, np.inf)}, {}, "finite"),
        ({"p.kk": (0, 1)}, {}, "no such parameter"),
    ],
)
def test_bad_input(bowl, vary, options, cause):
    with pytest.raises(InputError, match=cause):
        tune(bowl, vary, **{"minimise": "cost", "jobs": 1, **options})


def test_the_command_steers_round_failures_and_says_what_to_type(project):
    goal = ["--minimise", "last", "--limit", "effort <= 0.5", "--runs", "60", "-o", "t.csv"]
    done = command("tune", "loop.toml", "--vary", "control.gain=-20:5", *goal, "--report", "r.html")
    assert done.returncode == 0, done.stderr
    assert (pandas.read_csv("t.csv")["status"] != "ok").any()
    option, setting = shlex.split(done.stdout.partition("To use it:")[2].splitlines()[0])
    name, _, value = setting.partition("=")
    loop = plantloop.load("loop.toml").override({name: float(value)})
    assert option == "--set"
    assert 0.49 < plantloop.run(loop, isolate=True).metrics["effort"] <= 0.5
    assert "The least last" in (project / "r.html").read_text()
