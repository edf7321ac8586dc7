"""Scenarios from files, their overrides, and all that is refused before a run."""

import tomllib

import numpy as np
import pytest

import plantloop
from plantloop.fmu.errors import InputError
from support.fmus import fmu, read_zip, write_zip
from support.loops import Law, model, scenario, table
from support.scenarios import TANK_SCENARIO

TANK = TANK_SCENARIO.replace("Tank.mo", "Tank").replace(
    "R = 0.1\n", "R = 0.1\ntrack = { level = 1.5 }\n"
)


@pytest.fixture
def tank(tmp_path):
    (tmp_path / "demand.csv").write_text("time,flow\n0,0\n20,0.01\n")

    def write(*replacements):
        text = TANK
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "tank.toml").write_text(text)
        return tmp_path / "tank.toml"

    return write


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("stop =", "stpo =", "Unknown key 'stpo'. Did you mean 'stop'"),
        ("stop = 20.0", "", "The key 'stop' is missing"),
        ("stop = 20.0", "stop = 20.004", "'stop' is 20.004.*nearest valid value is 20\\b"),
        ("stop = 20.0", "stop = 30", "demand.csv ends at 20 s, before the run does"),
        ("stop = 20.0", 'stop = "demnd"', "Did you mean 'demand'"),
        ("step = 0.01", "step = -1", "'step' cannot take -1: it should be greater than 0"),
        ("step = 0.01", "step = 1e-15", "more than 1e\\+12 steps"),
        ("step = 0.01", "step = 0,01", "(?s)not valid TOML.*line 2.*step = 0,01"),
        ("period = 0.1", "period = 0.125", "'control': 'period' is 0.125.*nearest valid value"),
        ("parameters =", "paramters =", "'plant': Unknown key 'paramters'.*'parameters'"),
        ("area =", "aera =", "plant.aera.*Did you mean 'area'"),
        ("area = 2.0", "area = -2.0", "area must be at least 0"),
        ('"lqr"', '"lrq"', "Did you mean 'lqr'"),
        ("table =", "tabel =", "exactly one of the keys"),
        ('design_on = "plant"', 'design_on = "plnt"', "Did you mean 'plant'"),
        ('"plant.outflow"', '"plant.outflw"', "Did you mean 'outflow'"),
        ('"demand.flow"', '"demnad.flow"', "Did you mean 'demand'"),
        ('"plant.outflow"', '"plant.inflow"', "plant.inflow has two sources"),
        ("[connect]", '[connect]\n"plant.outflow" = "x.y"', "an input has one source"),
        ('"plant.outflow" = "demand.flow"', '"demand.flow" = "plant.outflow"', "goes on the left"),
        ("abs(plant.level)", "abs(plant.levle)", "Did you mean 'plant.level'"),
        ("step = 0.01", 'step = 0.01\nrecord = ["plant.lvl"]', "Did you mean 'level'"),
    ],
)
def test_a_fault_is_refused_with_the_file_the_cause_and_the_fix(tank, old, new, message):
    with pytest.raises(InputError, match=f"(?s)tank.toml.*{message.removeprefix('(?s)')}"):
        plantloop.run(tank((old, new)))


def test_a_file_and_python_give_the_same_run_and_the_text_round_trips(tank, tmp_path):
    from plantloop.control import LQR

    path = tank(('"plant.outflow"', "plant.outflow"))
    control = tomllib.loads(TANK)["components"]["control"]
    built = plantloop.Scenario(
        step="1/100",
        stop=20,
        components={
            "plant": {"model": "Tank", "parameters": {"area": 2.0}},
            "demand": {"table": {"time": [0, 20], "flow": [0, 0.01]}},
            "control": LQR(**{key: value for key, value in control.items() if key != "use"}),
        },
        connect={"plant.outflow": "demand.flow"},
    )
    (tmp_path / "again.toml").write_text(built.to_toml())
    expected = plantloop.run(path).frame
    assert expected["plant.level"].iloc[-1] == pytest.approx(1.5, abs=0.01)
    assert plantloop.run(built).frame.equals(expected)
    assert plantloop.run(tmp_path / "again.toml").frame.equals(expected)


def gain(system):
    with plantloop.Simulation(system) as sim:
        return sim.get("control.K").item(), sim.get("plant.area"), sim.result().info.notes


def test_a_design_follows_the_overrides_unless_it_is_frozen(tank, tmp_path):
    base = plantloop.load(tank())
    frozen = base.override({"plant.area": 9}, freeze="control")
    assert gain(base.override({"plant.area": 9}))[0] != gain(base)[0]
    assert gain(frozen)[:2] == (gain(base)[0], 9)
    assert "is frozen" in gain(frozen)[2][0] and "as it runs here" in gain(base)[2][0]
    (tmp_path / "frozen.toml").write_text(frozen.to_toml())
    assert gain(plantloop.load(tmp_path / "frozen.toml")) == gain(frozen)


def test_set_reaches_keys_nested_keys_and_files(tank, tmp_path):
    (tmp_path / "other.csv").write_text("time,flow\n0,0.05\n20,0.05\n")
    values = {
        "demand.table": "other.csv",
        "control.track.level": 2,
        "stop": 5,
        "plant.tolerance": 1e-9,
    }
    result = plantloop.run(plantloop.load(tank()).override(values))
    assert result["demand.flow"].unique().tolist() == [0.05] and result["time"].iloc[-1] == 5
    assert result["plant.level"].iloc[-1] == pytest.approx(2, abs=0.05)


def test_a_models_own_parameter_wins_over_a_key_of_that_name():
    changed = scenario({"stair": model("Stair")}).override({"stair.period": 0.5})
    assert plantloop.run(changed)["stair.count"].iloc[-1] == 2


@pytest.fixture
def foreign(tmp_path):
    """A Lag whose variables have other names."""
    files = read_zip(fmu("Lag", 2))
    for old, new in (("u", "force"), ("y", "speed"), ("a", "drag")):
        description = files["modelDescription.xml"]
        files["modelDescription.xml"] = description.replace(
            f'name="{old}"'.encode(), f'name="{new}"'.encode()
        )
    write_zip(tmp_path / "other.fmu", files)
    return tmp_path / "other.fmu"


def closed_loop(**keys):
    components = {"plant": model("Lag", 3, {"a": 2}, keys), "c": Law(lambda t, y: 1 - y)}
    connect = {"c.y": "plant.y", "plant.u": "c.u"}
    return scenario(components, connect, metrics={"end": "final(plant.y)"})


def test_one_name_map_serves_the_original_and_the_swapped_model(foreign):
    system = closed_loop(names={"u": "force", "y": "speed", "a": "drag"})
    assert plantloop.run(system.override(swap={"plant": foreign})).frame.equals(
        plantloop.run(system).frame
    )


def test_a_mismatched_swap_lists_all_that_is_missing(foreign):
    with pytest.raises(InputError, match="4 faults") as refusal:
        plantloop.run(closed_loop().override(swap={"plant": foreign}))
    assert all(name in str(refusal.value) for name in ("plant.a", "plant.y", "plant.u", "Metric"))


@pytest.mark.parametrize(
    ("components", "connect", "message"),
    [
        ({"a": ("Arrays", {}), "b": ("Gain", {})}, {"b.u": "a.y"}, "has 3 elements .* has 1"),
        (
            {"a": ("Gain", {"y_unit": "kg"}), "b": ("Gain", {"u_unit": "m"})},
            {"b.u": "a.y"},
            "kg.*m.*convert_units",
        ),
        ({"a": ("Gain", {}), "b": ("Types", {})}, {"b.Int32_input": "a.y"}, "types differ"),
        ({"a": ("Gain", {}), "b": ("Gain", {})}, {"a.u": "b.u", "b.u": "a.u"}, "only to inputs"),
    ],
)
def test_a_connection_that_does_not_fit_is_refused(components, connect, message):
    components = {name: model(kind, **options) for name, (kind, options) in components.items()}
    with pytest.raises(InputError, match=message):
        plantloop.run(scenario(components, connect))


def test_an_input_as_a_source_gives_what_feeds_it():
    components = {"a": model("Gain"), "c": Law(lambda t, y: y), "ramp": table([0, 1], x=[0, 1])}
    connect = {"a.u": {"from": "ramp.x", "gain": 2}, "c.y": {"from": "a.u", "offset": 1}}
    result = plantloop.run(scenario(components, connect))
    np.testing.assert_allclose(result["c.u"], 2 * result["time"] + 1)


CONTROLLERS = """
from dataclasses import dataclass
import plantloop
from beside import OFFSET

class Plain(plantloop.Controller):
    inputs, outputs, level = (), ("u"), 1.0
    def step(self, t, y, state):
        return self.level + OFFSET, state

@dataclass(frozen=True)
class Frozen(Plain):
    level: float
"""


@pytest.fixture
def python_component(tmp_path):
    (tmp_path / "mine.py").write_text(CONTROLLERS)
    (tmp_path / "beside.py").write_text("OFFSET = 10")
    (tmp_path / "broken.py").write_text("x = 1\nx.y")
    return lambda **keys: plantloop.run(scenario({"c": keys}, folder=tmp_path))["c.u"].iloc[0]


@pytest.mark.parametrize("name", ["Plain", "Frozen"])
def test_parameters_are_arguments_or_attributes_of_a_controller(python_component, name):
    assert python_component(python=f"mine.py:{name}", parameters={"level": 2}) == 12


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"python": "mine.py:Plian"}, "Did you mean 'Plain'"),
        ({"python": "mien.py:Plain"}, "Did you mean 'mine.py'"),
        ({"python": "mine.py"}, "must name a file and a class"),
        ({"python": "mine.py:Plain", "parameters": {"levle": 1}}, "Did you mean 'level'"),
        ({"python": "broken.py:Any"}, r'(?s)AttributeError.*broken.py", line 2'),
    ],
)
def test_a_controller_that_cannot_be_loaded_is_refused(python_component, keys, message):
    with pytest.raises(InputError, match=message):
        python_component(**keys)
