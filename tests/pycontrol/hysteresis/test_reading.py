import json

import numpy as np
import pytest

from plantloop import InputError
from plantloop.control.hysteresis import read_test
from support.cyclic import path, steel, write

U = path()
F, TIME = steel(U), np.arange(len(U)) * 0.1


def assert_found(test):
    np.testing.assert_array_equal([test.displacement, test.force], [U, F])


@pytest.mark.parametrize(
    "table",
    [
        {"Load": F, "Disp.": U},
        {"time": TIME, "sigma_true": F, "e_strain": U},
        {"a [kN]": F, "load point [mm]": U, "T [degC]": U + 20},
        {"TopDisplacement": U, "Axial load": F + 900, "Base shear": F},
        {"Shear strain": U, "Shear stress": F},
        {"a": U, "b": F},
        {"a": F, "b": U},
        {"n": TIME, "a": F, "b": U},
        {"gauge": U, "force": F},
    ],
    ids=lambda table: " ".join(table),
)
def test_the_columns_are_found(table):
    assert_found(read_test(table))


def test_bare_columns_with_the_opposite_sign_of_force():
    test = read_test({"a": -F, "b": U})
    np.testing.assert_array_equal(test.displacement, U)
    assert test.notes == ("Took 'b' as displacement and 'a' as force.",)


def test_columns_by_name_or_number():
    table = {"d1 [mm]": 2 * U, "d2 [mm]": U, "data.f": F}
    for names in (("d2", "f"), ("d2 [mm]", "data.f"), ("2", "3"), ("D2", None)):
        assert_found(read_test(table, *names))


def test_layouts_and_units(tmp_path):
    rows = "".join(f"{u!r}\t{f!r}\t900\n" for u, f in np.c_[U, F].tolist())
    (tmp_path / "peer.txt").write_text(f"Someone 1979, No. 1\n{len(U)}\n{rows}")
    (tmp_path / "plain.dat").write_text(rows.replace("\t", "  "))
    (tmp_path / "a.json").write_text(json.dumps({"data": {"force": [*F], "disp": [*U]}}))
    write(tmp_path / "a.csv", U, F)
    for file in tmp_path.iterdir():
        assert_found(read_test(file))
    assert read_test(tmp_path / "a.csv").force_unit == "kN"
    assert read_test(tmp_path / "a.csv", units=["in", "kip"]).force_unit == "kip"


@pytest.mark.parametrize(
    ("table", "names", "cause"),
    [
        ({"a": U, "b": F, "c": -U}, (), "cannot tell which column is the displacement and which"),
        ({"disp1": U, "disp2": U, "force": F}, (), "among 'disp1', 'disp2'"),
        ({"force": F}, (), "needs two columns"),
        ({"time": TIME, "displacement": U}, (), "needs two columns"),
        ({"u": U, "f": F}, ("u", "u"), "cannot be both"),
        ({"u": U, "force": F}, ("u", "forse"), "Did you mean 'force'"),
        ({"u": U, "f": [*map(str, F[1:]), "total"]}, (), "column 'f'"),
    ],
)
def test_refusals(table, names, cause):
    with pytest.raises(InputError, match=cause):
        read_test(table, *names)
