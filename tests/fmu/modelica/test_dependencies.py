import fmpy
import pytest

from support.modelica import build_text

MIXED = """
model A
  function scaled input Real a; input Real unused; output Real b; algorithm b := 2*a; end scaled;
  parameter Real gain = 0;
  constant Real none = 0;
  input Real u[2], v;
  input Boolean on;
  output Real reversed[2], x, z(start=1, fixed=true), tuned, zeroed, called, p, q, switched;
  output Real held(start=0, fixed=true), late(start=0, fixed=true);
  output Boolean high;
initial equation
  der(x) = 0;
equation
  for i in 1:2 loop reversed[i] = u[3 - i]; end for;
  der(x) = v - x;
  der(z) = u[1];
  tuned = z + gain*v;
  zeroed = z + none*v;
  called = scaled(v, u[1]);
  p + q = u[1];
  p - q^3 - q = z;
  switched = if on then z else 0;
  high = u[2] > 0;
  when v > 1 then held = u[1]; late = pre(held); end when;
end A;
"""

# Two inertias on a rigid gear: the constraint has to be differentiated twice.
GEARED = """
model A
  input Real torque;
  output Real speed, acceleration;
  Real phi1(start=0, fixed=true), w1(start=0, fixed=true), phi2, w2, contact;
equation
  der(phi1) = w1;
  der(phi2) = w2;
  phi1 = 3*phi2;
  der(w1) = torque - contact;
  2*der(w2) = 3*contact;
  speed = der(phi2);
  acceleration = der(w2);
end A;
"""


def inputs_of(built, table="outputs"):
    unknowns = getattr(fmpy.read_model_description(str(built.fmu)), table)
    return {
        unknown.variable.name: {v.name for v in unknown.dependencies if v.causality == "input"}
        for unknown in unknowns
        if unknown.variable.causality == "output"
    }


def test_each_element_lists_just_its_own_inputs(tmp_path):
    assert inputs_of(build_text(tmp_path, MIXED, fmi=2)) == {
        "reversed[1]": {"u[2]"},
        "reversed[2]": {"u[1]"},
        "x": set(),
        "z": set(),
        "tuned": {"v"},
        "zeroed": set(),
        "called": {"v"},
        "p": {"u[1]"},
        "q": {"u[1]"},
        "switched": {"on"},
        "high": {"u[2]"},
        "held": {"v", "u[1]"},
        "late": {"v"},
    }


def test_a_steady_start_depends_on_the_input(tmp_path):
    initial = inputs_of(build_text(tmp_path, MIXED, fmi=2), "initialUnknowns")
    assert (initial["x"], initial["zeroed"], initial["q"]) == ({"v"}, set(), {"u[1]"})


def test_derivatives_list_states_and_inputs(tmp_path):
    description = fmpy.read_model_description(str(build_text(tmp_path, MIXED, fmi=2).fmu))
    listed = {d.variable.name: {v.name for v in d.dependencies} for d in description.derivatives}
    assert listed == {"der(x)": {"v", "x"}, "der(z)": {"u[1]"}}


@pytest.mark.parametrize("table", ["outputs", "initialUnknowns"])
def test_a_geared_speed_does_not_follow_the_torque_at_once(tmp_path, table):
    listed = inputs_of(build_text(tmp_path, GEARED), table)
    assert (listed["speed"], listed["acceleration"]) == (set(), {"torque"})


def test_a_geared_start_can_depend_on_an_input(tmp_path):
    text = GEARED.replace("w1(start=0, fixed=true)", "w1")
    text = text.replace("equation", "initial equation w1 = torque; equation")
    assert inputs_of(build_text(tmp_path, text), "initialUnknowns")["speed"] == {"torque"}


def test_a_long_function_counts_as_reading_all_its_arguments(tmp_path):
    text = """model A
      function root input Real a, unused; output Real b;
      algorithm b := a; for i in 1:20000 loop b := (b + a/b)/2; end for; end root;
      input Real u(start=1), v, w; output Real y = root(u, v); end A;"""
    assert inputs_of(build_text(tmp_path, text)) == {"y": {"u", "v"}}
