"""`use = "neuro"` as a user meets it, on plants that are no buildings."""

import fmpy
import numpy as np
import pytest

import plantloop
from plantloop.control import train
from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica import ModelicaSource, build
from support.loops import scenario
from support.plants import _without_model_exchange, write_model

CRANE = """
  parameter Real damping = 0.1;
  input Real push;
  input Real wind;
  output Real angle(start = 0, fixed = true);
  output Real speed(start = 0, fixed = true);
equation
  der(angle) = speed;
  der(speed) = push + wind - 9*sin(angle) - damping*speed;
"""


@pytest.fixture
def crane(tmp_path):
    def crane(model=None, gusts=1.0, step=0.02, **keys):
        plant = {"model": model or write_model(tmp_path, CRANE)}
        keys = {"design_on": "plant", "bounds": {"push": [-1, 1]}, "starts": 8, **keys}
        components = {
            "plant": plant,
            "twin": plant,
            "wind": {"use": "random_steps", "hold": 0.3, "low": -gusts, "high": gusts},
            "control": {"use": "neuro", "epochs": 30, **keys},
        }
        wires = {"plant.wind": "wind.output", "twin.wind": "wind.output"}
        metrics = {"sway": "max(abs(plant.angle)) / max(abs(twin.angle))"}
        return scenario(components, wires, step=step, stop=12, metrics=metrics, folder=tmp_path)

    return crane


def learned(loop):
    return train(loop)["control"].learned


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"step": 0.002},
        {"modes": 1},
        {"modes": 1, "measure": "angle", "feedforward": False},
        {"method": "whole-run"},
        {"gusts": 5.0, "bounds": {"push": [-4, 6]}},
    ],
    ids=str,
)
def test_it_calms_a_swinging_load_as_training_said_and_in_other_winds(crane, keys):
    loop = crane(**keys)
    promised = learned(loop).figures["peak of angle / uncontrolled, training"]
    assert plantloop.run(loop).metrics["sway"] == pytest.approx(promised, rel=1e-3)
    assert plantloop.run(loop.replace(seed=1)).metrics["sway"] < 0.7


def test_it_learns_on_a_black_box(crane, tmp_path):
    fmu = build(ModelicaSource(write_model(tmp_path, CRANE)), fmi=2).fmu
    loop = crane(_without_model_exchange(fmu, tmp_path / "box.fmu"), modes=1)
    figures = learned(loop).figures
    assert figures["plant"].startswith("measured")
    assert float(figures["modes"].split()[0]) == pytest.approx(3 / (2 * np.pi), rel=0.02)
    assert plantloop.run(loop.replace(seed=1)).metrics["sway"] < 0.7


def test_it_holds_a_tank_away_from_the_middle_of_its_bounds(tmp_path):
    keys = {"bounds": {"inflow": [0, 0.5]}, "track": {"level": 1}, "starts": 8}
    components = {
        "plant": {"model": "Tank"},
        "draw": {"use": "random_steps", "hold": 5, "low": 0, "high": 0.05},
        "control": {"use": "neuro", "design_on": "plant", **keys},
    }
    loop = scenario(components, {"plant.outflow": "draw.output"}, stop=100, folder=tmp_path)
    train(loop)
    assert np.abs(plantloop.run(loop.replace(seed=1))["plant.level"] - 1).max() < 0.06


def test_the_seed_decides_the_weights(crane):
    first, again, other = (
        train(crane().replace(seed=seed), force=True)["control"].learned.arrays
        for seed in (0, 0, 1)
    )
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not all(np.array_equal(first[name], other[name]) for name in first)


def test_a_search_finds_the_sensor_that_damps(crane):
    loop = crane(search=[["angle"], ["speed"]], feedforward=False)
    assert learned(loop).details["best"] == 2
    assert "control.speed" in plantloop.run(loop).frame


def test_a_plant_at_rest_is_left_alone(crane):
    train(crane())
    assert not plantloop.run(crane(gusts=0.0))["control.push"].any()


def test_the_exported_network_and_filter_answer_as_in_the_loop(crane, tmp_path):
    loop = crane(modes=1, measure="angle")
    train(loop)
    rows = plantloop.run(loop).frame
    plantloop.export(loop, tmp_path / "c.fmu", "control", fmi=2, platforms=[])
    description = fmpy.read_model_description(tmp_path / "c.fmu")
    place = {variable.name: variable.valueReference for variable in description.modelVariables}
    fmu = fmpy.instantiate_fmu(fmpy.extract(tmp_path / "c.fmu", tmp_path / "c"), description)
    fmu.setupExperiment()
    fmu.enterInitializationMode()
    fmu.exitInitializationMode()
    answers = []
    for time, row in rows.iterrows():
        fmu.setReal([place["angle"], place["wind"]], [row["plant.angle"], row["wind.output"]])
        answers += fmu.getReal([place["push"]])
        fmu.doStep(time, 0.02)
    fmu.freeInstance()
    assert answers == pytest.approx(rows["control.push"].tolist(), abs=1e-12)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"modes": 2}, "has 1 mode, not 2"),
        ({"mode_weights": [1, 1]}, "'mode_weights'.* has 1 mode"),
        ({"bounds": {}}, "bounds of push, which must be finite"),
        ({"measure": "angel"}, "'measure'.*angle"),
        ({"search": [["angle"]], "measure": "speed"}, "only one of them"),
        ({"aim": {"push": 0.5}}, "'push' is not judged"),
        ({"gusts": 0.0}, "excitation is zero"),
        ({"window": 0.001}, "1 periods"),
        ({"validate_on": "synthetic"}, "the one table .* there is none"),
        ({"rate": 1e4, "R": 0.01}, "None of the 8 starts succeeded: .* No weights were written"),
    ],
    ids=str,
)
def test_bad_input_is_named_and_leaves_no_weights(crane, tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        train(crane(**keys))
    assert not list(tmp_path.glob("*.safetensors*"))


def test_an_unstable_or_unexcited_plant_is_refused(crane):
    with pytest.raises(InputError, match="plant is unstable"):
        train(crane().override({"plant.damping": -0.1}))
    with pytest.raises(InputError, match="Nothing excites plant"):
        train(crane(actuate="push").replace(connect={}))
