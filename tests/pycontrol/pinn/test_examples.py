"""The examples' networks, trained briefly."""

import runpy
import shutil

import numpy as np

import plantloop
from plantloop.dynamics import Dynamics
from support.paths import ROOT
from support.surrogates import SMALL, trained


def copied(name, file, folder, steps):
    shutil.copytree(ROOT / "examples" / name, folder, dirs_exist_ok=True)
    keys = {f"control.pinn.{key}": value for key, value in {**SMALL, "steps": steps}.items()}
    return plantloop.load(folder / file).override(keys)


def test_the_arm_follows_a_published_step(tmp_path, monkeypatch):
    monkeypatch.setattr("plantloop.control.pinn.physics._TEST_POINTS", {"symbolic": 20})
    network, learned = trained(copied("manipulator", "pinn.toml", tmp_path, 400))
    assert learned.arrays["form_velocity"].tolist() == [2, 3, 2, 3]
    x = network.step([0.400174, -0.639594, 0.826404, -1.282893], [0.498292, -0.498292])
    np.testing.assert_allclose(x[:2], [0.571857, -0.905648], atol=0.03)
    with Dynamics.load("Manipulator") as arm:
        errors = runpy.run_path(tmp_path / "study.py")["self_loop"](network, arm)
    assert errors.loc["mean"].max() < 0.2


def test_three_samples_of_the_furnace_stand_in_for_its_states(tmp_path, monkeypatch):
    monkeypatch.setattr("plantloop.control.pinn.histories._SAMPLES", 2000)
    _, learned = trained(copied("furnace", "learned.toml", tmp_path, 150))
    assert learned.figures["Self-loop error over 20 periods, mean: T_back [K]"] < 2
