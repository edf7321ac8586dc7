"""From measured data to a model with its uncertainty, and to a virtual sensor."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plantloop.control.calibration.collinearity import screen
    from plantloop.control.calibration.linear import calibrate_averages, calibrate_linear
    from plantloop.control.calibration.log import read_log
    from plantloop.control.calibration.model import calibrate_model
    from plantloop.control.calibration.scores import score
    from plantloop.control.calibration.sensitivity import sobol
    from plantloop.control.calibration.surrogate import Surrogate, fit_surrogate
    from plantloop.control.calibration.table import calibrate_table

__all__ = [
    "Surrogate",
    "calibrate_averages",
    "calibrate_linear",
    "calibrate_model",
    "calibrate_table",
    "fit_surrogate",
    "read_log",
    "score",
    "screen",
    "sobol",
]

_MODULES = {
    "calibrate_model": "model",
    "calibrate_table": "table",
    "read_log": "log",
    "score": "scores",
    "screen": "collinearity",
    "sobol": "sensitivity",
    **dict.fromkeys(("calibrate_averages", "calibrate_linear"), "linear"),
    **dict.fromkeys(("Surrogate", "fit_surrogate"), "surrogate"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
