"""The libraries that calibration needs beyond the base install."""

import importlib
from importlib.util import find_spec
from typing import Any

from plantloop.fmu.errors import InputError, listing


def require(*libraries: str) -> None:
    """Refuse to begin if any of them is missing, with one command that installs them all."""
    if missing := [name for name in libraries if find_spec(name) is None]:
        extras = ",".join(
            dict.fromkeys("train" if name == "torch" else "calibrate" for name in missing)
        )
        raise InputError(
            f"This calibration needs {listing(missing)}: pip install 'plantloop[{extras}]'"
        )


def library(module: str) -> Any:
    """Import a module of one of those libraries."""
    require(module.partition(".")[0])
    return importlib.import_module(module)
