import zipfile
from importlib.resources import files

import numpy as np
import pytest
from lxml import etree

import plantloop
from plantloop.fmu.errors import InputError
from plantloop.ssp import read_ssp, write_ssp
from support.fmus import fmu
from support.ssp import closed_loop


def scenario(components, connect=None, **keys):
    return plantloop.Scenario(
        step=0.1, stop=1, components=components, connect=connect or {}, **keys
    )


def exported(original, folder):
    path = folder / "mon système.ssp"
    notes = write_ssp(original, path, platforms=())
    with zipfile.ZipFile(path) as archive:
        root = etree.fromstring(archive.read("SystemStructure.ssd"))
    if root.get("version") == "1.0":
        schema("Description").assertValid(root)
        for values in root.iter("{*}ParameterSet"):
            schema("ParameterValues").assertValid(values)
    return read_ssp(path), root, notes


def schema(name):
    return etree.XMLSchema(
        file=str(files("fmpy") / "ssp" / "schema" / f"SystemStructure{name}.xsd")
    )


def assert_same_run(original, copy, tolerance=0.0):
    first, second = plantloop.run(original), plantloop.run(copy)
    assert sorted(second.frame) == sorted(first.frame)
    assert second.frame.index.tolist() == first.frame.index.tolist()
    for name, column in first.frame.items():
        if column.dtype.kind == "f":
            np.testing.assert_allclose(second.frame[name], column, 0, tolerance, err_msg=name)
        else:
            assert second.frame[name].tolist() == column.tolist()
    assert second.metrics == pytest.approx(first.metrics)


def test_a_designed_loop_with_a_table_runs_the_same_after_a_round_trip(tmp_path):
    original = closed_loop(tmp_path)
    copy, root, _ = exported(original, tmp_path)
    assert root.get("version") == "1.0"
    assert copy.metrics == original.metrics
    assert_same_run(original, copy, 1e-9)


def test_units_gains_periods_interfaces_and_names_survive(tmp_path):
    original = scenario(
        {
            "sub.heater": {"model": fmu("Lag", 2, y_unit="degC"), "parameters": {"u": 3, "a": 0.1}},
            "b": {"model": fmu("Lag", 2, u_unit="K"), "interface": "me", "solver": "rk4"},
            "c": {"model": fmu("Lag", 2, u_unit="K"), "period": 0.2, "names": {"heat": "u"}},
            "d": {"model": fmu("Lag", 2, u_unit="kg")},
        },
        {
            "b.u": "sub.heater.y",
            "c.heat": {"from": "sub.heater.y", "gain": 2, "offset": -1},
            "d.u": {"from": "sub.heater.y", "convert_units": False},
        },
        coupling={"method": "jacobi"},
        metrics={"peak": "max(c.heat)"},
    )
    copy, root, notes = exported(original, tmp_path)
    assert_same_run(original, copy)
    (linear,) = root.iter("{*}LinearTransformation")
    assert (float(linear.get("factor")), float(linear.get("offset"))) == (2, 2 * 273.15 - 1)
    assert [len(list(root.iter(f"{{*}}{tag}"))) for tag in ("Component", "Unit")] == [4, 3]
    assert "b.u, c.heat" in notes[0]
    assert "step c at every step" in notes[1]


@pytest.mark.parametrize("fmi", [2, 3])
def test_all_types(tmp_path, fmi):
    values = {"Int32": -4, "Boolean": True, "Enumeration": "high", "String": 'a "b" <c> & é'}
    values |= {"UInt64": 2**64 - 1, "Binary": "c0ffee"} if fmi == 3 else {}
    parameters = {f"{kind}_input": value for kind, value in values.items()}
    model = fmu("Types", fmi)
    original = scenario(
        {"a": {"model": model, "parameters": parameters}, "b": {"model": model}},
        {f"b.{kind}_input": f"a.{kind}_output" for kind in values},
    )
    assert_same_run(original, exported(original, tmp_path)[0])
    with zipfile.ZipFile(tmp_path / "mon système.ssp") as archive:
        assert [name for name in archive.namelist() if name.endswith(".fmu")] == ["resources/a.fmu"]


def test_arrays_need_ssp_2(tmp_path):
    arrays = {"model": fmu("Arrays"), "parameters": {"n": 2, "u": [1, 2], "k[2]": 5}}
    original = scenario(
        {"a": arrays, "b": arrays, "c": {"model": fmu("Lag")}}, {"b.u": "a.y", "c.u": "b.z[2]"}
    )
    copy, root, notes = exported(original, tmp_path)
    assert root.get("version") == "2.0"
    assert [link.get("startConnector") for link in root.iter("{*}Connection")] == ["y", "z[2]"]
    assert "b.z[2]" in notes[0]
    assert_same_run(original, copy)


@pytest.mark.parametrize("interpolate", ["linear", "hold"])
def test_a_table_keeps_its_jumps_its_ends_and_its_whole_numbers(tmp_path, interpolate):
    table = {"time": [0.15, 0.3, 0.3, 0.75], "x": [1, 2, -1, 4], "n": [1, 2, 3, 4]}
    source = {"table": table, "interpolate": interpolate, "after_end": "hold"}
    original = scenario(
        {"source": source, "a": {"model": fmu("Types", 2)}},
        {"a.Float64_input": "source.x", "a.Int32_input": "source.n"},
        record=["source.*", "a.Float64_input", "a.Int32_input"],
    )
    assert_same_run(original, exported(original, tmp_path)[0], 1e-12)


def test_an_exported_table_gives_its_first_row_to_the_initialisation(tmp_path):
    table = {"table": {"time": [0, 1], "x": [1, 2]}}
    original = scenario({"source": table, "a": {"model": fmu("Gain", 2)}}, {"a.u": "source.x"})
    assert_same_run(original, exported(original, tmp_path)[0], 1e-12)


def test_holding_a_table_for_model_exchange_is_pointed_out(tmp_path):
    plant = {"model": fmu("Lag", 2), "interface": "me"}
    table = {"table": {"time": [0, 1], "x": [1, 2]}}
    *_, notes = exported(scenario({"source": table, "a": plant}, {"a.u": "source.x"}), tmp_path)
    assert "source.x" in notes[0]


def test_what_ssp_cannot_hold_is_refused_at_once(tmp_path):
    class Damper(plantloop.Controller):
        inputs, outputs = ("y",), ("u",)

        def step(self, t, y, state):
            return -y, state

    original = scenario(
        {"plant": {"model": fmu("Lag")}, "control": Damper()},
        {"control.y": {"from": "plant.y", "noise": 0.1}},
        changes=[{"at": 0.5, "set": {"plant.a": 2}}],
    )
    with pytest.raises(InputError, match=r"(?s)'control'.*Python.*sensor faults.*timed changes"):
        write_ssp(original, tmp_path / "a.ssp")
    with pytest.raises(InputError, match="'words' holds text"):
        write_ssp(
            scenario({"t": {"table": {"t": [0, 1], "words": ["a", "b"]}}}), tmp_path / "a.ssp"
        )
    assert not list(tmp_path.iterdir())
