"""An N² chart: the boxes run down a diagonal, forward wires to its right, feedback to its left."""

from plantloop.results.diagram.graph import CHARACTER, MARGIN, Box, Diagram, Wire

_HEIGHT = 22
_ROW = 32
_STEP = (8, 44)  # least and most, to the right from one box to the next
_PAGE_WIDTH = 1040


def as_stairs(boxes: list[Box], wires: list[Wire]) -> Diagram:
    width = 32 + CHARACTER * max(len(box.name) for box in boxes)
    step = min(max((_PAGE_WIDTH - width) // len(boxes), _STEP[0]), _STEP[1])
    inset = step * 0.4  # under one step, so that a wire passes clear of the boxes between
    for place, box in enumerate(boxes):
        box.x, box.y = 2 * MARGIN + place * step, MARGIN + place * _ROW
        box.width, box.height = width, _HEIGHT
    named = {box.component.name: box for box in boxes}
    for wire in wires:
        source, target = named[wire.source], named[wire.target]
        y = source.y + _HEIGHT / 2
        if source is target:
            x = source.x - MARGIN
            wire.points = [(source.x, y + 6), (x, y + 6), (x, y - 6), (source.x, y - 6)]
        elif wire.feedback:
            x = target.x + inset
            wire.points = [(source.x, y), (x, y), (x, target.y + _HEIGHT)]
        else:
            x = target.x + width - inset
            wire.points = [(source.x + width, y), (x, y), (x, target.y)]
    last = boxes[-1]
    return Diagram(boxes, wires, last.x + width + MARGIN, last.y + _HEIGHT + MARGIN, stairs=True)
