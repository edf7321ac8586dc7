"""The Bouc-Wen-Baber-Noori model."""

from casadi import exp, fabs, fmax, fmin, sign

from plantloop.blocks.block import Symbol
from plantloop.control.hysteresis.base import BaseModel, Move, Parameter, Symbols

_MOST_Z = 2.0  # the exact z stays within ±1; this only stops a stiff case from overflowing


class BWBN(BaseModel):
    """Smooth loops that pinch and degrade with the dissipated energy E. With x = u/uy:

        f = fy [α x + (1 − α) z],   dE/dx = (1 − α) z
        dz/dx = P {1 − ν |z|^n [β sign(z dx) + 1 − β]} / (1 + δη E),   ν = 1 + δν E

    P is the pinching factor. The midpoint rule integrates it, in moves of at most uy/10.
    """

    name = "bwbn"
    parameters = (
        Parameter("uy", 0.02, 0.8, "yield displacement", log=True, scale="displacement"),
        Parameter("fy", 0.3, 1.6, "yield force", scale="force"),
        Parameter("alpha", -0.1, 0.2, "hardening ratio"),
        Parameter("beta", 0.1, 1, "unloading shape"),
        Parameter("n", 1, 5, "corner sharpness", log=True),
        Parameter("delta_nu", 1e-4, 0.3, "loss of strength", log=True),
        Parameter("delta_eta", 1e-4, 1, "loss of stiffness", log=True),
        Parameter("zeta_s", 0, 0.98, "pinching depth"),
        Parameter("p", 0.01, 10, "pinching growth", log=True),
        Parameter("q", 0, 0.4, "pinching position"),
        Parameter("psi", 0.05, 2, "pinching width", log=True),
        Parameter("delta_psi", 1e-4, 0.1, "growth of that width", log=True),
        Parameter("lambda", 0.05, 5, "link between width and depth", log=True),
    )
    memory = ("z", "energy")

    def longest_move(self, p: Symbols) -> Symbol:
        return 0.1 * p["uy"]

    def move(self, move: Move, memory: Symbols, p: Symbols) -> tuple[Symbol, Symbols]:
        z, energy, share = memory["z"], memory["energy"], 1 - p["alpha"]
        dx = (move.u - move.u_last) / p["uy"]
        z_half = z + dx / 2 * _slope(z, energy, move.direction, p)
        energy_half = energy + dx / 2 * share * z
        z = z + dx * _slope(z_half, energy_half, move.direction, p)
        z = fmin(fmax(z, -_MOST_Z), _MOST_Z)
        force = p["fy"] * (p["alpha"] * move.u / p["uy"] + share * z)
        return force, {"z": z, "energy": energy + dx * share * z_half}


def _slope(z: Symbol, energy: Symbol, d: Symbol, p: Symbols) -> Symbol:
    energy = fmax(energy, 0)
    nu = 1 + p["delta_nu"] * energy
    depth = p["zeta_s"] * (1 - exp(-p["p"] * energy))
    width = (p["psi"] + p["delta_psi"] * energy) * (p["lambda"] + depth)
    pinching = 1 - depth * exp(-(((d * z - p["q"] * nu ** (-1 / p["n"])) / width) ** 2))
    shape = p["beta"] * sign(d * z) + 1 - p["beta"]
    return pinching * (1 - nu * fabs(z) ** p["n"] * shape) / (1 + p["delta_eta"] * energy)
