"""The libraries that calibration needs beyond the base install."""

import importlib
import warnings
from importlib.util import find_spec
from typing import Any

from plantloop.fmu.errors import InputError, listing

_EXTRA_OF = {"SALib": "calibrate", "nutpie": "calibrate", "arviz": "calibrate", "torch": "train"}


def require(*libraries: str) -> None:
    """Refuse to begin if any of them is missing, with one command that installs them all."""
    if missing := [name for name in libraries if find_spec(name) is None]:
        extras = ",".join(dict.fromkeys(_EXTRA_OF[name] for name in missing))
        raise InputError(
            f"This calibration needs {listing(missing)}: pip install 'plantloop[{extras}]'"
        )


def library(module: str) -> Any:
    """Import a module of one of those libraries."""
    require(module.partition(".")[0])
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
            return importlib.import_module(module)
    except OSError as error:  # ArviZ notes in the user's cache when it last gave that warning
        raise InputError(
            f"Cannot start {module}: {error}. Set XDG_CACHE_HOME to a folder that you can write to."
        ) from error
