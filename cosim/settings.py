"""Checked settings: the base of scenarios, components and recipes."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from plantloop.fmu.errors import InputError, suggestion


def _constant(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    if not isinstance(value, str):
        return value
    from plantloop.expressions import constant

    try:
        return constant(value)
    except InputError as error:
        raise ValueError(str(error)) from error


# A finite number, which may be written as arithmetic: "1/60", "2*pi/8".
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_constant)]
Interval = Annotated[Number, Field(gt=0)]


class Settings(BaseModel):
    """Keys that are checked when they are given. Any fault raises `InputError`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, arbitrary_types_allowed=True
    )

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise InputError(_explain(error)) from None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, keys: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in keys if isinstance(keys, Mapping) else ():
            if key not in known:
                raise InputError(f"Unknown key {key!r}. {suggestion(str(key), known)}")
        return keys

    def keys_given(self) -> dict[str, Any]:
        """Return the keys that were given, as a scenario file spells them."""
        return {
            field.alias or name: getattr(self, name)
            for name, field in type(self).model_fields.items()
            if name in self.model_fields_set
        }

    def replace(self, **keys: Any) -> Self:
        """Return a checked copy with some keys changed."""
        return type(self)(**{**self.keys_given(), **keys})


def _explain(error: ValidationError) -> str:
    # A key that allows several types has a fault for each; the deepest is the most telling.
    faults = error.errors()
    key = faults[0]["loc"][:1]
    fault = max((f for f in faults if f["loc"][:1] == key), key=lambda f: len(f["loc"]))
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if not key:
        return f"{cause}."
    if fault["type"] == "missing" and len(fault["loc"]) == 1:
        return f"The key {key[0]!r} is missing."
    cause = cause.replace("Input should", "it should")
    return f"{key[0]!r} cannot take {fault['input']!r:.80}: {cause}."
