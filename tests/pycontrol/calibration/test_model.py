"""A model's parameters, against a closed form of the model and a posterior on a grid."""

import json
import tomllib
from dataclasses import replace

import numpy as np
import pandas
import pytest
from scipy import stats
from scipy.signal import lfilter

import plantloop
from plantloop.control.calibration import calibrate_model, response
from plantloop.control.calibration.checking import check
from plantloop.control.calibration.feeding import fed
from plantloop.control.calibration.log import LogSettings
from plantloop.fmu.modelica import ModelicaSource, build
from support.cluster import cluster
from support.plants import write_model

MASS = """
  parameter Real C(min = 0) = 1000;
  parameter Real G(min = 0) = 5;
  parameter Real gain = 1;
  parameter Real spare = 1;
  parameter Real rating = 1;
  parameter Real T_start = 20;
  input Real power(start = 0);
  output Real T(start = T_start, fixed = true, unit = "degC");
equation
  C*der(T) = gain^2*power*sqrt(rating) - G*(T - 20);
"""
SCENARIO = """
step = 30
stop = "log"
[components.plant]
model = "Plant.mo"
[components.log]
table = "log.csv"
interpolate = "hold"
[connect]
"plant.power" = "log.power"
[calibrate]
data = "log.csv"
measured = { "plant.T" = "T" }
parameters = { "plant.C" = [500, 8000], "plant.G" = [1, 20] }
draws = 400
tune = 150
chains = 2
starts = 2
"""
ROWS, FITTED = 160, 120
POWER = np.repeat(np.random.default_rng(0).uniform(0, 200, ROWS // 10), 10)
NOISE = np.random.default_rng(1).normal(0, 0.5, ROWS)


def exact(C=2000, G=8):
    keep = np.exp(-30 * G / C)
    return 20 + lfilter([0, (1 - keep) / G], [1, -keep], POWER)


def log_of(T):
    return pandas.DataFrame({"time": 30.0 * np.arange(ROWS), "power": POWER, "T": T})


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mass")
    write_model(folder, MASS)
    log_of(exact() + NOISE).to_csv(folder / "log.csv", index=False)
    (folder / "mass.toml").write_text(SCENARIO)
    return folder / "mass.toml"


@pytest.fixture(scope="module")
def on_a_grid():
    """The mean and SD of C and G. With a flat prior on σ, p = (Σe²)^((1 − n)/2)."""
    grid = np.array(np.meshgrid(np.linspace(1850, 2150, 40), np.linspace(7.7, 8.3, 40)))
    points = grid.reshape(2, -1)
    squares = np.array([((exact(*p) - exact() - NOISE)[:FITTED] ** 2).sum() for p in points.T])
    weights = (squares / squares.min()) ** ((1 - FITTED) / 2)
    return np.average(points, 1, weights), np.sqrt(np.diag(np.cov(points, aweights=weights)))


@pytest.mark.parametrize("method", ["gradients", "surrogate"])
def test_both_routes_give_the_exact_posterior(file, on_a_grid, method):
    scenario = plantloop.load(file)
    if method == "surrogate":
        fmu = build(ModelicaSource(file.with_name("Plant.mo"))).fmu
        scenario = scenario.override(swap={"plant": fmu})
    result = calibrate_model(scenario, jobs=1)
    assert (result.method, result.converged, result.warnings) == (method, True, [])
    for name, mean, sd in zip(("plant.C", "plant.G"), *on_a_grid, strict=True):
        assert result.posterior[name].mean == pytest.approx(mean, abs=0.15 * sd)
        assert result.posterior[name].sd == pytest.approx(sd, rel=0.15)
    (prediction,) = result.predictions
    assert prediction.held_out.sum() == ROWS - FITTED
    assert prediction.scores.rmse == pytest.approx(np.sqrt(np.mean(NOISE[FITTED:] ** 2)), rel=0.1)
    assert 0.7 < prediction.coverage < 1


def test_a_scheduler_gives_what_this_machine_gives(calibrate, file, tmp_path):
    line = [file, "--json", "--set", "method=surrogate"]
    here = calibrate(*line, "--jobs", 1)
    with cluster(tmp_path, [{}]) as (address, _):
        there = calibrate(*line, "--scheduler", address)
    assert here[0] == there[0] == 0
    assert json.loads(here[1]) == json.loads(there[1])


def test_a_plant_in_a_closed_loop(file):
    scenario = plantloop.load(file)
    heater = {"use": "expression", "expression": "log.power + 20*(25 - plant.T)"}
    heater["actuate"] = "plant.power"
    keep, T = np.exp(-30 * 8 / 2000), [20.0]
    for u in POWER[:-1]:
        T.append(20 + keep * (T[-1] - 20) + (1 - keep) / 8 * (u + 20 * (25 - T[-1])))
    scenario = scenario.replace(components={**scenario.components, "heater": heater}, connect={})
    result = calibrate_model(scenario, log_of(T + NOISE / 10), jobs=1)
    assert "feedback loop" in result.why
    assert result.best == pytest.approx({"plant.C": 2000, "plant.G": 8}, rel=0.02)


def test_the_command_writes_a_parameter_set_that_a_scenario_loads(calibrate, file, tmp_path):
    files = ["--save", tmp_path / "fit.toml", "--report", tmp_path / "r.html"]
    status, out, _ = calibrate(file, "--json", "--jobs", 1, "-o", tmp_path / "fit.csv", *files)
    best = json.loads(out)["best"]
    assert status == 0
    saved = tomllib.loads((tmp_path / "fit.toml").read_text())["plant"]
    assert saved == {"C": best["plant.C"], "G": best["plant.G"]}
    loaded = plantloop.load(file).override({"plant.parameter_set": str(tmp_path / "fit.toml")})
    np.testing.assert_allclose(plantloop.run(loaded).frame["plant.T"], exact(**saved), 1e-4)
    np.testing.assert_allclose(
        pandas.read_csv(tmp_path / "fit.csv").predicted, exact(**saved), 1e-5
    )
    assert "plant.C" in (tmp_path / "r.html").read_text("utf-8")


def test_autocorrelated_errors_a_start_value_and_an_untidy_log_in_kelvin(file):
    fading = 10 * np.exp(-30 * 8 / 2000 * np.arange(ROWS))
    log = log_of(273.15 + exact() + fading + lfilter([0.3], [1, -0.7], NOISE))
    log.loc[40:49, "T"], log.loc[5, "power"] = np.nan, np.nan
    log["time"] = pandas.Timestamp("2024-05-01") + pandas.to_timedelta(log.time, "s")
    ranges = {"plant.C": [500, 8000], "plant.G": [1, 20], "plant.T_start": [10, 40]}
    result = calibrate_model(file, log.rename(columns={"T": "T [K]"}), parameters=ranges, jobs=1)
    assert result.method == "gradients"
    for name, truth in {"plant.C": 2000, "plant.G": 8, "plant.T_start": 30, "rho": 0.7}.items():
        assert result.posterior[name].mean == pytest.approx(
            truth, abs=3 * result.posterior[name].sd
        )
    assert result.log.lost == {"no measurement": 10}
    assert any("power: filled in 1 missing cell" in note for note in result.notes)


def test_a_model_that_lacks_some_physics_still_follows_the_log(file):
    """The sensor lags, so AR(1) errors would fit the next row at the cost of the whole."""
    lagging = 20 + lfilter([0.15], [1, -0.85], exact() - 20) + 2 * np.sin(np.arange(ROWS) / 25)
    log = log_of(lagging)
    result, plain = (calibrate_model(file, log, errors=e, jobs=1) for e in ("auto", "independent"))
    assert result.best == pytest.approx(plain.best, rel=0.02)
    assert result.posterior["plant.G"].sd > 2 * plain.posterior["plant.G"].sd


def test_parameters_that_undo_each_other_or_do_nothing_are_named(file):
    wide = {"distribution": "lognormal", "sigma": 0.5}
    medians = {"plant.C": 2000, "plant.G": 8, "plant.rating": 1, "plant.spare": 1}
    priors = {name: wide | {"median": median} for name, median in medians.items()}
    result = calibrate_model(file, parameters=priors, jobs=1)
    assert not any(result.posterior[name].identified for name in priors)
    assert result.posterior["sigma"].identified
    assert "left as they are: plant.spare" in " ".join(result.warnings)


def test_a_ratio_of_two_ranges_has_its_exact_posterior(file):
    """Only C/G shows in a cooling curve. Along that ridge the density of G grows as G does."""
    log = log_of(20 + 100 * np.exp(-30 * 2 / 2000 * np.arange(ROWS)) + NOISE).assign(power=0.0)
    scenario = plantloop.load(file).override({"plant.T_start": 120})
    result = calibrate_model(scenario, log, method="surrogate", jobs=1)
    found, exact = result.posterior["plant.G"], stats.trapezoid(1, 1, scale=8)
    assert result.converged
    assert not found.identified
    assert found.mean == pytest.approx(exact.expect(lb=1, conditional=True), abs=0.35)


def test_a_second_peak_is_a_failure_and_nothing_is_saved(calibrate, file, tmp_path):
    text = SCENARIO.replace('"plant.C" = [500, 8000]', '"plant.gain" = [-2, 2]')
    file.with_name("peaks.toml").write_text(text.replace("starts = 2", "starts = 8"))
    line = ["--set", "plant.C=2000", "--save", tmp_path / "fit.toml", "--jobs", 1]
    status, _, err = calibrate(file.with_name("peaks.toml"), *line)
    assert status == 1
    assert "other values that fit as well" in err
    assert not (tmp_path / "fit.toml").exists()


@pytest.mark.parametrize(
    ("overrides", "keys", "cause"),
    [
        ({"stop": 600}, {}, "data outside the simulated time.*0 to 4770 s"),
        ({}, {"parameters": {"plant.rating": [-3, 1]}}, "fails over much.*plant.rating is -"),
        ({}, {"parameters": {"plant.spare": [0, 1]}}, "No parameter has any effect"),
        ({}, {"parameters": {"plant.CC": [1, 2]}}, "Cannot calibrate 'plant.CC'"),
        ({}, {"parameters": {"plant.C": [-1, 2]}}, "leaves the model's limits"),
        ({}, {"parameters": {}}, "Say what is measured"),
        ({}, {"measured": {"plant.T": "Temp"}}, "no column 'Temp'"),
        ({}, {"measured": {"plant.Temp": "T"}}, "The measured signal 'plant.Temp'"),
        ({}, {"data": log_of(20.0)}, "'T' is constant"),
        ({}, {"data": log_of(exact())[:9]}, "too few rows"),
    ],
)
def test_bad_input(file, overrides, keys, cause):
    with pytest.raises(plantloop.InputError, match=cause):
        calibrate_model(plantloop.load(file).override(overrides), jobs=1, **keys)


def test_it_says_when_a_new_log_leaves_the_old_inputs_in_place(file):
    _, log = fed(plantloop.load(file), log_of(exact()), None, LogSettings())
    assert "power come from log.csv" in log.notes[0]


def test_a_surrogate_that_is_far_off_is_sampled_only_briefly(file, monkeypatch):
    draws = []

    def far_off(posterior, *rest):
        draws.append(posterior.z.shape[1])
        return replace(check(posterior, *rest), mismatch=[500, 400, 0, 0][len(draws) - 1])

    monkeypatch.setattr(response, "check", far_off)
    result = calibrate_model(file, method="surrogate", jobs=1)
    assert draws == [400, 60, 60, 400] and result.converged
