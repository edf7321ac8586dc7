import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantloop.fmu.errors import InputError
from plantloop.tables import read_table

FLOATS = st.floats(allow_nan=False, allow_infinity=False)
ROWS = st.lists(st.tuples(FLOATS, FLOATS), min_size=1, max_size=6)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


@given(
    rows=ROWS,
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    above=st.sampled_from(["", "\ufeff", "A long title here\n\n", "# a, b; c\n", "Rate: 100\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_floats_come_back_exactly_in_any_dialect(path, rows, dialect, above, ending):
    separator, decimal = dialect
    cells = [[k + 0.5, *row] for k, row in enumerate(rows)]
    lines = [separator.join(map(repr, row)).replace(".", decimal) for row in cells]
    path.write_bytes((above + ending.join([separator.join(["time", "a", "b"]), *lines])).encode())
    table = read_table(path)
    assert [signal.name for signal in table.signals] == ["a", "b"]
    assert np.column_stack([table.time, table.values]).tolist() == cells


@given(rows=ROWS, place=st.integers(0, 17), junk=st.sampled_from(["", "NaN", "x1", "#N/A", "1..2"]))
def test_a_spoilt_cell_is_found_on_its_line(path, rows, place, junk):
    cells = [[str(k), *map(repr, row)] for k, row in enumerate([*rows, (1.0, 2.0)])]
    row, column = divmod(place % (3 * len(cells)), 3)
    cells[row][column] = junk
    path.write_text("\n".join(map(",".join, [["time", "a", "b"], *cells])))
    with pytest.raises(InputError, match=f"line {row + 2}, column '{['time', 'a', 'b'][column]}'"):
        read_table(path)


PIECES = [*'019,,;\t \n\n\n".-:#[]()e\0é', "time", "1.5", "true", "2024-01-02", "1/2/24", "NaN"]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_text_is_read_or_refused(path, pieces):
    path.write_bytes("".join(pieces).encode())
    try:
        table = read_table(path)
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert (np.diff(table.time) >= 0).all()
        assert len(table.values) == len(table.time) > 0
        assert np.isfinite(table.values).all()
