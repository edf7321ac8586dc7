import json
import runpy

import numpy as np
import pytest

from plantloop import InputError
from plantloop.control import hysteresis
from plantloop.control.hysteresis import CyclicTest, Ensemble, fit
from plantloop.control.hysteresis.history import noise_band
from support.cyclic import SLIDER, STEEL, column, path, steel

U = path()
PUSH, JITTER = np.linspace(0, 20, 500), np.random.default_rng(0).normal(size=500)
NAMES = ("steel02", "lu_qu", "bwbn")


@pytest.fixture(scope="module")
def fitted():
    return fit(CyclicTest(U, column(U)))


def test_the_ensemble_is_the_weighted_sum_and_its_error_is_as_stated(fitted):
    table, members = fitted.frame, fitted.ensemble.members
    assert [*table] == ["displacement", "measured", "ensemble", *NAMES]
    assert sum(member.weight for member in members.values()) == pytest.approx(1)
    np.testing.assert_allclose(table.ensemble, sum(members[n].weight * table[n] for n in NAMES))
    error = np.sqrt(np.mean((table.ensemble - column(U)) ** 2)) / np.abs(column(U)).max()
    assert fitted.error == pytest.approx(error) and error < 0.015


def test_steel_gives_back_its_parameters():
    found = fit(CyclicTest(U, steel(U)))
    member = found.ensemble.members["steel02"]
    assert member.weight == 1
    for name in ("uy", "fy", "b"):
        assert member.parameters[name] == pytest.approx(STEEL[name], rel=0.02)
        assert name not in found.undetermined["steel02"]
    assert len(found.undetermined["bwbn"]) == 13


def test_softening_that_the_test_never_reaches_is_undetermined():
    f = hysteresis.forces(hysteresis.LuQu(), U, [4, 100, 0.02, 150, 0.5, -0.1, 1.9, 1, 0.3, 0.5])
    open_ = fit(CyclicTest(U, f)).undetermined["lu_qu"]
    assert "eta_soft" in open_ and "uy" not in open_


@pytest.mark.parametrize("side", [1, -1])
def test_the_opensees_command_is_for_the_users_own_signs(side):
    u = side * U
    found = fit(CyclicTest(u, steel(u)))
    fy, k, b, R0, c1, c2, a1, _, a3, _ = map(float, found.opensees.split()[3:])
    again = hysteresis.forces(hysteresis.Steel02(), u, [fy / k, fy, b, R0, c1, c2, a1, a3])
    np.testing.assert_allclose(again, steel(u), atol=0.5)


@pytest.mark.parametrize(("a", "b"), [(1e-3, 1e3), (-1, -1), (1 / 25.4, -0.2248), (-1e6, 1e-9)])
def test_units_and_signs_do_not_matter(fitted, a, b):
    other = fit(CyclicTest(a * U, b * column(U)))
    np.testing.assert_allclose(other.columns["ensemble"] / b, fitted.columns["ensemble"], atol=1e-3)
    np.testing.assert_allclose(other.energy["measured"], abs(a * b) * fitted.energy["measured"])


def test_a_gauge_that_was_not_zeroed(fitted):
    other = fit(CyclicTest(U + 500, column(U)))
    np.testing.assert_allclose(other.columns["ensemble"], fitted.columns["ensemble"], atol=1e-3)
    assert "starts unloaded at 500" in other.notes[0]


@pytest.mark.parametrize(("noise", "most"), [(0.03, 0.025), (0.15, 0.025), (0.3, 0.05)])
def test_false_reversals_do_not_spoil_it(noise, most):
    u = path(points=400)
    found = fit(CyclicTest(u + np.random.default_rng(0).normal(0, noise, len(u)), column(u)))
    assert len(found.energy["measured"]) == 6
    misfit = found.ensemble.columns(u)["ensemble"] - column(u)
    assert np.sqrt(np.mean(misfit**2)) < most * np.abs(column(u)).max()


def test_missing_values_and_spikes_keep_their_rows():
    u, f = U.copy(), column(U)
    u[50], f[100], f[200] = np.nan, np.nan, -9999
    found = fit(CyclicTest(u, f))
    assert np.flatnonzero(found.frame.ensemble.isna()).tolist() == [50]
    assert found.error < 0.02
    assert "2 rows, from row 51" in found.notes[0] and "Row 201" in found.notes[1]


@pytest.mark.parametrize("which", [0, 1])
def test_a_loggers_mark_for_no_reading_may_repeat(which):
    record = np.array([U, column(U)])
    record[which, 200:203] = -9999
    found = fit(CyclicTest(*record))
    assert found.error < 0.02 and "3 rows, from row 201" in found.notes[0]


def test_a_record_of_the_peaks_alone_is_not_taken_for_noise():
    u = path((1, 2, 3, 6, 12, 12, 20, 30), points=1)
    assert noise_band(u / 30) == 0.01


def test_a_record_that_starts_under_load_is_noted():
    assert "starts under load" in fit(CyclicTest(U[150:], column(U)[150:]), refine=False).notes[0]


def test_idle_rows_do_not_hide_a_poor_fit(fitted):
    f = column(U) + 30 * np.sin(U)
    idle = fit(CyclicTest(*(np.r_[np.zeros(5000), each] for each in (U, f))), refine=False)
    assert idle.error < 0.1 and "Many rows hardly move" in idle.notes[0]
    assert not fitted.notes


def test_energy_and_backbone_of_a_perfectly_plastic_spring():
    u = path((10, 10, 10, 20), 200)
    f = np.zeros(len(u))
    for at in range(1, len(u)):
        f[at] = np.clip(f[at - 1] + 50 * (u[at] - u[at - 1]), -100, 100)
    found = fit(CyclicTest(u, f), refine=False)
    assert found.energy["measured"][1:3] == pytest.approx([4 * 100 * (10 - 2)] * 2, rel=1e-3)
    assert found.backbone["displacement"].tolist() == [-20, -10, 10, 20]
    assert found.backbone["measured"].tolist() == [-100, -100, 100, 100]


def test_a_holdout_sees_nothing_of_the_later_cycles():
    found = fit(CyclicTest(U, column(U)), holdout=0.3)
    changed = column(U) * np.where(np.arange(len(U)) < found.fitted_rows, 1, 2)
    other = fit(CyclicTest(U, changed), holdout=0.3)
    np.testing.assert_array_equal(other.columns["ensemble"], found.columns["ensemble"])
    assert found.error < found.held_out_error < 0.1 < other.held_out_error
    assert found.frame.held_out.sum() == len(U) - found.fitted_rows
    assert "beyond the tested" in found.notes[-1]


@pytest.mark.parametrize(
    ("u", "f", "cause"),
    [
        (np.arange(50.0), np.tanh(np.arange(50) / 9), "no reversal"),
        (PUSH + 0.1 * JITTER, np.tanh(PUSH / 4), "no reversal"),
        (PUSH + 0.4 * JITTER, np.tanh(PUSH / 4), "no reversal"),
        (["a"] * 20, U[:20], "must be numbers"),
        (U, 3 * U, "no yielding"),
        (U, 3 * U + np.random.default_rng(0).normal(0, 1, len(U)), "no yielding"),
        (U, np.tanh(U / 9), "no yielding"),
        (steel(U), U, "not swapped"),
        (U, 0 * U, "force never changes"),
        (U, np.where(np.arange(len(U)) % 3, np.nan, U), "missing values"),
        (U[:5], U[:5], "needs 10"),
        (U, U[1:], "one length"),
        (np.tile([1.0, -1], 6000), np.tile([1.0, -1], 6000), "the limit is 5,000"),
    ],
)
def test_refusals(u, f, cause):
    with pytest.raises(InputError, match=cause):
        fit(CyclicTest(u, f))


def test_a_saved_model_gives_the_same_force_and_warns_beyond_the_test(fitted, tmp_path):
    fitted.ensemble.save(tmp_path / "m.json")
    loaded = Ensemble.load(tmp_path / "m.json")
    np.testing.assert_array_equal(loaded.force(U), fitted.columns["ensemble"])
    with pytest.warns(UserWarning, match="reached 45, beyond the tested -30 to 30"):
        loaded.force([0, 45])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "other"}, "not a fitted hysteresis model"),
        ({"version": 2}, "format version 2"),
        ({"reach": 0}, "cannot be zero"),
        ({"tested": [1, 1]}, "least and then the greatest"),
        ({"band": "wide"}, "'band'"),
        ({"members": {"steel02": {"weight": 1}}}, "exactly these"),
        ({"members": {"steel02": {**STEEL, "weight": 1, "uy": 0}}}, "steel02.uy must be above"),
    ],
)
def test_a_damaged_model_is_refused(fitted, tmp_path, change, cause):
    fitted.ensemble.save(file := tmp_path / "m.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        Ensemble.load(file)


def test_a_fourth_model(tmp_path):
    (tmp_path / "mine.py").write_text(SLIDER)
    slider = runpy.run_path(tmp_path / "mine.py")["Slider"]()
    test = CyclicTest(U, hysteresis.forces(slider, U, [2, 40, 60, 30]))
    found = fit(test, models=[slider])
    assert found.ensemble.members["slider"].weight > 0.9 and found.error < 0.002
    found.ensemble.save(tmp_path / "m.json")
    loaded = Ensemble.load("m.json", ["mine.py:Slider"], tmp_path)
    np.testing.assert_array_equal(loaded.force(U), found.columns["ensemble"])
    with pytest.raises(InputError, match="needs the base model 'slider'"):
        Ensemble.load(tmp_path / "m.json")
    with pytest.raises(InputError, match="not trained for these"):
        fit(test, models=[slider], refine=False)
