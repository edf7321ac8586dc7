"""The clipping law, which lets any force controller command a semi-active device."""

import casadi

from plantloop.blocks.block import Symbol, Weights
from plantloop.control.keys import Numbers
from plantloop.control.parts import Element, Parts, in_unit
from plantloop.recipe import Context, Design


class Clip(Element):
    """output = `high` while (desired − measured) × measured > 0, and otherwise `low`.

    So the device is switched on only while its force falls short of the desired one and has the
    same direction (Dyke et al. 1996). Both forces must count positive in the same direction.

    Parameters
    ----------
    desired, measured
        The signals that these two inputs read; or wire them in `[connect]`. Arrays get a law for
        each element.
    high, low, unit
        The two commands, and their unit.
    """

    desired: str | None = None
    measured: str | None = None
    high: Numbers
    low: Numbers = 0.0
    unit: str | None = None

    def design(self, context: Context) -> Design:
        def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            short = (v["desired"] - v["measured"]) * v["measured"] > 0
            return v["high"] * short + v["low"] * casadi.logic_not(short), state

        parts = Parts(context)
        forces = parts.read("desired", self.desired)
        parts.read("measured", self.measured, forces)
        like = [in_unit(self.unit)] * len(forces)
        parts.value("high", self.high, like)
        parts.value("low", self.low, like)
        return self._finish(parts, law, like)
