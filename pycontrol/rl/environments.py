"""Gymnasium's interfaces to a scenario."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils.seeding import np_random
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from plantloop.control.rl.episodes import SEEDS, Episodes
from plantloop.control.rl.task import Task
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, listing, suggestion
from plantloop.kernel.layout import FAILED, LARGEST_OBSERVATION, RUNNING, TRUNCATED
from plantloop.scenario import Scenario
from plantloop.scenario_file import load

Array = NDArray[np.float64]
Info = dict[str, Any]


class _Copies:
    """What both environments are made of."""

    def _open(
        self, given: Scenario | str | Path, component: str | None, count: int, keys: Info
    ) -> tuple[Box[Any], Box[Any]]:
        self.scenario = given if isinstance(given, Scenario) else load(given)
        tasks = {n: c for n, c in self.scenario.components.items() if isinstance(c, Task)}
        if component is None and len(tasks) > 1:
            raise InputError(f"Choose the agent by `component`, from: {listing(tasks)}.")
        name = component or next(iter(tasks), "agent")
        with blaming(f"{self.scenario.title}: Component {name!r}"):
            if name in tasks:
                task = tasks[name].task().replace(**keys)
            elif tasks and not keys:
                raise InputError(f"There is no such learner. {suggestion(name, tasks)}")
            else:
                replaced = self.scenario.components.get(name)
                task = Task(**{"period": replaced and replaced.period, **keys})
        self._episodes = Episodes(self.scenario, name, task, count)
        ports = self._episodes.ports
        assert ports is not None
        self.observed, self.actuated = tuple(ports.inputs), tuple(ports.outputs)
        return (
            Box(-LARGEST_OBSERVATION, LARGEST_OBSERVATION, (len(ports.inputs),), np.float64),
            Box(ports.low.astype(np.float32), ports.high.astype(np.float32)),
        )

    @property
    def failures(self) -> int:
        """How many episodes have failed."""
        return self._episodes.failures

    def _start(self, at: int, seed: int, options: Mapping[str, Any] | None) -> Info:
        if options and (unknown := options.keys() - {"values", "reset_mask"}):
            raise InputError(
                f"Unknown option {min(unknown)!r}. Give parameters and start values as in "
                'options={"values": {"plant.m": 2}}.'
            )
        return {
            "seed": seed,
            "values": self._episodes.reset(at, seed, options and options.get("values")),
        }

    def _wrong_shape(self, action: Any, shape: tuple[int, ...]) -> InputError:
        return InputError(
            f"An action needs numbers in the shape {shape}, for {listing(self.actuated)}, "
            f"and is {action!r:.60}."
        )


class Env(_Copies, gymnasium.Env[Array, ArrayLike]):
    """A scenario as a Gymnasium environment. The reward is −cost.

    The agent sees the outputs at an instant, and its action, clipped to its bounds, holds from that
    same instant for a period. An episode is truncated at `stop`. It is terminated by `terminate`,
    by a model that asks to end, or by a failure, which `info["failure"]` explains.

    Parameters
    ----------
    component
        The agent's name in the scenario; it takes the place of any component of that name. By
        default it is the scenario's learner, whose keys it takes over, or else "agent".
    **keys
        Those of `Task`, and `period`.

    Attributes
    ----------
    observed, actuated
        The signals behind the elements of an observation and of an action.

    Examples
    --------
    >>> env = Env("tank.toml", observe="plant.level", actuate="plant.inflow",
    ...           bounds={"plant.inflow": [0, 2]}, cost="(plant.level - 1.5)^2")
    >>> observation, info = env.reset(seed=0)
    >>> observation, reward, terminated, truncated, info = env.step([1.0])
    """

    def __init__(
        self,
        scenario: Scenario | str | Path,
        component: str | None = None,
        *,
        render_mode: None = None,
        **keys: Any,
    ) -> None:
        self.observation_space, self.action_space = self._open(scenario, component, 1, keys)
        episodes = self._episodes
        self._action, self._observation = episodes.actions[0], episodes.observations[0]
        self._costs: Any = episodes.costs.data
        self._states = episodes.states.data
        # With a spec, Gymnasium's tools can make more of the same environment.
        self.spec = gymnasium.envs.registration.EnvSpec(
            "plantloop/Scenario-v0",
            f"{__name__}:Env",
            kwargs={"scenario": self.scenario, "component": component, **keys},
            vector_entry_point=f"{__name__}:VectorEnv",
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as for another process, is a new environment that awaits its `reset`."""
        assert self.spec is not None
        return partial(type(self), **self.spec.kwargs), ()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Start an episode; `options={"values": {…}}` sets parameters and start values for it.

        It is the run of the scenario with `seed`. Without one, the first episode has the scenario's
        seed and each later one the next of a sequence. `info` holds the `seed` and the `values`.
        """
        if seed is None and self._np_random is None:
            seed = self.scenario.seed
        super().reset(seed=seed)
        info = self._start(
            0, int(self.np_random.integers(SEEDS)) if seed is None else seed, options
        )
        return self._observation.copy(), info

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Info]:
        if self._states[0]:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset() first.")
        try:
            self._action[:] = action
            fits = len(self._action) == 1 or len(action) == len(self._action)
        except TypeError, ValueError:
            fits = False
        if not fits:
            raise self._wrong_shape(action, self._action.shape)
        self._episodes.step()
        state = self._states[0]
        if not state:
            return self._observation.copy(), -self._costs[0], False, False, {}
        info = {"failure": self._episodes.causes[0]} if state == FAILED else {}
        cut = state == TRUNCATED
        return self._observation.copy(), -self._costs[0], not cut, cut, info

    def close(self) -> None:
        self._episodes.__exit__(None, None, None)


class VectorEnv(_Copies, gymnasium.vector.VectorEnv[Array, ArrayLike, Any]):
    """`num_envs` copies of an `Env`, stepped by one call of the kernel.

    Copy i behaves as an `Env` whose seed is i higher. One whose episode has ended is reset by the
    next `step`, which ignores its action: Gymnasium's default.
    """

    def __init__(
        self,
        scenario: Scenario | str | Path,
        num_envs: int,
        component: str | None = None,
        **keys: Any,
    ) -> None:
        if not isinstance(num_envs, int | np.integer) or not 1 <= num_envs <= 10_000:
            raise InputError(f"`num_envs` is a whole number from 1 to 10000, not {num_envs!r}.")
        observations, actions = self._open(scenario, component, num_envs, keys)
        self.metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP}
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = observations, actions
        self.observation_space = batch_space(observations, num_envs)
        self.action_space = batch_space(actions, num_envs)
        self._generators: dict[int, np.random.Generator] = {}
        self._ended: Sequence[int] = ()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        """Start an episode in each copy, or in those that `options["reset_mask"]` marks."""
        count = self.num_envs
        if seed is None or isinstance(seed, int | np.integer):
            seeds = [None if seed is None else int(seed) + at for at in range(count)]
        elif len(seeds := list(seed)) != count:
            raise InputError(f"There are {len(seeds)} seeds for {count} environments.")
        chosen = np.flatnonzero((options or {}).get("reset_mask", np.ones(count))).tolist()
        infos: Info = {}
        for at in chosen:
            self._add_info(infos, self._start(at, self._seed(at, seeds[at]), options), at)
        self._ended = [at for at in self._ended if at not in chosen]
        return self._episodes.observations.copy(), infos

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Any, Any, Info]:
        episodes, infos = self._episodes, dict[str, Any]()
        states = episodes.states
        if np.count_nonzero(states) != len(self._ended):
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset() first.")
        try:
            episodes.actions[:] = np.asarray(actions).reshape(episodes.actions.shape)
        except TypeError, ValueError:
            raise self._wrong_shape(actions, episodes.actions.shape) from None
        episodes.step()
        if not np.count_nonzero(states):
            ended, cut = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)
            return episodes.observations.copy(), -episodes.costs, ended, cut, infos
        for at in self._ended:
            self._add_info(infos, self._start(at, self._seed(at, None), None), at)
        self._ended = states.nonzero()[0].tolist()
        for at in self._ended:
            if states[at] == FAILED:
                self._add_info(infos, {"failure": episodes.causes[at]}, at)
        cut = states == TRUNCATED
        return episodes.observations.copy(), -episodes.costs, (states != RUNNING) ^ cut, cut, infos

    def close_extras(self, **_: Any) -> None:
        self._episodes.__exit__(None, None, None)

    def _seed(self, at: int, seed: int | None) -> int:
        if seed is None and at in self._generators:
            return int(self._generators[at].integers(SEEDS))
        seed = self.scenario.seed + at if seed is None else seed
        self._generators[at] = np_random(seed)[0]
        return seed
