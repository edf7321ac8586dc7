"""A linear loop of several periods and delays, as one step over the period that they share."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, expm

from plantloop.dynamics.point import Array
from plantloop.fmu.errors import InputError

_MOST_INSTANTS = 1000
_MOST_WORK = 5e9  # multiplications; some tenths of a second


@dataclass(frozen=True, eq=False)
class Part:
    """x⁺ = A x + B u and y = C x + D u, every so many steps; with `every` = 0, x⁺ is dx/dt."""

    A: Array
    B: Array
    C: Array
    D: Array
    every: int

    @classmethod
    def delay(cls, samples: int, every: int) -> Part:
        shift = np.eye(samples + 1)[[*range(1, samples + 1), 0]]
        n = samples
        return cls(shift[:n, :n], shift[:n, n:], shift[n:, :n], shift[n:, n:], every)


@dataclass(frozen=True, eq=False)
class Lifted:
    """x⁺ = A x + B d and v = C x + D d. Element i of d is added to element i of v.

    That is the output `probes[i]`, at `instants[i]` steps into the period.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    probes: NDArray[np.int64]
    instants: NDArray[np.int64]

    @property
    def poles(self) -> NDArray[np.complex128]:
        return np.linalg.eigvals(self.A).astype(complex)

    @property
    def open_poles(self) -> NDArray[np.complex128]:
        """The poles with every cut open: the disturbances then hold v at zero."""
        return np.linalg.eigvals(self.A - self.B @ np.linalg.solve(self.D, self.C)).astype(complex)


class SampledLoop:
    """Parts whose inputs are W times their outputs, under the master's sampling rule.

    A sampled part reads the plants' outputs as they stand, that is under the inputs of the step
    before, and its answer holds from the same instant. The state is that of the parts, followed by
    the answers that are being held.
    """

    def __init__(self, parts: list[Part], W: Array, step: float) -> None:
        self._step, self._W = step, W
        self._A, self._B, self._C, self._D = (
            block_diag(*(getattr(part, name) for part in parts)) for name in "ABCD"
        )
        periods = [part.every for part in parts]
        self._state_every = np.repeat(periods, [len(part.A) for part in parts])
        self._output_every = np.repeat(periods, [len(part.C) for part in parts])
        self._held = self._output_every > 0
        self._tick, self.period = math.gcd(*periods), math.lcm(*filter(None, periods))
        self._size = len(self._A) + int(self._held.sum())
        if self.period // self._tick > _MOST_INSTANTS:
            raise self._too_long()

    def lift(self, probes: list[int]) -> Lifted:
        """Return one period, with a disturbance on each of the outputs `probes` at its instants."""
        ticks = range(0, self.period, self._tick)
        pairs = [(p, tick) for tick in ticks for p in probes if tick % self._output_every[p] == 0]
        outputs, instants = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
        n, size = len(self._A), self._size
        if len(ticks) * (size + len(self._C)) ** 2 * (size + len(pairs)) > _MOST_WORK:
            raise self._too_long()
        # Each row holds one signal, as a function of the first state and the disturbances.
        state, seen = np.eye(size, size + len(pairs)), np.zeros((len(pairs), size + len(pairs)))
        for tick in ticks:
            now = np.flatnonzero(instants == tick)
            y = self._standing @ state
            due = self._held & (tick % np.maximum(self._output_every, 1) == 0)
            known = np.where(due[:, None], self._C @ state[:n], y)
            known[outputs[now], size + now] += 1
            y = _settled(known, due[:, None] * self._direct)
            seen[now] = y[outputs[now]]
            moving = (self._state_every > 0) & (tick % np.maximum(self._state_every, 1) == 0)
            following = self._A @ state[:n] + self._B @ (self._W @ y)
            state = np.vstack([np.where(moving[:, None], following, state[:n]), y[self._held]])
            state = self._flow @ state
        A, B, C, D = state[:, :size], state[:, size:], seen[:, :size], seen[:, size:]
        keep = self._in_play(A, B, C)
        return Lifted(A[np.ix_(keep, keep)], B[keep], C[:, keep], D, outputs, instants)

    def _too_long(self) -> InputError:
        return InputError(
            f"Its periods and delays repeat only after {self.period} steps, with {self._size} "
            "states: too many to follow."
        )

    @cached_property
    def _direct(self) -> Array:
        return np.asarray(self._D @ self._W)

    @cached_property
    def _standing(self) -> Array:
        """All outputs between two instants, from the state. Plants feed each other at once."""
        n, free = len(self._A), ~self._held
        y = np.zeros((len(self._C), self._size))
        y[self._held, n:] = np.eye(self._size - n)
        y[free, :n] = self._C[free]
        y[free, n:] = self._direct[np.ix_(free, self._held)]
        y[free] = np.linalg.solve(np.eye(free.sum()) - self._direct[np.ix_(free, free)], y[free])
        return y

    @cached_property
    def _flow(self) -> Array:
        """The exact step of the plants from one instant to the next."""
        flowing = np.flatnonzero(self._state_every == 0)
        rates = np.zeros((self._size, self._size))
        rates[flowing] = (self._B @ self._W @ self._standing)[flowing]
        rates[flowing, : len(self._A)] += self._A[flowing]
        used = np.union1d(flowing, np.flatnonzero(rates.any(axis=0)))
        flow = np.eye(self._size)
        if len(flowing):
            part = expm(rates[np.ix_(used, used)] * self._tick * self._step)
            flow[np.ix_(flowing, used)] = part[np.isin(used, flowing)]
        return flow

    def _in_play(self, A: Array, B: Array, C: Array) -> NDArray[np.bool_]:
        """Leave out what is never moved or never read, such as the integral of a P controller."""
        plants = np.pad(self._state_every == 0, (0, self._size - len(self._A)))
        moved = _spread(plants | B.any(axis=1), A != 0)
        return moved & _spread(plants | C.any(axis=0), A.T != 0)


def _settled(known: Array, direct: Array) -> Array:
    """Solve y = known + direct y by passing values on, which keeps zeros exact."""
    y, news = known, known
    for _ in range(len(known)):
        if not (news := direct @ news).any():
            return y
        y = y + news
    raise InputError("Its blocks form an algebraic loop.")


def _spread(marked: NDArray[np.bool_], links: NDArray[np.bool_]) -> NDArray[np.bool_]:
    while (fresh := links[:, marked].any(axis=1) & ~marked).any():
        marked = marked | fresh
    return marked
