"""Each stage against a closed form, or against NumPy and SciPy."""

import math

import casadi
import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from plantloop import InputError
from plantloop.control.calibration import (
    calibrate_averages,
    calibrate_linear,
    score,
    screen,
    sobol,
)
from plantloop.control.calibration.errors import Errors
from plantloop.control.calibration.folds import blocks_of, deal
from plantloop.control.calibration.priors import Priors, prior_of

FEW = {"draws": 300, "tune": 150, "chains": 2}


def test_the_factors_are_those_of_a_regression_on_the_others():
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 3)) + random.normal(size=(80, 1)) + 5
    found = screen(dict(zip("abc", x.T, strict=True))).kept
    for j, name in enumerate("abc"):
        others = np.column_stack([np.ones(80), np.delete(x, j, axis=1)])
        unexplained = np.linalg.lstsq(others, x[:, j])[1][0]
        assert found[name] == pytest.approx(80 * x[:, j].var() / unexplained)


def test_screening_drops_the_worst_first_and_then_looks_again():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    found = screen({"a": a, "sum": a + b + 0.05 * noise, "b": b, "copy": a})
    assert list(found.dropped) == ["copy", "sum"]
    assert found.dropped["copy"] == math.inf
    assert list(found.kept) == ["a", "b"]


def test_scores():
    found = score([2, 4, 6], [1, 4, 4])
    rmse = math.sqrt(5 / 3)
    assert list(vars(found).values()) == pytest.approx([1 - 5 / 8, rmse, 25 * rmse, 25])
    assert not found.meets((35, 10))
    assert found.meets((35, 30))


def test_whole_days_are_dealt_to_the_folds_across_gaps():
    days = np.repeat([0, 1, 2, 5, 6, 7, 8, 9, 30, 31], 24)
    blocks, what = blocks_of(86_400.0 * days + 3600 * (np.arange(240) % 24), 240)
    assert what == "days"
    assert deal(blocks, 5).tolist() == (np.arange(240) // 24 % 5).tolist()


def test_the_indices_of_ishigami():
    def ishigami(x):
        return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2

    found = sobol(ishigami, dict.fromkeys("abc", (-math.pi, math.pi)))
    assert found.first == pytest.approx({"a": 0.3139, "b": 0.4424, "c": 0}, abs=0.01)
    assert found.total == pytest.approx({"a": 0.5576, "b": 0.4424, "c": 0.2437}, abs=0.01)
    pairs = {("a", "b"): 0, ("a", "c"): 0.2437, ("b", "c"): 0}
    assert found.second == pytest.approx(pairs, abs=0.01)


def test_members_that_disagree_show_in_the_spread():
    found = sobol(lambda x: [x @ [2, 1], x @ [1, 3]], dict.fromkeys("ab", (0, 1)), samples=512)
    assert found.spread["a"] == pytest.approx((0.1, 0.8), abs=0.01)
    assert found.ranks == {"a": (1, 2), "b": (1, 2)}


def test_the_conjugate_posterior():
    priors = {"intercept": (0, 2), "x": (0, 2)}
    found = calibrate_linear({"x": range(5)}, [1.1, 2.9, 5.2, 6.8, 9.1], priors=priors, sigma=0.5)
    figures = [value for each in found.estimates.values() for value in (each.mean, each.sd)]
    assert figures == pytest.approx([1.02639, 0.37947, 1.99039, 0.15572], abs=0.01)
    correlation = np.corrcoef([draws.ravel() for draws in found.draws.values()])[0, 1]
    assert correlation == pytest.approx(-0.8106, abs=0.01)
    assert found.converged


def test_the_likelihood_across_gaps_is_that_of_a_multivariate_normal():
    time = np.array([0.0, 1, 2, 3, 7, 8, 9, 11, 12])
    residuals, errors = np.sin(time), Errors(time, 1.0, correlated=True)
    for sigma, rho in ((0.5, 0.8), (2.0, 0.1)):
        covariance = sigma**2 / (1 - rho**2) * rho ** np.abs(time[:, None] - time)
        wanted = stats.multivariate_normal(cov=covariance).logpdf(residuals)
        found = errors.log_likelihood(errors.sums(casadi.DM(residuals)), [sigma, rho])
        assert float(found) - 4.5 * math.log(2 * math.pi) == pytest.approx(wanted)


def test_autocorrelated_errors_widen_the_posterior_as_generalised_least_squares_says():
    x, fresh = np.linspace(0, 1, 600), np.random.default_rng(1).normal(0, 0.1, 600)
    y = 2 * x + lfilter([1], [1, -0.8], fresh)
    found = calibrate_linear({"x": x}, y, **FEW)
    whitened = lfilter([1, -0.8], [1], np.column_stack([np.ones(600), x]), axis=0)
    sd = 0.1 * math.sqrt(np.linalg.inv(whitened.T @ whitened)[1, 1])
    assert found["rho"].mean == pytest.approx(0.8, abs=0.06)
    assert found["x"].sd == pytest.approx(sd, rel=0.3)
    assert calibrate_linear({"x": x}, y, errors="independent", **FEW)["x"].sd < sd / 2
    assert "rho" not in calibrate_linear({"x": x}, 2 * x + fresh, **FEW).estimates


def test_the_averages_of_the_inputs():
    a = np.random.default_rng(0).normal(70, 8, 400)
    found = calibrate_averages({"a": a}, errors="independent", **FEW)["a"]
    assert (found.mean, found.sd) == pytest.approx((a.mean(), a.std() / 20), abs=0.07)


@pytest.mark.parametrize(
    ("given", "limits", "wanted"),
    [
        ([2, 5], (0, 9), stats.uniform(2, 3)),
        ({"distribution": "loguniform", "low": 1, "high": 99}, (0, 99), stats.loguniform(1, 99)),
        (
            {"distribution": "lognormal", "median": 3, "sigma": 0.5},
            (0, math.inf),
            stats.lognorm(0.5, scale=3),
        ),
        ({"distribution": "normal", "mean": 1, "sd": 2}, (0, 4), stats.truncnorm(-0.5, 1.5, 1, 2)),
    ],
)
def test_priors_have_scipys_quantiles(given, limits, wanted):
    z = np.linspace(-3, 3, 7)
    found = Priors({"p": prior_of(given).within(*limits)}).values(z[:, None])
    assert found.ravel() == pytest.approx(wanted.ppf(stats.norm.cdf(z)))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: screen({"a": [1, 1, 1]}), "'a' is constant"),
        (lambda: screen({"a": [1, math.nan, 2]}), "missing"),
        (lambda: screen({"a": [1, 2, 3], "b": [1, 2]}), "one column of 3"),
        (lambda: sobol(np.sum, {"a": (0, 1)}, samples=100), "power of two"),
        (lambda: sobol(lambda x: np.sqrt(x[:, 0]) * np.nan, {"a": (0, 1)}), "finite"),
        (lambda: sobol(lambda x: x, {"a": (0, 1), "b": (0, 1)}), "for each of"),
        (lambda: calibrate_linear({"a": [1, 2]}, [1, 3], priors={"b": (0, 1)}), "no input"),
        (lambda: prior_of([3, 1]), "lower bound first"),
        (lambda: prior_of({"distribution": "norml"}), "normal"),
        (lambda: prior_of({"distribution": "normal", "mean": 0, "sd": 0}), "positive"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
