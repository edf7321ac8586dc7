"""The expression graph of rumoca's DAE, with the source line of everything in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

Json = Any

_CHILDREN = {
    "array_update": ("base", "value"),
    "binary": ("lhs", "rhs"),
    "comprehension": ("body",),
    "field": ("base",),
    "index": ("base",),
    "range": ("start_expression", "explicit_step_expression", "stop_expression"),
    "runtime_quotient_owner": ("lhs", "rhs"),
    "unary": ("operand",),
}
# A model's mod, rem or div owns six more node numbers, for an event indicator that is not listed.
_UNLISTED_NODES = 6


class Unsupported(Exception):
    """The model has no symbolic form. The message says what prevents it, and where."""

    def __init__(self, what: str, where: str | None = None) -> None:
        super().__init__(f"{where}: {what}" if where else what)
        self.where = where


@dataclass(frozen=True, slots=True)
class Node:
    """One operation. Its `children` come earlier in the graph."""

    kind: str
    data: Json
    children: tuple[int, ...]
    subscripts: tuple[str, ...]  # index, slice or whole; all but the last kind have a child
    local: bool  # its value depends on a loop index or a function's variables
    provenance: Json


def tagged(item: Json) -> tuple[str, Json]:
    """Split one of rumoca's variants, `{kind: data}` or a bare `kind`."""
    return (item, None) if isinstance(item, str) else next(iter(item.items()))


class Graph:
    """The result of `Model.to_dict("dae")`, with each node's operands attached to it.

    `originals` maps the copies that rumoca has read to the user's files.
    """

    def __init__(self, dae: Json, originals: Mapping[str, Path]) -> None:
        self.storage = dae["storage"]
        self._files = {
            key: (originals.get(name, Path(name)).name, text.encode())
            for key, name, text in dae["source_map"]["files"]
        }
        self.nodes: dict[int, Node] = {}
        listed = self.storage["expressions"]
        operands, subscripts = iter(listed["operands"]), iter(listed["subscripts"])
        number = 0
        for item, provenance in zip(listed["nodes"], listed["provenance"], strict=True):
            kind, data = tagged(item)
            fields = data if isinstance(data, dict) else {}
            own = [tagged(s["kind"]) for s in islice(subscripts, fields.get("subscript_count", 0))]
            children = (
                *(fields[key] for key in _CHILDREN.get(kind, ()) if fields[key] is not None),
                *islice(operands, fields.get("operand_count", 0)),
                *(child for _, child in own if child is not None),
            )
            if kind == "call" and fields["owner"] != number:
                children = (fields["owner"],)
            local = (
                kind == "function_value"
                or (kind == "coordinate" and tagged(data)[0] in ("binder", "function_parameter"))
                or any(self.nodes[child].local for child in children)
            )
            self.nodes[number] = Node(
                kind, data, children, tuple(form for form, _ in own), local, provenance
            )
            unlisted = kind == "runtime_quotient_owner" and "model" in fields["kind"]
            number += 1 + unlisted * _UNLISTED_NODES

    def shape(self, declared: Json) -> tuple[int, ...]:
        """Return the dimensions of a variable or of a function's value."""
        return tuple(self.storage["value_types"][declared["value_type"]]["dimensions"])

    def where(self, provenance: Json) -> str:
        """Return `file:line`."""
        span = provenance["span"]
        if span["source"] not in self._files:
            return "generated code"
        name, text = self._files[span["source"]]
        line = text.count(b"\n", 0, span["start"]) + 1
        return f"{name}:{line}"
