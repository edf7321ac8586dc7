"""The repairs to rumoca's runtime."""

import math

import fmpy
import pytest
from fmpy.fmi1 import FMICallException

from plantloop.fmu.modelica.homotopy import without_homotopy
from support.modelica import build_text, simulate, variables

BALL = """
model A
  output Real h(start=1, fixed=true);
  Real v(start=0, fixed=true);
  output Real ticks(start=0, fixed=true);
equation
  der(h) = v;
  der(v) = -2;
  when h < 0 then reinit(v, -0.5*pre(v)); end when;
  when sample(0.25, 0.5) then ticks = pre(ticks) + 1; end when;
end A;
"""
RELAY = "model A Real w(start=1); equation der(w) = 0.5 - (if w > 0 then 1 else -1); end A;"
FRICTION = "model A Real w(start=1); equation der(w) = 0.5 - sign(w); end A;"


@pytest.mark.parametrize(("text", "fmi"), [(BALL, 2), (BALL, 3), (RELAY, 3), (FRICTION, 3)])
def test_chatter_is_reported(tmp_path, text, fmi):
    log = []
    with pytest.raises(FMICallException):
        built = build_text(tmp_path, text, fmi=fmi)
        simulate(built, stop=5, step=0.5, logger=lambda *entry: log.append(entry[-1]))
    assert b"the model chatters" in log[0]


def test_bounces_shorter_than_a_step_are_found(tmp_path):
    # It lands at 1, 2, 2.5, 2.75 and 2.875, and leaves the last at 1/16.
    final = simulate(build_text(tmp_path, BALL), stop=2.9, step=2.9)[-1]
    assert (final["h"], final["ticks"]) == pytest.approx((0.025 / 16 - 0.025**2, 6), abs=1e-9)


def test_quick_events_in_a_long_run_are_no_chatter(tmp_path):
    text = """model A output Real x(start=0, fixed=true); output Integer n(start=0, fixed=true);
        equation der(x) = if time < 20.5 then 1 else 0;
        when x > 1 then reinit(x, 0); n = pre(n) + 1; end when; end A;"""
    assert simulate(build_text(tmp_path, text), stop=3e7, step=1e6)["n"][-1] == 20


@pytest.mark.parametrize("fmi", [2, 3])
def test_small_states_are_as_accurate_as_their_nominal_asks(tmp_path, fmi):
    text = """model A Real other(start=1, fixed=true);
        output Real x(start=1e-9, fixed=true, nominal=1e-9);
        Real v(start=0, fixed=true, nominal=1e-9);
        equation der(other) = 0; der(x) = v; der(v) = -x; end A;"""
    built = build_text(tmp_path, text, fmi=fmi)
    for interface in ("CoSimulation", "ModelExchange"):
        x = simulate(built, stop=20, step=5, fmi_type=interface)["x"][-1]
        assert x * 1e9 == pytest.approx(math.cos(20), abs=1e-5)


@pytest.mark.parametrize("fmi", [2, 3])
def test_outputs_follow_parameters_and_inputs_during_initialisation(tmp_path, fmi):
    text = """model A parameter Real p = 1; input Real u; output Real x(start=2*p, fixed=true), z;
        initial equation der(z) = 0; equation der(x) = 0; der(z) = 3*u - z; end A;"""
    built = build_text(tmp_path, text, fmi=fmi)
    p, u, x, z = (variables(built)[name].valueReference for name in "puxz")
    folder = fmpy.extract(built.fmu, tmp_path / "fmu")
    instance = fmpy.instantiate_fmu(folder, fmpy.read_model_description(folder))
    kind = "Real" if fmi == 2 else "Float64"
    read, write = (getattr(instance, f"{verb}{kind}") for verb in ("get", "set"))
    write([p], [4.0])
    instance.enterInitializationMode()
    for value in (1.0, 2.0):
        write([u], [value])
        assert list(read([x, z])) == pytest.approx([8, 3 * value])
    instance.freeInstance()


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("homotopy(a + f(b, c), {d, e})", "(a+f(b,c))"),
        ("homotopy(actual = a,\n simplified = b)", "(a)"),
        ("homotopy(simplified = b, actual = homotopy(a, c))", "((a))"),
        ('f("homotopy(a, b)")', 'f("homotopy(a,b)")'),
    ],
)
def test_homotopy_gives_its_actual_expression(call, expected):
    text = without_homotopy(f"y = {call};")
    assert "".join(text.split()) == f"y={expected};"
    assert text.count("\n") == call.count("\n")
