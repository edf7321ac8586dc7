"""How values are spelt in cells, as patterns that both `re` and Arrow understand."""

import re

_EXPONENT = r"(?:[eEdD][-+−]?[0-9]+)?"
GROUP_MARKS = " '’\u00a0\u202f\u2009"


def _number(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{GROUP_MARKS}][0-9]{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
"""A number, for each decimal mark."""

_PLAIN = rf"[-+−]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+){_EXPONENT}"
_ELEMENT = rf"(?:{_PLAIN}|(?i:true|false))"
ARRAY = rf"{_ELEMENT}(?: +{_ELEMENT})+"
BOOLEAN = r"(?i:true|false)"
INFINITY = r"[-+]?(?i:inf|infinity)"
MISSING = r"(?i:-?nan|#?n/a|na|null|-+|–|\?)"
CLOCK = r"([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9]))?([.,][0-9]+)? ?(?i:([ap])m)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
DATE = (
    r"(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}"
    rf"|[0-9]{{1,2}}\.?[- ]{_MONTH}[- ][0-9]{{2,4}}|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}})"
    r"(?:(?:T|,? +)[0-9]{1,2}:[0-9]{2}[-+:., 0-9A-Za-z]*)?"
)

_SCALAR = re.compile("|".join([*NUMBER.values(), BOOLEAN, INFINITY, CLOCK, DATE]))
_ARRAY = re.compile(ARRAY)


def is_scalar(cell: str) -> bool:
    """Whether a cell holds one number, truth value, date or clock time."""
    return _SCALAR.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """Whether a cell holds a scalar or an array, rather than words."""
    return is_scalar(cell) or _ARRAY.fullmatch(cell) is not None
