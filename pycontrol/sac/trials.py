"""Scoring controllers on fixed episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plantloop.control.rl.episodes import Episodes
from plantloop.control.sac.replay import Array
from plantloop.kernel.layout import FAILED, RUNNING

# Writes the actions of some episodes. It gets None at their start, and then what it last returned.
Actor = Callable[[Episodes, Any], Any]


@dataclass(frozen=True)
class Score:
    """Means over the episodes, for each of several controllers."""

    cost: Array  # a step; steps lost to a failure that has no `failure_cost` do not count
    failed: Array  # share of the episodes
    lost: Array  # share of the steps, to such failures

    def ranks(self) -> list[tuple[float, float]]:
        """Less is better, and no saving makes up for failing sooner."""
        return list(zip(self.lost.tolist(), self.cost.tolist(), strict=True))


def score(episodes: Episodes, groups: int, seeds: Sequence[int], act: Actor) -> Score:
    """Run the episodes of `seeds` for `groups` controllers, each on its share of the copies."""
    count = len(episodes.states)
    width, priced = count // groups, episodes.task.failure_cost is not None
    totals = np.zeros((3, count))
    cost, failed, lost = totals
    for first in range(0, len(seeds), width):
        for column, seed in enumerate(seeds[first : first + width]):
            for group in range(groups):
                episodes.reset(group * width + column, seed)
        state, running, left = None, episodes.states == RUNNING, episodes.length
        while running.any():
            state, failures = act(episodes, state), episodes.failures
            episodes.step()
            if episodes.failures > failures:
                now = running & (episodes.states == FAILED)
                failed += now
                if not priced:
                    episodes.costs[now] = 0
                    lost += left * now
            cost += episodes.costs
            running, left = episodes.states == RUNNING, left - 1
    cost, failed, lost = totals.reshape(3, groups, width).sum(2) / len(seeds)
    return Score(cost / np.maximum(episodes.length - lost, 1), failed, lost / episodes.length)
