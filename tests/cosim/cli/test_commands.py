"""The command, run as a user runs it."""

import json
import os
import signal
import subprocess
import sys
import time

import fmpy
import numpy as np
import pandas
import pytest

from support.fmus import fmu, read_zip, write_zip
from support.loops import command

MOTOR = """model Motor
  parameter Real J(unit="kg.m2") = 2 "Inertia";
  input Real torque(unit="N.m", start=0);
  output Real speed(unit="rad/s", start=1, fixed=true) "Speed [bold]";
equation
  J*der(speed) = torque;
  annotation (experiment(StopTime=2, Interval=0.1));
end Motor;
"""
DAMPER = """import plantloop

class Damper(plantloop.Controller):
    inputs = ("speed",)
    outputs = ("force",)

    def step(self, t, y, state):
        print("stepping")
        return -2.0 * y, state
"""
SCENARIO = """step = 0.1
stop = 1
[components.plant]
model = "Motor.mo"
[components.control]
{}
[metrics]
last = "final(plant.speed)"
"""
PYTHON = """python = "mine.py:Damper"
[connect]
"control.speed" = "plant.speed"
"plant.torque" = "control.force"
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my prøject"
    folder.mkdir()
    (folder / "Motor.mo").write_text(MOTOR)
    (folder / "mine.py").write_text(DAMPER)
    (folder / "loop.toml").write_text(SCENARIO.format(PYTHON))
    (folder / "pid.toml").write_text(
        SCENARIO.format('use = "pid"\nkp = 2\nmeasure = "plant.speed"\nactuate = "plant.torque"')
    )
    return folder


def test_json_is_only_the_metrics_and_nothing_is_left_behind(project, tmp_path):
    (tmp_path / "temporary").mkdir()
    environment = {**os.environ, "TMPDIR": str(tmp_path / "temporary")}
    before = set(project.iterdir())
    done = command("run", project / "loop.toml", "--json", "--set", "plant.J=4", env=environment)
    assert json.loads(done.stdout) == {"last": pytest.approx(0.95**10)}
    assert set(project.iterdir()) == before and not any((tmp_path / "temporary").iterdir())


def test_run_writes_its_rows_and_report(project):
    arguments = ["-o", "out.csv", "--report", "r.html", "--stop", "2", "--step", "1/20"]
    done = command("run", "pid.toml", *arguments, cwd=project)
    assert done.returncode == 0 and "final(plant.speed)" in done.stdout
    frame = pandas.read_csv(project / "out.csv")
    assert frame.columns[0] == "time"
    np.testing.assert_allclose(frame["plant.speed"], 0.95 ** np.arange(41))
    assert "plant.speed" in (project / "r.html").read_text()


def test_a_lone_model_runs_its_default_experiment_with_bare_names(project):
    (project / "in.csv").write_text("Time;Torque\n0;0\n1;0\n1;2,5\n2;2,5\n")
    for interface in ("cs", "me"):
        arguments = ["--input", "in.csv", "--set", "J=5", "--interface", interface]
        assert command("run", "Motor.mo", *arguments, "-o", "o.csv", cwd=project).returncode == 0
        frame = pandas.read_csv(project / "o.csv")
        assert list(frame) == ["time", "torque", "speed"] and len(frame) == 21
        np.testing.assert_allclose(frame["speed"], 1 + 0.5 * (frame["time"] - 1).clip(0), atol=1e-6)


def test_build_gives_an_fmu_that_runs_in_fmpy_alone_and_can_be_swapped_in(project):
    assert command("build", "Motor.mo", "--fmi", "2", "--set", "J=4", cwd=project).returncode == 0
    rows = fmpy.simulate_fmu(str(project / "Motor.fmu"), start_values={"torque": 2})
    assert rows["speed"][-1] == pytest.approx(2)
    done = command("run", "pid.toml", "--swap", "plant=Motor.fmu", "--json", cwd=project)
    assert json.loads(done.stdout)["last"] == pytest.approx(0.95**10)


def test_inspect_shows_variables_as_they_are_written(project):
    shown = command("inspect", project / "Motor.mo").stdout
    assert all(words in shown for words in ("Speed [bold]", "kg.m2", "Model Exchange", "stop 2"))


def test_check_lists_unconnected_inputs_and_the_level(project):
    (project / "open.toml").write_text(SCENARIO.format('use = "step"'))
    done = command("check", project / "open.toml", "--coupling")
    assert done.returncode == 0
    assert "plant.torque is not connected, and holds its start value 0.0" in done.stdout
    assert "'symbolic'" in done.stdout and "Estimated coupling error" in done.stdout


def test_a_python_controller_is_not_exported_and_the_message_says_why(project):
    done = command("export", "loop.toml", "control", "-o", "c.fmu", cwd=project)
    assert done.returncode == 2 and "runs in Python" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "lopo.toml"], "Did you mean 'loop.toml'"),
        (["run", "loop.toml", "--set", "plant.j=3"], "Did you mean 'J'"),
        (["run", "loop.toml", "--set", "plant.J"], "--set takes NAME=VALUE"),
        (["run", "loop.toml", "--freeze", "plant"], "Cannot freeze 'plant'"),
        (["run", "loop.toml", "-o", "out.xlsx"], ".csv or .parquet"),
        (["run", "loop.toml", "--input", "in.csv"], "for a lone model"),
        (["run", "mine.py"], "not a .toml"),
        (["run", "fake.fmu"], "zip"),
        (["example", "swign"], "Did you mean 'swing'"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(project, arguments, words):
    (project / "fake.fmu").write_text("no archive")
    done = command(*arguments, cwd=project)
    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr


def test_a_windows_only_fmu_is_inspected_but_not_run(tmp_path):
    files = read_zip(fmu("Lag", 2))
    write_zip(
        tmp_path / "w.fmu",
        {"binaries/win64/Lag.dll" if "binaries" in name else name: b for name, b in files.items()},
    )
    assert "win64" in command("inspect", tmp_path / "w.fmu").stdout
    done = command("run", tmp_path / "w.fmu")
    assert (
        done.returncode == 2 and "only for win64" in done.stderr and "Ask its maker" in done.stderr
    )


def test_a_crash_gives_status_1_and_the_rows_so_far(tmp_path):
    done = command("run", fmu("Faulty", fault="crash"), "-o", tmp_path / "out.parquet")
    assert done.returncode == 1 and "Faulty was in fmi3DoStep" in done.stderr
    assert len(pandas.read_parquet(tmp_path / "out.parquet")) == 51
    assert "Traceback" in command("run", fmu("Faulty", fault="error"), "--debug").stderr


def test_ctrl_c_ends_a_hanging_fmu_at_once(tmp_path):
    hanging = fmu("Faulty", fault="hang")
    assert command("run", hanging, "--stop", "0.1").returncode == 0
    line = [sys.executable, "-m", "plantloop", "run", hanging, "-o", tmp_path / "out.csv"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        while not any(tmp_path.iterdir()) and process.poll() is None:
            time.sleep(0.05)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=2)[1]
    assert process.returncode == 1 and "interrupted while Faulty was in fmi3DoStep" in message
    assert len(pandas.read_csv(tmp_path / "out.csv")) == 51


def test_help_imports_nothing_heavy():
    code = (
        "import sys, atexit; from plantloop.cli import main; sys.argv[1:] = ['--help']; "
        "atexit.register(lambda: print({'numpy', 'pydantic', 'rich'} & set(sys.modules))); main()"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "inspect" in shown and shown.endswith("set()\n")
