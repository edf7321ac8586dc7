"""Close the loop around a Modelica or FMU plant.

Names are imported on first use, so that the command starts at once.
"""

from typing import TYPE_CHECKING

import lazy_loader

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
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "blocks.block": ["Block"],
            "checking": ["check", "coupling_error"],
            "controller": ["Controller"],
            "dynamics": ["Dynamics"],
            "exporting": ["export"],
            "fmu.errors": ["InputError", "PlantloopError", "SimulationError"],
            "results.result": ["Result"],
            "running": ["RunFailed", "run"],
            "scenario": ["Scenario"],
            "scenario_file": ["load"],
            "signals": ["Signal"],
            "simulation": ["Simulation"],
            "studies.comparing": ["compare"],
            "studies.engine": ["Pool"],
            "studies.sweeping": ["sweep"],
            "studies.tuning": ["tune"],
        },
    )
