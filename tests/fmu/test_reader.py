import fmpy
import numpy as np
import pytest

from plantloop.fmu.description import Clock, Unit
from plantloop.fmu.errors import InputError
from plantloop.fmu.reader import read_description
from support.paths import shared_data


@pytest.fixture
def read(tmp_path):
    def read(fmi, variables, structure="", before=""):
        (tmp_path / "d.xml").write_text(
            f'<fmiModelDescription fmiVersion="{fmi}.0"><CoSimulation modelIdentifier="m"/>'
            f"{before}<ModelVariables>\n{variables}</ModelVariables>"
            f"<ModelStructure>{structure}</ModelStructure></fmiModelDescription>"
        )
        return read_description(tmp_path / "d.xml")

    return read


def scalar(name, reference, causality, typed="<Real/>"):
    return (
        f'<ScalarVariable name="{name}" valueReference="{reference}" causality="{causality}">'
        f"{typed}</ScalarVariable>"
    )


def test_descriptions_of_many_tools_agree_with_fmpy():
    paths = sorted(shared_data("fmi_samples/descriptions").glob("*/modelDescription.xml"))
    assert len(paths) > 20
    for path in paths:
        if path.parent.name.startswith("fmi1"):
            with pytest.raises(InputError, match=r"FMI 1\.0"):
                read_description(path)
            continue
        ours = read_description(path)
        try:
            theirs = fmpy.read_model_description(path.parent, validate=False)
        except Exception as error:  # FMPy refuses a constant parameter even without validation
            assert "illegal combination" in str(error)
            continue
        assert ours.token == theirs.guid
        assert ours.state_count == theirs.numberOfContinuousStates
        assert ours.event_indicators == theirs.numberOfEventIndicators
        assert set(ours.variables) == {v.name for v in theirs.modelVariables}
        for v in theirs.modelVariables:
            mine = ours.variables[v.name]
            assert (mine.reference, mine.causality) == (v.valueReference, v.causality)
            assert mine.shape == v.shape
            if v.start and mine.type == "Float64":
                np.testing.assert_array_equal(
                    mine.start, np.array(v.start.split(), float).squeeze()
                )
        for unknown in theirs.outputs:
            if unknown.dependencies is not None and unknown.variable.causality == "output":
                inputs = {v.name for v in unknown.dependencies if v.causality == "input"}
                assert ours.feedthrough[unknown.variable.name] >= inputs


def test_a_missing_dependency_list_means_unknown_and_an_empty_one_none(read):
    variables = scalar("u", 0, "input") + "".join(scalar(n, ord(n), "output") for n in "abcde")
    structure = """<Outputs><Unknown index="2"/><Unknown index="3" dependencies=""/>
        <Unknown index="4" dependencies=" 1  "/><Unknown index="5" dependencies="99"/></Outputs>"""
    description = read(2, variables, structure)
    assert description.feedthrough == {"a": None, "b": set(), "c": {"u"}, "d": None, "e": None}
    assert set(description.initial_feedthrough.values()) == {None}


def test_fmi2_aliases_share_a_type_and_a_reference(read):
    variables = (
        scalar("u", 0, "input")
        + scalar("inner.u", 0, "local")
        + scalar("count", 0, "input", "<Integer/>")
        + scalar("y[1]", 1, "output")
        + scalar("same", 1, "output")
        + scalar("through", 0, "output")
    )
    description = read(2, variables, '<Outputs><Unknown index="4" dependencies="2"/></Outputs>')
    assert description.feedthrough == {"y[1]": {"u"}, "same": {"u"}, "through": {"u"}}
    assert description.variables["y[1]"].shape == ()
    assert description.variables["count"].variability == "discrete"


def test_attributes_come_from_the_declared_type_unless_overridden(read):
    before = """<UnitDefinitions><Unit name="degC"><BaseUnit K="1" offset="273.15"/></Unit>
        </UnitDefinitions><TypeDefinitions>
        <Float64Type name="Rise" unit="degC" relativeQuantity="true" min="0" max="9"/>
        <ClockType name="Fast" intervalVariability="constant" intervalCounter="1" resolution="8"/>
        </TypeDefinitions>"""
    variables = """<Float64 name="dT" valueReference="0" declaredType="Rise" max="5" clocks="1"/>
        <Clock name="tick" valueReference="1" declaredType="Fast" shiftDecimal="0.5"/>
        <UInt8 name="gear" valueReference="2" max="6"/>"""
    found = read(3, variables, before=before).variables
    assert found["dT"].unit == Unit("degC", (0, 0, 0, 0, 1, 0, 0), 1.0, 273.15)
    assert (found["dT"].relative, found["dT"].minimum, found["dT"].maximum) == (True, 0, 5)
    assert found["dT"].clocks == ("tick",)
    assert found["tick"].clock == Clock("constant", 0.125, 0.5)
    assert found["gear"].maximum == 6


def test_array_starts(read):
    variables = """<String name="s" valueReference="0"><Dimension start="2"/>
          <Start value="a b"/><Start value=""/></String>
        <Binary name="b" valueReference="1"><Start value="00ff"/></Binary>
        <Int32 name="i" valueReference="2" start="7"><Dimension start="3"/></Int32>"""
    starts = [variable.start for variable in read(3, variables).variables.values()]
    assert starts == [("a b", ""), (b"\0\xff",), (7, 7, 7)]


def test_harmless_slips_are_forgiven(read):
    found = read(2, scalar("k", 0, "parameter", '<Real declaredType="Gone" unit="furlong"/>'))
    assert (found.variables["k"].variability, found.variables["k"].initial) == ("fixed", "exact")
    assert found.variables["k"].unit == Unit("furlong")


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ('<Float64 name="x"/>', "line 2: 'valueReference' is missing"),
        ('<Float64 name="x" valueReference="0" start="1,5"/>', "line 2: .*'1,5'"),
        ('<Float128 name="x" valueReference="0"/>', "line 2: .*Float128"),
        ('<Int8 name="x" valueReference="0"><Dimension start="-1"/></Int8>', "array size -1"),
        ('<Int8 name="x" valueReference="0"><Dimension start="99999999999"/></Int8>', "limit"),
    ],
)
def test_what_cannot_be_understood_is_refused(read, variables, words):
    with pytest.raises(InputError, match=words):
        read(3, variables)
