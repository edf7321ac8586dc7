"""`plantloop.check`: all that can be learnt of a scenario short of running it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plantloop.components import ModelComponent, TableComponent
from plantloop.fmu.errors import PlantloopError, SimulationError, listing
from plantloop.kernel.board import Board
from plantloop.master.collector import Collector, Progress
from plantloop.master.job import Listener, announce
from plantloop.master.machine import Machine
from plantloop.master.supervision import supervise
from plantloop.results.info import RunInfo
from plantloop.running import run
from plantloop.scenario import Scenario
from plantloop.scenario_file import load
from plantloop.system import System, resolve
from plantloop.system.nodes import ModelNode

_MOST_FINDINGS = 3
_MOST_SIGNALS = 10


def check(
    scenario: Scenario | str | Path,
    *,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> RunInfo:
    """Build, wire and initialise a scenario in a child process; raise what would stop a run.

    The notes of the answer list the unconnected inputs, and each model's level of `Dynamics`.
    """
    scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
    collector = Collector(None, False, False, progress)
    try:
        supervise(_Check(scenario), collector, timeout)
    except SimulationError as error:
        error.args = (f"{scenario.title}: {error}",)
        raise
    return collector.info()


def coupling_error(
    scenario: Scenario | str | Path, *, timeout: float | None = None
) -> dict[str, tuple[float, float]]:
    """Estimate the error that the step causes, by a second run with half of it.

    Controllers keep their periods, and random sensor faults are left out. For the models' signals
    with the largest error, returns twice the largest difference between the runs (the error falls
    with the step), and that as a share of the signal's range.
    """
    scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
    calm = {name: c.replace(noise=0.0, dropout=0.0) for name, c in scenario.connect.items()}
    interval = scenario.record_interval or scenario.step
    coarse = scenario.replace(connect=calm, metrics={}, record="*", record_interval=interval)
    halved = {name: _for_half_step(c, scenario.step) for name, c in scenario.components.items()}
    fine = coarse.replace(step=scenario.step / 2, components=halved)
    one, other = (run(s, isolate=True, timeout=timeout).frame for s in (coarse, fine))
    rows, errors = min(len(one), len(other)), {}
    for name in one.select_dtypes("float"):
        values, finer = one[name].to_numpy()[:rows], other[name].to_numpy()[:rows]
        error = 2 * float(np.abs(values - finer).max())
        errors[str(name)] = (error, error / (float(np.ptp(finer) or np.abs(finer).max()) or 1.0))
    return dict(sorted(errors.items(), key=lambda item: -item[1][1])[:_MOST_SIGNALS])


def _for_half_step(component: Any, step: float) -> Any:
    if isinstance(component, ModelComponent):
        return component.replace(period=component.period and component.period / 2)
    if isinstance(component, TableComponent):
        return component
    return component.replace(period=component.period or step)


@dataclass(frozen=True)
class _Check:
    scenario: Scenario

    def run(self, listener: Listener, board: Board, workplace: Path) -> None:
        with (
            resolve(self.scenario, board.watch) as system,
            Machine(system, board, workplace=workplace) as machine,
        ):
            announce(machine, listener, None)
            machine.initialise()
            machine.begin()
            for note in [*machine.notes(), *_unconnected(system)]:
                listener.note(note)
            with machine.running():
                for node in {node.model.fmu.path: node for node in system.models[::-1]}.values():
                    for note in [_level(node), *_findings(node)]:
                        listener.note(note)


def _unconnected(system: System) -> list[str]:
    notes = []
    for port in system.unconnected:
        start: object = port.signal.start or 0.0
        if isinstance(port.node, ModelNode):
            variable, index = port.node.model.description.elements[port.name]
            start = port.node.model.start_of(variable).tolist()[index]
        notes.append(f"{system.label(port)} is not connected, and holds its start value {start!r}.")
    return notes


def _level(node: ModelNode) -> str:
    from plantloop.dynamics import Dynamics

    try:
        with Dynamics(node.model) as dynamics:
            limit = f": {dynamics.limit}" if dynamics.limit else "."
            return f"For design, {node.name} has the level '{dynamics.level}'{limit}"
    except PlantloopError as error:
        return f"No controller can be designed on {node.name}: {error}"


def _findings(node: ModelNode) -> list[str]:
    findings = [] if node.model.built else node.model.fmu.findings()
    if not findings:
        return []
    shown = listing(finding.splitlines()[0][:160] for finding in findings[:_MOST_FINDINGS])
    return [f"{node.origin} has {len(findings)} validation findings, which stop no run: {shown}"]
