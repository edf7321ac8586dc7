"""Finding signals by name, where an array's name stands for all its elements."""

import math
from collections.abc import Container, Iterable

from plantloop.fmu.errors import InputError, suggestion


class Names:
    """A list of scalar names such as `level`, `x[1]`, `x[2]`, for look-up.

    `what` completes the sentence "'levle' is not …", for example "a state of plant".
    """

    def __init__(self, elements: Iterable[str], what: str) -> None:
        self.elements = tuple(elements)
        self.what = what
        self._positions: dict[str, list[int]] = {}
        for position, element in enumerate(self.elements):
            self._positions[element] = [position]
            if element.endswith("]") and "[" in element:
                self._positions.setdefault(element.rpartition("[")[0], []).append(position)
        for positions in self._positions.values():
            if len(positions) > 1:  # some tools list x[10] before x[2]
                positions.sort(key=lambda position: index_of(self.elements[position]))

    def __contains__(self, name: str) -> bool:
        return _normal(name) in self._positions or name in self._positions

    def positions(self, name: str) -> list[int]:
        """Return where a scalar stands, or where all the elements of an array do."""
        found = self._positions.get(name) or self._positions.get(_normal(name))
        if found is None:
            raise InputError(f"{name!r} is not {self.what}. {suggestion(name, self._positions)}")
        return found

    def shape(self, name: str) -> tuple[int, ...]:
        """Return the shape of an array, or () for a scalar or a single element."""
        elements = self.expand([name])
        if elements[0] in (name, _normal(name)):
            return ()
        shape = tuple(len(set(axis)) for axis in zip(*map(index_of, elements), strict=False))
        return shape if math.prod(shape) == len(elements) else (len(elements),)

    def expand(self, names: Iterable[str]) -> list[str]:
        """Replace the names of arrays by those of their elements."""
        return [self.elements[position] for name in names for position in self.positions(name)]


def index_of(element: str) -> tuple[int, ...]:
    """Return (1, 2) for `x[1,2]`, and () for a scalar."""
    parts = element.rpartition("[")[2].removesuffix("]").split(",")
    numeric = element.endswith("]") and all(part.strip().isdecimal() for part in parts)
    return tuple(map(int, parts)) if numeric else ()


def _normal(name: str) -> str:
    return name.replace(", ", ",")


def split_owner(name: str, components: Container[str]) -> tuple[str | None, str]:
    """Split "component.signal". Both parts may hold dots; the longest component's name wins."""
    owner = name
    while "." in owner:
        owner = owner.rpartition(".")[0]
        if owner in components:
            return owner, name[len(owner) + 1 :]
    return None, name
