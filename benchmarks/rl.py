"""Time the environments beside fmugym, and SAC beside Stable-Baselines3, in CPU seconds.

Both environments step the same FMU and must give the same observations. Both learners get the
same networks, batch, rates and discount, and normalised observations and rewards.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch
from harness import ROOT, best_seconds, peer_module, print_table, use_test_support

import plantloop
from plantloop.control import LQR, Env, VectorEnv
from plantloop.control.sac.training import Training
from plantloop.fmu.modelica import ModelicaSource, build

use_test_support()
from support.fmus import fmu  # noqa: E402

STEP, STEPS, COPIES = 2**-7, 2000, 64
UPDATES = 100
LAG = (
    "model Lag input Real u; output Real y(start=0, fixed=true); equation der(y) = u - y; end Lag;"
)
SWING = plantloop.load(ROOT / "examples" / "swing" / "sac.toml")
EXAMPLE = SWING.components["control"]
PLAIN = EXAMPLE.replace(symmetric=False, critic_observe=None, updates=1)  # as the peer learns
cpu_seconds = partial(best_seconds, clock=time.process_time)


def fmugym_env(fmugym, path):
    class Lag(fmugym.FMUGym):
        def _noisy_init(self):
            return {}

        def compute_reward(self, observation, info):
            return -(observation[0] ** 2)

    inputs, outputs = fmugym.VarSpace("inputs"), fmugym.VarSpace("outputs")
    inputs.add_var_box("u", -1.0, 1.0)
    outputs.add_var_box("y", -10.0, 10.0)
    spaces = {"inputs": inputs, "outputs": outputs, "random_vars": fmugym.VarSpace("none")}
    return Lag(fmugym.FMUGymConfig(str(path), 0.0, 1e4, STEP, STEP, **spaces))


def environments(title, model, path):
    lag = plantloop.Scenario(step=STEP, stop=1e4, components={"plant": {"model": model}})
    keys = {"observe": "y", "actuate": "plant.u", "bounds": {"u": [-1, 1]}, "cost": "plant.y^2"}
    actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, 1)).astype(np.float32)
    one, many = "Env", f"VectorEnv of {COPIES}"
    cases = {
        one: (Env(lag, **keys), actions),
        many: (VectorEnv(lag, COPIES, **keys), np.repeat(actions[:, None], COPIES, 1)),
    }
    if fmugym := peer_module("fmugym", "pip install --no-deps fmugym"):
        cases["fmugym"] = (fmugym_env(fmugym, path), actions)

    def steps(env, given):
        for action in given:
            answer = env.step(action)
        return answer[:2]

    resets = cpu_seconds({name: env.reset for name, (env, _) in cases.items()}, 20)
    ends = [steps(*case) for case in cases.values()]
    for end in ends:
        for theirs, ours in zip(end, ends[0], strict=True):
            np.testing.assert_allclose(np.ravel(theirs), np.ravel(ours)[0], rtol=1e-5)
    stepping = cpu_seconds({name: partial(steps, *case) for name, case in cases.items()})
    rows = []
    for name, (env, _) in cases.items():
        env.close()
        copies = COPIES if name == many else 1
        each = stepping[name] / copies
        gain = stepping["fmugym"] / each if fmugym else None
        target = {one: 8, many: 30}.get(name)
        rows.append([name, 1e6 * each / STEPS, gain, target, 1e6 * resets[name] / copies])
    header = ["", "Step", "Times as fast", "Target", "Reset"]
    print_table(f"Microseconds for each environment, on {title}", header, rows)


def peer_agent(baselines, keys, seed):
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    env = VecNormalize(DummyVecEnv([lambda: Env(SWING)]), gamma=keys.discount)
    networks = {"pi": list(keys.actor.layers), "qf": list(keys.critic.layers)}
    return baselines.SAC(
        "MlpPolicy",
        env,
        learning_rate=0.003,  # it has one rate for all; this is our actor's
        buffer_size=10_000,
        learning_starts=512,
        batch_size=keys.batch,
        tau=0.03,
        gamma=keys.discount,
        ent_coef="auto_0.1",
        policy_kwargs={"net_arch": networks},
        seed=seed,
    )


def our_training(keys, resources):
    return Training(keys, SWING, "control", np.random.default_rng(0), resources)


def updates(baselines):
    def repeat(learner):
        for _ in range(UPDATES):
            learner.update(0.0)

    wide = {"layers": [64, 64]}
    cases = {
        "No hidden layer; critic of 32; batch of 256": PLAIN.replace(batch=256),
        "Both 64 × 64; batch of 128": PLAIN.replace(actor=wide, critic=wide, batch=128),
    }
    rows = []
    for name, keys in cases.items():
        with ExitStack() as resources:
            works = {}
            for seeds in (1, 5):
                training = our_training(keys.replace(seeds=seeds, updates=0.01), resources)
                training.episode(0)
                works[seeds] = partial(repeat, training.learner)
            if baselines:
                agent = peer_agent(baselines, keys, 0).learn(512)
                works["peer"] = partial(agent.train, UPDATES, keys.batch)
            rates = {who: UPDATES / s for who, s in cpu_seconds(works).items()}
        one, five, peer = rates[1], 5 * rates[5], rates.get("peer")
        rows.append([name, peer, one, peer and one / peer, five, peer and five / peer])
    header = ["Networks", "Stable-Baselines3", "1 seed", "× (3)", "5 seeds, summed", "× (8)"]
    print_table("Updates a second, with the targets in brackets", header, rows)


def peer_curve(baselines, seed, episodes):
    """Return the seconds spent learning and the score on some episodes, after each episode."""
    agent, spent, curve = peer_agent(baselines, PLAIN, seed), 0.0, []
    judge = VectorEnv(SWING, len(episodes), cost=PLAIN.score)
    for _ in range(PLAIN.episodes):
        began = time.process_time()
        agent.learn(512, reset_num_timesteps=False)
        spent += time.process_time() - began
        seen, total = judge.reset(seed=episodes)[0], 0.0
        for _ in range(512):
            actions, _ = agent.predict(agent.env.normalize_obs(seen), deterministic=True)
            seen, rewards, *_ = judge.step(actions)
            total -= rewards.mean() / 512
        curve.append((spent, total))
    judge.close()
    return np.array(curve).T


def race(baselines, peer_seeds):
    """Our times are for five seeds together and include validation; the peer's are for one."""
    curves = {}
    for name, keys in {"plantloop, the same keys": PLAIN, "plantloop, sac.toml": EXAMPLE}.items():
        with ExitStack() as resources:
            training, spent = our_training(keys, resources), []
            lqr = training.baseline(LQR(design_on="plant", actuate=["u"], Q=1, R=1))[0].cost[0]
            began = time.process_time()
            for number in range(keys.episodes):
                training.episode(number)
                spent.append(time.process_time() - began)
        curves[name] = (spent, np.transpose([scores for _, scores in training.history]))
    runs = [peer_curve(baselines, seed, training.validation_seeds) for seed in range(peer_seeds)]
    spent, scores = np.swapaxes(runs, 0, 1)
    curves = {f"Stable-Baselines3, {peer_seeds} seeds": (spent.mean(0), scores), **curves}
    rows, goal, slowest = [], None, None
    for name, (spent, scores) in curves.items():
        best = np.median(np.minimum.accumulate(scores, 1), 0)
        goal = goal or best[-1]
        at = int(np.argmax(best <= goal)) if best[-1] <= goal else None
        seconds = None if at is None else float(spent[at])
        slowest = slowest or seconds
        sooner = seconds and slowest / seconds
        rows.append([name, best[-1] / lqr, "never" if at is None else at + 1, seconds, sooner])
    header = ["Median seed", "Best score / LQR's", "Episodes", "Seconds", "Times sooner (3)"]
    print_table("Reaching the best score of Stable-Baselines3 on the swing chain", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also race to a score: a few minutes")
    parser.add_argument("--peer-seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    foreign = fmu("Lag", 2, strict=False, saves_state=False, interfaces=("cs",))
    environments("a lag from another tool", foreign, foreign)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "Lag.mo")
        source.write_text(LAG)
        environments("a lag in Modelica", source, build(ModelicaSource(source), fmi=2).fmu)
    baselines = peer_module("stable_baselines3", "pip install stable-baselines3")
    updates(baselines)
    if baselines and options.full:
        race(baselines, options.peer_seeds)


if __name__ == "__main__":
    main()
