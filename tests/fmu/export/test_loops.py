"""An exported controller with state closes the same loop under other masters."""

import shutil
import subprocess

import fmpy
import numpy as np
import pandas as pd
import pytest

import plantloop
from plantloop.blocks.compile import trace
from plantloop.blocks.export import export_block
from plantloop.control import LQG
from plantloop.fmu.modelica import ModelicaSource, build
from support.plants import load, write_model
from support.regulators import LINEAR, designed

STEP, PERIOD, STOP = 0.05, 0.1, 6
KEYS = {
    "actuate": "force",
    "measure": "position",
    "track": {"position": 2},
    "integral": True,
    "bounds": {"force": [-4.5, 4.5]},
}
SCRIPT = f"""
oms_newModel("m")
oms_addSystem("m.s", oms_system_wc)
oms_addSubModel("m.s.plant", "plant.fmu")
oms_addSubModel("m.s.control", "control.fmu")
oms_addConnection("m.s.plant.position", "m.s.control.position")
oms_addConnection("m.s.control.force", "m.s.plant.force")
oms_setFixedStepSize("m.s", {STEP})
oms_setStopTime("m", {STOP})
oms_setResultFile("m", "result.csv")
oms_instantiate("m")
oms_initialize("m")
oms_simulate("m")
oms_terminate("m")
"""


@pytest.fixture(scope="module", params=[2, 3])
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("loop")
    with load(folder, LINEAR) as plant:
        traced = trace(designed(LQG, plant, PERIOD, **KEYS).component, PERIOD)
    path = folder / "control.fmu"
    export_block(traced, path, name="control", period=PERIOD, fmi=request.param, platforms=())
    shutil.copy(build(ModelicaSource(write_model(folder, LINEAR)), fmi=2).fmu, folder / "plant.fmu")
    return folder


def run(folder, control, connect=None):
    components = {"plant": {"model": folder / "plant.fmu"}, "control": control}
    scenario = plantloop.Scenario(
        step=STEP, stop=STOP, components=components, connect=connect or {}
    )
    return plantloop.run(scenario).frame[["plant.position", "plant.force"]].to_numpy()


@pytest.fixture(scope="module")
def original(folder):
    rows = run(folder, LQG(design_on="plant", period=PERIOD, **KEYS))
    assert rows[:, 1].max() == 4.5
    return rows


def test_in_fmpy_alone(folder, original):
    fmus, references = {}, {}
    for name in ("plant", "control"):
        description = fmpy.read_model_description(folder / f"{name}.fmu")
        unzipped = fmpy.extract(folder / f"{name}.fmu", folder / name)
        fmus[name] = fmu = fmpy.instantiate_fmu(unzipped, description, "CoSimulation")
        references[name] = {v.name: [v.valueReference] for v in description.modelVariables}
        if description.fmiVersion == "2.0":
            fmu.setupExperiment(stopTime=2 * STOP)
        fmu.enterInitializationMode()
        fmu.exitInitializationMode()
    plant, control = fmus.values()
    real = "Real" if description.fmiVersion == "2.0" else "Float64"
    rows = []
    for k in range(len(original)):
        position = plant.getReal(references["plant"]["position"])
        getattr(control, f"set{real}")(references["control"]["position"], position)
        force = getattr(control, f"get{real}")(references["control"]["force"])
        plant.setReal(references["plant"]["force"], force)
        rows.append(position + force)
        for fmu in fmus.values():
            fmu.doStep(k * STEP, STEP)
    for fmu in fmus.values():
        fmu.freeInstance()
    np.testing.assert_allclose(rows, original, atol=1e-6)


def test_back_in_plantloop(folder, original):
    connect = {"control.position": "plant.position", "plant.force": "control.force"}
    rows = run(folder, {"model": folder / "control.fmu"}, connect)
    np.testing.assert_allclose(rows, original, atol=1e-12)


@pytest.mark.skipif(not shutil.which("OMSimulator"), reason="OMSimulator is not on the PATH")
@pytest.mark.parametrize("folder", [2], indirect=True)  # it reads only FMI 2
def test_in_omsimulator(folder, original):
    (folder / "loop.lua").write_text(SCRIPT)
    subprocess.run(["OMSimulator", "loop.lua"], cwd=folder, check=True, timeout=120)
    result = pd.read_csv(folder / "result.csv", skipinitialspace=True)
    rows = result.groupby((result["time"] / STEP).round()).last()
    np.testing.assert_allclose(rows[["m.s.plant.position", "m.s.plant.force"]], original, atol=1e-4)
