"""A trained network as NMPC's predictor."""

import casadi

from plantloop.blocks.block import Weights
from plantloop.control.nmpc.prediction import Predictor
from plantloop.control.nmpc.symbols import Packing
from plantloop.control.pinn.maps import Map
from plantloop.control.pinn.surrogate import Surrogate
from plantloop.control.training import Learned
from plantloop.dynamics import Dynamics
from plantloop.dynamics.point import Array

_SLACK = 0.01  # of the box's half width: this little outside, the network is as good as inside


def learned_predictor(learned: Learned, plant: Dynamics) -> Predictor:
    surrogate = Surrogate(learned)
    lags, box, names = surrogate.lags, surrogate.box, surrogate.predicted
    output = Map("output", surrogate.map.depth)
    arrays = {**surrogate.map.own(learned.arrays), **output.own(learned.arrays)}
    arrays.update(low=box.low - _SLACK * box.half, high=box.high + _SLACK * box.half)
    matrices = {name: casadi.DM(values) for name, values in arrays.items()}
    packing = Packing(matrices)
    sizes = {"t": 1, "x": lags.size, "u": len(surrogate.inputs), "w": packing.size}
    t, x, u, w = symbols = [casadi.MX.sym(name, size) for name, size in sizes.items()]
    weights, present = packing.unpack(w), x[: len(names)]
    point = casadi.vertcat(present, u)
    outside = casadi.sum1((point < weights["low"]) + (point > weights["high"])) > 0

    outputs = () if surrogate.history else plant.outputs.elements
    others = {name: at for at, name in enumerate(outputs) if name not in names}
    z = present
    if output.own(arrays):
        z = casadi.vertcat(z, output(weights, point))
    elif others:
        z = casadi.vertcat(z, plant.casadi.output(t, x, u)[list(others.values())])
    start = plant.start().y if surrogate.history else plant.x0
    source = "histories" if surrogate.history else "the equations"
    return Predictor(
        inputs=surrogate.inputs,
        variables=(*names, *others),
        reads=names,
        x0=surrogate.at_rest(start, plant.u0),
        scales=box.half[lags.source[: lags.size]],
        step=casadi.Function("step", symbols, [surrogate.symbolic(weights, x, u)]),
        linearised=casadi.Function("linearised", symbols, _linearised(surrogate, weights, x, u)),
        output=casadi.Function("output", symbols, [z]),
        observe=_observer(surrogate, plant.u0) if lags.kept else None,
        weights=casadi.evalf(packing.pack(matrices)).full().ravel(),
        doubts={"outside": "the plant was outside the box that the network is trained for"},
        doubted=casadi.Function("doubted", symbols, [outside]),
        facts={"network": f"{'-'.join(map(str, surrogate.layers))}, trained on {source}"},
    )


def _linearised(
    surrogate: Surrogate, weights: Weights, x: casadi.MX, u: casadi.MX
) -> list[casadi.MX]:
    v, kept = casadi.vertcat(x, u), surrogate.lags.kept
    predicted, slopes = surrogate.map.linearised(weights, v)
    slopes = casadi.vertcat(slopes, casadi.DM.eye(v.numel())[kept, :])
    return [casadi.vertcat(predicted, v[kept, 0]), slopes[:, : x.numel()], slopes[:, x.numel() :]]


def _observer(surrogate: Surrogate, u0: Array) -> casadi.Function:
    lags = surrogate.lags
    sizes = {"y": len(surrogate.predicted), "x": lags.size, "u": len(u0), "first": 1}
    y, x, u, first = symbols = [casadi.SX.sym(name, size) for name, size in sizes.items()]
    at_rest = casadi.vertcat(y, u0)[lags.source[: lags.size]]
    shifted = casadi.vertcat(y, casadi.vertcat(x, u)[lags.kept])
    return casadi.Function("observe", symbols, [casadi.if_else(first, at_rest, shifted)])
