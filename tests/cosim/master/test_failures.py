"""A failure names its component, call and time, and the rows up to there are kept."""

import math
import time

import pandas
import pytest

import plantloop
from support.loops import Law, model, scenario


def failure_of(components, connect=None, **options):
    with pytest.raises(plantloop.RunFailed) as caught:
        plantloop.run(scenario(components, connect), **options)
    return caught.value


@pytest.mark.parametrize("fmi", [2, 3])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("nan", "plant failed at t = 0.6: plant.y is NaN"),
        ("error", "DoStep returned Error: the valve is stuck at 40%"),
        ("fatal", "DoStep returned Fatal: the memory is corrupt"),
        ("discard", "DoStep returned Discard: the solver did not converge"),
        ("crash", "crashed (SIGSEGV: Segmentation fault) while plant was in fmi{}DoStep, between"),
        ("exit", "exit(3) while plant was in fmi{}DoStep, between t = 0.5 and 0.6"),
    ],
)
def test_a_fault_in_a_step(tmp_path, fmi, fault, words):
    components = {"other": model("Lag"), "plant": model("Faulty", fmi, fault=fault)}
    failure = failure_of(components, isolate=True, output=tmp_path / "out.csv")
    assert words.format(fmi) in str(failure) and "plant" in str(failure) and "0.6" in str(failure)
    assert failure.result.frame.index[-1] == 0.5
    assert len(pandas.read_csv(tmp_path / "out.csv")) == 6
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


@pytest.mark.parametrize("solver", ["cvode", "rk4"])
@pytest.mark.parametrize(
    ("fault", "words"),
    [("error", "valve is stuck"), ("discard", "did not converge"), ("crash", "StateDerivatives")],
)
def test_a_fault_in_model_exchange_keeps_the_rows_before_it(solver, fault, words):
    plant = model("Faulty", parameters={"x": 1}, keys={"solver": solver}, fault=fault)
    failure = failure_of({"plant": plant}, isolate=True)
    assert "plant" in str(failure) and words in str(failure)
    assert 0.4 <= failure.result.frame.index[-1] <= 0.5


@pytest.mark.parametrize("fault", ["error", "crash"])
@pytest.mark.parametrize(
    ("during", "call", "rows"),
    [
        ("instantiation", "fmi3InstantiateCoSimulation", None),
        ("initialisation", "fmi3ExitInitializationMode", None),
        ("terminate", "fmi3Terminate", 11),
    ],
)
def test_a_fault_outside_the_steps(fault, during, call, rows):
    failure = failure_of({"plant": model("Faulty", fault=fault, during=during)}, isolate=True)
    assert "plant" in str(failure) and call in str(failure)
    assert (failure.result and len(failure.result.frame)) == rows


def test_a_hang_ends_at_the_timeout():
    components = {"plant": model("Faulty", fault="hang")}
    plantloop.run(scenario(components, stop=0.2))
    began = time.monotonic()
    failure = failure_of(components, timeout=1)
    assert time.monotonic() - began < 3
    assert "timed out after 1 s while plant was in fmi3DoStep, between t = 0.5" in str(failure)
    assert len(failure.result.frame) == 6


def test_a_run_with_no_rows_leaves_an_earlier_file_alone(tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    plant = model("Faulty", fault="error", during="initialisation")
    failure_of({"plant": plant}, output=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_a_warning_is_passed_on_and_the_run_goes_on():
    result = plantloop.run(scenario({"plant": model("Faulty", fault="warning")}))
    assert result.info.notes == ["plant warned: the oil is running low"]


@pytest.mark.parametrize("isolate", [False, True])
def test_an_exception_in_a_controller_shows_the_users_own_line(isolate):
    control = Law(lambda t, y: 1 / (t - 0.3), inputs=())
    failure = failure_of({"control": control}, isolate=isolate)
    assert "control failed at t = 0.3: step raised ZeroDivisionError" in str(failure)
    assert "1 / (t - 0.3)" in str(failure) and "machine.py" not in str(failure)
    assert failure.result.frame.index.tolist() == [0, 0.1, 0.2]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (math.inf, "control.u is infinite"),
        ([1.0, 2.0], "must return 1 real number"),
        (None, "must return 1 real number"),
        ("1", "must return 1 real number"),
    ],
)
def test_a_bad_answer_of_a_controller(answer, words):
    assert words in str(failure_of({"control": Law(lambda t, y: answer, inputs=())}))


def test_nan_from_a_block_names_it():
    failure = failure_of({"root": {"use": "expression", "expression": "sqrt(0.45 - time)"}})
    assert "root failed at t = 0.5: root.output is NaN" in str(failure)


def test_an_interrupt_keeps_the_rows(tmp_path):
    def interrupt(t, y):
        if t > 0.25:
            raise KeyboardInterrupt
        return t

    with pytest.raises(KeyboardInterrupt):
        plantloop.run(scenario({"c": Law(interrupt, inputs=())}), output=tmp_path / "out.csv")
    assert len(pandas.read_csv(tmp_path / "out.csv")) == 3


def test_fmus_that_write_files_get_folders_of_their_own(tmp_path, monkeypatch):
    from pathlib import Path

    monkeypatch.chdir(tmp_path)
    Path("gain.txt").write_text("7")
    control = Law(lambda t, y: float(Path("gain.txt").read_text()), inputs=())
    components = {"a": model("Files"), "b": model("Files"), "control": control}
    result = plantloop.run(scenario(components, {"a.u": "control.u"}), isolate=True)
    assert result["a.y"].iloc[-1] == 17.5
    assert [path.name for path in tmp_path.iterdir()] == ["gain.txt"]
    kept = Path(result.info.notes[-1].rpartition(" are in ")[2])
    for name in "ab":
        lines = (kept / name / "written.txt").read_text().splitlines()
        assert len(lines) == 12 and all(line.startswith(name) for line in lines)
