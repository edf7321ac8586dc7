"""What must be known of a run to record it and to tell of it, as data that can cross processes."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from plantloop.fmu.storage import file_digest
from plantloop.names import Names
from plantloop.results.info import ComponentInfo, RunInfo
from plantloop.results.metrics import Metrics
from plantloop.results.recording import Recording
from plantloop.signals import Signal
from plantloop.system import System
from plantloop.system.nodes import BlockNode, ModelNode, PythonNode, TableNode

_KINDS = {ModelNode: "FMU", TableNode: "table", BlockNode: "block", PythonNode: "Python"}


@dataclass(frozen=True)
class Outline:
    columns: list[Signal]
    shown: int  # how many of the columns, from the first
    metrics: dict[str, str]
    stride: int
    steps: int
    info: RunInfo

    @classmethod
    def of(cls, system: System) -> Outline:
        columns = [system.column(port) for port in system.columns]
        metrics, steps = system.scenario.metrics, system.grid.steps
        return cls(columns, len(system.shown), metrics, system.stride, steps, _info(system))

    def recording(self, **options: Any) -> Recording:
        """Start a recording; `options` are those of `Recording`."""
        names = [column.name for column in self.columns]
        metrics = Metrics(self.metrics, Names(names, "a signal"))
        return Recording(
            self.columns, shown=names[: self.shown], metrics=metrics, stride=self.stride, **options
        )


def _info(system: System) -> RunInfo:
    scenario = system.scenario
    components = [
        ComponentInfo(n.name, _KINDS[type(n)], n.origin, system.grid.span(n.every), n.facts)
        for n in system.components
    ]
    return RunInfo(
        title=scenario.title,
        scenario=scenario.to_toml(),
        components=components,
        connections=[(str(source), str(target)) for target, source in system.wires.items()],
        files={
            _short(path, scenario.folder): _hash(path.absolute(), path.stat().st_ctime_ns)
            for path in dict.fromkeys(system.files)
            if path.is_file()
        },
        notes=list(system.notes),
    )


def _short(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


@lru_cache(maxsize=1024)
def _hash(path: Path, _changed: int) -> str:
    return file_digest(path)
