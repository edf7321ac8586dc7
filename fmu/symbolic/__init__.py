"""A Modelica model's equations as one CasADi function."""

from plantloop.fmu.symbolic.graph import Graph, Unsupported
from plantloop.fmu.symbolic.translation import Request, Translation, translate

__all__ = ["Graph", "Request", "Translation", "Unsupported", "translate"]
