"""The air handler and the room, and the example's two faults."""

import runpy

import numpy as np
import pytest

import plantloop
from plantloop.control.calibration import fit_surrogate
from support.paths import ROOT

EXAMPLE = ROOT / "examples" / "ahu"


def alone(model, stop, step, **parameters):
    plant = {"model": model, "parameters": parameters, "tolerance": 1e-8}
    record = ["*", "plant.T_coil"] if model == "AirHandler" else ["*"]
    scenario = plantloop.Scenario(step=step, stop=stop, components={"plant": plant}, record=record)
    return plantloop.run(scenario).frame.rename(columns=lambda name: name.removeprefix("plant."))


def test_the_air_handler_agrees_with_its_equations_solved_in_python():
    frame = alone("AirHandler", 900, 30)
    steady = {"air_flow": 0.8, "dp_filter": 64, "T_mixed": 28.4, "T_coil": 13.708}
    steady |= {"T_offcoil": 14.061, "T_supply": 14.945, "cooling": 23_927, "fan_power": 711.1}
    assert frame.iloc[-1][list(steady)].to_dict() == pytest.approx(steady, rel=1e-4)
    assert frame.T_coil[30] == pytest.approx(15.700, abs=1e-3)


def test_the_room_follows_its_closed_form():
    frame = alone("Zone", 86_400, 3600, damper=0.5, valve=0.2, solar=100, occupants=3)
    conductance = 200 + 1500 + 800
    steady = (200 * 10 + 1500 * 23 + 800 * 20 + 540 + 200 + 300) / conductance
    wanted = steady + (21 - steady) * np.exp(-conductance / 3e7 * frame.index)
    np.testing.assert_allclose(frame["T"], wanted, rtol=1e-6)


def test_each_sensor_finds_its_own_fault_alone(tmp_path):
    logs = runpy.run_path(EXAMPLE / "logs.py")
    healthy, changes = logs["ahu_log"](28, 1), {"log.table": logs["ahu_log"](28, 2, faulty=True)}
    for name, (target, inputs) in logs["SENSORS"].items():
        keys = {"iterations": 400, "members": 2, "folds": 3, "learning_rate": 0.01}
        time = 900 * healthy.index
        fit = fit_surrogate(healthy[inputs], healthy[target], time=time, name=target, **keys)
        fit.surrogate.save(tmp_path / f"{name}.safetensors")
        changes[f"{name}.weights"] = tmp_path / f"{name}.safetensors"
    frame = plantloop.run(plantloop.load(EXAMPLE / "monitor.toml").override(changes)).frame
    day = frame.index / 86_400
    for name, (first, last, _) in logs["FAULTS"].items():
        flags = frame[f"{name}.fault"]
        assert flags[(first <= day) & (day < last)].mean() > 0.9
        assert flags[(day < first) | (last + 0.5 < day)].mean() < 0.01
