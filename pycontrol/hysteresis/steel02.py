"""The Giuffré-Menegotto-Pinto model, as OpenSees has it."""

from collections.abc import Mapping

from casadi import fabs, fmax, if_else, logic_or

from plantloop.blocks.block import Symbol
from plantloop.control.hysteresis.base import BaseModel, Move, Parameter, Symbols


class Steel02(BaseModel):
    """Full, rounded loops. Each branch runs from its origin (ur, fr) towards a corner at u0:

        f = fr + k (u − ur) [b + (1 − b) / (1 + |e|^R)^(1/R)],   e = (u − ur) / (u0 − ur)

    with k = fy/uy. The sharpness R falls with the plastic excursion before the branch.
    """

    name = "steel02"
    parameters = (
        Parameter("uy", 0.005, 0.8, "yield displacement", log=True, scale="displacement"),
        Parameter("fy", 0.2, 1.6, "yield force", scale="force"),
        Parameter("b", -0.1, 0.3, "hardening ratio"),
        Parameter("R0", 1, 25, "corner sharpness", log=True),
        Parameter("c1", 0.3, 0.95, "loss of sharpness"),
        Parameter("c2", 0.05, 2, "delay of that loss", log=True),
        Parameter("a_minus", -0.05, 0.1, "isotropic hardening, negative side"),
        Parameter("a_plus", -0.05, 0.1, "isotropic hardening, positive side"),
    )
    memory = ("ur", "fr", "u0", "R", "most", "least")

    def move(self, move: Move, memory: Symbols, p: Symbols) -> tuple[Symbol, Symbols]:
        turns, branch = logic_or(move.first, move.reverses), _new_branch(move, memory, p)
        now = {name: if_else(turns, branch[name], memory[name]) for name in self.memory}
        gone = move.u - now["ur"]
        e = fabs(gone) / fmax(fabs(now["u0"] - now["ur"]), 1e-12 * p["uy"])
        bend = (1 + e ** now["R"]) ** (-1 / now["R"])  # an overflow gives the limit, 0
        return now["fr"] + p["fy"] / p["uy"] * gone * (p["b"] + (1 - p["b"]) * bend), now


def _new_branch(move: Move, memory: Symbols, p: Symbols) -> Symbols:
    d, uy, fy, b = move.direction, p["uy"], p["fy"], p["b"]
    k, up = fy / uy, d > 0
    most = fmax(fmax(memory["most"], uy), if_else(up, 0, move.u_last))
    least = fmax(fmax(memory["least"], uy), if_else(up, -move.u_last, 0))
    hardening = if_else(up, p["a_plus"], p["a_minus"]) * ((most + least) / (2 * uy)) ** 0.8
    strength = fy * (1 + move.reverses * hardening)
    u0 = (d * strength * (1 - b) - move.f_last + k * move.u_last) / (k * (1 - b))
    excursion = fabs(if_else(up, most, -least) - u0) / uy
    sharpness = p["R0"] * (1 - p["c1"] * excursion / (p["c2"] + excursion))
    origin = {"ur": move.u_last, "fr": move.f_last}
    return {**origin, "u0": u0, "R": sharpness, "most": most, "least": least}


def opensees_command(p: Mapping[str, float], mirrored: bool) -> str:
    """Return the Tcl command for these parameters; `mirrored` exchanges the two sides."""
    a1, a3 = (p["a_plus"], p["a_minus"]) if mirrored else (p["a_minus"], p["a_plus"])
    numbers = (p["fy"], p["fy"] / p["uy"], p["b"], p["R0"], p["c1"], p["c2"], a1, 1, a3, 1)
    return "uniaxialMaterial Steel02 1 " + " ".join(f"{number:.7g}" for number in numbers)
