"""A block diagram that reads from left to right.

A wire to the next column crosses one gap. One that skips a column has a lane above the boxes,
and feedback a lane below. Each upright piece of wire has its own track in a gap.
"""

from statistics import mean

from plantloop.results.diagram.graph import CHARACTER, MARGIN, Box, Diagram, Wire

_PORT = 22  # from one port, or one lane, to the next
_TRACK = 12
_SPACE = 24  # between the boxes of a column
_LOWEST_BOX = 52
_NARROWEST_BOX = 104
_UP, _ACROSS, _DOWN = -1, 0, 1


def levels(boxes: list[Box], wires: list[Wire]) -> dict[str, int]:
    """Give each component a column: after all that feed it, and close to what it feeds."""
    forward = [wire for wire in wires if not wire.feedback]
    level: dict[str, int] = {}
    for name in (box.component.name for box in boxes):
        level[name] = max((level[w.source] + 1 for w in forward if w.target == name), default=0)
    for name in reversed(level):
        fed = (level[wire.target] - 1 for wire in forward if wire.source == name)
        level[name] = min(fed, default=level[name])
    return level


def in_columns(boxes: list[Box], wires: list[Wire], level: dict[str, int]) -> Diagram:
    return _Columns(boxes, wires, level).diagram()


class _Columns:
    def __init__(self, boxes: list[Box], wires: list[Wire], level: dict[str, int]) -> None:
        self.boxes = {box.component.name: box for box in boxes}
        self.wires = wires
        self.level = level
        self.columns = [
            [name for name in self.boxes if level[name] == column]
            for column in range(max(level.values()) + 1)
        ]
        self.leaves: dict[Wire, float] = {}  # how far below its box's top a port is
        self.enters: dict[Wire, float] = {}
        self.first_track: dict[Wire, float] = {}
        self.last_track: dict[Wire, float] = {}

    def diagram(self) -> Diagram:
        self._order()
        for name in self.boxes:
            self._size(name)
        for column in self.columns:
            self._stack(column)
        lanes, height = self._lanes()
        width = self._spread()
        for wire in self.wires:
            source, target = self.boxes[wire.source], self.boxes[wire.target]
            start, end = self._start(wire), self._end(wire)
            first = self.first_track[wire]
            last, lane = self.last_track.get(wire, first), lanes.get(wire, end)
            corners = [(first, start), (first, lane), (last, lane), (last, end)]
            points = [(source.x + source.width, start), *corners, (target.x, end)]
            wire.points = list(dict.fromkeys(points))
        return Diagram(list(self.boxes.values()), self.wires, width, height)

    def _span(self, wire: Wire) -> int:
        return abs(self.level[wire.target] - self.level[wire.source])

    def _route(self, wire: Wire) -> int:
        return _DOWN if wire.feedback else _ACROSS if self._span(wire) == 1 else _UP

    def _row(self, name: str) -> int:
        return self.columns[self.level[name]].index(name)

    def _start(self, wire: Wire) -> float:
        return self.boxes[wire.source].y + self.leaves[wire]

    def _end(self, wire: Wire) -> float:
        return self.boxes[wire.target].y + self.enters[wire]

    def _order(self) -> None:
        """Move each box towards the rows of its neighbours, and towards the lanes it uses."""

        def pull(name: str) -> float:
            rows = [
                self._route(wire) * len(self.boxes) or self._row(other)
                for wire in self.wires
                for own, other in ((wire.source, wire.target), (wire.target, wire.source))
                if own == name
            ]
            return mean(rows) if rows else len(self.boxes) + 1

        for column in [*self.columns, *reversed(self.columns)]:
            column[:] = sorted(column, key=pull)

    def _size(self, name: str) -> None:
        def rank(wire: Wire, other: str) -> tuple[int, int]:
            route = self._route(wire)
            return route, -route * self._span(wire) if route else self._row(other)

        box = self.boxes[name]
        outputs = sorted(
            (w for w in self.wires if w.source == name), key=lambda w: rank(w, w.target)
        )
        inputs = sorted(
            (w for w in self.wires if w.target == name), key=lambda w: rank(w, w.source)
        )
        box.height = max(_LOWEST_BOX, _PORT * max(len(outputs), len(inputs)) + 8)
        for ports, side in ((self.leaves, outputs), (self.enters, inputs)):
            for place, wire in enumerate(side):
                ports[wire] = box.height / 2 + _PORT * (place - (len(side) - 1) / 2)

    def _stack(self, column: list[str]) -> None:
        """Put each box where a wire into it runs straight, if there is room."""
        floor = None
        for name in column:
            box = self.boxes[name]
            wires = [w for w in self.wires if w.target == name and self._route(w) == _ACROSS]
            straight = sorted(self._start(wire) - self.enters[wire] for wire in wires)
            wish = straight[len(straight) // 2] if straight else floor or 0
            box.y = wish if floor is None else max(wish, floor)
            floor = box.y + box.height + _SPACE

    def _lanes(self) -> tuple[dict[Wire, float], float]:
        """Return the height of each lane and of the diagram, with room made above the boxes."""
        by_span = sorted(self.wires, key=self._span)
        above, below = ([w for w in by_span if self._route(w) == way] for way in (_UP, _DOWN))
        top = MARGIN + _PORT * len(above)
        shift = top - min(box.y for box in self.boxes.values())
        for box in self.boxes.values():
            box.y += shift
        bottom = max(box.y + box.height for box in self.boxes.values())
        lanes = {wire: float(top - _PORT * place) for place, wire in enumerate(above, 1)}
        lanes |= {wire: bottom + _PORT * place for place, wire in enumerate(below, 1)}
        return lanes, bottom + _PORT * len(below) + MARGIN

    def _spread(self) -> float:
        """Place the columns and the tracks between them; return the width."""

        def inner_first(wire: Wire, height: float) -> float:
            """Order tracks from a box outwards, so that wires that turn the same way nest."""
            way = self._route(wire) or (_DOWN if self._end(wire) > self._start(wire) else _UP)
            return -way * height

        x = float(MARGIN)
        for column in self.columns:
            arriving = [w for w in self.wires if w.target in column and self._route(w)]
            for wire in sorted(arriving, key=lambda w: -inner_first(w, self._end(w))):
                self.last_track[wire], x = x, x + _TRACK
            x += _TRACK
            boxes = [self.boxes[name] for name in column]
            letters = max(max(len(box.name) * 1.2, len(box.caption)) for box in boxes)
            width = max(_NARROWEST_BOX, round(CHARACTER * letters) + 20)
            for box in boxes:
                box.x, box.width = x, width
            leaving = [wire for wire in self.wires if wire.source in column]
            x += width + 16 + CHARACTER * max((len(wire.label) for wire in leaving), default=0)
            leaving.sort(key=lambda w: (not self._route(w), inner_first(w, self._start(w))))
            for wire in leaving:
                self.first_track[wire], x = x, x + _TRACK
        return x
