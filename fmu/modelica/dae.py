"""Read rumoca's table of variables and expressions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_OPERAND_FIELDS = ("operand", "lhs", "rhs", "base", "value", "body")
_RANGE_FIELDS = ("start_expression", "explicit_step_expression", "stop_expression")


@dataclass(frozen=True)
class Declared:
    """A variable or array. `binding` and `start` are numbers of expressions."""

    index: int
    name: str
    role: str  # parameter, constant, input, state, algebraic, output, discrete_real, discrete_value
    type: str
    shape: tuple[int, ...]
    binding: int | None
    start: int | None
    fixed: Sequence[bool] | None
    enumeration: Mapping[str, Any] | None
    attributes: Mapping[str, Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Node:
    """An expression, whose operands come before it."""

    kind: str
    fields: Any
    operands: Sequence[int]
    subscripts: Sequence[Any]

    @property
    def children(self) -> Iterator[int]:
        yield from self.operands
        if isinstance(self.fields, dict):
            named = (self.fields.get(name) for name in (*_OPERAND_FIELDS, *_RANGE_FIELDS))
            yield from (child for child in named if child is not None)
        yield from (n for kind in self.subscripts if isinstance(kind, dict) for n in kind.values())


class Dae:
    """A model's equations, from `to_dict("dae")`."""

    def __init__(self, exported: Mapping[str, Any]) -> None:
        self.storage = exported["storage"]
        self.variables = [self._declared(*pair) for pair in enumerate(self.storage["variables"])]
        self.nodes = list(self._nodes(self.storage["expressions"]))

    def leaves(self, expression: int | None) -> Iterator[tuple[str, Declared | None]]:
        """Yield what an expression reads: a kind such as `state` or `time`, and the variable."""
        pending = [] if expression is None else [expression]
        seen = set(pending)
        while pending:
            node = self.nodes[pending.pop()]
            if node.kind == "coordinate" and isinstance(node.fields, str):
                yield node.fields, None
            elif node.kind == "coordinate":
                ((kind, index),) = node.fields.items()
                yield kind, self.variables[index] if isinstance(index, int) else None
            else:
                pending += (fresh := set(node.children) - seen)
                seen |= fresh

    def is_free(self, variable: Declared) -> bool:
        """Tell whether rumoca lets an importer set a parameter."""
        solved = variable.fixed is not None and not all(variable.fixed)
        tunable = variable.role == "parameter" and variable.attributes["is_tunable"]
        return bool(tunable) and not solved and not self._follows_others(variable)

    def _follows_others(self, variable: Declared) -> bool:
        return any(read and read.role == "parameter" for _, read in self.leaves(variable.binding))

    def _declared(self, index: int, entry: Mapping[str, Any]) -> Declared:
        attributes = entry["attributes"]
        value_type = self.storage["value_types"][entry["value_type"]]
        return Declared(
            index=index,
            name=entry["name"],
            role=entry["role"],
            type=value_type["scalar"],
            shape=tuple(value_type["dimensions"]),
            binding=attributes["binding"],
            start=attributes["start"],
            fixed=attributes["fixed"],
            enumeration=attributes["enumeration"],
            attributes=attributes,
        )

    @staticmethod
    def _nodes(table: Mapping[str, Any]) -> Iterator[Node]:
        """Nodes take their operands and subscripts in turn from two shared lists."""
        operands, subscripts = iter(table["operands"]), iter(table["subscripts"])
        for entry in table["nodes"]:
            ((kind, fields),) = entry.items()
            counts = fields if isinstance(fields, dict) else {}
            yield Node(
                kind,
                fields,
                [next(operands) for _ in range(counts.get("operand_count", 0))],
                [next(subscripts)["kind"] for _ in range(counts.get("subscript_count", 0))],
            )
