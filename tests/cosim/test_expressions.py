import math
import subprocess
import sys

import casadi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantloop.expressions import Expression, constant
from plantloop.expressions.symbolic import FUNCTIONS
from plantloop.fmu.errors import InputError
from support.recordings import recorded

VALUES = {"time": 0.5, "a": -3.0, "x": [1.0, -2.0, 4.0], "x[1]": 1.0, "x[2]": -2.0, "x[3]": 4.0}


def on_casadi(text):
    symbols = {name: casadi.SX.sym(name, np.size(value)) for name, value in VALUES.items()}
    output = casadi.SX(Expression(text).evaluate(symbols.__getitem__, FUNCTIONS))
    return float(casadi.Function("f", list(symbols.values()), [output])(*VALUES.values()))


def on_numpy(text):
    columns = {name: [value] for name, value in VALUES.items() if name not in ("time", "x")}
    return recorded([VALUES["time"]], columns, {"m": f"final({text})"}).metrics["m"]


@pytest.mark.parametrize("evaluate", [on_casadi, on_numpy])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * a^2", 19),
        ("-a^2 + 2**-1", -8.5),
        ("2^3^2", 512),
        ("a % 2", 1),
        ("+a / time", -6),
        ("sin(pi * time) + cos(0) + tanh(0)", 2),
        ("atan2(a, a)", -0.75 * math.pi),
        ("sqrt(abs(a)) * exp(log(2)) * log10(10)", 2 * math.sqrt(3)),
        ("floor(time) + ceil(time) + sign(a)", 0),
        ("(a < 0) + (a <= -3) + (a == -3) + (a != 1) + (a <> 1) + (a > 0)", 5),
        ("-4 < a < 0", 1),
        ("a < 0 and time > 1 or not false", 1),
        ("true and a and 0", 0),
        ("sqrt(a) if a > 0 else 7", 7),
        ("where(a < 0, 1, 2)", 1),
        ("max(a, time, 0) + min(a, 0)", -2.5),
        ("sum(clip(x, -1, 2))", 2),
        ("sum(x * x[1:3] + a)", 12),
        ("sum(x if x > 0 else 0)", 5),
        ("norm(x[2:3])", math.sqrt(20)),
        ("max(x) + min(x) + mean(x)", 3),
        ("1 +\n  2", 3),
    ],
)
def test_both_tables_give_the_same_known_values(evaluate, text, expected):
    assert evaluate(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("level * time * pi + level", ["level"]),
        ("plant.body.v + plant.x[1, 2] + 1e3", ["plant.body.v", "plant.x[1,2]"]),
        ("p.m[1:2,3] + p.body[2:3].v", ["p.m[1,3]", "p.m[2,3]", "p.body[2].v", "p.body[3].v"]),
        ("in.lambda + is + if.else", ["in.lambda", "is", "if.else"]),
        ("'p.der(x)' + \"my tank.h\" + `p.'q'`", ["p.der(x)", "my tank.h", "p.'q'"]),
        ("mean(cuve.débit, start=µ)", ["cuve.débit", "µ"]),
    ],
)
def test_names(text, names):
    assert list(Expression(text).names) == names


@pytest.mark.parametrize(
    ("text", "expected"), [("1/60", 1 / 60), ("2*pi/8", math.pi / 4), (" 1e-3 ", 1e-3), (".5", 0.5)]
)
def test_constants(text, expected):
    assert constant(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("1/0", "no finite value"),
        ("9^9^9^9", "no finite value"),
        ("(-8)^0.5", "no finite value"),
        ("1e999", "no finite value"),
        ("step", "'step' is not a number"),
        ("2 pi", "operator or an operand"),
        ("(1", "parentheses"),
        ("1, 2", "not one formula"),
        ("a = 1", "Compare with =="),
        ("if a then 1 else 2", "a if condition else b"),
        ("a & b", "Write and, or, not"),
        ("x[-1]", "whole numbers from 1"),
        ("x[3:2]", "empty"),
        ("1 < 2 < 3 < 4", "at most two"),
        ("sqr(2)", "Did you mean 'sqrt'"),
        ("sqrt(1, 2)", r"Write sqrt\(x\)"),
        ("plant.der(x)", "in quotes"),
        ("__import__('os')", "not available"),
        ("(1).real", "cannot stand"),
        ("1" * 10_001, "longer than"),
        ("(" * 4000 + "1" + ")" * 4000, "nests more"),
        ("-" * 9000 + "1", "nests more"),
        ("+".join("1" * 4000), "nests more"),
        ("x[1:9999,1:9999]", "slices hold more"),
    ],
    ids=lambda value: value[:20],
)
def test_refused(text, message):
    with pytest.raises(InputError, match=message) as error:
        constant(text)
    assert len(str(error.value)) < 300


def test_the_longest_sum_evaluates_everywhere():
    text = "+".join("a" * 199)
    assert on_casadi(text) == on_numpy(text) == -597


def test_casadi_does_not_repeat_a_shorter_array():
    values = {"p": casadi.SX.sym("p", 2), "q": casadi.SX.sym("q", 4)}
    with pytest.raises(InputError, match="arrays of 2 and 4"):
        Expression("p + q").evaluate(values.get, FUNCTIONS)


PIECES = [*"()+-*/^,=<>%.'1a ", "**", "x", "x[1:2]", "max(", "sum(", "clip(", " if ", " not ", "x="]


@pytest.mark.parametrize("evaluate", [constant, on_numpy])
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=7))
def test_any_text_is_a_number_or_a_clear_refusal(evaluate, pieces):
    try:
        assert isinstance(evaluate("".join(pieces)), float)
    except InputError as error:
        assert 'In "' in str(error)


def test_constants_need_no_heavy_library():
    script = "import sys, plantloop.expressions; assert not {'numpy', 'casadi'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
