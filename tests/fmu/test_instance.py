import math
import shutil

import fmpy
import numpy as np
import pytest

from plantloop.fmu.errors import InputError
from plantloop.fmu.instance import FmiError
from plantloop.fmu.log import DISCARD, ERROR, WARNING
from plantloop.fmu.opened import open_fmu
from support.fmus import fmu
from support.fmus.driving import Driven

both = pytest.mark.parametrize("fmi", [2, 3])


@both
def test_a_step_matches_the_closed_form(fmi):
    with Driven(fmu("Lag", fmi)).start(u=3, a=2) as plant:
        plant.step(0.0, 0.7)
        assert plant["y"] == pytest.approx(1.5 * (1 - math.exp(-1.4)), rel=1e-14)


@both
def test_every_type_keeps_its_extreme_values(fmi):
    values = {"Float64": 1e-308, "Int32": -(2**31), "Boolean": True, "Enumeration": 3}
    values["String"] = "größe %s"
    if fmi == 3:
        values |= {"Float32": 0.5, "Binary": b"\0\xff\0"}
        values |= {f"Int{bits}": -(2 ** (bits - 1)) + 1 for bits in (8, 16, 64)}
        values |= {f"UInt{bits}": 2**bits - 1 for bits in (8, 16, 32, 64)}
    inputs = {f"{kind}_input": value for kind, value in values.items()}
    with Driven(fmu("Types", fmi)).start(**inputs) as plant:
        assert {kind: plant[f"{kind}_output"] for kind in values} == values


@both
@pytest.mark.parametrize(
    ("name", "values"),
    [("Int32", np.array([1.5])), ("Int32", [2**31]), ("Enumeration", [2**63]), ("Float64", [1, 2])],
)
def test_values_that_the_type_would_change_are_refused(fmi, name, values):
    with Driven(fmu("Types", fmi)).start() as plant, pytest.raises(InputError, match=name):
        plant[f"{name}_input"] = values


def test_sizes_and_starts_are_configured_also_after_a_reset():
    with Driven(open_fmu(fmu("Arrays")).resized({"n": 2})) as plant:
        for _ in range(2):
            plant.start(u_alias=[1, 10], x=[1, 2], C=np.array([[1.0, 3.0], [2.0, 4.0]]).T)
            assert (plant["y_alias"], plant["z"]) == ([2, 20], [5, 11])
            plant.reset()


@both
def test_reset_needs_no_reset_function_and_works_after_an_error(fmi):
    with Driven(fmu("Faulty", fmi, omit=("fmi2Reset", "fmi3Reset"))) as plant:
        assert (plant.address("Reset"), bool(plant.address("DoStep"))) == (0, True)
        with pytest.raises(FmiError, match="Reset is missing"):
            plant.call("Reset")
        with pytest.raises(FmiError):
            plant.start(fault=6, x=5).step(0.0, 1.0)
        plant.reset()
        plant.start().step(0.0, 1.0)
        assert plant["y"] == 0


@both
def test_a_saved_state_is_restored_repeatedly_and_after_an_error(fmi):
    with Driven(fmu("Faulty", fmi, fault="error")).start(x=1) as plant:
        state = plant.save()
        plant.step(0.0, 0.25)
        assert plant.save(into=state) is state
        for _ in range(2):
            with pytest.raises(FmiError):
                plant.step(0.25, 1.0)
            plant.restore(state)
            assert plant["y"] == pytest.approx(math.exp(-0.25))
        plant.reset()
        plant.release(state)
        with pytest.raises(FmiError, match="gone"):
            plant.restore(state)


@both
def test_an_error_carries_the_message_of_that_instance_alone(fmi):
    path = fmu("Faulty", fmi, fault="error")
    with Driven(path).start() as first, Driven(path).start() as second:
        fmpy.fmi2.addLoggerProxy(fmpy.byref(fmpy.fmi2.fmi2CallbackFunctions(PRINTER)))
        with pytest.raises(FmiError) as caught:
            first.step(0.0, 1.0)
        assert str(caught.value) == f"fmi{fmi}DoStep returned Error: the valve is stuck at 40%"
        assert list(first.messages) == [(ERROR, "the valve is stuck at 40%")]
        assert not second.messages


# What a user of FMPy in the same process gives to its one global logging proxy.
PRINTER = fmpy.fmi2.fmi2CallbackLoggerTYPE(fmpy.fmi1.printLogMessage)


@both
def test_warnings_are_kept_within_bounds(fmi):
    with Driven(fmu("Faulty", fmi, fault="warning", at=0)).start() as plant:
        for k in range(300):
            plant.step(k / 100, 0.01)
        assert list(plant.messages) == [(WARNING, "the oil is running low")] * 100


def calls_on_closing(plant, calls):
    calls.clear()
    plant.close()
    plant.close()
    return [name[4:].lower() for name in calls if name]


@both
@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (None, ["terminate", "freefmustate", "freeinstance"]),
        (DISCARD, ["terminate", "freefmustate", "freeinstance"]),
        (ERROR, ["freefmustate", "freeinstance"]),
    ],
)
def test_closing_makes_the_calls_that_the_standard_allows(fmi, status, expected):
    calls = []
    plant = Driven(fmu("Lag", fmi), watch=calls.append).start()
    assert calls[:2] == ["loading the library", None]
    plant.save()
    if status:
        assert plant.failure("DoStep", status).startswith(f"fmi{fmi}DoStep returned")
    assert calls_on_closing(plant, calls) == expected
    with pytest.raises(FmiError, match="closed"):
        plant.step(0.0, 1.0)


def test_an_instance_that_never_started_is_not_terminated():
    calls = []
    assert calls_on_closing(Driven(fmu("Lag"), watch=calls.append), calls) == ["freeinstance"]


@both
def test_after_fatal_no_instance_is_called_and_new_ones_work(fmi):
    path, calls = fmu("Faulty", fmi, fault="fatal"), []
    with Driven(path).start() as first:
        second = Driven(path, watch=calls.append).start()
        second.save()
        with pytest.raises(FmiError, match="Fatal: the memory is corrupt"):
            first.step(0.0, 1.0)
        with pytest.raises(FmiError, match="has reported Fatal"):
            second.step(0.0, 0.1)
        assert calls_on_closing(second, calls) == []
        first.reset()
        assert first.start(x=2)["y"] == 2


@both
def test_failures_to_instantiate_and_to_terminate_are_reported(fmi):
    with pytest.raises(FmiError, match=r"Instantiate\w* failed: the valve"):
        Driven(fmu("Faulty", fmi, fault="error", during="instantiation"))
    plant = Driven(fmu("Faulty", fmi, fault="error", during="terminate")).start()
    with pytest.raises(FmiError, match="Terminate returned Error"):
        plant.close()
    assert not plant.handle


@both
def test_resources_are_found_under_an_awkward_path(fmi, tmp_path, monkeypatch):
    folder = tmp_path / "a b%20é#"
    shutil.unpack_archive(fmu("Files", fmi), folder, "zip")
    monkeypatch.chdir(tmp_path)
    with Driven(folder.relative_to(tmp_path)).start() as plant:
        assert plant["y"] == 2.5
    assert (tmp_path / "written.txt").exists()


@both
def test_settling_remembers_a_change_from_an_earlier_round(fmi):
    with Driven(fmu("Ball", fmi), "me").start(h=-0.1, v=-2) as ball:
        assert ball.settle() == (False, None, True)
        assert ball["v"] == 1.4


@both
def test_settling_reports_time_events_termination_and_chatter(fmi):
    def second_event(**parameters):
        with Driven(fmu("Stair", fmi), "me").start(**parameters) as stair:
            assert stair.settle() == (False, 0.25, False)
            stair.call("EnterContinuousTimeMode")
            stair.call("SetTime", 0.25)
            stair.call("EnterEventMode")
            return stair.settle()

    assert second_event(last=1).terminate
    with pytest.raises(FmiError, match="chatters"):
        second_event(chatter=True)


def test_event_mode_returns_early_at_the_bounce():
    with Driven(fmu("Ball"), event_mode=True).start() as ball:
        ball.settle()
        ball.call("EnterStepMode")
        step = ball.step(0.0, 1.0)
        assert step.event and step.early
        assert step.reached == pytest.approx(math.sqrt(2 / 9.81), rel=1e-12)


def test_clocks_tick_and_are_polled():
    with Driven(fmu("Clocked"), event_mode=True).start() as plant:
        plant["periodic"], plant["u"] = True, 4
        assert (plant["sample"], plant["alarm"]) == (4, False)
        plant.settle()
        interval, qualifier = np.zeros(1), np.zeros(1, np.intc)
        countdown = np.array([plant.fmu.description.variables["countdown"].reference], np.uintc)
        plant.call("GetIntervalDecimal", countdown, 1, interval, qualifier)
        assert (interval[0], qualifier[0], plant["held"]) == (0.025, 2, 4)
        with pytest.raises(FmiError, match="clock does not tick"):
            plant["sample"]


@both
@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda plant: (plant.__setitem__("u", 1), plant["y"]), "no step between"),
        (lambda plant: plant.__setitem__("b", 1), "b cannot be set"),
        (lambda plant: plant.step(0.5, 0.1), "begins at"),
        (lambda plant: plant.step(0.0, 11.0), "stop time"),
        (lambda plant: (plant.step(0.0, 0.1), plant.step(0.1, 0.2)), "step changes"),
        (lambda plant: plant.call("SetTime", 1.0), "forbidden in Step Mode"),
    ],
)
def test_the_test_fmus_are_strict(fmi, misuse, words):
    with Driven(fmu("Lag", fmi, variable_step=False)).start() as plant:
        with pytest.raises(FmiError, match=words):
            misuse(plant)
        with pytest.raises(FmiError, match="forbidden in the error state"):
            plant.call("Terminate")


@pytest.mark.parametrize("h", [0.1, 2.0])
def test_the_lag_follows_input_derivatives(h):
    with Driven(fmu("Lag", 2, interpolates_inputs=True)).start() as plant:
        u = np.array([plant.fmu.description.variables["u"].reference] * 2, np.uintc)
        plant.call("SetRealInputDerivatives", u, 2, np.array([1, 2], np.intc), np.array([2.0, 2.0]))
        plant.step(0.0, h)
        assert plant["y"] == pytest.approx(h**2, rel=1e-13)  # x = t² solves x' = −x + 2t + t²
