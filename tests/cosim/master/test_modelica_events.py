"""Modelica models that switch quickly or leave their domain, through both interfaces."""

import pytest

import plantloop
from plantloop.fmu.modelica import ModelicaSource, build
from support.plants import write_model

pytestmark = pytest.mark.parametrize("interface", ["cs", "me"])

BALL = """
  parameter Real e = 0.7, slowest = -1;
  output Real h(start = 1, fixed = true);
  Real v(start = 0, fixed = true);
  Boolean flying(start = true, fixed = true);
equation
  der(h) = v;
  der(v) = if flying then -9.81 else 0;
  when h < 0 then
    flying = -e*pre(v) > slowest;
    reinit(v, if flying then -e*pre(v) else 0);
  end when;
"""
PULSES = """
  parameter Real duty = 0.3;
  output Real x(start = 0, fixed = true);
equation
  der(x) = if mod(time, 0.01) < 0.01*duty then 1 else 0;
"""
DRAIN = """
  parameter Real area = 1, feed = 0.001, floor = -9;
  output Real h(start = 1, fixed = true);
  output Real depth = log(h - floor);
equation
  area*der(h) = feed - sqrt(h);
"""


def run(folder, body, interface, fmi=3, **parameters):
    built = build(ModelicaSource(write_model(folder, body)), fmi=fmi, parameters=parameters)
    plant = {"model": built.fmu, "interface": interface, "parameters": dict(built.remaining)}
    return plantloop.run(plantloop.Scenario(step=0.1, stop=5, components={"plant": plant}))


@pytest.mark.parametrize("duty", [0.02, 0.98])
def test_pulses_far_shorter_than_the_step_all_count(tmp_path, interface, duty):
    assert run(tmp_path, PULSES, interface, duty=duty)["plant.x"].iloc[-1] == pytest.approx(
        5 * duty
    )


@pytest.mark.parametrize("e", [0.02, 0.8])
def test_a_ball_that_never_rests_is_reported_where_its_bounces_end(tmp_path, interface, e):
    with pytest.raises(plantloop.RunFailed, match="chatters") as failure:
        run(tmp_path, BALL, interface, e=e)
    heights = failure.value.result["plant.h"]
    assert heights.min() > 0
    assert heights.index[-1] == pytest.approx((2 / 9.81) ** 0.5 * (1 + e) / (1 - e), abs=0.1)


def test_a_ball_with_a_state_of_rest_reaches_it(tmp_path, interface):
    assert abs(run(tmp_path, BALL, interface, slowest=1e-3)["plant.h"].iloc[-1]) < 1e-9


@pytest.mark.parametrize("fmi", [2, 3])
@pytest.mark.parametrize(
    ("parameters", "culprit"),
    [({"area": 0}, r"der\(h\)"), ({"feed": -0.1}, r"der\(h\)"), ({"floor": 0.5}, "depth")],
)
def test_a_variable_that_is_not_finite_is_named(tmp_path, interface, fmi, parameters, culprit):
    with pytest.raises(plantloop.SimulationError, match=f"{culprit} is NaN or infinite"):
        run(tmp_path, DRAIN, interface, fmi, **parameters)


def test_a_trial_step_outside_the_domain_is_repeated_shorter(tmp_path, interface):
    result = run(tmp_path, DRAIN, interface)
    assert result["plant.h"].iloc[-1] == pytest.approx(1e-6, abs=1e-6)
    assert not result.info.notes


def test_a_subscript_without_a_start_value_is_explained(tmp_path, interface):
    (model := tmp_path / "Steps.mo").write_text(
        "model Steps parameter Real v[2] = {1, 4}; Integer k; Real x(start=1, fixed=true);"
        "equation k = if x < 50 then 1 else 2; der(x) = -v[k]; end Steps;"
    )
    with pytest.raises(plantloop.SimulationError, match=r"k\(start=1\)"):
        plant = {"model": model, "interface": interface}
        plantloop.run(plantloop.Scenario(step=0.1, stop=1, components={"plant": plant}))
