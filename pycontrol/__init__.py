"""Controllers that are designed or learned, and the small blocks that go around them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plantloop.control.calibration.model import calibrate_model
    from plantloop.control.calibration.sensor import VirtualSensor
    from plantloop.control.calibration.table import calibrate_table
    from plantloop.control.clipping import Clip
    from plantloop.control.elements import Expression, Filter, Lookup, RateLimit
    from plantloop.control.hysteresis.recipe import Hysteresis
    from plantloop.control.lqg import LQG
    from plantloop.control.lqr import LQR
    from plantloop.control.neuro.recipe import Neuro
    from plantloop.control.nmpc.recipe import NMPC
    from plantloop.control.pid import PID
    from plantloop.control.rl.environments import Env, VectorEnv
    from plantloop.control.sac.recipe import SAC
    from plantloop.control.sources import RandomSteps, Sine, Step
    from plantloop.control.training.trainer import train
    from plantloop.control.trajectory.optimal import optimal_trajectory
    from plantloop.control.trajectory.recipe import Trajectory

__all__ = [
    "LQG",
    "LQR",
    "NMPC",
    "PID",
    "SAC",
    "Clip",
    "Env",
    "Expression",
    "Filter",
    "Hysteresis",
    "Lookup",
    "Neuro",
    "RandomSteps",
    "RateLimit",
    "Sine",
    "Step",
    "Trajectory",
    "VectorEnv",
    "VirtualSensor",
    "calibrate_model",
    "calibrate_table",
    "optimal_trajectory",
    "train",
]

_MODULES = {
    "LQG": "lqg",
    "LQR": "lqr",
    "NMPC": "nmpc.recipe",
    "PID": "pid",
    "Clip": "clipping",
    "Hysteresis": "hysteresis.recipe",
    "Neuro": "neuro.recipe",
    "SAC": "sac.recipe",
    **dict.fromkeys(("Env", "VectorEnv"), "rl.environments"),
    "VirtualSensor": "calibration.sensor",
    "calibrate_model": "calibration.model",
    "calibrate_table": "calibration.table",
    "train": "training.trainer",
    "Trajectory": "trajectory.recipe",
    "optimal_trajectory": "trajectory.optimal",
    **dict.fromkeys(("Expression", "Filter", "Lookup", "RateLimit"), "elements"),
    **dict.fromkeys(("RandomSteps", "Sine", "Step"), "sources"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
