"""The PID controller."""

import math

import casadi
import numpy as np

from plantloop.blocks.block import Symbol, Weights
from plantloop.control.keys import Bounds, Numbers, Value
from plantloop.control.parts import UNKNOWN, Element, Parts, saturate
from plantloop.fmu.errors import InputError
from plantloop.recipe import Context, Design
from plantloop.settings import Interval

_MOST_DERIVATIVE_GAIN = 10  # times kp, with the default filter


class PID(Element):
    """A PID law on the error r − y of a `setpoint` r and a `measurement` y, with period T.

        d[k]   = (Tf d[k−1] + y[k] − y[k−1]) / (Tf + T)
        output = kp (b r − y) + z − kd d + feedforward,  limited to `bounds`
        z[k+1] = z[k] + ki T (r − y)

    The integral term z grows no further than takes the output to a bound. As z holds the gain,
    changing `ki` causes no bump. An array of measurements gets one loop for each element.

    Parameters
    ----------
    measure
        The signal that the input `measurement` reads.
    kp, ki, kd, setpoint, feedforward
        Numbers, or signals. Negative gains suit a plant whose output falls as its input rises.
    setpoint_weight
        b.
    filter_time
        Tf in seconds; by default |kd / kp| / 10.
    initial
        z[0], in the output's unit.
    """

    measure: str | None = None
    setpoint: Value | None = None
    kp: Value = 0.0
    ki: Value = 0.0
    kd: Value = 0.0
    feedforward: Value = 0.0
    setpoint_weight: Value = 1.0
    filter_time: Interval | None = None
    bounds: Bounds = (-math.inf, math.inf)
    initial: Numbers = 0.0

    def design(self, context: Context) -> Design:
        parts, gains = Parts(context), ("kp", "ki", "kd")
        if not any(key in self.model_fields_set or parts.connected(key) for key in gains):
            raise InputError("A PID needs at least one of the gains 'kp', 'ki' and 'kd'.")
        measured = parts.read("measurement", self.measure)
        size = len(measured)
        driven = self._targets(context, size)[:size] or [UNKNOWN] * size
        if self.setpoint is None:
            parts.read("setpoint", None, measured)
        else:
            parts.value("setpoint", self.setpoint, measured)
        parts.value("feedforward", self.feedforward, driven)
        for key in (*gains, "setpoint_weight"):
            parts.value(key, getattr(self, key), [UNKNOWN] * size)
        parts.weights["bounds"] = self.bounds
        if self.filter_time:
            parts.weights["filter_time"] = self.filter_time
        if np.size(self.initial) not in (1, size):
            raise InputError(f"'initial' needs one number for each of the {size} measurements.")
        state = np.append(np.broadcast_to(self.initial, size), np.zeros(2 * size + 1))
        return self._finish(parts, lambda t, v, x: _law(v, x, context.period), driven, state)


def _law(v: Weights, state: Symbol, period: float) -> tuple[Symbol, Symbol]:
    y, (low, high) = v["measurement"], casadi.vertsplit(v["bounds"])
    integral, slope, previous, started = casadi.vertsplit(state, y.numel())
    usual = casadi.if_else(v["kp"] == 0, 0, casadi.fabs(v["kd"] / v["kp"]) / _MOST_DERIVATIVE_GAIN)
    lag = v.get("filter_time", usual)
    slope = (lag * slope + started * (y - previous)) / (lag + period)
    proportional = v["kp"] * (v["setpoint_weight"] * v["setpoint"] - y)
    wanted = proportional + integral - v["kd"] * slope + v["feedforward"]
    room = casadi.fmin(low - wanted, 0), casadi.fmax(high - wanted, 0)
    integral += saturate(v["ki"] * period * (v["setpoint"] - y), *room)
    return saturate(wanted, low, high), casadi.vertcat(integral, slope, y, 1)
