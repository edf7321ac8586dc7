import runpy

import numpy as np
import pytest

from plantloop import InputError
from plantloop.control.hysteresis import BWBN, LuQu, Steel02, forces
from support.cyclic import path
from support.paths import ROOT

MODELS = (Steel02(), LuQu(), BWBN())
VALUES = (
    [2.05, 100, 0.02, 18, 0.925, 0.15, 0.03, 0.05],
    [2.05, 100, 0.1, 10, 0.4, -0.05, 1.3, 0.8, 0.3, 0.6],
    [2.05, 100, 0.02, 0.7, 2, 0.02, 0.05, 0.8, 0.5, 0.1, 0.3, 0.01, 0.5],
)
# By step, from a separate implementation whose Steel02 agrees with OpenSees to 1e-12.
CHECKS = {
    30: (100.9211, 104.6341, 90.1974),
    60: (103.8537, 119.2683, 101.5807),
    120: (-78.5223, -27.4035, -84.8694),
    180: (-103.9384, -101.2683, -99.4379),
    240: (69.9243, 20.5660, 32.3736),
    300: (102.8996, 118.7179, 96.5648),
    360: (115.4053, 119.8144, 101.8212),
    430: (-61.3860, -12.1426, -13.0899),
    600: (-112.8736, -88.7148, -97.9846),
    680: (72.1982, 12.4941, 9.0084),
    720: (-74.8316, -25.4198, -20.1528),
    820: (100.2855, 21.5161, 60.1951),
    960: (128.5713, 91.2318, 98.3645),
}
each_model = pytest.mark.parametrize("which", range(3), ids=[m.name for m in MODELS])


@each_model
def test_check_values(which):
    peaks = np.array([0, 6, -6, 12, -12, -4, -8, 16])
    u = np.interp(range(961), np.r_[0, np.cumsum(np.abs(np.diff(peaks))) * 10], peaks)
    found = forces(MODELS[which], u, VALUES[which])[[*CHECKS]]
    np.testing.assert_allclose(found, [row[which] for row in CHECKS.values()], atol=1e-3, rtol=0)


def test_random_histories_against_the_benchmarks_own_models():
    rng = np.random.default_rng(0)
    for model, plain in runpy.run_path(ROOT / "benchmarks/peers/direct_fits.py")["MODELS"].items():
        for _ in range(15):
            u = np.cumsum(rng.normal(0, 0.08, 150))
            values = model.values(rng.uniform(0.15, 0.85, len(model.parameters)))
            np.testing.assert_allclose(forces(model, u, values), plain(u, values), atol=1e-8)


@each_model
def test_standing_still_changes_nothing(which):
    u = path()
    twice = forces(MODELS[which], np.repeat(u, 2), VALUES[which], band=0.3)
    np.testing.assert_array_equal(twice[1::2], forces(MODELS[which], u, VALUES[which], band=0.3))


@each_model
def test_a_retreat_within_the_band_leaves_no_trace(which):
    u = path()
    shaky = np.c_[u, u - 0.1 * np.sign(np.diff(u, prepend=-1))].ravel()[2:]
    steady = forces(MODELS[which], u[1:], VALUES[which], band=0.3)
    rows = np.abs(np.diff(u)) > 0.3
    found = forces(MODELS[which], shaky, VALUES[which], band=0.3)[::2]
    np.testing.assert_allclose(found[rows], steady[rows], atol=1e-9)


def test_the_parameters_are_counted():
    with pytest.raises(InputError, match="steel02 takes: uy, fy, b"):
        forces(Steel02(), [0, 1], [1, 2])
