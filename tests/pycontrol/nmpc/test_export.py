"""An exported NMPC, with its filter and warm start, closes the same loop under other masters."""

import shutil
import subprocess

import fmpy
import numpy as np
import pandas as pd
import pytest

import plantloop
from plantloop.control import NMPC
from plantloop.fmu.modelica import ModelicaSource, build
from support.paths import ROOT
from support.predictive import loop

STEP, STOP = 0.1, 5
SCRIPT = f"""
oms_newModel("m")
oms_addSystem("m.s", oms_system_wc)
oms_addSubModel("m.s.plant", "plant.fmu")
oms_addSubModel("m.s.control", "control.fmu")
oms_addConnection("m.s.plant.phi", "m.s.control.phi")
oms_addConnection("m.s.control.tau", "m.s.plant.tau")
oms_setFixedStepSize("m.s", {STEP})
oms_setStopTime("m", {STOP})
oms_setResultFile("m", "result.csv")
oms_instantiate("m")
oms_initialize("m")
oms_simulate("m")
oms_terminate("m")
"""


@pytest.fixture(scope="module")
def scenario():
    return loop("Pendulum", STEP, STOP, kind=NMPC, track={"phi": np.pi}, measure="phi")


@pytest.fixture(scope="module")
def original(scenario):
    rows = plantloop.run(scenario).frame[["plant.phi", "plant.tau"]].to_numpy()
    assert rows[-1, 0] == pytest.approx(np.pi, abs=0.02)
    return rows


@pytest.fixture(scope="module")
def folder(scenario, tmp_path_factory):
    folder = tmp_path_factory.mktemp("loop")
    plantloop.export(scenario, folder / "control.fmu", "control", fmi=2, platforms=())
    plant = build(ModelicaSource(ROOT / "models" / "Pendulum.mo"), fmi=2)
    shutil.copy(plant.fmu, folder / "plant.fmu")
    return folder


def test_in_fmpy_alone_also_after_a_rollback(folder, original):
    fmus, references = [], []
    for name in ("plant", "control"):
        description = fmpy.read_model_description(folder / f"{name}.fmu")
        fmu = fmpy.instantiate_fmu(
            fmpy.extract(folder / f"{name}.fmu", folder / name), description, "CoSimulation"
        )
        fmu.setupExperiment()
        fmu.enterInitializationMode()
        fmu.exitInitializationMode()
        fmus.append(fmu)
        references.append({v.name: [v.valueReference] for v in description.modelVariables})
    (plant, control), (of_plant, of_control), rows = fmus, references, []
    for k in range(len(original)):
        saved = control.getFMUstate()
        control.setReal(of_control["phi"], [1.0])
        control.doStep(k * STEP, STEP)
        control.setFMUstate(saved)
        control.freeFMUstate(saved)
        phi = plant.getReal(of_plant["phi"])
        control.setReal(of_control["phi"], phi)
        tau = control.getReal(of_control["tau"])
        plant.setReal(of_plant["tau"], tau)
        rows.append(phi + tau)
        for fmu in fmus:
            fmu.doStep(k * STEP, STEP)
    for fmu in fmus:
        fmu.freeInstance()
    np.testing.assert_allclose(rows, original, atol=2e-3)


@pytest.mark.skipif(not shutil.which("OMSimulator"), reason="OMSimulator is not on the PATH")
def test_in_omsimulator(folder, original):
    (folder / "loop.lua").write_text(SCRIPT)
    subprocess.run(["OMSimulator", "loop.lua"], cwd=folder, check=True, timeout=120)
    result = pd.read_csv(folder / "result.csv", skipinitialspace=True)
    rows = result.groupby((result["time"] / STEP).round()).last()
    np.testing.assert_allclose(rows[["m.s.plant.phi", "m.s.plant.tau"]], original, atol=2e-3)
