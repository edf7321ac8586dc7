import math
import subprocess
import sys
from dataclasses import dataclass

import casadi
import numpy as np
import pytest

from plantloop.blocks.block import Block
from plantloop.blocks.compile import c_source, compile_block, trace
from plantloop.fmu.errors import InputError
from plantloop.signals import Signal
from support.blocks import Stepper


@dataclass(frozen=True)
class PI(Block):
    kp: float = 2.0
    first: float = 0.0
    inputs = ("error", Signal("unused", start=3.0))
    outputs = ("force", "integral")

    def init(self):
        return [self.first]

    def weights(self):
        return {"kp": self.kp, "ki": 0.5}

    def step(self, t, y, state, weights):
        return [weights["kp"] * y[0] + state, state], state + weights["ki"] * self.period * y[0]


def block_of(law, inputs=("a", "b"), outputs=("u",), state=(), weights=None):
    members = {
        "inputs": inputs,
        "outputs": outputs,
        "init": lambda self: state,
        "weights": lambda self: weights or {},
        "step": lambda self, t, y, x, w: law(t, y, x, w),
    }
    return type("Mine", (Block,), members)()


def test_the_compiled_law_follows_its_equations():
    outputs = Stepper(PI(first=1.0), period=0.2).run([[1, 0]] * 3)
    np.testing.assert_allclose(outputs, [[3.0, 1.0], [3.1, 1.1], [3.2, 1.2]])


def test_feedthrough_is_what_the_outputs_depend_on():
    assert trace(PI(), 0.1).feedthrough.tolist() == [[True, False], [False, False]]


def test_a_comparison_is_feedthrough_although_its_derivative_is_zero():
    relay = block_of(lambda t, y, x, w: (casadi.if_else(y[1] > 0, 1, casadi.floor(t)), x))
    assert trace(relay, 0.1).feedthrough.tolist() == [[False, True]]


def test_new_weights_or_first_state_need_no_new_code():
    one, other = (compile_block(trace(b, 0.1)) for b in (PI(), PI(kp=7.0, first=2.0)))
    assert one.native is other.native
    assert (other.weights["kp"], other.state[0]) == (7.0, 2.0)


def test_another_process_finds_the_library_in_the_cache():
    script = """
from plantloop.blocks.block import Block
from plantloop.blocks.compile import compile_block, trace
class Gain(Block):
    inputs = outputs = ("x",)
    def step(self, t, y, state, weights):
        return 2 * y, state
print(compile_block(trace(Gain(), 1.0)).native.library._name)
"""
    paths = {subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}
    assert len(paths) == 1


def test_a_matrix_weight_keeps_its_shape():
    gain = np.arange(6.0).reshape(3, 2)
    block = block_of(
        lambda t, y, x, w: (w["K"] @ y + w["b"], x),
        outputs=("p", "q", "r"),
        weights={"K": gain, "b": [1, 2, 3]},
    )
    np.testing.assert_allclose(Stepper(block)(0, [1, -2]), gain @ [1, -2] + [1, 2, 3])


def test_a_block_repeats_until_it_is_done():
    def newton(t, y, x, w):
        root = (x + y[0] / x) / 2
        return root, root, casadi.fabs(root - x) > 1e-14

    stepper = Stepper(block_of(newton, state=[1.0]))
    assert stepper(0, [2, 0])[0] == pytest.approx(math.sqrt(2), abs=1e-15)
    assert stepper.traced.repeats
    assert not trace(PI(), 0.1).repeats


def test_a_large_network_stays_short_code():
    rng = np.random.default_rng(0)
    layers = {"A": rng.normal(size=(300, 2)), "B": rng.normal(size=(300, 300)) / 20}
    block = block_of(
        lambda t, y, x, w: (casadi.sum1(w["B"] @ casadi.tanh(w["A"] @ y)), x), weights=layers
    )
    stepper = Stepper(block)
    expected = np.sum(layers["B"] @ np.tanh(layers["A"] @ [0.3, -0.2]))
    assert stepper(0, [0.3, -0.2])[0] == pytest.approx(expected)
    assert c_source(stepper.traced.function).count("\n") < 1000


def test_a_linear_solve_compiles():
    block = block_of(
        lambda t, y, x, w: (casadi.solve(w["M"], y), x),
        outputs=("p", "q"),
        weights={"M": [[0, 2], [4, 1]]},
    )
    np.testing.assert_allclose(Stepper(block)(0, [2, 5]), [1, 1])


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (block_of(lambda t, y, x, w: (y, x)), "2 values for u, but `outputs` names 1"),
        (block_of(lambda t, y, x, w: (t, y), state=[0]), r"2 values for the state.*gives 1"),
        (block_of(lambda t, y, x, w: y[0]), "return u, state"),
        (block_of(lambda t, y, x, w: (1 if y[0] > 0 else 0, x)), r"compile.py, line \d+.*if_else"),
        (block_of(lambda t, y, x, w: (math.sin(t), x)), "casadi.sin"),
        (block_of(lambda t, y, x, w: (sum(y), x)), "vertsplit"),
        (block_of(lambda t, y, x, w: (w["gian"], x), weights={"gain": 1}), "mean 'gain'"),
        (block_of(lambda t, y, x, w: (casadi.MX.sym("z"), x)), r"symbols of its own \(z\)"),
        (block_of(lambda t, y, x, w: (casadi.SX(1), x)), "casadi.MX"),
        (block_of(None, inputs="speed"), "Mine.inputs must be a tuple"),
        (block_of(None, outputs=("u", "u")), "'u' 2 times"),
        (block_of(None, state={"a": 1}), r"init\(\) must be a number or a vector"),
        (block_of(None, weights={"k": np.nan}), "'k' of Mine holds NaN"),
    ],
)
def test_a_faulty_block_is_explained(block, message):
    with pytest.raises(InputError, match=message):
        trace(block, 0.1)


def test_what_has_no_c_form_is_refused():
    class Twice(casadi.Callback):
        def eval(self, arguments):
            return [2 * arguments[0]]

    twice = Twice()
    twice.construct("twice", {})
    z, p = casadi.SX.sym("z"), casadi.SX.sym("p")
    ipopt = casadi.nlpsol("best", "ipopt", {"x": z, "p": p, "f": (z - p) ** 2})
    cvodes = casadi.integrator("flow", "cvodes", {"x": z, "ode": -z})
    calls = {
        "Callback": twice,
        "Ipopt": lambda value: ipopt(p=value)["x"],
        "Cvodes": lambda value: cvodes(x0=value)["xf"],
    }
    for name, call in calls.items():
        block = block_of(lambda t, y, x, w, call=call: (call(y[0]), x))
        with pytest.raises(InputError, match=f"{name}.*plantloop.Controller"):
            compile_block(trace(block, 0.1))
