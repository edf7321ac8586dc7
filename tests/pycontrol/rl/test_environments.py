"""Environments against closed forms, plain runs, and Gymnasium's own tools."""

import gc
import math
import os
import pickle
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import plantloop
from plantloop.control import Env, RandomSteps, VectorEnv
from support.loops import Law, model, scenario

TASK = {"observe": "y", "actuate": "plant.u", "bounds": {"u": [-1, 2]}, "cost": "plant.y^2"}
VARY = {"plant.x": [-1, 1], "plant.a": [0.5, 2]}


def lag(name="Lag", parameters=None, **options):
    return scenario({"plant": model(name, parameters=parameters, **options)})


def loaded():
    """A lag whose output is seen beside a random load."""
    return scenario({"plant": model("Lag"), "load": RandomSteps(hold=0.2)})


def episode(env, action=0.5, **start):
    """Return the observations, the rewards, and the last step's other answers."""
    seen, rewards, ended = [env.reset(**start)[0]], [], (False, False)
    while not any(ended[:2]):
        observation, reward, *ended = env.step([action])
        seen.append(observation)
        rewards.append(reward)
    return np.array(seen), np.array(rewards), *ended


@pytest.mark.parametrize("period", [0.1, 0.2, 0.3])
def test_an_action_holds_at_once_and_the_cost_sees_the_end_of_its_period(period):
    with Env(lag(), **{**TASK, "cost": "plant.y + 10 * plant.u"}, period=period) as env:
        seen, rewards, terminated, truncated, _ = episode(env, action=7)  # clipped to 2
    exact = 2 * (1 - np.exp(-np.minimum(period * np.arange(math.ceil(1 / period) + 1), 1)))
    assert seen[:, 0] == pytest.approx(exact)
    assert rewards == pytest.approx(-exact[1:] - 20)
    assert (terminated, truncated) == (False, True)


def test_an_episode_is_the_run_of_its_seed():
    def law(t, y):
        return y[1:] - y[0]

    wires = {"c.y": "plant.y", "c.d": "load.output", "plant.u": "c.u"}
    closed = scenario({**loaded().components, "c": Law(law, ("y", "d"))}, wires, seed=5)
    keys = {**TASK, "observe": ["y", "load.output"], "bounds": {"u": [-9, 9]}}
    with Env(loaded(), **keys) as env:
        seen = [env.reset(seed=5)[0]]
        for _ in range(10):
            seen.append(env.step(law(0, seen[-1]))[0])
        assert not np.allclose(env.reset()[0], seen[0])
    assert np.array_equal(seen, plantloop.run(closed).frame[["plant.y", "load.output"]])


@pytest.mark.parametrize("options", [{}, {"fmi": 2, "saves_state": False}])
def test_drawn_parameters_and_starts_take_effect_and_repeat(options):
    with Env(lag(**options), **TASK, vary=VARY) as env:
        drawn = [env.reset(seed=seed)[1]["values"] for seed in (1, 2, 1)]
        seen, *_ = episode(env, action=0, seed=1)
        given, *_ = episode(env, action=0, options={"values": {"plant.x": 3, "plant.a": 1}})
    assert drawn[0] == drawn[2] != drawn[1]
    t = np.linspace(0, 1, 11)
    assert seen[:, 0] == pytest.approx(drawn[0]["plant.x"] * np.exp(-drawn[0]["plant.a"] * t))
    assert given[:, 0] == pytest.approx(3 * np.exp(-t))


def test_a_cost_may_be_a_function_or_stand_in_a_file(tmp_path):
    (tmp_path / "mine.py").write_text("def cost(s):\n    return s['plant.y'] * s['plant.u']\n")
    rewards = []
    for cost in ("plant.y * plant.u", lambda s: s["plant.y"] * s["plant.u"], "mine.py:cost"):
        with Env(lag().replace(folder=tmp_path), **{**TASK, "cost": cost}) as env:
            rewards.append(episode(env)[1])
    assert rewards[0][-1] == pytest.approx(-0.25 * (1 - math.exp(-1)))
    assert np.array_equal(rewards[0], rewards[1]) and np.array_equal(rewards[0], rewards[2])


def test_termination_is_no_truncation():
    with Env(lag(), **TASK, terminate="plant.y > 0.2") as env:
        seen, _, terminated, truncated, info = episode(env)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step([0])
    assert seen[-2, 0] < 0.2 < seen[-1, 0]
    assert (terminated, truncated, info) == (True, False, {})


@pytest.mark.parametrize(
    ("fault", "cause"), [("error", "valve is stuck"), ("fatal", "corrupt"), ("nan", "plant.y")]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_failing_plant_ends_its_episode_dearly_and_is_counted(fault, cause, sign):
    keys = {**TASK, "cost": f"{sign} * (50 + plant.y)"}
    with Env(lag("Faulty", {"fault": fault}), **keys) as env:
        for count in (1, 2):
            seen, rewards, terminated, truncated, info = episode(env)
            assert (terminated, truncated, env.failures) == (True, False, count)
            assert cause in info["failure"] and np.isfinite(seen).all()
        _, whole, *_ = episode(env, options={"values": {"plant.at": 9}})
    assert len(rewards) < len(whole) == 10 and rewards.sum() < whole.sum()


def test_a_failure_may_be_a_condition_with_a_price():
    with Env(lag(), **TASK, fail="plant.y > 0.2", failure_cost=7) as env:
        _, rewards, terminated, _, info = episode(env)
    assert terminated and rewards[-1] == -7 and "plant.y > 0.2" in info["failure"]


def test_a_pickled_environment_gives_the_same_episodes():
    with Env(lag(), **TASK, vary=VARY) as env, pickle.loads(pickle.dumps(env)) as copy:
        assert np.array_equal(episode(env, seed=3)[0], episode(copy, seed=3)[0])


def test_a_value_outside_of_values_is_not_passed_over():
    with Env(lag(), **TASK) as env, pytest.raises(plantloop.InputError, match=r"'plant\.a'"):
        env.reset(options={"plant.a": 2})


def test_gymnasiums_checker_passes():
    keys = {**TASK, "observe": ["y", "load.output"], "bounds": {"u": [-1, 1]}}
    with Env(loaded(), **keys, vary=VARY) as env, warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)


def test_stable_baselines_learns_on_it():
    baselines = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_checker import check_env

    with Env(lag(), **{**TASK, "bounds": {"u": [-1, 1]}, "cost": "abs(plant.u - 0.6)"}) as env:
        check_env(env)
        agent = baselines.SAC(
            "MlpPolicy", env, 0.02, gamma=0, batch_size=32, policy_kwargs={"net_arch": [16]}, seed=0
        )
        action, _ = agent.learn(300).predict(env.reset()[0], deterministic=True)
    assert action == pytest.approx(0.6, abs=0.2)


def test_the_vector_environment_is_gymnasiums_vector_of_single_ones():
    keys = {**TASK, "vary": VARY, "terminate": "plant.y > 0.7", "fail": "plant.y < -0.6"}
    keys["failure_cost"] = 5
    ours = VectorEnv(lag(), 4, **keys)
    theirs = gymnasium.vector.SyncVectorEnv([lambda: Env(lag(), **keys)] * 4)
    assert np.array_equal(ours.reset(seed=3)[0], theirs.reset(seed=3)[0])
    ends = np.zeros(2)
    for actions in np.random.default_rng(0).uniform(-1, 2, (100, 4, 1)):
        answer = ours.step(actions)[:4]
        assert all(map(np.array_equal, answer, theirs.step(actions)[:4], strict=True))
        ends += np.sum(answer[2:], 1)
    assert ends.all() and 0 < ours.failures == sum(theirs.get_attr("failures"))
    ours.close()
    theirs.close()


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")
def test_neither_resets_nor_dropped_environments_leak():
    def held():
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return np.array(
            [pages * os.sysconf("SC_PAGESIZE"), len([*Path("/proc/self/fd").iterdir()])]
        )

    def use(resets):
        env = Env(lag(fmi=2, saves_state=False), **TASK, vary=VARY)
        env.reset()
        before = held()
        for _ in range(resets):
            env.reset()
        return held() - before

    assert use(3000)[0] < 500_000
    before = held()
    for _ in range(3):
        use(0)
    assert held()[1] == before[1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"bounds": {}}, r"plant.u lies in \[-inf, inf\].*finite bounds"),
        ({"bounds": {"u": [0, math.inf]}}, "finite bounds"),
        ({"bounds": {"u": [1, 1]}}, "bounds"),
        ({"bounds": {"v": [0, 1]}}, "'bounds'.*plant.v"),
        ({"observe": "yy"}, "'observe'.*yy"),
        ({"observe": ["y", "plant.y"]}, "'observe'.*plant.y"),
        ({"actuate": "plant.uu"}, "'actuate'.*uu"),
        ({"actuate": "plant.y", "bounds": {"y": [0, 1]}}, "plant.y.*input"),
        ({"cost": "plant.z"}, "cost.*z"),
        ({"cost": "missing.py:cost"}, "no file"),
        ({"vary": {"plant.a": [2, 1]}}, r"plant.a needs \[low, high\]"),
        ({"vary": {"plant.q": [0, 1]}}, "'vary'.*q"),
        ({"vary": {"plant.a": [0, math.inf]}}, "finite"),
    ],
)
def test_bad_keys_are_refused_with_the_cause(keys, message):
    with pytest.raises(plantloop.InputError, match=message):
        Env(lag(), **{**TASK, **keys})


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        ("log(0.2 - plant.y)", r"'cost' is NaN at t = 0.6, where plant.y = 0.22"),
        (lambda s: s["plant.y"] * math.inf, "'cost' is infinite at t = 0.1, where plant.y"),
        (lambda s: None, "must return one number, not None"),
        (lambda s: 1 / 0, "ZeroDivisionError"),
        (lambda s: s["plant.z"], "z"),
    ],
)
def test_a_cost_without_a_finite_value_is_refused(cost, message):
    with Env(lag(), **{**TASK, "cost": cost}) as env:
        with pytest.raises(plantloop.InputError, match=message):
            episode(env)
        assert env.failures == 0


@pytest.mark.parametrize("action", [[math.nan], [1, 2], "up", None])
def test_a_bad_action_is_refused_and_the_episode_goes_on(action):
    with Env(lag(), **TASK) as env:
        env.reset()
        with pytest.raises(plantloop.InputError, match="An action"):
            env.step(action)
        assert env.step([1])[0] == pytest.approx(1 - math.exp(-0.1))
    with pytest.raises(plantloop.InputError, match="closed"):
        env.reset()
