"""The errors that plantloop raises, and the wording they share."""

import difflib
from collections.abc import Iterable

_MOST_NAMES_LISTED = 12


class PlantloopError(Exception):
    """Something went wrong; the message names the culprit, the cause and the fix."""


class InputError(PlantloopError):
    """A file, name or setting is wrong. The command exits with status 2."""


class SimulationError(PlantloopError):
    """A run or a computation failed on valid input. The command exits with status 1."""


def listing(names: Iterable[str]) -> str:
    """Join names for a message, cutting a long list short."""
    everything = list(names)
    shown = ", ".join(everything[:_MOST_NAMES_LISTED])
    rest = len(everything) - _MOST_NAMES_LISTED
    return f"{shown} and {rest} more" if rest > 0 else shown


def suggestion(name: str, valid: Iterable[str]) -> str:
    """Return a sentence that offers the valid name nearest to `name`, or lists them."""
    spellings = {candidate.lower(): candidate for candidate in valid}
    if nearest := difflib.get_close_matches(name.lower(), spellings, n=1):
        return f"Did you mean {spellings[nearest[0]]!r}?"
    return f"Choose from: {listing(spellings.values())}." if spellings else "There are none."
