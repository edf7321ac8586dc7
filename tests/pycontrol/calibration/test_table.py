"""From a table alone, to a virtual sensor that is exported."""

import json

import numpy as np
import pandas
import pytest

import plantloop
from plantloop.control.calibration import Surrogate, calibrate_table, fit_surrogate
from plantloop.control.calibration.extras import library

QUICK = {"iterations": 250, "members": 3, "hidden": [16], "learning_rate": 0.02, "folds": 3}
FEW = {"draws": 300, "tune": 150, "chains": 2, "sobol_samples": 256}


def options(keys):
    return [text for key, value in keys.items() for text in ("--set", f"{key}={value}")]


def hours(count, seed):
    """The variance of the load is 3 from a, 4/3 from b, 4/9 from both and 0.04 from noise."""
    random = np.random.default_rng(seed)
    a, b, idle = random.uniform(-1, 1, (3, count))
    load = 20 + 3 * a + 2 * b + 2 * a * b + random.normal(0, 0.2, count)
    columns = {"time": 3600.0 * np.arange(count), "a": a, "<b> 2.5": b, "idle": idle}
    return pandas.DataFrame(columns).assign(load=load)


@pytest.fixture(scope="module")
def result():
    log = hours(480, 0).assign(twin=lambda log: 2 * log.a, setpoint=21, mode="auto")
    log.loc[:2, "idle"], log.loc[9, "load"] = np.nan, np.nan
    return calibrate_table(log, "load", **QUICK, **FEW)


def test_what_is_left_out_is_counted(result):
    figures = result.figures()
    assert figures["rows_left_out"] == {"no target": 1, "a missing input": 3}
    assert list(figures["columns_left_out"]) == ["mode", "setpoint"]
    assert figures["dropped"] == ["twin"]


def test_the_surrogate_finds_what_the_linear_baseline_cannot(result):
    assert result.fit.baseline.rmse == pytest.approx(np.sqrt(4 / 9 + 0.04), rel=0.1)
    assert 0.19 < result.fit.scores.rmse < 0.3
    assert not result.warnings


def test_the_indices_and_slopes_are_those_of_the_formula(result):
    shares = np.array([3 + 4 / 9, 4 / 3 + 4 / 9, 0]) / (3 + 4 / 3 + 4 / 9)
    assert list(result.sobol.total) == ["a", "<b> 2.5", "idle"]
    assert list(result.sobol.total.values()) == pytest.approx(shares, abs=0.03)
    assert [result.posterior[name].mean for name in result.top] == pytest.approx([3, 2, 0], abs=0.2)


def test_held_out_days_do_not_flatter_as_random_rows_do():
    """Each day has a level of its own, which its inputs betray but do not explain."""
    days = np.repeat(np.random.default_rng(0).normal(size=(3, 15)), 24, axis=1)
    inputs, keys = {"a": days[0], "b": days[1]}, {"time": 3600 * np.arange(360), **QUICK}
    assert fit_surrogate(inputs, days[2], **keys).scores.r2 < 0.1
    assert fit_surrogate(inputs, days[2], split="random", **keys).scores.r2 > 0.4


def test_it_says_when_screening_drops_what_predicts():
    """The load follows the small difference of two inputs that are much alike."""
    log = hours(120, 5).assign(outlet=lambda log: log.a + 0.25 * log.idle)
    log["load"] = 20 + log.pop("idle")
    result = calibrate_table(log, "load", **QUICK, **FEW)
    assert result.unscreened.r2 > 0.5 > result.fit.scores.r2
    assert any("Screening dropped" in warning for warning in result.warnings)


def test_the_files(result, tmp_path):
    result.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "&lt;b&gt; 2.5" in page
    assert "<b> 2.5" not in page
    result.posterior.save(tmp_path / "p.nc")
    stored = library("arviz").from_netcdf(tmp_path / "p.nc")
    np.testing.assert_array_equal(stored.posterior["a"], result.posterior.draws["a"])


@pytest.fixture(scope="module")
def watch(result, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sensor")
    result.save(folder / "load.safetensors")

    def scenario(log, **keys):
        sensor = {"use": "virtual_sensor", "weights": folder / "load.safetensors", "source": "log"}
        components = {"log": {"table": log, "interpolate": "hold"}, "sensor": sensor | keys}
        return plantloop.Scenario(step=3600, stop="log", components=components)

    return scenario


def test_the_sensor_is_the_surrogate_and_is_quiet_on_healthy_data(result, watch):
    log = hours(3000, 1)
    scenario = watch(log)
    frame = plantloop.run(scenario).frame
    stored = Surrogate.load(scenario.components["sensor"].weights)
    np.testing.assert_array_equal(stored(log), result.fit.surrogate(log))
    np.testing.assert_allclose(frame["sensor.estimate"], stored(log))
    assert (
        0.87 < frame["log.load"].between(frame["sensor.lower"], frame["sensor.upper"]).mean() < 0.97
    )
    assert frame["sensor.flag"].mean() < 0.01


def test_a_lasting_residual_or_a_strange_input_raises_the_flag_and_a_spike_does_not(watch):
    log = hours(400, 2)
    log.loc[30, "load"] += 1000
    log.loc[60:79, "a"] = 5
    log.loc[200:299, "load"] += 0.6
    frame = plantloop.run(watch(log)).frame.reset_index()
    assert np.flatnonzero(frame["sensor.outside"]).tolist() == [*range(60, 80)]
    assert frame["sensor.flag"][60:80].all()
    assert frame["sensor.fault"][215:300].all()
    assert not frame["sensor.fault"][:200].any()
    assert not frame["sensor.fault"][330:].any()


def test_the_exported_sensor_gives_the_same_numbers(watch, tmp_path):
    log = hours(60, 3)
    log.loc[20:, "load"] += 1
    plantloop.export(watch(log), tmp_path / "sensor.fmu", "sensor", platforms=[])
    inside = plantloop.run(watch(log)).frame
    wires = {f"sensor.{column}": f"log.{column}" for column in log.columns[1:]}
    swapped = watch(log).override(swap={"sensor": tmp_path / "sensor.fmu"})
    outside = plantloop.run(swapped.replace(connect=wires)).frame
    assert inside["sensor.fault"].any()
    for name in ("estimate", "upper", "fault"):
        np.testing.assert_array_equal(outside[f"sensor.{name}"], inside[f"sensor.{name}"])


def test_the_command_says_what_is_doubtful_and_fails_if_the_chains_do(calibrate, tmp_path):
    log = hours(120, 4).assign(load=np.random.default_rng(0).exponential(size=120))
    log.to_csv(tmp_path / "log.csv", index=False)
    line = [tmp_path / "log.csv", "--target", "load", "--json", *options(QUICK | FEW)]
    status, out, err = calibrate(*line, "-o", tmp_path / "fit.csv")
    figures, fit = json.loads(out), pandas.read_csv(tmp_path / "fit.csv")
    assert status == 0
    assert "misses the limits of ASHRAE Guideline 14" in err
    rmse = np.sqrt(np.mean((log.load - fit.predicted) ** 2))
    assert figures["cv_rmse"] == pytest.approx(100 * rmse / log.load.mean())
    assert figures["sobol_total"].keys() == {"a", "<b> 2.5", "idle"}
    assert figures["posterior"]["a"].keys() >= {"mean", "sd", "r_hat"}

    status, out, err = calibrate(*line, "--published", "--set", "draws=10")
    assert (status, json.loads(out)["converged"]) == (1, False)
    assert "have not converged" in err


@pytest.mark.parametrize(
    ("rows", "arguments", "cause"),
    [
        (50, ["--target", "laod"], "no column 'laod'. Did you mean 'load'"),
        (50, ["--target", "setpoint"], "'setpoint' is constant"),
        (50, ["--target", "mode"], "holds no numbers"),
        (12, ["--target", "load"], "too few rows: 12"),
        (50, [], "--target COLUMN"),
        (50, ["--target", "load", "--inputs", "setpoint"], "no usable input"),
        (50, ["--target", "load", "--set", "drows=5"], "draws"),
        (50, ["--target", "load", "--jobs", "2"], "is for a .toml"),
        (50, ["--target", "load", "-o", "log.csv"], "log.csv"),
    ],
)
def test_bad_input(calibrate, tmp_path, monkeypatch, rows, arguments, cause):
    monkeypatch.chdir(tmp_path)
    hours(rows, 0).assign(setpoint=21, mode="auto").to_csv("log.csv", index=False)
    status, _, err = calibrate("log.csv", *arguments)
    assert status == 2
    assert cause in err
