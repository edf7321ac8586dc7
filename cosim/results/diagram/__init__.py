"""The block diagram of a system, as boxes and wires with coordinates in pixels."""

from collections.abc import Sequence

from plantloop.results.diagram.columns import in_columns, levels
from plantloop.results.diagram.graph import Diagram, bundled, flow_order
from plantloop.results.diagram.stairs import as_stairs
from plantloop.results.info import ComponentInfo

_MOST_COLUMNS = 7
_MOST_WIRES = 30
_MOST_BOXES = 16


def block_diagram(
    components: Sequence[ComponentInfo], connections: Sequence[tuple[str, str]]
) -> Diagram | None:
    """Lay a small system out from left to right, and a large one as stairs, which stay narrow."""
    if not components:
        return None
    wires = bundled(components, connections)
    boxes = flow_order(components, wires)
    if len(boxes) <= _MOST_BOXES and len(wires) <= _MOST_WIRES:
        level = levels(boxes, wires)
        if max(level.values()) < _MOST_COLUMNS:
            return in_columns(boxes, wires, level)
    return as_stairs(boxes, wires)
