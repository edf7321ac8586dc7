"""Measuring how strongly a cycle of FMUs feeds back on itself within one step."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.description import InterfaceName
from plantloop.fmu.instance import FmiError
from plantloop.system import System
from plantloop.system.nodes import Link, ModelNode

_NUDGE = 1e-4


def loop_gain(
    system: System, interfaces: Mapping[ModelNode, InterfaceName], loop: Sequence[Link]
) -> float:
    """Return the spectral radius of ∂(sources)/∂(targets) at the start, from trial instances."""
    gains = np.zeros((len(loop), len(loop)))
    for node in dict.fromkeys(link.target.node for link in loop):
        assert isinstance(node, ModelNode)
        rows = [i for i, link in enumerate(loop) if link.source.node is node]
        outputs = [loop[i] for i in rows]
        try:
            base = _response(system, node, interfaces[node], outputs, None)[0]
            for j, link in enumerate(loop):
                if link.target.node is node:
                    nudged, size = _response(system, node, interfaces[node], outputs, link)
                    gains[rows, j] = (nudged - base) / size
        except FmiError:  # it needs its real inputs; the run will tell if it fails with those too
            continue
    return float(np.abs(np.linalg.eigvals(np.nan_to_num(gains, posinf=0, neginf=0))).max())


def _response(
    system: System,
    node: ModelNode,
    interface: InterfaceName,
    outputs: Sequence[Link],
    nudged: Link | None,
) -> tuple[NDArray[np.float64], float]:
    model, grid, size = node.model, system.grid, 0.0
    elements = model.description.elements
    with model.instantiate(interface) as instance:
        model.enter_initialization(instance, grid.start, grid.stop + grid.slack)
        instance.exit_initialization()
        if nudged is not None:
            variable, index = elements[nudged.target.name]
            values = model.start_of(variable).copy()
            size = _NUDGE * (abs(variable.nominal or 1.0) + abs(float(values[index])))
            values[index] += size
            instance.set(variable, values)
        if interface == "me":
            instance.settle()
        else:
            instance.do_step(grid.start, grid.span(min(node.every, grid.steps)))
        places = (elements[link.source.name] for link in outputs)
        read = np.array([instance.get(variable)[index] for variable, index in places], dtype=float)
    return read * [link.factor for link in outputs], size
