"""JSON documents, and the files of the PEER Structural Performance Database."""

import json

import numpy as np
import pytest

from plantloop.fmu.errors import InputError
from plantloop.tables import read_grid, read_table

U, F = [0, 1.5, -2], [0, 10, -12.5]


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        path = tmp_path / name
        path.write_bytes((text if isinstance(text, str) else json.dumps(text)).encode())
        return path

    return save


def contents(grid):
    return {column.name: column.values.tolist() for column in grid.columns}


@pytest.mark.parametrize(
    ("document", "names"),
    [
        ({"u": U, "f": F}, ["u", "f"]),
        ({"name": "C1", "units": ["mm", "kN"], "data": {"u": U, "f": F}}, ["data.u", "data.f"]),
        ([{"u": u, "f": f} for u, f in zip(U, F, strict=True)], ["u", "f"]),
        (list(zip(U, F, strict=True)), ["column1", "column2"]),
        ({"u": [str(u) for u in U], "f": F}, ["u", "f"]),
        ("\ufeff" + json.dumps({"u": U, "f": F}), ["u", "f"]),
    ],
)
def test_json_in_its_usual_shapes(saved, document, names):
    assert contents(read_grid(saved("a.json", document))) == dict(zip(names, (U, F), strict=True))


def test_json_null_is_missing_and_names_carry_units(saved):
    grid = read_grid(saved("a.json", {"u [mm]": [1, None, 3]}))
    assert grid.column("u").missing.tolist() == [False, True, False]
    assert grid.column("u").unit == "mm"


def test_json_is_a_table_too(saved):
    table = read_table(saved("a.json", {"time": [0, 1, 2], "flow": F}))
    np.testing.assert_array_equal(table.values[:, 0], F)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ('{"u": [1, 2,\n', "line 2: this is not JSON"),
        ({"name": "C1"}, "no list of values"),
        ({"u": [*range(10)], "f": [*range(9)]}, "'f' has 9 values, but 'u' has 10"),
        ("[" * 100_000, "not JSON"),
    ],
    ids=range(4),
)
def test_bad_json_is_refused_with_its_cause(saved, document, cause):
    with pytest.raises(InputError, match=cause):
        read_grid(saved("a.json", document))


@pytest.mark.parametrize("title", ["Gill et al. 1979, No. 1", "C1", "Specimen\t\t"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("axial", ["", "\t1815"])
def test_peer_columns(saved, title, end, axial):
    rows = [f"{u}\t{f}{axial}" for u, f in zip(U, F, strict=True)] * 4
    found = contents(read_grid(saved("a.txt", end.join([title, "12", *rows, ""]))))
    assert found == {"displacement": U * 4, "force": F * 4} | (
        {"axial": [1815] * 12} if axial else {}
    )


def test_a_peer_file_that_was_cut_short_is_refused(saved):
    with pytest.raises(InputError, match="has 2 points, but line 2 states 627"):
        read_grid(saved("a.txt", "C1\n627\n0\t0\n1\t2\n"))
