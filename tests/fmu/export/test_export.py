"""Exported controllers, driven by FMPy alone."""

import contextlib
import ctypes
import re
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path

import casadi
import fmpy
import numpy as np
import pytest
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu

from plantloop.blocks.block import Block
from plantloop.blocks.compile import trace
from plantloop.blocks.export import export_block
from plantloop.fmu.compiler import compile_library
from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError
from plantloop.signals import Signal

PERIOD = 0.1


class Summer(Block):
    inputs = (Signal("e", unit=Unit("degC"), start=1.0),)
    outputs = ("u", "clock")

    def init(self):
        return [10.0]

    def weights(self):
        return {"gain": 2.0, "M": [[0, 1], [0, np.inf]]}

    def step(self, t, y, state, weights):
        return [weights["gain"] * y + state, t], state + weights["M"][0, 1] * y


@dataclass
class Custom(Block):
    inputs: tuple
    outputs: tuple
    law: object
    values: dict
    most_repeats = 50

    def init(self):
        return [1.0]

    def weights(self):
        return self.values

    def step(self, t, y, state, weights):
        return self.law(y, state, weights)


def export(block, folder, fmi, name="control", platforms=()):
    path = folder / "my contrôleur.fmu"
    export_block(trace(block, PERIOD), path, name=name, period=PERIOD, fmi=fmi, platforms=platforms)
    assert validate_fmu(str(path)) == []
    return path


@pytest.fixture(scope="module", params=[2, 3])
def fmi(request):
    return request.param


@pytest.fixture(scope="module")
def summer(fmi, tmp_path_factory):
    return export(Summer(), tmp_path_factory.mktemp("summer"), fmi)


class Driver:
    def __init__(self, path, folder, start=0.0):
        self.description = fmpy.read_model_description(path)
        self.fmu = fmpy.instantiate_fmu(fmpy.extract(path, folder / "unzipped"), self.description)
        self.variables = {v.name: v for v in self.description.modelVariables}
        self.begin(start)

    def begin(self, start):
        self.time = start
        if self.description.fmiVersion == "2.0":
            self.fmu.setupExperiment(startTime=start)
            self.fmu.enterInitializationMode()
        else:
            self.fmu.enterInitializationMode(startTime=start)
        self.fmu.exitInitializationMode()

    def __getitem__(self, name):
        variable = self.variables[name]
        return getattr(self.fmu, f"get{variable.type}")([variable.valueReference])[0]

    def __setitem__(self, name, value):
        variable = self.variables[name]
        getattr(self.fmu, f"set{variable.type}")([variable.valueReference], [value])

    def step(self, size):
        self.fmu.doStep(self.time, size)
        self.time += size

    def close(self):
        self.fmu.freeInstance()


@pytest.fixture
def driver(summer, tmp_path):
    with contextlib.closing(Driver(summer, tmp_path)) as opened:
        yield opened


def test_the_description(driver):
    description, variables = driver.description, driver.variables
    assert description.generationTool == "plantloop controller"
    assert float(description.defaultExperiment.stepSize) == PERIOD
    assert list(variables)[:5] == ["e", "u", "clock", "gain", "M[1,1]"]
    assert [variables["e"] in each.dependencies for each in description.outputs] == [True, False]
    (unit,) = description.unitDefinitions
    assert (unit.name, unit.baseUnit.K, unit.baseUnit.offset) == ("degC", 1, 273.15)
    assert (driver["e"], driver["M[1,2]"], driver["M[2,2]"]) == (1, 1, 1e300)


def test_reading_at_an_instant_answers_and_commits_nothing(driver):
    assert driver["u"] == 12
    driver["e"] = 5
    assert [driver["u"], driver["u"]] == [20, 20]
    driver["e"] = 3
    driver.step(PERIOD)
    driver["e"] = 0
    assert driver["u"] == 13


def test_it_holds_between_samples(driver):
    driver.step(0.04)
    driver["e"], driver["gain"] = 7, 3
    assert driver["u"] == 12
    driver.step(0.04)
    assert driver["u"] == 12
    driver.step(0.04)
    assert (driver["u"], driver["clock"]) == (32, 0.1)


def test_a_long_step_takes_every_sample_although_nobody_reads(driver):
    driver.step(0.3)
    driver.step(0.25)
    assert (driver["u"], driver["clock"]) == (17, 0.5)


def test_a_master_that_adds_up_its_steps_does_not_drift(driver):
    for _ in range(30_000):
        driver.step(PERIOD / 3)
    assert (driver["u"], driver["clock"]) == (10_012, 1000)


def test_reset_and_a_late_start(driver):
    driver["gain"] = 9
    driver.step(1)
    driver.fmu.reset()
    driver.begin(5.03)
    driver.step(PERIOD)
    assert (driver["u"], driver["clock"]) == (13, pytest.approx(5.13))


def test_a_state_is_saved_and_serialised(driver, fmi):
    def call(verb, *arguments):
        return getattr(driver.fmu, verb + ("FMUstate" if fmi == 2 else "FMUState"))(*arguments)

    driver.step(0.15)
    saved = call("get")
    data = call("serialize", saved)
    call("free", saved)
    driver["gain"] = 100
    driver.step(1)
    restored = call("deSerialize" if fmi == 2 else "deserialize", data)
    call("set", restored)
    call("free", restored)
    driver.time = 0.15
    assert driver["u"] == 13
    driver.step(0.05)
    assert driver["u"] == 14
    with pytest.raises(FMICallException):
        call("deSerialize" if fmi == 2 else "deserialize", b"x" + data[1:])


def test_wrong_calls_are_errors(driver):
    with pytest.raises(FMICallException):
        driver["u"] = 1
    with pytest.raises(FMICallException):
        driver.fmu.getBoolean([0])
    with pytest.raises(FMICallException):
        driver.fmu.getBoolean([999])
    with pytest.raises(FMICallException):
        driver.fmu.doStep(3.0, 0.1)


def test_the_sources_build_by_themselves_and_export_every_function(summer, fmi, tmp_path):
    folder = tmp_path / "unzipped"
    fmpy.extract(summer, folder)
    (configuration,) = fmpy.read_model_description(summer).buildConfigurations
    sources = [folder / "sources" / name for name in configuration.sourceFileSets[0].sourceFiles]
    compile_library(sources, tmp_path / "built.so")
    library = ctypes.CDLL(str(tmp_path / "built.so"))
    header = (Path(fmpy.__file__).parent / "c-code" / f"fmi{fmi}Functions.h").read_text()
    if fmi == 2:
        header = re.sub(
            r"(?s)fmi2EnterEventModeTYPE.*fmi2GetNominalsOfContinuousStates;", "", header
        )
    functions = re.findall(r"TYPE +(fmi\w+);", header)
    assert len(functions) > 30
    assert [name for name in functions if not hasattr(library, name)] == []


def test_repeats_and_their_failure(fmi, tmp_path):
    def newton(y, x, w):
        root = (x + y / x) / 2
        return root, root, casadi.fabs(root - x) > 1e-14

    path = export(Custom(("square",), ("root",), newton, {}), tmp_path, fmi)
    with contextlib.closing(Driver(path, tmp_path)) as driver:
        driver["square"] = 2
        assert driver["root"] == pytest.approx(2**0.5, abs=1e-15)
        for impossible in (-2, np.nan):
            driver["square"] = impossible
            with pytest.raises(FMICallException):
                driver.step(PERIOD)


def test_awkward_names_stay_text_and_distinct(fmi, tmp_path):
    nasty = '*/ <b>"&\\\n%s'
    block = Custom(
        ("x[1]", "x[2]", Signal("on", "boolean"), "time"),
        ("x[1]", "x[2]", Signal(nasty, "integer", description="\x00" + nasty)),
        lambda y, x, w: ([y[:2] * w["x"], 3 * y[2]], x),
        {"x": 2.0},
    )
    path = export(block, tmp_path, fmi, name="1" + nasty)
    with contextlib.closing(Driver(path, tmp_path)) as driver:
        shown = nasty.replace("\n", " ")
        assert list(driver.variables) == [
            *("x[1]", "x[2]", "on", "time"),
            *("x_output[1]", "x_output[2]", shown),
            *("x_weight", "time_now"),
        ]
        driver["x[2]"], driver["on"] = 4, True
        assert (driver["x_output[2]"], driver[shown]) == (8, 3)


def test_a_large_weight_is_one_array_in_fmi_3(tmp_path):
    W = np.random.default_rng(0).normal(size=(60, 50))
    block = Custom(("a",), ("b",), lambda y, x, w: (w["W"][2, :] @ np.arange(50) * y, x), {"W": W})
    path = export(block, tmp_path, 3)
    with contextlib.closing(Driver(path, tmp_path)) as driver:
        driver["a"] = 1
        assert driver["b"] == pytest.approx(W[2] @ np.arange(50))
        driver.fmu.setFloat64([driver.variables["W"].valueReference], (2 * W).ravel())
        assert driver["b"] == pytest.approx(2 * W[2] @ np.arange(50))


def test_binaries_for_other_systems(fmi, tmp_path):
    path = export(Summer(), tmp_path, fmi, platforms=None)
    with zipfile.ZipFile(path) as archive:
        binaries = {n.split("/")[1]: archive.read(n) for n in archive.namelist() if "binar" in n}
    windows, linux = ("win64", "linux64") if fmi == 2 else ("x86_64-windows", "x86_64-linux")
    assert (binaries[windows][:2], binaries[linux][:4]) == (b"MZ", b"\x7fELF")
    assert all(f"fmi{fmi}DoStep".encode() in binary for binary in binaries.values())
    if fmi == 2:
        fat = binaries["darwin64"]
        entries = [struct.unpack_from(">5I", fat, 8 + 20 * i) for i in range(2)]
        slices = [fat[offset : offset + size] for _, _, offset, size, _ in entries]
    else:
        slices = [binaries["x86_64-darwin"], binaries["aarch64-darwin"]]
    heads = {struct.unpack_from("<II", each) for each in slices}
    assert heads == {(0xFEEDFACF, 0x1000007), (0xFEEDFACF, 0x100000C)}


def test_a_failed_export_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="Choose 2 or 3"):
        export(Summer(), tmp_path, 1)
    with pytest.raises(InputError, match="x86_64-windows"):
        export(Summer(), tmp_path, 3, platforms=["x86_64-window"])
    with pytest.raises(InputError, match=r"one folder, linux64, .* as FMI 3"):
        export(Summer(), tmp_path, 2, platforms=["x86_64-linux", "aarch64-linux"])
    assert list(tmp_path.iterdir()) == []
