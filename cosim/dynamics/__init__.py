"""One view of a plant's equations, by name: trim, linearisation and CasADi functions."""

from plantloop.dynamics.linearisation import Linearisation
from plantloop.dynamics.point import OperatingPoint
from plantloop.dynamics.view import Dynamics

__all__ = ["Dynamics", "Linearisation", "OperatingPoint"]
