"""Tell names from units in a table's header."""

import re
import unicodedata

from plantloop.fmu.units import parse_unit

_BRACKETED = re.compile(r"(?P<name>.*?)(?P<gap>\s?)(?:\[(?P<square>[^][]*)\]|\((?P<round>.*)\))")
_INDICES = re.compile(r"[0-9, ]+")
_FUNCTION = re.compile(r"(?:^|[.(])(?:der|pre|previous|abs|sin|cos|tan|exp|log|min|max)$")
_NO_UNIT = ("", "-", "–", "1")
_LONGEST_HEADER = 500


def name_and_unit(header: str) -> tuple[str, str | None]:
    """Split `speed [rpm]` or `T (degC)`; `x[1]`, `der(x)` and `T (north)` are names."""
    header = " ".join(unicodedata.normalize("NFC", header).split())
    match = _BRACKETED.fullmatch(header) if len(header) <= _LONGEST_HEADER else None
    if not match or not match["name"]:
        return header, None
    unit = (match["square"] or match["round"] or "").strip()
    if unit in ("", "-", "–") or (match["gap"] and match["square"]):
        return match["name"], bare_unit(unit)
    if _INDICES.fullmatch(unit) or (match["round"] and _FUNCTION.search(match["name"])):
        return header, None
    return (match["name"], unit) if _is_known(unit) else (header, None)


def bare_unit(cell: str) -> str | None:
    """Return the unit in a cell of a units row, without brackets."""
    unit = cell[1:-1].strip() if _in_brackets(cell) else cell
    return None if unit in _NO_UNIT else unit


def is_units_row(cells: list[str]) -> bool:
    """Whether a row under a possible header gives units, rather than being the header."""
    named = [cell for cell in cells if cell not in _NO_UNIT]
    if all(map(_in_brackets, named)):
        return any(cells)
    if any(cell.lower() == "time" or cell == "t" for cell in named):
        return False
    return 2 * sum(_in_brackets(cell) or _is_known(cell) for cell in named) >= len(named)


def _in_brackets(cell: str) -> bool:
    return cell[:1] + cell[-1:] in ("[]", "()")


def _is_known(unit: str) -> bool:
    return unit == "s" or parse_unit(unit).exponents is not None
