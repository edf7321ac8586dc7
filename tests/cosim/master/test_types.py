"""Every type of signal, arrays and aliases."""

import numpy as np
import pytest

import plantloop
from support.loops import Law, model, scenario, table

EXTREMES = {
    "Float32": [-1.5, 2.25],
    "Int8": [-128, 127],
    "UInt8": [0, 255],
    "Int16": [-(2**15), 2**15 - 1],
    "UInt16": [0, 2**16 - 1],
    "Int32": [-(2**31), 2**31 - 1],
    "UInt32": [0, 2**32 - 1],
    "Int64": [-(2**63), 2**63 - 2],
    "UInt64": np.array([2**53 + 1, 2**64 - 1], np.uint64),
    "Boolean": [True, False],
    "Enumeration": [3, 2],
    "String": ["süß", "=1+1"],
    "Binary": ["c0ffee", "ab"],
}


@pytest.mark.parametrize("interface", ["cs", "me"])
@pytest.mark.parametrize("fmi", [2, 3])
def test_each_type_passes_exactly_through_a_table_and_two_fmus(fmi, interface):
    names = list(EXTREMES) if fmi == 3 else ["Int32", "Boolean", "Enumeration", "String"]
    columns = {name: [*EXTREMES[name], EXTREMES[name][1]] for name in names}
    types = model("Types", fmi, keys={"interface": interface})
    connect = {f"a.{name}_input": f"source.{name}" for name in names}
    connect |= {f"b.{name}_input": f"a.{name}_output" for name in names}
    components = {"b": types, "a": types, "source": table([0, 0.5, 1], "hold", **columns)}
    result = plantloop.run(scenario(components, connect), isolate=True)
    for name in names:
        values = result[f"b.{name}_output"].tolist()
        assert [values[0], values[4], values[-1]] == [EXTREMES[name][0], *EXTREMES[name]], name


def test_a_fraction_is_never_rounded_into_an_integer_input():
    components = {"plant": model("Types"), "control": Law(lambda t, y: 5 * t, inputs=())}
    with pytest.raises(plantloop.RunFailed, match=r"plant.Int32_input takes a whole .* given 0.5"):
        plantloop.run(scenario(components, {"plant.Int32_input": "control.u"}))


def test_arrays_are_resized_connected_whole_and_set_by_element():
    components = {
        "a": model("Arrays", parameters={"n": 2, "u": [1, 2], "k[2]": 5}),
        "b": model("Arrays", parameters={"n": 2}),
    }
    result = plantloop.run(scenario(components, {"b.u_alias": "a.y_alias"}))
    assert result["b.y"].iloc[0].tolist() == result["b.y"].iloc[-1].tolist() == [4, 20]
    assert result["a.z[1]"].iloc[-1] == pytest.approx(3 * (1 - np.exp(-1)))


def test_one_element_of_an_array_may_be_connected_while_the_rest_hold():
    components = {"a": model("Arrays", parameters={"u": 1}), "source": table([0, 1], x=[7, 7])}
    result = plantloop.run(scenario(components, {"a.u[2]": "source.x"}))
    assert result["a.y"].iloc[-1].tolist() == [2, 14, 2]


def test_string_parameters_take_effect():
    plant = model("Types", 2, {"label": "four"})
    assert plantloop.run(scenario({"p": plant}))["p.label_length"].iloc[0] == 4


def test_fmus_that_allow_one_instance_a_process_run_side_by_side():
    components = {
        name: model("Lag", parameters={"x": start}, once_per_process=True)
        for name, start in (("a", 1.0), ("b", 2.0))
    }
    result = plantloop.run(scenario(components))
    np.testing.assert_allclose(result["b.y"], 2 * np.exp(-result["time"]))
    np.testing.assert_allclose(result["a.y"], np.exp(-result["time"]))


@pytest.mark.parametrize(
    ("gives", "takes", "expected"),
    [("degC", "K", 303.15), ("rpm", "rad/s", np.pi), ("m", "mm", 3e4)],
)
def test_connections_convert_units(gives, takes, expected):
    components = {
        "a": model("Gain", parameters={"b": 30}, y_unit=gives),
        "b": model("Gain", u_unit=takes),
        "c": model("Gain", u_unit=takes),
        "log": {"table": {"time": [0, 1], f"x [{gives}]": [30, 30]}},
    }
    result = plantloop.run(scenario(components, {"b.u": "a.y", "c.u": "log.x"}))
    np.testing.assert_allclose(result.frame[["b.y", "c.y"]], expected)


def test_a_temperature_difference_gets_no_offset():
    components = {
        "a": model("Gain", parameters={"b": 30}, y_unit="degC", relative=True),
        "b": model("Gain", u_unit="K", relative=True),
    }
    assert plantloop.run(scenario(components, {"b.u": "a.y"}))["b.y"].iloc[0] == 30


def test_a_column_that_drives_a_count_is_held_though_the_table_is_linear():
    components = {"plant": model("Types"), "source": table([0, 0.5, 1], n=[1, 4, 4])}
    result = plantloop.run(scenario(components, {"plant.Int32_input": "source.n"}))
    assert result["plant.Int32_input"].tolist() == [1] * 5 + [4] * 6
