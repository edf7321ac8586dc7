"""The ten-parameter model of Lu and Qu."""

from casadi import fabs, fmax, fmin, if_else, logic_and

from plantloop.blocks.block import Symbol
from plantloop.control.hysteresis.base import BaseModel, Move, Parameter, Symbols

_OF_A_SIDE = ("reach", "damage", "u_turn", "f_turn")
_SLIP_FORCE = 0.02  # of the force that reloading aims at


class LuQu(BaseModel):
    """Straight branches with pinching, softening, and loss of strength and stiffness.

    An elastic trial force is limited by a backbone, which dissipated energy lowers, and by a
    reloading line that slips and then aims at the backbone where the side's largest excursion was.
    It works in x = d u and g = d f, for the direction d, so the sides are `ahead` and `behind`.
    """

    name = "lu_qu"
    parameters = (
        Parameter("uy", 0.005, 0.8, "yield displacement", log=True, scale="displacement"),
        Parameter("fy", 0.3, 1.2, "yield force", scale="force"),
        Parameter("eta", 0.005, 0.6, "hardening ratio", log=True),
        Parameter("C", 2, 200, "energy capacity (large: little damage)", log=True),
        Parameter("gamma", 0.05, 1, "pinching (1: none)"),
        Parameter("eta_soft", -0.002, -0.5, "softening ratio", log=True),
        Parameter("alpha", 1, 2, "peak over yield strength"),
        Parameter("beta", 0.6, 1.5, "negative over positive strength"),
        Parameter("alpha_k", 0, 0.9, "exponent of the unloading stiffness"),
        Parameter("omega", 0, 0.99, "position at which cracks close"),
    )
    memory = (
        *(f"{what}_{side}" for what in _OF_A_SIDE for side in ("ahead", "behind")),
        *("energy", "recent"),
    )

    def move(self, move: Move, memory: Symbols, p: Symbols) -> tuple[Symbol, Symbols]:
        d, k, now = move.direction, p["fy"] / p["uy"], _after_reversal(move, memory, p)
        length, g_last = fabs(move.u - move.u_last), d * move.f_last
        strength_ahead = p["fy"] * if_else(d > 0, 1, p["beta"])
        strength_behind = p["fy"] * if_else(d > 0, p["beta"], 1)

        unloading = _unloading(fmax(now["reach_behind"], strength_behind / k), p)
        unloaded = g_last + unloading * length
        crossed = if_else(unloaded > 0, unloaded * k / unloading, unloaded)
        trial = if_else(g_last >= 0, g_last + k * length, crossed)

        g = _limited(trial, d * move.u, d, strength_ahead, now, p)
        yields = g < trial  # no limit is negative, so unloading meets none
        damage = fmin(now["energy"] / (3 * p["C"] * p["uy"] * strength_behind), 0.7)
        now["damage_behind"] = if_else(yields, damage, now["damage_behind"])
        now["recent"] += if_else(yields, g * length, 0)
        return d * g, now


def _after_reversal(move: Move, memory: Symbols, p: Symbols) -> dict[str, Symbol]:
    now, reverses, d = {}, move.reverses, move.direction
    for what in _OF_A_SIDE:
        ahead, behind = memory[f"{what}_ahead"], memory[f"{what}_behind"]
        now[f"{what}_ahead"] = if_else(reverses, behind, ahead)
        now[f"{what}_behind"] = if_else(reverses, ahead, behind)
    turns = logic_and(reverses, d * move.f_last < 0)
    now["u_turn_ahead"] = if_else(turns, move.u_last, now["u_turn_ahead"])
    now["f_turn_ahead"] = if_else(turns, move.f_last, now["f_turn_ahead"])
    counted = memory["recent"] * (now["u_turn_ahead"] / (p["C"] * p["uy"])) ** 2
    now["energy"] = memory["energy"] + reverses * counted
    now["recent"] = (1 - reverses) * memory["recent"]
    now["reach_behind"] = fmax(now["reach_behind"], -reverses * d * move.u_last)
    return now


def _unloading(reach: Symbol, p: Symbols) -> Symbol:
    return p["fy"] / p["uy"] * fmax((reach / p["uy"]) ** -p["alpha_k"], 0.1)


def _limited(g: Symbol, x: Symbol, d: Symbol, strength: Symbol, now: Symbols, p: Symbols) -> Symbol:
    k, gamma = p["fy"] / p["uy"], p["gamma"]
    left, reach = (1 - now["damage_ahead"]) * strength, fmax(now["reach_ahead"], strength / k)
    x_yield = left / k
    x_peak = x_yield * (1 + (p["alpha"] - 1) / p["eta"])

    def backbone(at: Symbol) -> Symbol:
        hardening = left + p["eta"] * k * (at - x_yield)
        return fmax(0, fmin(hardening, p["alpha"] * left + p["eta_soft"] * k * (at - x_peak)))

    target = backbone(reach)
    to_slip = _SLIP_FORCE * target - d * now["f_turn_ahead"]
    x_slip = d * now["u_turn_ahead"] + to_slip / _unloading(reach, p)
    x_aim = reach - (1 - gamma) * target / k
    x_close = p["omega"] * x_aim
    slope = (gamma - _SLIP_FORCE) * target / (x_aim - x_slip)
    slipping = _SLIP_FORCE * target + slope * (fmin(x, x_close) - x_slip)
    reloading = slipping + (target - slipping) * fmax(x - x_close, 0) / (reach - x_close)
    reloading = if_else(target > 0, fmax(reloading, 0), 0)

    g = if_else(x > x_yield, fmin(g, backbone(x)), g)
    return if_else(x_slip <= reach - target / k, fmin(g, reloading), g)
