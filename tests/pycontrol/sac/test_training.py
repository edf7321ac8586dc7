"""Training from a scenario to a compiled policy and an FMU."""

import sys

import numpy as np
import pytest

import plantloop
from plantloop.control import SAC, Env, RandomSteps, train
from plantloop.control.training import session
from support.loops import command, model, scenario

pytest.importorskip("torch")

from plantloop.control.sac.training import Training

# The output starts anywhere and is to follow a random set point.
KEYS = {
    "observe": ["y", "wanted.output"],
    "actuate": "plant.u",
    "bounds": {"u": [-3, 5]},
    "cost": "abs(plant.y - wanted.output)",
    "vary": {"plant.x": [-1, 1]},
    "actor": {"layers": []},
    "critic": {"layers": [16]},
    "discount": 0.8,
    "batch": 32,
    "seeds": 2,
    "episodes": 3,
    "validation_episodes": 2,
    "test_episodes": 3,
}
LSTM = {"actor": {"lstm": 3, "layers": [4]}, "critic": {"lstm": 2, "layers": 8}, "burn_in": 2}


def following(folder, plant=None, stop=3, **keys):
    folder.mkdir(exist_ok=True)
    components = {
        "plant": plant or model("Lag", parameters={"a": 3, "b": 3}),
        "wanted": RandomSteps(hold=1),
        "control": SAC(**{**KEYS, **keys}),
    }
    return scenario(components, stop=stop, folder=folder)


def trained(*arguments, **options):
    return train(*arguments, **options)["control"]


def run_score(given, seed):
    """The mean cost of a plain run."""
    frame = plantloop.run(given.replace(seed=seed)).frame
    return abs(frame["plant.y"] - frame["wanted.output"]).iloc[1:].mean()


@pytest.mark.parametrize("update", ["step", "episode"])
def test_it_learns_whatever_the_units(tmp_path, update):
    """Deadbeat control misses each jump of the set point for one step: 2/3 in ten, on average."""
    cost = "1e6 + 1e4 * abs(plant.y - wanted.output)"
    given = following(tmp_path, cost=cost, episodes=30, update=update, test_episodes=30)
    learned = trained(given, report=tmp_path / "report.html").learned
    worst, resting = (
        (learned.figures[key] - 1e6) / 1e4
        for key in ("Test score, worst seed", "Test score of the baseline")
    )
    assert worst < 0.16 and resting > 0.45 and not learned.notes
    assert "seed 2" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("form", [{}, LSTM], ids=["static", "lstm"])
def test_the_policy_that_runs_and_is_exported_is_the_one_that_was_scored(tmp_path, form):
    given = following(tmp_path, **form, vary={}, critic_observe="x")
    learned = trained(given).learned
    details = learned.details
    validation = np.array(details["validation"])
    kept = validation.min(1).argmin()
    assert not set(details["test_seeds"]) & set(details["validation_seeds"])
    assert learned.figures["Test score"] == details["test"][kept]
    for key, score in (("validation", validation.min()), ("test", details["test"][kept])):
        runs = [run_score(given, seed) for seed in details[f"{key}_seeds"]]
        assert np.mean(runs) == pytest.approx(score, rel=1e-9)

    plantloop.export(given, tmp_path / "policy.fmu", "control", platforms=[])
    wires = {"c.y": "plant.y", "c.wanted.output": "wanted.output", "plant.u": "c.u"}
    parts = {name: given.components[name] for name in ("plant", "wanted")}
    shipped = scenario({**parts, "c": {"model": tmp_path / "policy.fmu"}}, wires, stop=3)
    assert run_score(shipped, 1) == pytest.approx(run_score(given, 1), rel=1e-9)


def test_a_baseline_is_scored_as_its_own_runs_are(tmp_path):
    pid = {"use": "pid", "measure": "plant.y", "setpoint": "wanted.output", "kp": 2}
    pid["actuate"] = "plant.u"
    given = following(tmp_path, baseline=pid, vary={}, episodes=1, cost="0", score=KEYS["cost"])
    learned = trained(given).learned
    rival = given.replace(components={**given.components, "control": pid})
    runs = [run_score(rival, seed) for seed in learned.details["test_seeds"]]
    assert learned.figures["Test score of the baseline"] == pytest.approx(np.mean(runs))


@pytest.mark.parametrize("form", [{"update": "episode", "symmetric": True}, LSTM])
def test_an_interrupted_training_goes_on_to_the_same_weights(tmp_path, monkeypatch, form):
    keys = {**form, "episodes": 5, "fail": "plant.y > 2", "updates": 0.3}
    whole = trained(following(tmp_path / "whole", **keys)).learned
    episode, done = Training.episode, []

    def breaking(self, number, show):
        done.append(number)
        episode(self, number, show)
        if len(done) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(Training, "episode", breaking)
    monkeypatch.setattr(session, "CHECKPOINT_SECONDS", 0)
    given = following(tmp_path / "broken", **keys)
    with pytest.raises(KeyboardInterrupt, match="checkpoint"):
        train(given)
    resumed = trained(given).learned
    assert done == [0, 1, 2, 3, 3, 4]
    assert (resumed.details, resumed.figures) == (whole.details, whole.figures)
    assert all(np.array_equal(resumed.arrays[name], whole.arrays[name]) for name in whole.arrays)


def test_it_learns_not_to_fail_though_failing_would_end_its_costs(tmp_path):
    given = following(tmp_path, cost="10 - plant.y", fail="plant.y > 1.5", episodes=20, stop=4)
    learned = trained(given).learned
    assert learned.figures["Failed training episodes"] > 5
    assert learned.figures["Failed test episodes"] == 0
    assert "plant.y > 1.5 became true" in learned.notes[0]


def test_a_plant_that_always_fails_is_reported(tmp_path):
    learned = trained(following(tmp_path, model("Faulty", parameters={"fault": "error"}))).learned
    assert learned.figures["Failed test episodes"] == 3
    assert "valve is stuck" in learned.notes[0] and "fails in 100%" in learned.notes[1]


def test_a_test_score_on_the_episodes_that_chose_the_policy_is_called_that(tmp_path):
    learned = trained(following(tmp_path, cost="plant.y^2", observe="y", vary={})).learned
    assert "episodes are alike" in learned.notes[0]
    assert "no better than doing nothing" in learned.notes[1]


def test_an_edit_to_a_load_or_a_cost_function_trains_again(tmp_path):
    def weighing(weight):
        return following(tmp_path, cost=lambda s: weight * s["plant.u"] ** 2, episodes=1)

    assert trained(weighing(1)).seconds and trained(weighing(1)).seconds is None
    assert trained(weighing(2)).seconds
    louder = weighing(2).override({"wanted.high": 2})
    plantloop.run(louder)
    assert trained(louder).seconds


def test_an_untrained_policy_names_the_command_and_a_trained_one_needs_no_torch(tmp_path):
    (tmp_path / "s.toml").write_text(following(tmp_path).to_toml())
    refused = command("run", "s.toml", cwd=tmp_path)
    assert refused.returncode == 2 and "plantloop train s.toml" in refused.stderr
    train(tmp_path / "s.toml")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "torch", None)
        for name in [n for n in sys.modules if n.startswith("plantloop.control.sac.l")]:
            patch.setitem(sys.modules, name, None)
        assert plantloop.run(tmp_path / "s.toml")["plant.u"].between(-3, 5).all()
    with Env(tmp_path / "s.toml") as env:
        assert env.observed == ("plant.y", "wanted.output")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"bounds": {}}, "finite bounds"),
        ({"critic_observe": "plant.z"}, "plant.z|'z'"),
        ({"cost": "sqrt(plant.y - 9)"}, "'cost' is NaN"),
        ({"score": "plant.z"}, "'score'"),
        ({"baseline": {"use": "lrq"}}, "'baseline'.*lqr"),
        ({"stop": 1e8}, "replay would hold"),
        ({"batch": 65536, "seeds": 64, "critic": {"layers": [2048] * 9}}, "update would hold"),
    ],
)
def test_bad_keys_are_refused_and_nothing_is_stored(tmp_path, keys, message):
    with pytest.raises(plantloop.InputError, match=message):
        train(following(tmp_path, **keys))
    assert not list(tmp_path.iterdir())
