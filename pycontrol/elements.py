"""Blocks that shape other signals: an expression, a filter, a rate limit and a look-up table."""

import math
from dataclasses import replace
from typing import Annotated, Literal, Self

import casadi
import numpy as np
from pydantic import Field, model_validator

from plantloop import expressions
from plantloop.blocks.block import Symbol, Weights
from plantloop.components import AnyCase
from plantloop.control.keys import Bounds, Matrix, NameList, Numbers, Vector, expecting
from plantloop.control.parts import UNKNOWN, Element, Parts, in_unit, ports, saturate
from plantloop.expressions.symbolic import FUNCTIONS
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, suggestion
from plantloop.recipe import Context, Design
from plantloop.settings import Interval, Number
from plantloop.signals import Signal

_MOST_ORDER = 12


class Expression(Element):
    """output = a formula of signals, `time` and `parameters`, such as "gain * plant.speed^2".

    The signals keep their own units. A formula on arrays, or a list of formulas, gives an array.
    """

    expression: NameList
    parameters: dict[str, Numbers] = Field(default_factory=dict)
    unit: str | None = None

    def design(self, context: Context) -> Design:
        if "time" in self.parameters:
            raise InputError("'time' is the time of the run. Give the parameter another name.")
        formulas = [expressions.Expression(text) for text in self.expression]
        parts = Parts(context)
        parts.weights.update(self.parameters)
        names = [name for f in formulas for name in f.names if name not in self.parameters]
        elements = {name: self._signals(parts, name) for name in names}
        # An element that is named both alone and with its array is still one input.
        signals = {s.name: s for found in elements.values() for s in found}
        for name, signal in signals.items():
            parts.add(name, [replace(signal, held=False)], [name] if "." in name else ())

        def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            values = {"time": t, **v}
            for name, found in elements.items():
                values[name] = casadi.vertcat(*(v[signal.name] for signal in found))
            results = [formula.evaluate(values.__getitem__, FUNCTIONS) for formula in formulas]
            return casadi.vertcat(*results), state

        trial = {name: casadi.MX.sym("p", np.size(p)) for name, p in self.parameters.items()}
        trial |= {name: casadi.MX.sym("y") for name in signals}
        size = law(casadi.MX.sym("t"), trial, None)[0].numel()
        return self._finish(parts, law, [in_unit(self.unit)] * size)

    def _signals(self, parts: Parts, name: str) -> list[Signal]:
        if "." in name:
            return list(parts.context.signals(name))
        if source := parts.connected(name):
            return ports(name, parts.context.signals(source))
        hint = suggestion(name, [*self.parameters, "time"])
        raise InputError(
            f"{name!r} is not a parameter, nor an input that [connect] wires. {hint} "
            'Name a signal in full, as in "plant.level".'
        )


class Filter(Element):
    """A linear filter, made discrete by the bilinear (Tustin) rule. Arrays pass element-wise.

    Parameters
    ----------
    cutoff
        Of a Butterworth filter, in Hz. The gain there is exactly 1/√2.
    time_constant
        In its place: 1 / (2π cutoff), in seconds.
    kind, order
        "lowpass" or "highpass", and the number of poles.
    num, den
        In place of all those: a transfer function, by descending powers of s.
    initial
        The value at which the input has rested before the start. By default that is its first
        value, so there is no bump.
    """

    input: str | None = None
    kind: Annotated[Literal["lowpass", "highpass"], AnyCase] = "lowpass"
    order: Annotated[int, Field(ge=1, le=_MOST_ORDER)] = 1
    cutoff: Interval | None = None
    time_constant: Interval | None = None
    num: Numbers = 1.0
    den: Annotated[Vector, Field(max_length=_MOST_ORDER + 1), expecting("a short list")] | None = (
        None
    )
    initial: Number | None = None

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        others = {"kind", "order"} if self.den else {"num"}
        forms = [self.cutoff, self.time_constant, self.den]
        if forms.count(None) != 2 or others & self.model_fields_set:
            raise InputError(
                "A filter needs either 'cutoff' (Hz) or 'time_constant' (s), with 'kind' and "
                "'order' if you like; or else 'num' and 'den'."
            )
        if self.den and (not self.den[0] or np.size(self.num) > len(self.den)):
            raise InputError(
                "'den' must start with a number other than 0 and be at least as long as 'num'. "
                "To differentiate, add a fast pole: num = [1, 0], den = [0.01, 1]."
            )
        return self

    def design(self, context: Context) -> Design:
        parts, period = Parts(context), context.period
        like = parts.read("input", self.input)
        if self.cutoff and self.cutoff * period >= 0.5:
            raise InputError(
                f"Sampled every {period:g} s, 'cutoff' must stay below {0.5 / period:g} Hz. "
                "Lower it, or shorten the period."
            )
        keys = ("num", "den") if self.den else ("cutoff" if self.cutoff else "time_constant",)
        parts.weights.update({key: getattr(self, key) for key in keys})
        order = len(self.den) - 1 if self.den else self.order

        def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            rested = v["input"] if self.initial is None else self.initial
            return _bilinear(*self._prototype(v, period), v["input"], rested, state)

        if self.den:
            like = [UNKNOWN] * len(like)
        elif self.kind == "highpass":
            like = [replace(signal, relative=True) for signal in like]
        return self._finish(parts, law, like, np.zeros(order * len(like) + 1))

    def _prototype(self, v: Weights, period: float) -> tuple[Symbol, Symbol, Symbol]:
        """Return num and den, of equal length, and half the period in their unit of time."""
        if self.den:
            padding = casadi.MX(len(self.den) - np.size(self.num), 1)
            return casadi.vertcat(padding, v["num"]), v["den"], period / 2
        angles = np.arange(1, self.order + 1) * math.pi / (2 * self.order)
        den = np.cumprod([1.0, *(np.cos(angles - angles[0]) / np.sin(angles))])
        num = np.eye(self.order + 1)[-1 if self.kind == "lowpass" else 0]
        if self.time_constant:
            return num, den, period / 2 / v["time_constant"]
        return num, den, casadi.tan(math.pi * casadi.fmin(v["cutoff"] * period, 0.4999))


def _bilinear(
    num: Symbol, den: Symbol, half: Symbol, u: Symbol, rested: Symbol, state: Symbol
) -> tuple[Symbol, Symbol]:
    """Step a chain of trapezoidal integrators x[i] = ∫ x[i−1], where den·x = u and y = num·x.

    Unlike a polynomial in z, this keeps its accuracy when the period is short.
    """
    *memory, started = casadi.vertsplit(state, u.numel())
    order = len(memory)
    if order:
        at_rest = casadi.if_else(den[order] == 0, 0, rested / den[order])
        memory[-1] = casadi.if_else(started, memory[-1], at_rest)
    known = [0 * u]  # x[i] = known[i] + half^i x[0]
    for stored in memory:
        known.append(stored + half * known[-1])
    chain = range(order + 1)
    first = (u - sum(den[i] * known[i] for i in chain)) / sum(den[i] * half**i for i in chain)
    x = [known[i] + half**i * first for i in chain]
    following = (2 * now - stored for now, stored in zip(x[1:], memory, strict=True))
    return sum(num[i] * x[i] for i in chain), casadi.vertcat(*following, 1)


class RateLimit(Element):
    """The output follows the input, changing no faster than `rate` units a second.

    `rate` is one positive number, or [fastest fall, fastest rise] such as [-2, 1]. The output
    sets out from `initial`, or by default from the input's first value.
    """

    input: str | None = None
    rate: Annotated[Interval | Bounds, expecting("a positive number, or [fall, rise]")]
    initial: Number | None = None

    @model_validator(mode="after")
    def _check_rate(self) -> Self:
        if isinstance(self.rate, tuple) and not self.rate[0] <= 0 <= self.rate[1]:
            raise InputError("In 'rate' the fall is negative and the rise positive: [-2, 1].")
        return self

    def design(self, context: Context) -> Design:
        def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            u, reach = v["input"], v["rate"] * context.period
            fall, rise = casadi.vertsplit(reach) if reach.numel() == 2 else (-reach, reach)
            previous = casadi.if_else(state[-1], state[:-1], u)
            output = saturate(u, previous + fall, previous + rise)
            return output, casadi.vertcat(output, 1)

        parts = Parts(context)
        like = parts.read("input", self.input)
        parts.weights["rate"] = self.rate
        state = [self.initial or 0.0] * len(like) + [self.initial is not None]
        return self._finish(parts, law, like, state)


class Lookup(Element):
    """Interpolates `values` at the input, between `points`. Past the ends, the end value holds.

    For two inputs, `points` is two lists, and `values` has a row for each of the first list.
    `interpolate = "hold"` keeps each value up to the next point.
    """

    input: NameList | None = None
    points: Annotated[Vector | Matrix, expecting("a list of numbers, or two such lists")]
    values: Annotated[Vector | Matrix, expecting("a list of numbers, or a list of rows")]
    interpolate: Annotated[Literal["linear", "hold"], AnyCase] = "linear"
    unit: str | None = None

    @property
    def _axes(self) -> list[Vector]:
        return [axis for axis in self.points if isinstance(axis, list)] or [
            np.ravel(self.points).tolist()
        ]

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        shape = tuple(map(len, self._axes))
        if len(shape) > 2 or any(len(a) < 2 or (np.diff(a) <= 0).any() for a in self._axes):
            raise InputError("'points' must be one or two lists of two or more rising numbers.")
        if np.array(self.values, dtype=object).shape != shape:
            needed = " rows of ".join(map(str, shape))
            raise InputError(f"'values' needs {needed} numbers, to match 'points'.")
        return self

    def design(self, context: Context) -> Design:
        parts, axes = Parts(context), self._axes
        if len(axes) == 1:
            if len(self.input or ()) > 1:
                raise InputError("For two inputs, 'points' needs two lists.")
            size = len(parts.read("input", self.input[0] if self.input else None))
            keys = ["points"]
        else:
            with blaming("'input'"):
                found = [signal for name in self.input or () for signal in context.signals(name)]
            if self.input and len(found) != 2:
                raise InputError(f"'points' has two lists, but 'input' has {len(found)} signals.")
            parts.add("input", ports("input", found or [UNKNOWN] * 2), [s.name for s in found])
            size, keys = 1, ["row_points", "column_points"]
        parts.weights.update(zip(keys, axes, strict=True), values=self.values)

        def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            inputs = casadi.vertsplit(v["input"])
            if len(keys) == 1:
                return [self._shares(u, v["points"]).T @ v["values"] for u in inputs], state
            rows, columns = (self._shares(u, v[key]) for u, key in zip(inputs, keys, strict=True))
            return rows.T @ v["values"] @ columns, state

        return self._finish(parts, law, [in_unit(self.unit)] * size)

    def _shares(self, u: Symbol, points: Symbol) -> Symbol:
        """Return how much each point counts at u."""
        if self.interpolate == "hold":
            passed = u >= points[1:]
        else:
            passed = saturate((u - points[:-1]) / (points[1:] - points[:-1]), 0, 1)
        return casadi.vertcat(1, passed) - casadi.vertcat(passed, 0)
