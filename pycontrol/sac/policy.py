"""A trained actor as a compiled block."""

from typing import TYPE_CHECKING

import casadi
import numpy as np

from plantloop.blocks.block import Symbol, Weights
from plantloop.control.parts import Parts, saturate
from plantloop.control.rl.task import Ports
from plantloop.control.training.networks import LSTM, Activation, Dense
from plantloop.recipe import Context, Design

if TYPE_CHECKING:
    from plantloop.control.sac.recipe import Form
    from plantloop.control.training.recipe import Learned

MEMORY = LSTM("memory")


def head(form: Form, last: Activation = "tanh") -> Dense:
    hidden: Activation = "relu"
    return Dense("actor", [*[hidden] * len(form.layers), last])


def policy(context: Context, ports: Ports, form: Form, learned: Learned) -> Design:
    """u = low + (high − low) (1 + a) / 2, where a = actor(x, h) and x = (y − offset) / scale.

    With an LSTM, (h, c) ← memory((x, a), h, c) comes first, on the scaled a of the instant before.
    """

    def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
        x = (v["y"] - v["offset"]) / v["scale"]
        if form.lstm:
            h, c, last = casadi.vertsplit(state, [0, form.lstm, 2 * form.lstm, state.numel()])
            last = (last - v["action_offset"]) / v["action_scale"]
            h, c = MEMORY(v, casadi.vertcat(x, last), h, c)
            x = casadi.vertcat(x, h)
        action = head(form)(v, x)
        u = saturate(v["low"] + (v["high"] - v["low"]) * (1 + action) / 2, v["low"], v["high"])
        return u, casadi.vertcat(h, c, action) if form.lstm else state

    parts = Parts(context)
    parts.add("y", list(ports.inputs.values()), list(ports.inputs))
    parts.weights |= {**learned.arrays, "low": ports.low, "high": ports.high}
    layers = [f"LSTM of {form.lstm}"] * bool(form.lstm) + [f"ReLU of {n}" for n in form.layers]
    return parts.design(
        law,
        list(ports.outputs.values()),
        state=np.zeros(form.lstm and 2 * form.lstm + len(ports.outputs)),
        drives=list(ports.outputs),
        facts={"actor": ", ".join(layers) or "no hidden layer"},
    )
