"""Gathering experience, learning from it, and keeping each seed's best policy."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from plantloop.components import Component
from plantloop.control.rl.episodes import SEEDS, Episodes
from plantloop.control.sac.learner import Learner
from plantloop.control.sac.replay import Array, Replay
from plantloop.control.sac.trials import Score, score
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.kernel.layout import FAILED, RUNNING
from plantloop.scenario import Scenario

if TYPE_CHECKING:
    from plantloop.control.sac.recipe import SAC

_DEFAULT_STEPS = 10_000
_MOST_ROWS = 1_000_000  # in a seed's replay, unless two episodes need more
_MOST_NUMBERS = 10**8  # in all replays
_MOST_COPIES = 64  # of the scenario, to validate on
_VALIDATIONS = 32
# Early episodes show a plant that no good policy meets, and would set the scales for ever.
_RECENT_SHARE = 0.5


class Training:
    """All seeds of one learner. The copies of the scenario live as long as `resources`.

    Attributes
    ----------
    best
        For each seed: its `rank` and `episode` at its best validation, and its `policy` then.
    history
        For each validation: the episodes done, and each seed's score.
    counts
        The training episodes that were begun and that failed, and the last `cause`.
    """

    def __init__(
        self,
        keys: SAC,
        scenario: Scenario,
        name: str,
        rng: np.random.Generator,
        resources: ExitStack,
    ) -> None:
        self.keys, self._rng, self._place = keys, rng, (scenario, name)
        task = keys.task()
        watch = [task.in_full(signal, scenario) for signal in keys.critic_observe or ()]
        live = resources.enter_context(Episodes(scenario, name, task, keys.seeds, watch=watch))
        assert live.ports is not None
        self._live, self.ports, self.length = live, live.ports, live.length
        self.episodes = keys.episodes or max(16, math.ceil(_DEFAULT_STEPS / live.length))
        self.replay = self._new_replay()
        self.learner = Learner(keys, len(self.ports.inputs), self.replay, rng)
        self._judged = task.replace(cost=keys.score, failure_cost=None) if keys.score else task
        self.priced = self._judged.failure_cost is not None  # whether a score counts failures
        self._side_by_side = min(keys.validation_episodes, max(_MOST_COPIES // keys.seeds, 1))
        with blaming("'score'") if keys.score else nullcontext():
            self._trial = Episodes(scenario, name, self._judged, keys.seeds * self._side_by_side)
        resources.enter_context(self._trial)
        self.validation_seeds, self.test_seeds = (
            stream.integers(SEEDS, size=count).tolist()
            for stream, count in zip(
                rng.spawn(2), (keys.validation_episodes, keys.test_episodes), strict=True
            )
        )
        self.best: list[dict[str, Any]] = [{} for _ in range(keys.seeds)]
        self.history: list[tuple[int, Array]] = []
        self.counts: dict[str, Any] = {"begun": 0, "failed": 0, "cause": ""}

    def kept(self) -> dict[str, Any]:
        """What a checkpoint must hold. Between episodes, no plant has a state to keep."""
        own = {"rng": self._rng, "best": self.best, "history": self.history, "counts": self.counts}
        return {**own, **self.learner.kept(), **self.replay.kept()}

    def episode(self, number: int, show: Callable[[float], None] = lambda _: None) -> None:
        """Take the steps of a whole episode, and learn. `show` gets the share of them done."""
        keys, progress = self.keys, number / self.episodes
        by_step = keys.update == "step" and number > 0
        self.replay.forget(_RECENT_SHARE, self.length + 1, 2 * self.length)
        # The scales cost a pass over the replay, so they wait until it has grown by 5 %.
        due = number < 20 or int(20 * math.log(number + 1)) > int(20 * math.log(number))
        if by_step and due:
            self.learner.rescale()
        steps = self._explore()
        if not by_step:
            for _ in steps:
                pass
            if due:
                self.learner.rescale()
        for step in range(number * self.length, (number + 1) * self.length):
            next(steps, None)
            for _ in range(int((step + 1) * keys.updates) - int(step * keys.updates)):
                self.learner.update(progress)
            if step % 128 == 127:
                show(step % self.length / self.length)
        if not self.learner.actor.flat.isfinite().all():
            raise SimulationError(
                f"Training diverged in episode {number + 1}. Lower 'learning_rate'."
            )
        if (self.episodes - 1 - number) % math.ceil(self.episodes / _VALIDATIONS) == 0:
            self._validate(number + 1)

    def score(self, seeds: Sequence[int]) -> Score:
        """Score the present actors, without their noise, on the episodes of these seeds."""
        return score(self._trial, self.keys.seeds, seeds, lambda *both: self._act(*both)[1])

    def test(self) -> Score:
        """Go back to each seed's best policy, and score that on the test episodes."""
        for seed, best in enumerate(self.best):
            self.learner.adopt(seed, best["policy"])
        return self.score(self.test_seeds)

    def baseline(self, controller: Component | None) -> tuple[Score, Score]:
        """Score a controller, or resting actions, on the validation and the test episodes."""
        count = self._side_by_side
        with Episodes(*self._place, self._judged, count, controller=controller) as episodes:
            if controller is None:
                episodes.actions[:] = np.clip(0, self.ports.low, self.ports.high)
            validation, test = (
                score(episodes, 1, seeds, lambda *_: None)
                for seeds in (self.validation_seeds, self.test_seeds)
            )
        return validation, test

    def _new_replay(self) -> Replay:
        keys, width, actions = self.keys, self._live.observations.shape[1], len(self.ports.outputs)
        rows = 2 * self.length  # of an episode at most: each step may need a new start
        recent = math.ceil(_RECENT_SHARE * self.episodes) * rows
        capacity = min(recent, max(_MOST_ROWS, rows)) + rows + 2
        if keys.seeds * capacity * (width + actions + 3) > _MOST_NUMBERS:
            raise InputError(
                f"With episodes of {self.length:,} steps, the replay would hold more than "
                f"{_MOST_NUMBERS:,} numbers. Use a shorter 'stop', a longer 'period', or fewer "
                "'episodes', 'seeds' or signals."
            )
        return Replay(keys, capacity, width, actions)

    def _explore(self) -> Iterator[None]:
        """Yield after each step. An episode that ends early is followed by a new one."""
        live, replay, width = self._live, self.replay, self.replay.width
        row, state = np.zeros(replay.rows.shape[::2]), None
        everyone = ended = np.ones(self.keys.seeds, bool)
        for _ in range(self.length):
            if ended.any():
                for at in np.flatnonzero(ended).tolist():
                    live.reset(at, int(self._rng.integers(SEEDS)))
                    self.counts["begun"] += 1
                if state is not None:
                    state[ended] = 0
                row[:, :width], row[:, width:] = live.observations, 0
                replay.add(row, ended)
            failures = live.failures
            row[:, width:-3], state = self._act(live, state, explore=True)
            live.step()
            if live.failures > failures:
                self.counts["failed"] += live.failures - failures
                self.counts["cause"] = live.causes[int(np.argmax(live.states == FAILED))]
            row[:, :width], row[:, -3], row[:, -2] = live.observations, live.costs, live.states
            row[:, -1] = 1
            replay.add(row, everyone)
            ended = live.states != RUNNING
            yield

    def _act(self, episodes: Episodes, state: Any, explore: bool = False) -> tuple[Array, Any]:
        ports, observed = self.ports, len(self.ports.inputs)
        seen = episodes.observations[:, :observed].reshape(self.keys.seeds, -1, observed)
        action, state = self.learner.act(seen, state, explore)
        action = action.reshape(episodes.actions.shape)
        episodes.actions[:] = ports.low + (ports.high - ports.low) * (1 + action) / 2
        return action, state

    def _validate(self, done: int) -> None:
        found = self.score(self.validation_seeds)
        self.history.append((done, found.cost))
        for seed, (best, rank) in enumerate(zip(self.best, found.ranks(), strict=True)):
            if not best or rank <= best["rank"]:
                best.update(rank=rank, episode=done, policy=self.learner.policy(seed))
