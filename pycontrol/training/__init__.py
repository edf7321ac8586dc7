"""What all learned components share: training, weight files, checkpoints and networks.

Names are imported on first use, so that the command starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plantloop.control.training.extra import require as require
    from plantloop.control.training.files import read_file as read_file
    from plantloop.control.training.files import write_file as write_file
    from plantloop.control.training.networks import LSTM as LSTM
    from plantloop.control.training.networks import Dense as Dense
    from plantloop.control.training.purpose import Purpose as Purpose
    from plantloop.control.training.recipe import Learned as Learned
    from plantloop.control.training.recipe import Trainable as Trainable
    from plantloop.control.training.report import curves as curves
    from plantloop.control.training.session import Session as Session
    from plantloop.control.training.trainer import Outcome as Outcome
    from plantloop.control.training.trainer import train as train

_HOMES = {
    "Dense": "networks",
    "LSTM": "networks",
    "Learned": "recipe",
    "Outcome": "trainer",
    "Purpose": "purpose",
    "Session": "session",
    "Trainable": "recipe",
    "curves": "report",
    "read_file": "files",
    "require": "extra",
    "train": "trainer",
    "write_file": "files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
