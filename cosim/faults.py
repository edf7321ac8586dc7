"""Saying where bad input stands, and listing all of it at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from plantloop.fmu.errors import InputError

_MOST_LISTED = 40


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Put `place` in front of the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise


class Faults:
    """Collects faults, so that one message can list them all."""

    def __init__(self) -> None:
        self._messages: dict[str, None] = {}

    @contextmanager
    def collect(self, place: str) -> Iterator[None]:
        """Note an `InputError` from the block and go on after it."""
        try:
            yield
        except InputError as error:
            self._messages[f"{place}: {error}"] = None

    def refuse(self) -> None:
        """Raise what was collected, if anything."""
        messages = list(self._messages)
        if len(messages) == 1:
            raise InputError(messages[0])
        if messages:
            lines = [f"- {message}" for message in messages[:_MOST_LISTED]]
            if len(messages) > _MOST_LISTED:
                lines.append(f"- and {len(messages) - _MOST_LISTED} more")
            raise InputError("\n".join([f"There are {len(messages)} faults:", *lines]))
