"""The base models that ship, and the user's own."""

import re
from collections.abc import Iterable
from pathlib import Path

from plantloop.control.hysteresis.base import BaseModel, Parameter
from plantloop.control.hysteresis.bwbn import BWBN
from plantloop.control.hysteresis.lu_qu import LuQu
from plantloop.control.hysteresis.steel02 import Steel02
from plantloop.fmu.errors import InputError

BUILT_IN: tuple[BaseModel, ...] = (Steel02(), LuQu(), BWBN())
_COLUMNS = ("displacement", "measured", "ensemble", "held_out")


def library(extra: Iterable[BaseModel | str] = (), folder: Path = Path()) -> tuple[BaseModel, ...]:
    """Return the built-in models and more: objects, or classes named as `"mine.py:Slider"`."""
    models = list(BUILT_IN)
    for given in extra:
        from plantloop.system.user_code import user_object

        model = user_object(given, {}, folder)
        _check(model, [*_COLUMNS, *(known.name for known in models)])
        models.append(model)
    return tuple(models)


def _check(model: object, taken: list[str]) -> None:
    title = type(model).__name__
    if not isinstance(model, BaseModel):
        raise InputError(f"{title} is not a plantloop.control.hysteresis.BaseModel.")
    name = getattr(model, "name", "")
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name) or name in taken:
        raise InputError(f'{title} needs a `name` of its own, such as "slider".')
    parameters = getattr(model, "parameters", ())
    if not parameters or not all(isinstance(p, Parameter) for p in parameters):
        raise InputError(f"{title} needs `parameters`, a tuple of Parameter.")
    if len({p.name for p in parameters} - {"weight"}) < len(parameters):
        raise InputError(f"{title}: give each parameter its own name, other than 'weight'.")
    if not any(p.scale == "force" for p in parameters):
        raise InputError(f'{title} needs a parameter with scale="force", to carry the unit.')
    for p in parameters:
        if p.low == p.high or (p.log and p.low * p.high <= 0):
            raise InputError(
                f"{title}: the ends of the range of {p.name!r} must differ, and with log=True "
                "have one sign."
            )
