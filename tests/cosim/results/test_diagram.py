import itertools

from hypothesis import given
from hypothesis import strategies as st

from plantloop.results.diagram import block_diagram
from plantloop.results.info import ComponentInfo


def components(**kinds):
    return [ComponentInfo(name, kind, "source", 1) for name, kind in kinds.items()]


def test_a_cascade_reads_from_left_to_right_and_the_plant_feeds_back():
    diagram = block_diagram(
        components(plant="FMU", load="table", inner="block", outer="block"),
        [
            ("load.y", "plant.d"),
            ("plant.v", "inner.y"),
            ("plant.x", "outer.y"),
            ("outer.u", "inner.r"),
            ("inner.u", "plant.u"),
        ],
    )
    x = {box.name: box.x for box in diagram.boxes}
    assert x["outer"] < x["inner"] == x["load"] < x["plant"]
    assert [wire.source for wire in diagram.wires if wire.feedback] == ["plant", "plant"]


def test_arrays_are_one_wire():
    connections = [(f"sub.a.x[{i}]", f"b.y[{i}]") for i in range(1, 51)] + [("sub.a.z[2]", "b.w")]
    (wire,) = block_diagram(components(**{"sub.a": "FMU"}, b="block"), connections).wires
    assert wire.label == "x ×50, z"
    assert wire.rows == [("sub.a.x", "b.y", 50), ("sub.a.z[2]", "b.w", 1)]


def test_a_long_chain_fits_the_page():
    names = [f"mass{i}" for i in range(120)]
    chain = [(f"{a}.y", f"{b}.u") for a, b in itertools.pairwise(names)]
    diagram = block_diagram(components(**dict.fromkeys(reversed(names), "FMU")), chain)
    assert [box.name for box in diagram.boxes] == names
    assert diagram.width < 1100


def overlaps(box, left, top, right, bottom):
    across = left < box.x + box.width and right > box.x
    return across and top < box.y + box.height and bottom > box.y


@given(st.sampled_from([1, 3, 6, 20]), st.data())
def test_wires_join_their_boxes_and_cross_none(count, data):
    number = st.integers(0, count - 1)
    pairs = data.draw(st.lists(st.tuples(number, number), max_size=3 * count))
    kinds = {f"c{i}": "FMU" if i % 2 else "block" for i in range(count)}
    diagram = block_diagram(components(**kinds), [(f"c{a}.y", f"c{b}.u") for a, b in pairs])
    boxes = {box.name: box for box in diagram.boxes}
    for a, b in itertools.combinations(diagram.boxes, 2):
        assert not overlaps(a, b.x, b.y, b.x + b.width, b.y + b.height)
    for wire in diagram.wires:
        for name, (x, y) in ((wire.source, wire.points[0]), (wire.target, wire.points[-1])):
            assert overlaps(boxes[name], x - 1, y - 1, x + 1, y + 1)
        for (x0, y0), (x1, y1) in itertools.pairwise(wire.points):
            assert x0 == x1 or y0 == y1
            assert 0 <= x1 <= diagram.width and 0 <= y1 <= diagram.height
            extent = min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
            assert not any(overlaps(box, *extent) for box in diagram.boxes)
