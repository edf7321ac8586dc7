"""Finding the feedback loops of a system, and joining their analyses."""

import math
from dataclasses import replace

import numpy as np

from plantloop.fmu.errors import PlantloopError, listing
from plantloop.graphs import is_cycle, strong_components
from plantloop.master.outline import Outline
from plantloop.results.info import LinearLoop, RunInfo
from plantloop.scenario import Scenario
from plantloop.system import System, resolve
from plantloop.system.nodes import BlockNode, ModelNode, Node, PythonNode

_MOST_LOOPS = 20


def linear_loop(system: System) -> LinearLoop | None:
    """Linearise each loop of models and blocks about its steady state.

    Returns None if there is no such loop. One that cannot be analysed gets a note and no poles,
    since no run should fail over its report.
    """
    groups = _feedback_loops(system)
    if not groups:
        return None
    from plantloop.analysis.single import analyse

    loops, notes = [], []
    for group in groups[:_MOST_LOOPS]:
        try:
            with np.errstate(all="ignore"):
                loops.append(analyse(system, group))
        except Exception as error:
            names = listing(node.name for node in group if node.name in system.scenario.components)
            notes.append(f"The loop of {names} is not analysed. {error}")
    if len(groups) > _MOST_LOOPS:
        notes.append(f"Only the first {_MOST_LOOPS} of {len(groups)} loops are analysed.")
    if loops and system.scenario.changes:
        notes.append("The analysis leaves out the timed changes.")
    joined = _joined(loops) if loops else LinearLoop.unknown()
    return replace(joined, notes=[*joined.notes, *notes])


def loop_of_run(scenario: Scenario, info: RunInfo) -> LinearLoop | None:
    """Analyse a run afterwards, provided that its files are as they were."""
    if not {"FMU", "block"} <= {component.kind for component in info.components}:
        return None
    try:
        with resolve(scenario) as system:
            if Outline.of(system).info.files == info.files:
                return linear_loop(system)
    except PlantloopError as error:
        return LinearLoop.unknown(f"The scenario cannot be opened again to analyse it. {error}")
    return LinearLoop.unknown("Its files have changed since the run, so it is not analysed.")


def _feedback_loops(system: System) -> list[list[Node]]:
    needs = {
        node: [link.source.node for link in system.links_into(node) if not link.source.is_input]
        for node in system.nodes.values()
    }
    cycles = (group for group in strong_components(needs) if is_cycle(group, needs))
    return [group for group in cycles if _is_compiled_loop({type(node) for node in group})]


def _is_compiled_loop(kinds: set[type[Node]]) -> bool:
    return {ModelNode, BlockNode} <= kinds and PythonNode not in kinds


def _joined(loops: list[LinearLoop]) -> LinearLoop:
    """Loops that do not feed each other back keep their poles, here at the longest period."""
    period = max(loop.period for loop in loops)

    def poles(side: str) -> np.typing.NDArray[np.complex128]:
        parts = [(getattr(loop, side), period / loop.period) for loop in loops]
        return np.concatenate([z if math.isclose(power, 1) else z**power for z, power in parts])

    return LinearLoop(
        period,
        poles("poles"),
        poles("open_loop_poles"),
        [cut for loop in loops for cut in loop.cuts],
        [note for loop in loops for note in loop.notes],
    )
