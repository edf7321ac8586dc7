"""The analysis of one feedback loop."""

import contextlib
import math
import tempfile

import numpy as np

from plantloop.analysis.elements import Law, Plant, element_of
from plantloop.analysis.lifting import Part, SampledLoop
from plantloop.analysis.margins import LoopGains, frequencies, loop_cut
from plantloop.analysis.network import Network
from plantloop.dynamics.point import Array
from plantloop.fmu.errors import InputError, listing
from plantloop.results.info import LinearLoop
from plantloop.system import System
from plantloop.system.nodes import BlockNode, ModelNode, Node, Port, SensorNode

_MOST_STATES = 300  # of the plants, blocks and delays together
_MOST_INPUTS = 300
_MOST_CUTS = 12


def analyse(system: System, group: list[Node]) -> LinearLoop:
    tick, grid = _tick(system, group), system.grid
    _check_size(group, tick)
    with contextlib.ExitStack() as resources:
        # Some FMUs write files wherever they run.
        folder = resources.enter_context(tempfile.TemporaryDirectory())
        resources.enter_context(contextlib.chdir(folder))
        elements = [element_of(node, grid, resources) for node in group]
        network = Network(system, elements)
        point, notes = _operating_point(network)
        parts = _parts(network, point, tick)
    driven = _driven_inputs(system, network)
    if len(driven) > _MOST_CUTS:
        notes.append(f"Margins are given for {_MOST_CUTS} of the {len(driven)} driven inputs.")
    loop = _with_cuts(parts, network.W, driven, grid.step)
    probes = list(range(network.W.shape[1], network.W.shape[1] + len(driven)))
    closed, period = loop.lift(probes), grid.span(loop.period)
    poles, open_poles = closed.poles, closed.open_poles
    gains, both = LoopGains(closed, loop.period, grid.step), np.append(poles, open_poles)
    cuts = [
        loop_cut(str(port), gains.at(probe), frequencies(both, period, np.pi / grid.span(every)))
        for probe, (port, _, every) in zip(probes[:_MOST_CUTS], driven, strict=False)
    ]
    return LinearLoop(period, poles, open_poles, cuts, notes + _caveats(system, group))


def _tick(system: System, group: list[Node]) -> int:
    """The longest time, in steps, on whose multiples all that matters in the loop happens."""
    times = [node.every for node in group if isinstance(node, BlockNode)]
    for link in (link for node in group for link in system.links_into(node)):
        if isinstance(sensor := link.source.node, SensorNode) and sensor in group:
            ends = (system.links_into(sensor)[0].source.node, link.target.node)
            times.append(1 if all(isinstance(end, ModelNode) for end in ends) else sensor.delay)
    tick = math.gcd(*times)
    for node in group:
        if isinstance(node, ModelNode) and tick % node.every:
            raise InputError(f"{node.name} is stepped less often than the loop samples it.")
    return tick


def _check_size(group: list[Node], tick: int) -> None:
    states = 0
    for node in group:
        if isinstance(node, ModelNode):
            description = node.model.description
            states += sum(description.variables[name].size for name, _ in description.states)
        elif isinstance(node, SensorNode):
            states += node.delay // tick
        elif isinstance(node, BlockNode):
            states += node.traced.state.size
    inputs = sum(len(node.inputs) for node in group)
    for count, most, what in ((states, _MOST_STATES, "states"), (inputs, _MOST_INPUTS, "inputs")):
        if count > most:
            raise InputError(f"It has {count:,} {what}, and the limit is {most}.")


def _operating_point(network: Network) -> tuple[Array, list[str]]:
    start = network.start()
    steady = network.steady_state(start)
    point = start if steady is None else steady
    values, limited = [], []
    for element, x, u in network.parts(point):
        if isinstance(element, Plant):
            names = [*element.state_names, *(port.name for port in element.inputs)]
            pairs = zip(names, np.append(x, u), strict=True)
            values += [f"{element.node.name}.{n} = {v:.4g}" for n, v in pairs if abs(v) > 1e-9]
        elif isinstance(element, Law) and element.is_limited(x, u):
            limited.append(element.node.name)
    where = listing(values) or "the origin"
    if steady is None:
        return point, [
            f"No steady state was found, so the loop is linearised at its start: {where}."
        ]
    notes = [f"It is linearised at its steady state for the last set points and loads: {where}."]
    if limited:
        notes.append(f"The bounds of {listing(limited)} keep it from that state, and are left out.")
    return point, notes


def _parts(network: Network, point: Array, tick: int) -> list[Part]:
    parts = []
    for element, x, u in network.parts(point):
        node, n, slopes = element.node, len(x), element.slopes(x, u)
        if not np.isfinite(slopes).all():
            raise InputError(f"{node.name} has no finite slopes at the operating point.")
        A, B, C, D = slopes[:n, :n], slopes[:n, n:], slopes[n:, :n], slopes[n:, n:]
        if isinstance(node, SensorNode):
            parts.append(Part.delay(node.delay // tick, tick))
        elif isinstance(node, BlockNode):
            parts.append(Part(A + np.eye(n), B, C, D, node.every))
        else:
            parts.append(Part(A, B, C, D, 0))
    return parts


def _driven_inputs(system: System, network: Network) -> list[tuple[Port, int, int]]:
    """Each plant input that a block drives, with the row of W to cut and the block's period.

    The cut lies ahead of any delay, where the signal still changes at the block's own instants.
    """
    targets = [port for element in network.elements for port in element.inputs]
    rows = {port: row for row, port in enumerate(targets) if network.W[row].any()}
    driven = []
    for port in (port for port in rows if isinstance(port.node, ModelNode)):
        link = system.links[port]
        if isinstance(link.source.node, SensorNode):
            link = system.links_into(link.source.node)[0]
        if isinstance(link.source.node, BlockNode) and link.target in rows:
            driven.append((port, rows[link.target], link.source.node.every))
    return driven


def _with_cuts(
    parts: list[Part], W: Array, driven: list[tuple[Port, int, int]], step: float
) -> SampledLoop:
    """Lead each driven input through a part of its own, whose output can be disturbed and read."""
    rows, count = [row for _, row, _ in driven], len(driven)
    wiring = np.pad(np.vstack([W, W[rows]]), ((0, 0), (0, count)))
    wiring[rows] = np.eye(wiring.shape[1])[W.shape[1] :]
    return SampledLoop([*parts, *(Part.delay(0, every) for *_, every in driven)], wiring, step)


def _caveats(system: System, group: list[Node]) -> list[str]:
    notes = []
    if len({node.every for node in group if isinstance(node, BlockNode)}) > 1:
        notes.append(
            "Its blocks have several periods. The poles are exact, over the period that they "
            "share. The loop gain leaves out aliases, so margins near a block's Nyquist frequency "
            "are approximate."
        )
    links = (link for node in group for link in system.links_into(node))
    plants = {node for node in group if isinstance(node, ModelNode)}
    if any({link.source.node, link.target.node} <= plants for link in links):
        notes.append("Models that feed each other are taken as one, without any coupling error.")
    faults = [node.faults for node in group if isinstance(node, SensorNode)]
    if any(fault.dropout or fault.stuck or fault.bias for fault in faults):
        notes.append("Of the faults on its connections, only delays are taken into account.")
    return notes
