import math
import shutil
from pathlib import Path

import pytest

from plantloop.fmu.errors import InputError
from plantloop.ssp import read_ssp
from plantloop.ssp.bindings import read_bindings
from plantloop.ssp.documents import Document, Place, children
from support.fmus import fmu, read_zip, write_zip
from support.paths import shared_data
from support.ssp import (
    binding,
    component,
    description,
    document,
    linear,
    link,
    package,
    parameter_set,
    port,
    system,
    xml,
)

A, B = component("a"), component("b")
THROUGH = {
    "ports": [port("in", "input"), port("out", "output")],
    "connect": [link("in", "a:u"), link("out", "a:y")],
}


@pytest.fixture
def read(tmp_path):
    return lambda *content, **more: read_ssp(package(tmp_path / "mon système", *content, **more))


def sources(scenario):
    return {target: connection.source for target, connection in scenario.connect.items()}


def parameters(scenario):
    return {name: given.parameters for name, given in scenario.components.items()}


def zipped(folder):
    return Path(shutil.make_archive(folder, "zip", folder)).rename(folder.with_suffix(".ssp"))


def test_a_zip_a_folder_and_a_description_are_read_alike(tmp_path):
    top = system("top", A, component("b", "my%20models/G.fmu"), connect=[link("b:u", "a:y")])
    folder = package(tmp_path / "p", top, files={"my models/G.fmu": fmu("Gain", fmi=2)})
    for path in (folder, folder / "SystemStructure.ssd", zipped(folder)):
        assert sources(read_ssp(path)) == {"b.u": "a.y"}


def test_nested_systems_are_flattened_and_transformations_composed(read):
    inner = system("inner", A, ports=THROUGH["ports"], connect=[link("in", "a:u", linear(3, 5))])
    middle = system("sub", inner, ports=THROUGH["ports"], connect=[link("inner:in", "in")])
    scenario = read(system("top", B, middle, connect=[link("b:y", "sub:in", linear(2, 1))]))
    assert sources(scenario) == {"sub.inner.a.u": "b.y"}
    wire = scenario.connect["sub.inner.a.u"]
    assert (wire.gain, wire.offset) == (6, 3 * 1 + 5)


@pytest.mark.parametrize(
    ("between", "suppress", "gain", "offset"),
    [
        ("K", None, 2, 2 * 273.15 + 1),
        (None, None, 2, 1 + 273.15),
        ("K", "true", 2, 1),
        ("mK", None, 2, 2 * 273.15 + 0.001),
    ],
)
def test_units_are_converted_before_each_transformation(read, between, suppress, gain, offset):
    sub = system("sub", A, ports=[port("in", "input", between)], connect=[link("in", "a:u")])
    first = link("b:y", "sub:in", linear(2, 1), suppressUnitConversion=suppress)
    files = {"Gain.fmu": fmu("Gain", u_unit="K", y_unit="degC")}
    wire = read(system("top", B, sub, connect=[first]), files=files).connect["sub.a.u"]
    assert (wire.gain, wire.offset, wire.convert_units) == (gain, pytest.approx(offset), False)


def test_a_connector_may_give_a_unit_that_its_fmu_lacks(read):
    turns = xml("ssc:Unit", xml("ssc:BaseUnit", s=-1, rad=1, factor=2 * math.pi), name="turns")
    a = component("a", ports=[port("y", "output", "turns")])
    top = system("top", a, B, connect=[link("a:y", "b:u")])
    scenario = read(top, xml("ssd:Units", turns), files={"Gain.fmu": fmu("Gain", u_unit="rad/s")})
    assert scenario.connect["b.u"].gain == pytest.approx(2 * math.pi)


def test_later_beats_earlier_and_outer_beats_inner(read):
    a = component("a", bind=[binding({"k": 1, "b": 1}), binding({"b": 2, "unknown": 9})])
    sub = system("sub", a, B, bind=[binding({"a.k": 3, "b.k": 3, "a.u": 3})])
    outer = [binding({"sub.a.k": 4}), binding({"b": 5}, prefix="sub.b.")]
    assert parameters(read(system("top", sub, bind=outer))) == {
        "sub.a": {"k": 4, "b": 2, "u": 3},
        "sub.b": {"k": 3, "b": 5},
    }


def test_a_name_that_means_two_variables_sets_both(read):
    sub = system("sub", A, bind=[binding({"a.b": 2})])
    top = system("top", sub, component("sub.a"), bind=[binding({"sub.a.k": 7})])
    assert parameters(read(top)) == {"sub.a": {"k": 7, "b": 2}, "sub.a_": {"k": 7}}


def test_only_mapped_parameters_apply_with_their_units_and_transformations(read):
    values = {"heat": xml("ssv:Real", value=20, unit="degC"), "k": 9}
    entries = [
        xml("ssm:MappingEntry", linear(2, 1), source="a.heat", target="a.u"),
        xml("ssm:MappingEntry", source="a.heat", target="b.u", suppressUnitConversion="true"),
        xml("ssm:MappingEntry", source="", target="b.k"),
    ]
    top = system("top", A, B, bind=[binding(values, *entries, prefix="a.")])
    scenario = read(top, files={"Gain.fmu": fmu("Gain", u_unit="K")})
    assert parameters(scenario) == {"a": {"u": pytest.approx(587.3)}, "b": {"u": 20}}


def test_typed_values_and_their_mappings(read):
    values = {
        "Int64_input": xml("ssv:Int64", value=2**62 + 1),
        "Boolean_input": xml("ssv:Boolean", value="true"),
        "Enumeration_input": xml("ssv:Enumeration", value="top"),
        "label": xml("ssv:String", value="two words"),
    }

    def mapped(name, kind, source, target):
        entry = xml("ssc:MapEntry", source=source, target=target)
        table = xml(f"ssc:{kind}MappingTransformation", entry)
        return xml("ssm:MappingEntry", table, source=name, target=name)

    maps = [
        mapped("Boolean_input", "Boolean", 1, "false"),
        mapped("Enumeration_input", "Enumeration", "top", "high"),
    ]
    a = component("a", "T.fmu", bind=[binding(values), binding(values, *maps)])
    assert parameters(read(system("top", a), files={"T.fmu": fmu("Types")}))["a"] == {
        "Int64_input": 2**62 + 1,
        "Boolean_input": False,
        "Enumeration_input": "high",
        "label": "two words",
    }


def test_arrays_their_sizes_and_aliases(read):
    values = {"n": xml("ssv:UInt64", value=2), "k": xml("ssv:Float64", value="1.5 2")}
    both = [component(name, "A.fmu", bind=[binding(values)]) for name in "ab"]
    top = system("top", *both, connect=[link("a:y_alias", "b:u")])
    scenario = read(top, files={"A.fmu": fmu("Arrays")})
    assert parameters(scenario)["b"] == {"n": 2, "k": [1.5, 2]}
    assert sources(scenario) == {"b.u": "a.y_alias"}


def test_a_value_bound_to_a_systems_connector_reaches_the_fmus(read):
    sub = system(
        "sub",
        A,
        ports=[port("p", "parameter"), port("in", "input"), port("free", "parameter")],
        connect=[link("p", "a:k", linear(10)), link("in", "a:u"), link("free", "a:b")],
        bind=[binding({"p": 1, "in": 4})],
    )
    ports, connect = [port("q", "parameter")], [link("q", "sub:p")]
    top = system("top", sub, ports=ports, connect=connect, bind=[binding({"q": 2})])
    assert parameters(read(top)) == {"sub.a": {"k": 20, "u": 4}}


def test_parameter_files_beside_the_description_and_inside_the_fmu(read, tmp_path):
    inside = {"resources/p.ssv": document(parameter_set({"k": 5}))}
    entry = xml("ssm:MappingEntry", source="bias", target="b")
    files = {
        "Gain.fmu": write_zip(tmp_path / "G.fmu", read_zip(fmu("Gain")) | inside),
        "sets/p.ssv": parameter_set({"bias": 6}),  # its prefix is never declared
        "sets/m.ssm": document(xml("ssm:ParameterMapping", entry, version="1.0")),
    }
    mapping = xml("ssd:ParameterMapping", source="sets/m.ssm")
    bind = [
        xml("ssd:ParameterBinding", source="resources/p.ssv", sourceBase="component"),
        xml("ssd:ParameterBinding", mapping, source="sets/p.ssv"),
    ]
    scenario = read(system("top", component("a", bind=bind)), files=files)
    assert parameters(scenario) == {"a": {"k": 5, "b": 6}}


def test_components_that_are_systems(read, tmp_path):
    def sub(source, k, **more):
        return system("sub", component("a", source), bind=[binding({"a.k": k})], **THROUGH, **more)

    variant = {"Other.ssd": description(sub("Gain.fmu", 3))}
    files = {
        "parts/sub.ssd": description(sub("../Gain.fmu", 1)),
        "sub.ssp": zipped(package(tmp_path / "inner", sub("Gain.fmu", 2), files=variant)),
    }
    top = system(
        "top",
        component("w", "parts/sub.ssd"),
        component("x", "sub.ssp", bind=[binding({"a.k": 9})]),
        component("y", "sub.ssp#Other.ssd"),
        component("z", "#again"),
        sub("Gain.fmu", 4, id="again"),
        connect=[link("w:out", "x:in"), link("z:out", "y:in")],
    )
    scenario = read(top, files=files)
    assert [given["k"] for given in parameters(scenario).values()] == [1, 9, 3, 4, 4]
    assert sources(scenario) == {"x.a.u": "w.a.y", "y.a.u": "z.a.y"}


def test_the_experiment_and_the_implementation(read):
    scenario = read(system("top", component("a", implementation="ModelExchange"), B))
    assert (scenario.start, scenario.stop, scenario.step) == (0, 1, 0.01)  # those of the FMU
    assert [given.interface for given in scenario.components.values()] == ["me", None]
    step = xml("ssc:Annotation", xml("osp:Fixed", baseStepSize=0.5), type="osp")
    times = xml("ssd:DefaultExperiment", xml("ssd:Annotations", step), startTime=1, stopTime=3.2)
    scenario = read(system("top", A), times)
    assert (scenario.start, scenario.stop, scenario.step) == (1, 3, 0.5)


def pair(*connect):
    return system("top", A, B, connect=connect)


def nested(levels):
    return system("s", nested(levels - 1)) if levels else A


RING = system("s", **{**THROUGH, "connect": [link("in", "out")]})
TWICE = [xml("ssm:MappingEntry", source=name, target="a.k") for name in "xy"]
REFUSED = {
    "both give a value": pair(link("a:y", "b:y")),
    "'b.u' has two sources": pair(link("a:y", "b:u"), link("b:u", "b:y")),
    "no element 'bb'.*Did you mean 'b'": pair(link("a:y", "bb:u")),
    "no connector 'b.uu'.*Did you mean 'u'": pair(link("a:y", "b:uu")),
    "parameter cannot follow 'a.y'": pair(link("a:y", "b:k")),
    "endIndices is not supported": pair(link("a:y", "b:u", endIndices="1")),
    "factor='two' is not a number": pair(link("a:y", "b:u", linear("two"))),
    "IntegerMappingTransformation on a connection": pair(
        link("a:y", "b:u", xml("ssc:IntegerMappingTransformation"))
    ),
    "ring of system connectors": system(
        "top", A, RING, connect=[link("s:out", "s:in"), link("s:out", "a:u")]
    ),
    "Two entries map": system("top", A, bind=[binding({"x": 1, "y": 2}, *TWICE)]),
    "'1,5' is not a valid Real": system("t", A, bind=[binding({"k": xml("Real", value="1,5")})]),
    "name of its own": system("top", A, A),
    "no components": system("top"),
    "no source": system("top", component("a", None)),
    "'Gone.fmu' is not in the package": system("top", component("a", "Gone.fmu")),
    "contains itself": system("top", component("a", "SystemStructure.ssd")),
    "nested more than 32": nested(40),
    "ScheduledExecution": system("top", component("a", implementation="ScheduledExecution")),
    "SignalDictionaryReference": system("top", xml("ssd:SignalDictionaryReference", name="bus")),
}


@pytest.mark.parametrize(("message", "top"), REFUSED.items(), ids=REFUSED)
def test_refusals(read, message, top):
    with pytest.raises(InputError, match=f"mon système: .*{message}"):
        read(top)


@pytest.mark.parametrize(
    "source", ["../Gain.fmu", "%2e%2e/Gain.fmu", "..\\Gain.fmu", "{}", "file://{}", "link.fmu"]
)
def test_sources_cannot_leave_the_package(tmp_path, source):
    outside = shutil.copy(fmu("Gain"), tmp_path / "Gain.fmu")
    folder = package(tmp_path / "p", system("top", component("a", source.format(outside))))
    (folder / "link.fmu").symlink_to(outside)
    with pytest.raises(InputError, match="outside the package"):
        read_ssp(folder)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('{"components": {"a": {"python": "mine.py:Mine"}}}', "cannot set python"),
        ('{"folder": "/"}', "cannot set folder"),
        ('{"components": 3}', "damaged"),
        ('{"step": -1}', "'step' cannot take -1"),
    ],
)
def test_our_annotation_sets_only_harmless_keys(read, keys, message):
    annotations = xml("ssd:Annotations", xml("ssc:Annotation", keys, type="org.plantloop"))
    with pytest.raises(InputError, match=message):
        read(system("top", A), xml("ssd:DefaultExperiment", annotations))


def test_systems_that_multiply_are_refused(read):
    files = {
        f"{k}.ssd": description(system("s", *(component(n, f"{k + 1}.ssd") for n in "abcd")))
        for k in range(20)
    }
    with pytest.raises(InputError, match="more than 20,000 components"):
        read(system("t", component("a", "0.ssd")), files=files | {"20.ssd": description(RING)})


def test_forgiving_a_prefix_does_not_forgive_entities_or_broken_xml(read):
    top = system("top", component("a", bind=[xml("ssd:ParameterBinding", source="p.ssv")]))
    values = parameter_set({"k": 1})
    for text in (f'<!DOCTYPE a [<!ENTITY e "1">]>{values}', values[:-30]):
        with pytest.raises(InputError, match=r"p\.ssv is not valid XML"):
            read(top, files={"p.ssv": text})


def test_parameters_of_other_tools():
    def bound(sample, *path):
        place = Place.top(shared_data(f"fmi_samples/ssp/{sample}")).find("SystemStructure.ssd")
        ssd = Document.read(place, "SystemStructureDescription")
        return {b.name: b.value for b in read_bindings(next(children(ssd.root, *path)), ssd, None)}

    assert bound("quarter_truck", "System", "Elements", "*")["C.mChassis"].items == (400,)
    mapped = bound("embrace", "System")
    assert mapped
    assert all(name.startswith("ECS_HW.") for name in mapped)
