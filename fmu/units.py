"""Read the names of units, and convert between units."""

import functools
import itertools
import math
import re
import unicodedata
from dataclasses import replace
from typing import Any

from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError

BASE_UNITS = ("kg", "m", "s", "A", "K", "mol", "cd")
"""What the exponents of a `Unit` count."""

_DIMENSIONS = ("mass", "length", "time", "current", "temperature", "substance", "luminosity")
_LONGEST_NAME = 80
_SYMBOL = re.compile(r"(?:[^\W\d]|[°%‰])+(?:2O|(?<=_)0)?|1")
_POWER = re.compile(r"(?:\^|\*\*)?([+-]?[0-9]{1,2})|(?:\^|\*\*)\(([+-]?[0-9]{1,2})\)")
_ANGLE = re.compile(r"rad|deg|rev|rpm|°", re.IGNORECASE)
_OPERATOR = re.compile(r"\s*([./*·⋅])\s*|\s+|-(?=[^\W\d])")

# Spellings that pint lacks, or reads otherwise than an engineer means them.
_SPELLINGS = {
    "1": "dimensionless",
    "Nm": "N*m",
    "kNm": "kN*m",
    "mNm": "mN*m",
    "Nms": "N*m*s",
    "Ns": "N*s",
    "Ws": "W*s",
    "Vs": "V*s",
    "As": "A*s",
    "Ohm": "ohm",
    "kOhm": "kiloohm",
    "mOhm": "milliohm",
    "MOhm": "megaohm",
    "RPM": "rpm",
    "degRk": "degR",
    "rev": "revolution",
    "var": "V*A",
    "kvar": "kV*A",
    "Mvar": "MV*A",
    "pu": "dimensionless",
    "gpm": "gallon/minute",
    "lpm": "liter/minute",
    "cfm": "foot**3/minute",
}
_WITH_CAPITALS = ["A", "Hz", "J", "K", "N", "Nm", "Pa", "V", "W", "Wh", "degC", "degF"]
_BY_CAPITALS = {
    (prefix + symbol).upper(): prefix + symbol for symbol in _WITH_CAPITALS for prefix in ("", "k")
} | {"MPA": "MPa", "MWH": "MWh", "HPA": "hPa"}
_NO_UNIT = ("", "-", "–", "--", "none", "unitless", "n/a")

_Powers = list[tuple[str, int]]


@functools.cache
def parse_unit(text: str) -> Unit:
    """Read a unit as Modelica spells it (`kg.m2`, `J/(kg.K)`) or as people do (`m/s^2`, `°C`).

    The unit keeps `text` as its name. Its `exponents` are None if the name is unknown.
    """
    unit = _as_written(text)
    return _out_of_capitals(unit) if unit.exponents is None else unit


def _out_of_capitals(unit: Unit) -> Unit:
    """Read a name that is all in capitals, as `KG/S` or `KW`, in its usual case."""
    if not unit.name.isupper():
        return unit
    usual = _as_written(_SYMBOL.sub(lambda s: _BY_CAPITALS.get(s[0], s[0].lower()), unit.name))
    return unit if usual.exponents is None else replace(usual, name=unit.name)


def _as_written(text: str) -> Unit:
    plain = unicodedata.normalize("NFKC", text.strip()).replace("−", "-")  # such as ℃ and m⁻²
    powers = _powers(plain) if len(plain) <= _LONGEST_NAME else None
    if not powers:
        return Unit(text)
    exponents, factor, offset = (0,) * len(BASE_UNITS), 1.0, 0.0
    for symbol, power in powers:
        part = _look_up(symbol)
        if part.exponents is None:
            return Unit(text)
        exponents = tuple(a + power * b for a, b in zip(exponents, part.exponents, strict=True))
        for _ in range(abs(power)):  # unlike **, this overflows to infinity without raising
            factor = factor * part.factor if power > 0 else factor / part.factor
        if powers == [(symbol, 1)]:  # in a product, such as W/degC, a temperature is a difference
            offset = part.offset
    return Unit(text, exponents, factor, offset) if 0 < factor < math.inf else Unit(text)


def conversion(source: Unit | None, target: Unit | None, relative: bool) -> tuple[float, float]:
    """Return (factor, offset) such that target value = factor × source value + offset.

    Values are copied unchanged if either unit is missing, or both have one name. `relative` marks
    a difference, to which offsets do not apply. Unlike dimensions raise an `InputError`, and so
    does an unknown unit.
    """
    if not source or not target or {source.name.lower(), target.name.lower()} & {*_NO_UNIT}:
        return 1.0, 0.0
    if source.exponents is None or target.exponents is None:
        if source.name == target.name:
            return 1.0, 0.0
        source, target = (
            parse_unit(u.name) if u.exponents is None else u for u in (source, target)
        )
    if source.exponents is None or target.exponents is None:
        if source.name.casefold() == target.name.casefold():
            return 1.0, 0.0
        unknown = source if source.exponents is None else target
        raise InputError(
            f"Cannot convert {source.name!r} to {target.name!r}: {unknown.name!r} is unknown."
        )
    if source.exponents != target.exponents:
        readings = ((unit, _out_of_capitals(unit)) for unit in (source, target))  # S may be s
        for one, other in itertools.product(*readings):
            if one.exponents == other.exponents:
                return conversion(one, other, relative)
        raise InputError(
            f"Cannot convert {source.name!r} ({_in_base_units(source.exponents)}) "
            f"to {target.name!r} ({_in_base_units(target.exponents)}): they are unlike dimensions."
        )
    for one, other in ((source, target), (target, source)):
        if one.name.lower().endswith("hz") and _ANGLE.search(other.name):
            raise InputError(
                f"Cannot convert {source.name!r} to {target.name!r}: one counts cycles and the "
                "other an angle. If a cycle is one turn, 1 Hz is 2π rad/s or 60 rpm; give that as "
                "a gain."
            )
    offset = 0.0 if relative else (source.offset - target.offset) / target.factor
    return source.factor / target.factor, offset


def _in_base_units(exponents: tuple[int, ...]) -> str:
    powers = zip(BASE_UNITS, exponents, strict=True)
    return ".".join(f"{name}{'' if n == 1 else n}" for name, n in powers if n) or "no dimension"


def _powers(text: str) -> _Powers | None:
    """Split a unit into symbols and their powers; None if it is malformed.

    pint sees single symbols only, since it would evaluate arithmetic such as 9**9**9.
    All that follows a slash divides, so `W/m2.K` is `W/(m2.K)`.
    """
    powers: _Powers = []
    position, sign = 0, 1
    while True:
        if symbol := _SYMBOL.match(text, position):
            factor, position = [(symbol[0], 1)], symbol.end()
        elif (end := _closing(text, position)) and (inner := _powers(text[position + 1 : end])):
            factor, position = inner, end + 1
        else:
            return None
        exponent = 1
        if factor != [("1", 1)] and (power := _POWER.match(text, position)):
            exponent, position = int(power[1] or power[2]), power.end()
        powers += [(name, sign * exponent * n) for name, n in factor]
        if any(abs(n) > 99 for _, n in powers):
            return None
        if position == len(text):
            return powers
        if not (operator := _OPERATOR.match(text, position)):
            return None
        position, sign = operator.end(), -1 if operator[1] == "/" else sign


def _closing(text: str, opening: int) -> int | None:
    """Find the bracket that closes the one at `opening`, if there is one there."""
    depth = 0
    for position in range(opening, len(text)):
        depth += {"(": 1, ")": -1}.get(text[position], 0)
        if depth <= 0:
            return position if position > opening else None
    return None


@functools.cache
def _look_up(symbol: str) -> Unit:
    import pint

    registry = _registry()
    try:
        unit = registry.Unit(_SPELLINGS.get(symbol, symbol))
        zero, one = (registry.Quantity(x, unit).to_base_units().magnitude for x in (0.0, 1.0))
        factor = float(registry.get_base_units(unit)[0])
    except pint.PintError, ValueError:
        return Unit(symbol)
    powers = [unit.dimensionality[f"[{dimension}]"] for dimension in _DIMENSIONS]
    logarithmic = not math.isclose(one - zero, factor)
    if logarithmic or any(power % 1 for power in powers):
        return Unit(symbol)
    return Unit(symbol, tuple(map(int, powers)), factor, float(zero))


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
