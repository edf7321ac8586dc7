"""The parts of a block diagram, and the order in which signals flow through them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from plantloop.names import split_owner
from plantloop.results.info import ComponentInfo

MARGIN = 12
CHARACTER = 7  # pixels; generous for the diagram's fonts
_LONGEST_LABEL = 26


@dataclass(eq=False)
class Box:
    component: ComponentInfo
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0

    @property
    def name(self) -> str:
        return _shortened(self.component.name)

    @property
    def caption(self) -> str:
        return _shortened(self.component.source.replace("\\", "/").rpartition("/")[2])


@dataclass(eq=False)
class Wire:
    """All the connections from one component to another."""

    source: str
    target: str
    connections: list[tuple[str, str]] = field(default_factory=list)  # without the components
    points: list[tuple[float, float]] = field(default_factory=list)
    feedback: bool = False

    @property
    def label(self) -> str:
        sizes = Counter(_array(output) for output in dict(self.connections))
        names = [f"{name} ×{size}" if size > 1 else name for name, size in sizes.items()]
        if len(whole := ", ".join(names)) <= _LONGEST_LABEL or len(names) == 1:
            return _shortened(whole)
        return f"{sizes.total()} signals"

    @property
    def rows(self) -> list[tuple[str, str, int]]:
        """The connections as (output, input, count), with those between two arrays as one."""
        groups: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for pair in self.connections:
            groups.setdefault((_array(pair[0]), _array(pair[1])), []).append(pair)
        ends = [(both if len(each) > 1 else each[0], len(each)) for both, each in groups.items()]
        return [(f"{self.source}.{a}", f"{self.target}.{b}", count) for (a, b), count in ends]


@dataclass(frozen=True)
class Diagram:
    boxes: list[Box]
    wires: list[Wire]
    width: float
    height: float
    stairs: bool = False


def bundled(
    components: Sequence[ComponentInfo], connections: Sequence[tuple[str, str]]
) -> list[Wire]:
    """Return one wire for each pair of connected components."""
    names = {component.name for component in components}
    wires: dict[tuple[str, str], Wire] = {}
    for output, input_ in connections:
        (source, sent), (target, received) = split_owner(output, names), split_owner(input_, names)
        if source and target:
            wire = wires.setdefault((source, target), Wire(source, target))
            wire.connections.append((sent, received))
    return list(wires.values())


def flow_order(components: Sequence[ComponentInfo], wires: list[Wire]) -> list[Box]:
    """Order the components so that few wires run backwards, and mark those as feedback.

    A loop is opened at a controller's input, so that the plant's outputs are what feeds back.
    """
    left = {component.name: component for component in components}
    plants = {name for name, component in left.items() if component.kind == "FMU"}
    feeds: dict[str, set[str]] = {name: set() for name in left}
    fed_by: dict[str, set[str]] = {name: set() for name in left}
    for wire in wires:
        if wire.source != wire.target:
            feeds[wire.source].add(wire.target)
            fed_by[wire.target].add(wire.source)
    head: list[Box] = []
    tail: list[Box] = []
    while left:
        side, name = head, next((name for name in left if not fed_by[name]), None)
        if name is None:
            side, name = tail, next((name for name in reversed(left) if not feeds[name]), None)
        if name is None:
            side = head
            name = min(left, key=lambda n: (n in plants, len(fed_by[n] - plants), len(fed_by[n])))
        side.append(Box(left.pop(name)))
        for other in feeds[name]:
            fed_by[other].discard(name)
        for other in fed_by[name]:
            feeds[other].discard(name)
    boxes = head + tail[::-1]
    place = {box.component.name: place for place, box in enumerate(boxes)}
    for wire in wires:
        wire.feedback = place[wire.source] >= place[wire.target]
    return boxes


def _array(name: str) -> str:
    return name.rpartition("[")[0] if name.endswith("]") else name


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
