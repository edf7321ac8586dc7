"""From one cyclic test to a hysteresis model that runs in the loop.

Names are imported on first use, so that the command starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plantloop.control.hysteresis.base import BaseModel as BaseModel
    from plantloop.control.hysteresis.base import Move as Move
    from plantloop.control.hysteresis.base import Parameter as Parameter
    from plantloop.control.hysteresis.bwbn import BWBN as BWBN
    from plantloop.control.hysteresis.ensemble import Ensemble as Ensemble
    from plantloop.control.hysteresis.fitting import Fit as Fit
    from plantloop.control.hysteresis.fitting import fit as fit
    from plantloop.control.hysteresis.learning import train_networks as train_networks
    from plantloop.control.hysteresis.lu_qu import LuQu as LuQu
    from plantloop.control.hysteresis.networks import Networks as Networks
    from plantloop.control.hysteresis.reading import read_test as read_test
    from plantloop.control.hysteresis.record import CyclicTest as CyclicTest
    from plantloop.control.hysteresis.running import forces as forces
    from plantloop.control.hysteresis.steel02 import Steel02 as Steel02

_HOMES = {
    "BWBN": "bwbn",
    "BaseModel": "base",
    "CyclicTest": "record",
    "Ensemble": "ensemble",
    "Fit": "fitting",
    "LuQu": "lu_qu",
    "Move": "base",
    "Networks": "networks",
    "Parameter": "base",
    "Steel02": "steel02",
    "fit": "fitting",
    "forces": "running",
    "read_test": "reading",
    "train_networks": "learning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
