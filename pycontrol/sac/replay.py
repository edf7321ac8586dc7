"""Each seed's experience, as it was and as the networks see it."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plantloop.kernel.layout import FAILED, TERMINATED

if TYPE_CHECKING:
    from plantloop.control.sac.recipe import SAC

Array = NDArray[np.float64]

_FAILURE_MARGIN = 2.0
_FINEST_ACTION = 0.1  # the least scale of an action
_FARTHEST = 1e3  # scaled values are cut here, so that one wild episode cannot overflow


class Replay:
    """A ring of rows for each seed. A row holds an instant, and the step that led to it.

    The columns of `rows` are the observations, the action in [−1, 1], the cost, the episode's
    state, and whether a step led there. `table` has the same, scaled, with the cost of all that
    follows an episode's end included, and with the discount of what follows in place of the state.
    scaled = (value − `offset`) / `scale`, for the columns up to the cost.
    """

    def __init__(self, keys: SAC, capacity: int, width: int, actions: int) -> None:
        self._keys, self.width, self.actions, seeds = keys, width, actions, keys.seeds
        self.rows = np.zeros((seeds, capacity, width + actions + 3))
        self.table = np.zeros(self.rows.shape, np.float32)
        self.first, self.end = np.zeros((2, seeds), np.int64)  # rows ever added before these
        self.offset = np.zeros((seeds, width + actions + 1))
        self.scale = np.ones(self.offset.shape)
        self.worst = np.zeros(seeds)
        self._seeds = np.arange(seeds)

    def kept(self) -> dict[str, Any]:
        """What a checkpoint must hold."""
        names = ("rows", "table", "first", "end", "worst", "offset", "scale")
        return {name: getattr(self, name) for name in names}

    def add(self, rows: Array, running: NDArray[np.bool_]) -> None:
        """Add a row for each seed whose episode was running."""
        places = self.end % self.rows.shape[1]
        self.rows[self._seeds, places] = rows
        self.table[self._seeds, places] = self._scaled(rows, slice(None))
        self.end += running

    def forget(self, share: float, least: int, room: int) -> None:
        """Keep at most the latest `share` of all rows so far, and leave room for some more."""
        capacity = self.rows.shape[1]
        recent = self.end - np.maximum(np.ceil(share * self.end).astype(np.int64), least)
        self.first[:] = np.maximum(self.first, np.maximum(recent, self.end + room + 1 - capacity))
        for array in (self.rows, self.table):
            array[self._seeds, self.first % capacity, -1] = 0

    def rescale(self) -> None:
        """Give each signal and the cost a mean of 0 and a deviation of 1 in the rows kept."""
        for seed, (offset, scale) in enumerate(zip(self.offset, self.scale, strict=True)):
            places = np.arange(self.first[seed], self.end[seed]) % self.rows.shape[1]
            rows = self.rows[seed, places]
            costs = rows[(rows[:, -1] > 0) & (rows[:, -2] != FAILED), -3]
            costs = costs if costs.size else np.zeros(1)
            offset[:-1] = 0 if self._keys.symmetric else rows[:, :-3].mean(0)
            offset[-1] = costs.mean()
            spread = np.sqrt([*np.square(rows[:, :-3] - offset[:-1]).mean(0), costs.var()])
            scale[:] = np.where(spread > 1e-9 * np.abs(offset), spread, np.maximum(abs(offset), 1))
            scale[self.width : -1].clip(_FINEST_ACTION, out=scale[self.width : -1])
            self.worst[seed] = max(np.abs(costs).max(), scale[-1])
            self.table[seed, places] = self._scaled(rows, seed)

    def sample(self, rng: np.random.Generator, count: int, length: int) -> NDArray[np.float32]:
        """Return `count` runs of `length` rows for each seed, as (seed, step × run, column)."""
        seeds, capacity, columns = self.table.shape
        first = self.first[:, None, None]
        span = self.end[:, None, None] - first - 1
        back = (rng.random((seeds, 1, count)) * span).astype(np.int64) + 1
        places = first + np.maximum(back + np.arange(1 - length, 1)[:, None], 0)
        places = places % capacity + capacity * self._seeds[:, None, None]
        rows = self.table.reshape(-1, columns).take(places, 0)
        if self._keys.symmetric:
            rows[:, :, ::2, :-3] *= -1
        return np.reshape(rows, (seeds, -1, columns))

    def _scaled(self, rows: Array, seeds: int | slice) -> Array:
        offset, scale = self.offset[seeds], self.scale[seeds]
        scaled, horizon = rows.copy(), 1 / (1 - self._keys.discount)
        seen = (rows[:, :-3] - offset[..., :-1]) / scale[..., :-1]
        scaled[:, :-3] = np.minimum(np.maximum(seen, -_FARTHEST), _FARTHEST)
        cost, failed = rows[:, -3], rows[:, -2] == FAILED
        ended = failed | (rows[:, -2] == TERMINATED)
        if self._keys.failure_cost is None:  # then failing costs more than the worst life
            cost = np.where(failed, _FAILURE_MARGIN * horizon * self.worst[seeds], cost)
        # After its end an episode costs nothing, which is −offset at each later step.
        cost = (cost - offset[..., -1] * np.where(ended, horizon, 1)) / scale[..., -1]
        scaled[:, -3] = np.minimum(np.maximum(cost, -_FARTHEST * horizon), _FARTHEST * horizon)
        scaled[:, -2] = self._keys.discount * ~ended
        return scaled
