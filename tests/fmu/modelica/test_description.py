"""What a built FMU says of itself, and that FMPy alone can run it."""

import math

import fmpy
import pytest
from fmpy.validation import validate_fmu

from plantloop.fmu.modelica import ModelicaSource, build
from support.modelica import build_text, member, simulate, variables, write

PLANT = """
model A "Heats \\"gently\\" <&>"
  import Modelica.Units.SI;
  type Mode = enumeration(off, low, high);
  parameter SI.Time tau(min=0.1, max=9) = 2 "Time constant";
  parameter Real gains[2] = {1, 2};
  parameter Integer extra = 1;
  parameter Boolean invert = false;
  parameter Mode preset = Mode.low;
  parameter Real begin = 0.5;
  input Real u[2](each unit="rev/min", each start=1);
  Modelica.Blocks.Interfaces.IntegerInput count;
  input Boolean on;
  input Mode mode(start=Mode.off);
  output SI.Temperature T(start=300, fixed=true) "Température";
  output Real y[2];
  output Integer total;
  output Boolean lit;
  output Mode chosen;
  output Real late = if time > begin then Modelica.Constants.pi else 0;
equation
  tau*der(T) = 280 - T;
  y = gains .* u;
  total = count + extra;
  lit = on <> invert;
  chosen = if on then mode else preset;
  annotation(experiment(StopTime=5, Interval=0.1, Tolerance=1e-7, __Tool_flags(a=1, b="x")));
end A;
"""


@pytest.fixture(params=[2, 3])
def built(request, tmp_path):
    return build_text(tmp_path, PLANT, fmi=request.param)


def test_passes_validation_and_has_sources(built):
    assert validate_fmu(str(built.fmu)) == []
    assert f"fmi{built.fmi}DoStep" in member(built, "sources/model.c")


@pytest.mark.parametrize("interface", ["CoSimulation", "ModelExchange"])
def test_runs_with_every_type(built, interface):
    values = {"tau": 4, "extra": 2, "invert": True, "preset": 1, "count": 5, "on": True, "mode": 3}
    values |= {"gains": [3, 4], "u": [2, 5]} if built.fmi == 3 else {"gains[2]": 4, "u[2]": 5}
    final = simulate(built, fmi_type=interface, start_values=values)[-1]
    assert final["T"] == pytest.approx(280 + 20 * math.exp(-1 / 4), rel=1e-6)
    assert (final["y"][1] if built.fmi == 3 else final["y[2]"]) == 20
    assert (final["total"], final["lit"], final["chosen"], final["late"]) == (7, False, 3, math.pi)


def test_units_limits_and_experiment(built):
    description, found = fmpy.read_model_description(str(built.fmu)), variables(built)
    assert (description.modelName, description.description) == ("A", 'Heats "gently" <&>')
    assert description.coSimulation.modelIdentifier == "A"
    experiment = description.defaultExperiment
    settings = (experiment.stopTime, experiment.stepSize, experiment.tolerance)
    assert tuple(map(float, settings)) == (5, 0.1, 1e-7)
    assert (found["tau"].unit, float(found["tau"].min), float(found["tau"].max)) == ("s", 0.1, 9)
    assert (found["T"].displayUnit, float(found["T"].nominal)) == ("degC", 300)
    assert found["T"].description == "Température"
    units = {unit.name: unit for unit in description.unitDefinitions}
    assert (units["K"].baseUnit.K, units["K"].displayUnits[0].offset) == (1, -273.15)
    speed = units["rev/min"].baseUnit
    assert (speed.s, speed.factor) == (-1, pytest.approx(math.pi / 30))


def test_a_parameter_without_effect_is_not_offered(built):
    assert variables(built)["begin"].causality == "calculatedParameter"


@pytest.mark.parametrize("fmi", [2, 3])
def test_co_simulation_promises_no_derivatives(tmp_path, fmi):
    built = build_text(tmp_path, "model A Real x; equation der(x) = 1 - x; end A;", fmi=fmi)
    description = fmpy.read_model_description(str(built.fmu))
    assert not description.coSimulation.providesDirectionalDerivative


def test_builds_are_reproducible(tmp_path, monkeypatch):
    text = 'model A Real x; equation der(x) = 1; assert(x < 9, "high"); end A;'
    first = build_text(tmp_path, text)
    monkeypatch.setattr("plantloop.fmu.modelica.compilers.cached", rebuild_in(tmp_path))
    second = build(ModelicaSource(write(tmp_path / "elsewhere", {"A.mo": text})))
    assert first.fmu != second.fmu
    assert first.fmu.read_bytes() == second.fmu.read_bytes()


def rebuild_in(folder):
    def uncached(kind, name, make):
        make(folder / name)
        return folder / name

    return uncached
