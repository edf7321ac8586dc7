"""Close the loop around a Modelica or FMU plant.

Names are imported on first use, so that the command starts at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plantloop.blocks.block import Block as Block
    from plantloop.checking import check as check
    from plantloop.checking import coupling_error as coupling_error
    from plantloop.controller import Controller as Controller
    from plantloop.dynamics import Dynamics as Dynamics
    from plantloop.exporting import export as export
    from plantloop.fmu.errors import InputError as InputError
    from plantloop.fmu.errors import PlantloopError as PlantloopError
    from plantloop.fmu.errors import SimulationError as SimulationError
    from plantloop.results.result import Result as Result
    from plantloop.running import RunFailed as RunFailed
    from plantloop.running import run as run
    from plantloop.scenario import Scenario as Scenario
    from plantloop.scenario_file import load as load
    from plantloop.signals import Signal as Signal
    from plantloop.simulation import Simulation as Simulation
    from plantloop.studies.comparing import compare as compare
    from plantloop.studies.engine import Pool as Pool
    from plantloop.studies.sweeping import sweep as sweep
    from plantloop.studies.tuning import tune as tune

_HOMES = {
    "Block": "blocks.block",
    "Controller": "controller",
    "Dynamics": "dynamics",
    "InputError": "fmu.errors",
    "PlantloopError": "fmu.errors",
    "Pool": "studies.engine",
    "Result": "results.result",
    "RunFailed": "running",
    "Scenario": "scenario",
    "Signal": "signals",
    "Simulation": "simulation",
    "SimulationError": "fmu.errors",
    "check": "checking",
    "compare": "studies.comparing",
    "coupling_error": "checking",
    "export": "exporting",
    "load": "scenario_file",
    "run": "running",
    "sweep": "studies.sweeping",
    "tune": "studies.tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plantloop' has no attribute {name!r}")
    return getattr(importlib.import_module(f"plantloop.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
