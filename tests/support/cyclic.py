"""Cyclic tests with known answers."""

import numpy as np

from plantloop.control import hysteresis

STEEL = {
    "uy": 4,
    "fy": 100,
    "b": 0.03,
    "R0": 15,
    "c1": 0.9,
    "c2": 0.2,
    "a_minus": 0,
    "a_plus": 0.02,
}

SLIDER = """
import casadi
from plantloop.control.hysteresis import BaseModel, Parameter

class Slider(BaseModel):
    name = "slider"
    parameters = (
        Parameter("uy", 0.01, 0.8, log=True, scale="displacement"),
        Parameter("fy", 0.1, 1.5, scale="force"),
        Parameter("cubic", 0, 1, scale="force"),
        Parameter("length", 0.5, 2, scale="displacement"),
    )
    memory = ("friction",)

    def move(self, move, memory, p):
        trial = memory["friction"] + p["fy"] / p["uy"] * (move.u - move.u_last)
        friction = casadi.fmin(casadi.fmax(trial, -p["fy"]), p["fy"])
        return friction + p["cubic"] * (move.u / p["length"]) ** 3, {"friction": friction}
"""


def path(amplitudes=(3, 6, 12, 12, 20, 30), points=30):
    peaks = np.r_[0, np.outer(amplitudes, [1, -1]).ravel(), 0]
    return np.interp(np.arange(points * (len(peaks) - 1) + 1) / points, range(len(peaks)), peaks)


def steel(u):
    return hysteresis.forces(hysteresis.Steel02(), u, [*STEEL.values()])


def column(u):
    """A mix that no one model follows."""
    pinched = hysteresis.forces(
        hysteresis.LuQu(), u, [3, 120, 0.1, 30, 0.3, -0.05, 1.3, 0.8, 0.4, 0.5]
    )
    return 0.4 * steel(u) + 0.6 * pinched


def write(file, u, f, header="displacement [mm],force [kN]"):
    np.savetxt(file, np.c_[u, f], delimiter=",", header=header, comments="")
    return file
