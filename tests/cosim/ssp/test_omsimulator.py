"""Packages go both ways between plantloop and OMSimulator."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import plantloop
from plantloop.ssp import write_ssp
from support.fmus import fmu
from support.ssp import closed_loop

pytestmark = pytest.mark.skipif(
    not shutil.which("OMSimulator"), reason="OMSimulator is not on the PATH"
)


def omsimulator(folder, *arguments):
    done = subprocess.run(
        ["OMSimulator", *arguments], cwd=folder, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr


def run_there(package):
    """Return the last row at each time, which has the inputs that hold from then on."""
    omsimulator(package.parent, package.name, "--resultFile=result.csv", "--stripRoot=true")
    frame = pd.read_csv(package.with_name("result.csv"), skipinitialspace=True)
    frame.columns = [name.removeprefix("ModelExchange.") for name in frame]
    return frame.groupby(frame["time"].round(9)).last()


def assert_agree(ours, theirs, names, tolerance):
    for name in names:
        assert np.ptp(ours[name]) > 0.1
        found = theirs.loc[np.round(ours.index, 9), name]
        np.testing.assert_allclose(found, ours[name], 0, tolerance, err_msg=name)


@pytest.mark.parametrize(("interface", "tolerance"), [("cs", 1e-8), ("me", 1e-5)])
def test_our_closed_loop_runs_there(tmp_path, interface, tolerance):
    scenario = closed_loop(tmp_path).override(
        {"plant.interface": interface, "wind.interpolate": "hold"}
    )
    write_ssp(scenario, tmp_path / "loop.ssp", platforms=())
    names = ["plant.x[1]", "plant.x[2]", "control.force", "wind.load"]
    # With a subsystem, OMSimulator writes its first row before the inputs have passed through it.
    ours = plantloop.run(scenario).frame.iloc[int(interface == "me") :]
    assert_agree(ours, run_there(tmp_path / "loop.ssp"), names, tolerance)


@pytest.mark.parametrize(("first", "second"), [("cs", "cs"), ("cs", "me"), ("me", "me")])
def test_a_conversion_of_units_runs_there(tmp_path, first, second):
    motor = {"model": fmu("Lag", 2, strict=False, y_unit="rpm"), "parameters": {"u": 60}}
    load = {"model": fmu("Lag", 2, strict=False, u_unit="rad/s"), "interface": second}
    motor["interface"] = first
    scenario = plantloop.Scenario(
        step=0.1,
        stop=2,
        components={"motor": motor, "load": load},
        connect={"load.u": "motor.y"},
        coupling={"method": "jacobi"},
    )
    assert write_ssp(scenario, tmp_path / "units.ssp") == []
    ours = plantloop.run(scenario).frame.iloc[[0, -1]]  # its solver chooses the times between
    assert_agree(ours, run_there(tmp_path / "units.ssp"), ["motor.y", "load.y"], 1e-3)


def test_our_model_exchange_runs_there(tmp_path):
    lag = {"model": fmu("Lag", 2, strict=False), "interface": "me", "tolerance": 1e-9}
    components = {"a": {**lag, "parameters": {"u": 2}}, "b": lag}
    scenario = plantloop.Scenario(step=0.1, stop=2, components=components, connect={"b.u": "a.y"})
    write_ssp(scenario, tmp_path / "me.ssp")
    theirs = run_there(tmp_path / "me.ssp")
    assert theirs["b.y"].iloc[-1] == pytest.approx(2 - 6 * np.exp(-2), abs=1e-6)


def test_its_nested_system_runs_here(tmp_path):
    shutil.copy(fmu("Lag", 2, strict=False), tmp_path / "Lag.fmu")
    (tmp_path / "load.csv").write_text("time,u\n0,0\n1,3\n2,-1\n")
    (tmp_path / "make.lua").write_text(
        """
        oms_newModel("m")
        oms_addSystem("m.root", oms_system_wc)
        oms_addSubModel("m.root.load", "load.csv")
        oms_addSubModel("m.root.a", "Lag.fmu")
        oms_addSubModel("m.root.b", "Lag.fmu")
        oms_addSystem("m.root.sub", oms_system_sc)
        oms_addSubModel("m.root.sub.c", "Lag.fmu")
        oms_addConnector("m.root.sub.y", oms_causality_output, oms_signal_type_real)
        oms_addConnection("m.root.sub.c.y", "m.root.sub.y")
        oms_addSubModel("m.root.d", "Lag.fmu")
        oms_addConnection("m.root.sub.y", "m.root.d.u")
        oms_addConnection("m.root.load.u", "m.root.a.u")
        oms_addConnection("m.root.a.y", "m.root.b.u")
        oms_setReal("m.root.b.a", 3)
        oms_setReal("m.root.sub.c.u", 2)
        oms_setTolerance("m.root.sub", 1e-8, 1e-8)
        oms_setFixedStepSize("m.root", 0.05)
        oms_setStopTime("m", 2)
        oms_export("m", "theirs.ssp")
        """
    )
    omsimulator(tmp_path, "make.lua")
    ours, theirs = plantloop.run(tmp_path / "theirs.ssp").frame, run_there(tmp_path / "theirs.ssp")
    assert_agree(ours, theirs, ["a.y", "b.y"], 1e-9)
    assert_agree(ours, theirs, ["sub.c.y", "d.y"], 1e-4)
