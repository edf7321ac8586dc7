import json
import runpy
import shutil

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import plantloop
from support.loops import command
from support.paths import ROOT
from support.scenarios import TANK_SCENARIO

SWING = ROOT / "examples" / "swing"


DAMPER = """
import plantloop

class Damper(plantloop.Controller):
    inputs = ("speed",)
    outputs = ("force",)

    def step(self, t, y, state):
        return -2.0 * y, state
"""


def test_the_quickstart_runs_as_copied_and_warms_the_room(tmp_path):
    assert command("example", "quickstart", cwd=tmp_path).returncode == 0
    folder = tmp_path / "quickstart"
    ran = command("run", "scenario.toml", "--json", "--report", "report.html", cwd=folder)
    metrics = json.loads(ran.stdout)
    assert metrics["final"] == pytest.approx(21, abs=0.05)
    assert metrics["peak"] < 21.5
    assert 'data-verdict="stable"' in (folder / "report.html").read_text()


@pytest.fixture(scope="module")
def scores():
    study = runpy.run_path(SWING / "study.py")
    return {name: np.array(study["scores"](name, episodes=60)) for name in study["CONTROLLERS"]}


@pytest.mark.parametrize(("name", "known"), [("none", 0.108), ("lqr", 0.0124), ("python", 0.0127)])
def test_the_swing_chain_gives_the_known_means_of_twenty_episodes(scores, name, known):
    spread = scores[name].std(ddof=1) * np.sqrt(1 / 20 + 1 / len(scores[name]))
    assert abs(scores[name].mean() - known) < 2 * spread


def test_on_the_same_loads_the_damper_comes_close_to_the_lqr(scores):
    assert 1 < scores["python"].mean() / scores["lqr"].mean() < 1.06


def test_a_chain_of_another_length_follows_its_equations():
    result = plantloop.run(plantloop.load(SWING / "python.toml").override({"plant.n": 3}))

    def rates(t, x, u, load):
        flows = np.concatenate([[load + u], np.sin(-np.diff(x[:3])), [load]])
        return np.concatenate([x[3:], -np.diff(flows)])

    x = np.zeros(6)
    for load in result["plant.P_load"].to_numpy()[:100]:
        x = solve_ivp(rates, (0, np.pi / 4), x, args=(-1.06 * x[3], load), rtol=1e-9).y[:, -1]
    np.testing.assert_allclose(result["plant.omega"].to_numpy()[100], x[3:], atol=1e-5)


def test_a_tank_scenario_runs_from_its_shortest_form(tmp_path):
    shutil.copy(ROOT / "models" / "Tank.mo", tmp_path)
    (tmp_path / "demand.csv").write_text("time,flow\n0,0.1\n20,0.2\n")
    (tmp_path / "tank.toml").write_text(TANK_SCENARIO)
    result = plantloop.run(tmp_path / "tank.toml")
    assert result.metrics["worst"] == pytest.approx(result.frame["plant.level"].abs().max())
    assert "control.inflow" in result.frame
    assert abs(result.loop.poles).max() < 1


def test_a_controller_runs_from_its_shortest_form(tmp_path):
    (tmp_path / "mine.py").write_text(DAMPER)
    scenario = plantloop.Scenario(
        step=0.1,
        stop=1,
        folder=tmp_path,
        components={"plant": {"model": "Tank"}, "control": {"python": "mine.py:Damper"}},
        connect={"control.speed": "plant.level", "plant.inflow": "control.force"},
    )
    frame = plantloop.run(scenario).frame
    np.testing.assert_allclose(frame["plant.inflow"], -2 * frame["plant.level"])
