"""Closed loops under NMPC. Most tests interpret its law, which saves them the compiler's time."""

from dataclasses import replace

import plantloop
from plantloop.blocks.block import Block
from plantloop.control import NMPC
from plantloop.control.nmpc.interpreted import Interpreted


class Uncompiled(NMPC):
    def design(self, context):
        design = super().design(context)
        if not isinstance(design.component, Block):
            return design
        return replace(design, component=Interpreted(design.component, context.period, "A test."))


def loop(plant, step, stop, *, kind=Uncompiled, table=None, connect=None, **keys):
    """`plant` is a model or its component, and `table` holds the columns of one named "table"."""
    components = {"plant": plant if isinstance(plant, dict) else {"model": plant}}
    if table:
        components["table"] = {"table": table, "interpolate": "hold", "after_end": "hold"}
    components["control"] = kind(design_on="plant", **keys)
    return plantloop.Scenario(step=step, stop=stop, components=components, connect=connect or {})


def closed(*given, **keys):
    """Run a `loop`, all of whose solves must converge, and return its frame."""
    frame = plantloop.run(loop(*given, **keys)).frame
    assert frame["control.solver.failures"].iloc[-1] == 0
    return frame
