import json
import runpy
import shutil

import numpy as np
import pytest

import plantloop
from plantloop.control import train
from plantloop.motion import Motion
from support.loops import command
from support.paths import ROOT


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "examples" / "seismic", tmp_path / "seismic")


def save(path, seed):
    np.savetxt(path, np.column_stack(list(Motion(duration=12).columns([seed]).values())))


def test_the_modal_network_learns_on_one_file_and_calms_another(folder):
    for seed in (1, 2):
        save(folder / f"{seed}.txt", seed)
    first, second = (["--set", f"quake.table={n}.txt", "--set", "quake.unit=g"] for n in (1, 2))
    refused = command("train", "modal.toml", *first[:2], cwd=folder)
    assert refused.returncode == 2 and "does not state its unit" in refused.stderr
    assert not list(folder.glob("*.safetensors"))
    assert command("train", "modal.toml", *first, cwd=folder).returncode == 0
    criteria = json.loads(command("run", "modal.toml", *second, "--json", cwd=folder).stdout)
    assert max(criteria["J1"], criteria["J2"]) < 0.6 and criteria["J3"] < 1
    assert 0 < criteria["J4"] < 23.8 / 1336


def test_the_example_meets_its_aims_as_it_comes(folder):
    assert not train(plantloop.load(folder / "modal.toml"))["control"].learned.notes


def test_a_weak_record_with_a_quiet_lead_in_still_trains(folder):
    motion = Motion(duration=12, frequency=1.5).columns([0])["acceleration [g]"]
    np.savetxt(folder / "late.txt", np.append(1e-4 * motion, 0.05 * motion))
    keys = {"quake.table": "late.txt", "quake.unit": "g", "quake.dt": 0.005}
    loop = plantloop.load(folder / "modal.toml").override({**keys, "control.starts": 16})
    notes = " ".join(train(loop)["control"].learned.notes)
    assert "'window' begins at 10." in notes and "times as much" in notes
    criteria = plantloop.run(loop).metrics
    assert max(criteria["J1"], criteria["J2"], criteria["J3"]) < 0.8


def test_both_clipped_controllers_calm_the_frame_and_the_network_more_gently(folder):
    study = runpy.run_path(folder / "study.py")
    soft = study["SYNTHETIC"]["soft soil"]
    peaks = study["three_storeys"]({"soft": soft}, [1.0], folder)
    roof = peaks["x3"]["soft", 1.0]
    assert (roof.drop("uncontrolled") < 0.7 * roof["uncontrolled"]).all()
    assert study["reductions"](peaks)["a1"].item() > 20
    loop = plantloop.load(folder / "damper.toml")
    train(loop)
    assert set(plantloop.run(loop)["damper.voltage"]) == {0, 2.25}


def test_the_study_guesses_no_unit(folder, tmp_path, capsys):
    for name in ("known.txt", "unknown.txt"):
        save(tmp_path / name, 0)
    (folder / "keys.toml").write_text('["known.txt"]\nname = "Mine"\nunit = "g"')
    records = runpy.run_path(folder / "study.py")["records_in"](tmp_path, folder / "keys.toml")
    assert list(records) == ["Mine"]
    assert "unknown.txt does not state its unit" in capsys.readouterr().err
