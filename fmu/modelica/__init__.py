"""Modelica to FMU, with rumoca or OpenModelica."""

from plantloop.fmu.modelica.building import Built, build
from plantloop.fmu.modelica.source import ModelicaSource, locate

__all__ = ["Built", "ModelicaSource", "build", "locate"]
