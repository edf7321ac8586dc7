"""The ranges of states and inputs that a network is trained for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantloop.dynamics.point import Array


@dataclass(frozen=True, eq=False)
class Box:
    """A range for each of some scalars. Its own coordinates run from −1 to 1."""

    low: Array
    high: Array

    @classmethod
    def of(cls, ranges: Mapping[str, Sequence[float]], names: Sequence[str]) -> Box:
        return cls(*np.array([ranges[name] for name in names], float).reshape(-1, 2).T)

    @classmethod
    def around(cls, rows: Array, margin: float = 0.1) -> Box:
        """Return the rows' range, and a share of it more on each side."""
        low, high = rows.min(axis=0), rows.max(axis=0)
        return cls(low - margin * (high - low), high + margin * (high - low))

    @classmethod
    def joined(cls, *boxes: Box) -> Box:
        return cls(*(np.concatenate([getattr(b, end) for b in boxes]) for end in ("low", "high")))

    def part(self, which: slice | list[int]) -> Box:
        return Box(self.low[which], self.high[which])

    @cached_property
    def centre(self) -> Array:
        return (self.low + self.high) / 2

    @cached_property
    def half(self) -> Array:
        """Half the width; for what does not vary, its size but at least 1."""
        half = (self.high - self.low) / 2
        return np.where(half > 0, half, np.maximum(abs(self.centre), 1.0))

    def inward(self, values: Array) -> Array:
        return (values - self.centre) / self.half

    def outward(self, values: Array) -> Array:
        return self.centre + self.half * values

    def holds(self, rows: Array) -> np.typing.NDArray[np.bool_]:
        return np.asarray(((rows >= self.low) & (rows <= self.high)).all(axis=-1))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.low + (self.high - self.low) * rng.random((count, len(self.low)))

    def random_steps(self, length: int, rng: np.random.Generator) -> Array:
        """Return rows of a signal that jumps, by little or much, after short or long holds."""
        rows, level = np.empty((length, len(self.low))), self.draw(1, rng)[0]
        longest = rng.uniform(np.log(2), np.log(max(length / 2, 2)))
        for column, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
            at = 0
            while at < length:
                hold = int(np.exp(rng.uniform(0, longest)))
                rows[at : at + hold, column], at = level[column], at + hold
                # A controller often rests at a bound, so some levels lie right on one.
                target = np.clip(low + (high - low) * rng.uniform(-0.1, 1.1), low, high)
                level[column] += (target - level[column]) * rng.choice([1.0, 1.0, 0.2])
        return rows
