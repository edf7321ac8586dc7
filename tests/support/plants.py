"""Small Modelica plants for the tests of `Dynamics`, at each of its levels."""

import zipfile

from lxml import etree

from plantloop.dynamics import Dynamics
from plantloop.fmu.modelica import ModelicaSource, build

TANK = """
  parameter Real area = 2;
  parameter Real k = 0.5;
  input Real inflow(start = 0.5, min = 0, max = 2, unit = "m3/s") "Flow in";
  Real level(start = 1, fixed = true, min = 0, nominal = 2, unit = "m");
  output Real outflow;
equation
  outflow = k*sqrt(level);
  area*der(level) = inflow - outflow;
"""

PENDULUM = """
  parameter Real damping = 0.4;
  parameter Real start = 0;
  input Real torque;
  output Real angle(start = start, fixed = true);
  Real speed(start = 0, fixed = true);
  output Real acceleration;
equation
  der(angle) = speed;
  der(speed) = acceleration;
  acceleration = torque - 9*sin(angle) - damping*speed;
"""


def write_model(folder, body, name="Plant"):
    """Write a model whose first line of `body` is line 2 of the file."""
    path = folder / f"{name}.mo"
    path.write_text(f"model {name}{body}end {name};\n")
    return path


def load(folder, body, level="symbolic", fmi=3, **parameters):
    """Return the `Dynamics` of the source, of its FMU, or of that FMU without Model Exchange."""
    path = write_model(folder, body)
    if level == "symbolic":
        return Dynamics.load(path, parameters)
    fmu = build(ModelicaSource(path), fmi=fmi).fmu
    if level == "black box":
        fmu = _without_model_exchange(fmu, folder / "Plant.fmu")
    return Dynamics.load(fmu, parameters, name="Plant")


def _without_model_exchange(original, copy):
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(copy, "w") as target:
        for member in source.infolist():
            content = source.read(member)
            if member.filename == "modelDescription.xml":
                root = etree.fromstring(content)
                root.remove(root.find("ModelExchange"))
                content = etree.tostring(root)
            target.writestr(member, content)
    return copy
