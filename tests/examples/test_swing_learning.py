"""The learning scenarios of the swing example, cut short. `study.py` runs them whole."""

import runpy
import shutil
import sys

import pytest

import plantloop
from plantloop.control import train
from support.paths import ROOT

pytest.importorskip("torch")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "examples" / "swing", tmp_path / "swing")


def test_a_few_episodes_damp_the_chain_nearly_as_well_as_the_lqr(folder):
    keys = {"control.episodes": 6, "control.seeds": 2, "control.test_episodes": 4}
    scenario = plantloop.load(folder / "sac.toml").override(keys)
    train(scenario)
    learned, lqr = (
        plantloop.run(s).metrics["mean_frequency"] for s in (scenario, folder / "lqr.toml")
    )
    assert learned < 1.5 * lqr


def test_the_study_runs_each_kind_of_case(folder, monkeypatch, capsys):
    for file in (folder / "sac.toml", folder / "memory.toml"):
        text = file.read_text().replace(
            "episodes = 16", "episodes = 2\nseeds = 2\ntest_episodes = 2"
        )
        file.write_text(text.replace('stop = "512', 'stop = "16'))
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["study.py", "case3", "slow-lstm"])
    runpy.run_path("study.py", run_name="__main__")
    assert "The best gain" in capsys.readouterr().out
    assert "case3" in (folder / "study.html").read_text("utf-8")
