"""A given parameter takes effect, and causes a build only if it must."""

import math

import numpy as np
import pytest

from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica import ModelicaSource
from plantloop.fmu.modelica.rumoca_model import load_model
from support.modelica import build_text, simulate, variables, write

PLANT = """
model A
  type Mode = enumeration(off, on);
  model Part parameter Integer m = 1; parameter Integer k = 1; Real v[m, k] = ones(m, k); end Part;
  parameter Integer n = 2;
  parameter Real a = 1;
  parameter Real b = 2*a;
  parameter Real w[n] = fill(a, n);
  parameter Real first = 1, steady = 1, remembered = 1, idle = 1;
  parameter Real delay = 0.25, period = 0.3;
  parameter Real begin = 2*delay;
  parameter Mode mode = Mode.off annotation(Evaluate=true);
  parameter String label = "x" annotation(Evaluate=true);
  Part part;
  input Real u(start=idle);
  output Real total = sum(w) + b + u, x(start=first, fixed=true), z, ramp(start=0, fixed=true);
  output Real ticks(start=remembered, fixed=true);
  output Real chosen = if mode == Mode.on then 1 else 0, parts = sum(part.v);
initial equation
  der(z) = 0;
equation
  der(x) = -x;
  der(z) = steady - z;
  der(ramp) = if time > begin then 1 else 0;
  when sample(0.05, period) then ticks = pre(ticks) + 1; end when;
end A;
"""


def test_plain_parameters_share_one_fmu_and_their_dependents_follow(tmp_path):
    given = {"a": 3.0, "first": 2.0, "steady": 5.0}
    built = build_text(tmp_path, PLANT, parameters=given)
    assert (built.remaining, built.fmu) == (given, build_text(tmp_path, PLANT).fmu)
    final = simulate(built)[-1]
    assert (final["total"], final["x"], final["z"]) == pytest.approx((13, 2 / math.e, 5))


def test_what_the_compiler_evaluates_is_compiled_in(tmp_path):
    given = {"n": 3.0, "w": 5, "b": 100, "idle": 7, "delay": 0.1, "period": 0.1, "mode": "Mode.on"}
    given |= {"part.m": 2, "part.k": np.int64(3), "label": '"); end A; \\', "remembered": 20.0}
    built = build_text(tmp_path, PLANT, parameters=given | {"a": 2.0, "unknown": 1})
    assert built.remaining == {"a": 2.0, "unknown": 1}
    final = simulate(built, start_values={"a": 2.0})[-1]
    names = ("total", "ramp", "ticks", "chosen", "parts")
    assert [final[name] for name in names] == pytest.approx([122, 0.8, 30, 1, 6])


def test_setting_and_compiling_in_agree(tmp_path):
    text = """
    model A
      parameter Real loose = 1, tied = 1, modulus = 0.4, level = 1, origin = 1, v[3] = {1, 2, 3};
      parameter Real unbound(start=origin);
      parameter Integer index = 1, count = 1;
      output Real x(start=loose), doubled(start=tied, fixed=true), picked = v[index] + unbound;
      output Real saw = mod(time, modulus), high = if x < level then 1 else 0;
      output Integer k(start=count, fixed=true);
      Real z;
    equation
      der(x) = -x; der(z) = 1; doubled = 2*z;
      when x < level then k = pre(k) + 1; end when;
    end A;"""
    given = {"loose": 3.0, "tied": 4.0, "modulus": 0.35, "level": 2.0, "origin": 5.0}
    given |= {"index": 3, "count": 7}
    for bake_all in (False, True):
        final = simulate(build_text(tmp_path, text, parameters=given, bake_all=bake_all))[-1]
        assert list(final)[1:] == pytest.approx([3 / math.e, 6, 8, 0.3, 1, 8])


def test_bake_all_changes_the_defaults(tmp_path):
    built = build_text(tmp_path, PLANT, parameters={"a": 3, "typo": 1}, bake_all=True)
    assert (float(variables(built)["a"].start), built.remaining) == (3, {"typo": 1})


@pytest.mark.parametrize("default", ["", "= 2"])
def test_a_size_and_its_array_change_together(tmp_path, default):
    text = f"""model A parameter Integer n {default}; parameter Real k[n] = {{1, 2}};
        output Real y = sum(k); end A;"""
    built = build_text(tmp_path, text, parameters={"n": 3, "k": np.array([1.0, 2.0, 4.0])})
    assert simulate(built)["y"][-1] == 7


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"n": 2.5}, "'n' must be a whole number"),
        ({"n": "3); end A"}, "'n' must be a whole number"),
        ({"n": -1}, r"non-negative.*n = -1"),
        ({"b": math.nan}, "'b' must be a finite number"),
        ({"mode": "onn"}, "Did you mean 'on'"),
        ({"w[1]": 2}, "Set the whole array: w"),
        ({"w": [1, 2, 3]}, "wrong number of elements"),
    ],
)
def test_bad_values_are_refused(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        build_text(tmp_path, PLANT, parameters=given)


def test_a_huge_size_is_refused_before_compiling(tmp_path):
    with pytest.raises(InputError, match="n = 100,000,000 sizes an array"):
        build_text(tmp_path, PLANT, parameters={"n": 10**8})


def test_the_loaded_model_has_the_same_sizes(tmp_path):
    loaded = load_model(ModelicaSource(write(tmp_path, {"A.mo": PLANT})), {"n": 4, "a": 9.0})
    assert loaded.model.parameters["w"].dims == [4]
    assert list(loaded.files.values()) == [tmp_path / "A.mo"]
