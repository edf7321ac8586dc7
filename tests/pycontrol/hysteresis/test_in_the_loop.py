import runpy
import shutil

import fmpy
import numpy as np
import pytest

import plantloop
from plantloop.control import hysteresis
from support.cyclic import column, path
from support.paths import ROOT

U = -path(points=12)  # coarse enough that BWBN splits its moves
TIME = np.arange(len(U), dtype=float)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    found = hysteresis.fit(hysteresis.CyclicTest(U, column(U), "C1", "mm", "kN"))
    found.ensemble.save(file := tmp_path_factory.mktemp("fit") / "model.json")
    return file, found.columns["ensemble"]


def rig(file, u=U, name="u"):
    return plantloop.Scenario(
        step=1,
        stop="path",
        components={
            "path": {"table": {"time": TIME, name: u}},
            "spring": {"use": "hysteresis", "fitted": str(file)},
        },
        connect={"spring.displacement": "path.u"},
    )


def test_it_reproduces_the_fit_and_converts_units(fitted):
    for scenario in (rig(fitted[0]), rig(fitted[0], U / 1000, "u [m]")):
        result = plantloop.run(scenario)
        np.testing.assert_allclose(result["spring.force"], fitted[1], atol=1e-8)
        assert result.units["spring.force"] == "kN"
        assert not any("beyond" in note or "Holding" in note for note in result.info.notes)


def test_snapshot_and_restore(fitted):
    with plantloop.Simulation(rig(fitted[0])) as simulation:
        simulation.step(70)
        before = simulation.snapshot()
        simulation.step(60)
        simulation.restore(before)
        simulation.step(33)
        assert simulation.get("spring.force") == pytest.approx(fitted[1][103])


def test_use_beyond_the_test_is_reported(fitted):
    result = plantloop.run(rig(fitted[0], 1.5 * U))
    assert result["spring.excess"].iloc[-1] == pytest.approx(15)
    assert any("-45 and 45 mm, beyond the tested -30 to 30" in n for n in result.info.notes)


def test_metres_into_a_test_without_units_are_noticed(tmp_path):
    found = hysteresis.fit(hysteresis.CyclicTest(U, column(U)), refine=False)
    found.ensemble.save(file := tmp_path / "model.json")
    assert any("--units" in n for n in plantloop.run(rig(file, U / 1000, "u [m]")).info.notes)
    assert not any("--units" in n for n in plantloop.run(rig(file)).info.notes)


def test_the_exported_fmu_in_fmpy(fitted, tmp_path):
    plantloop.export(rig(fitted[0]), tmp_path / "spring.fmu", "spring", platforms=())
    inputs = np.rec.fromarrays([TIME, U], names="time,displacement")
    rows = fmpy.simulate_fmu(
        str(tmp_path / "spring.fmu"), input=inputs, stop_time=TIME[-1], output_interval=1
    )
    # FMPy records before it sets the next input, so a row answers the input before it.
    np.testing.assert_allclose(rows["force"][1:], fitted[1][:-1], atol=1e-8)


def test_a_missing_model_says_how_to_make_one(tmp_path):
    with pytest.raises(plantloop.InputError, match="plantloop hysteresis TEST"):
        plantloop.run(rig(tmp_path / "none.json"))


def test_the_example_converges_and_adds_no_energy(tmp_path):
    shutil.copytree(ROOT / "examples/hysteresis", tmp_path, dirs_exist_ok=True)
    study = runpy.run_path(tmp_path / "study.py")
    study["write_test"](tmp_path / "test.csv")
    study["write_ground"](tmp_path / "ground.csv")
    found = hysteresis.fit(tmp_path / "test.csv")
    found.ensemble.save(tmp_path / "fit.model.json")
    table = study["convergence"](study["sized"](found))
    errors = table.loc[True]["error in u"].to_numpy()
    assert (errors[1:] < 0.6 * errors[:-1]).all() and errors[-1] < 0.005
    assert table.loc[True]["energy added"].abs().max() < 0.002
    assert table.loc[False]["energy added"].min() > 0.002
    held = plantloop.load(tmp_path / "shake.toml").override(
        {"column.predict": False, "step": 0.008}
    )
    assert any("Set predict = true" in note for note in plantloop.run(held).info.notes)
