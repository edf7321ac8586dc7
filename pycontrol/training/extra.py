"""The libraries that only training needs."""

from importlib import import_module
from types import ModuleType

from plantloop.fmu.errors import InputError


def require(module: str = "torch") -> ModuleType:
    """Import a library of the extra `train`, or say how to get it.

    Call it before importing a module that imports torch at its top.
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"Training needs {error.name}, which is not installed. "
            "Type: pip install 'plantloop[train]'"
        ) from error
