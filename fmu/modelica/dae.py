"""The variables of rumoca's DAE, and what its expressions read."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from plantloop.fmu.symbolic.graph import Graph, Json, tagged


@dataclass(frozen=True, eq=False)
class Declared:
    """A variable or array. `binding` and `start` are numbers of expressions."""

    index: int
    name: str
    role: str  # parameter, constant, input, state, algebraic, output, discrete_real, discrete_value
    type: str
    shape: tuple[int, ...]
    binding: int | None
    start: int | None
    fixed: Sequence[bool] | None  # one for all elements, or one for each
    enumeration: Mapping[str, Any] | None
    attributes: Mapping[str, Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_solved_for(self) -> bool:
        """Whether this is a parameter that initial equations determine."""
        return self.role == "parameter" and self.fixed is not None and not all(self.fixed)


class Dae:
    """A model's equations, from `to_dict("dae")`."""

    def __init__(self, exported: Json) -> None:
        self.graph = Graph(exported, {})
        self.storage = self.graph.storage
        self.variables = [self._declared(*pair) for pair in enumerate(self.storage["variables"])]

    def leaves(self, expression: int | None) -> Iterator[tuple[str, Declared | None]]:
        """Yield what an expression reads: a kind such as `state` or `time`, and the variable."""
        pending = [] if expression is None else [expression]
        seen = set(pending)
        while pending:
            node = self.graph.nodes[pending.pop()]
            if node.kind == "coordinate":
                kind, index = tagged(node.data)
                yield kind, self.variables[index] if isinstance(index, int) else None
            pending += (fresh := set(node.children) - seen)
            seen |= fresh

    def is_free(self, variable: Declared) -> bool:
        """Tell whether rumoca lets an importer set a parameter."""
        if variable.role != "parameter" or not variable.attributes["is_tunable"]:
            return False
        read = (other.role for _, other in self.leaves(variable.binding) if other)
        return not variable.is_solved_for and "parameter" not in read

    def _declared(self, index: int, entry: Json) -> Declared:
        attributes = entry["attributes"]
        return Declared(
            index=index,
            name=entry["name"],
            role=entry["role"],
            type=self.storage["value_types"][entry["value_type"]]["scalar"],
            shape=self.graph.shape(entry),
            binding=attributes["binding"],
            start=attributes["start"],
            fixed=attributes["fixed"],
            enumeration=attributes["enumeration"],
            attributes=attributes,
        )
