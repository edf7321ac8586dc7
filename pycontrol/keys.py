"""The kinds of value that recipes' keys take."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, Strict, WrapValidator

from plantloop.components import dotted
from plantloop.settings import Number


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in dotted(value).items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def expecting(form: str) -> WrapValidator:
    """Describe a key that has several forms in one phrase. Arrays and nested tables pass too."""

    def check(value: Any, validate: Any) -> Any:
        try:
            return validate(_plain(value))
        except ValueError:
            raise ValueError(f"expected {form}") from None

    return WrapValidator(check)


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    low, high = pair
    if not low <= high or low == math.inf or high == -math.inf:
        raise ValueError("expected [low, high], with the lower bound first")
    return pair


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Vector = Annotated[list[Number], Field(min_length=1)]
Matrix = Annotated[list[Vector], Field(min_length=1)]
Numbers = Annotated[Number | Vector, expecting("a finite number, or a list of them")]

# Text that is not arithmetic, such as "reference.level", names a signal.
Value = Annotated[
    Number | Vector | Annotated[str, Field(pattern=r"^[^\W\d].*\.")],
    Field(union_mode="left_to_right"),
    expecting('a finite number, a list of them, or a signal such as "plant.level"'),
]

_Limit = Annotated[Number | Annotated[float, Strict()], Field(union_mode="left_to_right")]
Bounds = Annotated[tuple[_Limit, _Limit], expecting("[low, high]"), AfterValidator(_ordered)]

NameList = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_listed)]
