"""Signals that depend on time alone: a step, a sine and random steps."""

import math
from typing import Self

import casadi
import numpy as np
from pydantic import model_validator

from plantloop.blocks.block import Symbol, Weights
from plantloop.control.keys import Numbers
from plantloop.control.parts import Element, Parts, in_unit
from plantloop.fmu.errors import InputError
from plantloop.recipe import Context, Design
from plantloop.settings import Interval
from plantloop.signals import Signal

# Below 2^25, so that the square of a sum of two residues is exact in a double.
_PRIME = 33_554_393
_ROUNDS = 6


class _Source(Element):
    """A key given as a list makes the output an array."""

    unit: str | None = None

    def _begin(self, context: Context, *keys: str) -> tuple[Parts, list[Signal]]:
        size = max(np.size(getattr(self, key)) for key in keys)
        like = [in_unit(self.unit)] * size
        parts = Parts(context)
        for key in keys:
            parts.value(key, getattr(self, key), like)
        return parts, like


class Step(_Source):
    """output = `before` while t < `at` (s), and `after` from then on."""

    at: Numbers = 0.0
    before: Numbers = 0.0
    after: Numbers = 1.0

    def design(self, context: Context) -> Design:
        def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            reached = _nudged(t, context.period) >= v["at"]
            return casadi.if_else(reached, v["after"], v["before"]), state

        parts, like = self._begin(context, "at", "before", "after")
        return self._finish(parts, law, like)


class Sine(_Source):
    """output = `offset` + `amplitude` sin(2π `frequency` t + `phase`), in Hz and radians."""

    frequency: Numbers
    amplitude: Numbers = 1.0
    phase: Numbers = 0.0
    offset: Numbers = 0.0

    def design(self, context: Context) -> Design:
        if np.max(np.abs(self.frequency)) * context.period >= 0.5:
            raise InputError(
                f"Sampled every {context.period:g} s, a sine must stay below "
                f"{0.5 / context.period:g} Hz. Lower 'frequency' (in Hz), or shorten the step."
            )

        def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            angle = 2 * math.pi * v["frequency"] * t + v["phase"]
            return v["offset"] + v["amplitude"] * casadi.sin(angle), state

        parts, like = self._begin(context, "frequency", "amplitude", "phase", "offset")
        return self._finish(parts, law, like)


class RandomSteps(_Source):
    """A new value, uniform between `low` and `high`, at every multiple of `hold` (s).

    The value of interval k is a hash of k, keyed by the scenario's seed and the component's name.
    So it does not depend on the step, the start time or the platform.
    """

    hold: Interval
    low: Numbers = -1.0
    high: Numbers = 1.0

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        low, high = np.ravel(self.low), np.ravel(self.high)
        if (low.size == high.size or 1 in (low.size, high.size)) and (low > high).any():
            raise InputError(f"'low' ({self.low}) is above 'high' ({self.high}). Swap them.")
        return self

    def design(self, context: Context) -> Design:
        def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            interval = casadi.floor(_nudged(t, context.period) / v["hold"])
            return v["low"] + (v["high"] - v["low"]) * _uniform(interval, v["keys"]), state

        parts, like = self._begin(context, "low", "high")
        parts.weights["hold"] = self.hold
        parts.weights["keys"] = context.rng().integers(_PRIME, size=(len(like), _ROUNDS))
        return self._finish(parts, law, like)


def _nudged(t: Symbol, period: float) -> Symbol:
    """Move t on by more than its rounding error, so that 3 × 0.7 counts as having reached 2.1."""
    return t + 1e-6 * period + 1e-14 * casadi.fabs(t)


def _uniform(count: Symbol, keys: Symbol) -> Symbol:
    """Hash a whole number into [0, 1), once for each row of keys: a Feistel network of squares."""

    def residue(value: Symbol) -> Symbol:
        return value - _PRIME * casadi.floor(value / _PRIME)

    left, right = residue(casadi.floor(count / _PRIME)), residue(count)
    for key in casadi.horzsplit(keys):
        left, right = right, residue(left + (right + key) ** 2)
    return (right + left / _PRIME) / _PRIME
