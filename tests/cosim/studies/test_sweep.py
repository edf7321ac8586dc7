import csv
import json
import multiprocessing
import os
import signal
import subprocess
import sys

import numpy as np
import pandas
import pytest

import plantloop
from plantloop import InputError, SimulationError, sweep
from support.cluster import wait_until
from support.loops import command, model, scenario

MANY = {"plant.a": "linspace(1, 2, 60)"}


def test_rows_follow_the_closed_form(project):
    vary = {"plant.a": [1, 2, 0.5], "plant.x": "1:2"}
    runs = sweep("decay.toml", vary, output="runs.parquet", trajectories="all.parquet", jobs=2)
    assert list(runs) == ["plant.a", "plant.x", "last", "status"]
    assert runs["plant.a"].tolist() == [1, 1, 2, 2, 0.5, 0.5]
    assert runs["last"].to_numpy() == pytest.approx(runs["plant.x"] * np.exp(-runs["plant.a"]))
    assert pandas.read_parquet("runs.parquet").equals(runs)
    rows = pandas.read_parquet("all.parquet").join(runs, on="case")
    assert len(rows) == 6 * 11
    exact = rows["plant.x"] * np.exp(-rows["plant.a"] * rows["time"])
    assert rows["plant.y"].to_numpy() == pytest.approx(exact)
    assert not list(project.glob("*.unfinished*"))


def test_each_row_is_that_of_a_lone_run(project):
    vary = {"control.gain": [1.0, 2.0], "seed": [3, 0], "plant.a": [1.0, 3.0]}
    loop = plantloop.load("loop.toml")
    for _, row in sweep(loop, vary, jobs=1).iterrows():
        alone = plantloop.run(loop.override({name: row[name] for name in vary}), isolate=True)
        assert row[["last", "effort"]].to_dict() == alone.metrics


def test_rows_do_not_depend_on_the_workers_even_with_global_random_numbers(project):
    vary = {"control.noise": [1.0], "plant.a": "1:4", "seed": "0:4"}
    one, two = (sweep("loop.toml", vary, jobs=jobs) for jobs in (1, 2))
    assert one.equals(two)
    assert one["last"].nunique() == 20


def test_tables_and_plants_can_vary(project):
    for gain in (1, 2):
        (project / f"in{gain}.csv").write_text(f"time,u\n0,{gain}\n1,{gain}\n")
    system = scenario(
        {"plant": model("Lag"), "drive": {"table": "in1.csv"}},
        {"plant.u": "drive.u"},
        metrics={"last": "final(plant.y)"},
    )
    vary = {"plant": ["Lag.fmu", model("Gain", 2)["model"]], "drive.table": "in*.csv"}
    lag = 1 - np.exp(-1)
    assert sweep(system, vary, jobs=1)["last"].tolist() == pytest.approx([lag, 2 * lag, 1, 2])


def test_freezing_keeps_one_design():
    control = {"use": "lqr", "design_on": "plant", "actuate": ["u"]}
    system = scenario(
        {"plant": model("Lag", parameters={"x": 1.0}), "control": control},
        metrics={"gain": "-initial(control.u)"},
    )

    def riccati(a):
        f, g = np.exp(-0.1 * a), (1 - np.exp(-0.1 * a)) / a
        p = max(np.roots([g * g, 1 - f * f - g * g, -1]))
        return f * g * p / (1 + g * g * p)

    vary = {"plant.a": [2.0, 3.0]}
    assert sweep(system, vary, jobs=1)["gain"].tolist() == pytest.approx([riccati(2), riccati(3)])
    frozen = sweep(system, vary, freeze="control", jobs=1)
    assert frozen["gain"].tolist() == pytest.approx([riccati(1)] * 2)


def test_a_case_that_crashes_or_errs_fails_alone(tmp_path):
    system = scenario({"p": model("Faulty", parameters={"x": 1.0})}, metrics={"y": "final(p.y)"})
    causes = {"crash": "SIGSEGV", "exit": "exit(3)", "error": "valve", "fatal": "memory", "x": "x"}
    faults = [each for fault in causes for each in ("none", fault)] + ["warning"]
    runs = sweep(system, {"p.fault": faults}, jobs=2, report=tmp_path / "r.html")
    assert runs["y"][::2].tolist() == pytest.approx([np.exp(-1)] * 6)
    assert set(runs["status"][::2]) == {"ok"}
    assert runs["y"][1::2].isna().all()
    for status, cause in zip(runs["status"][1::2], causes.values(), strict=True):
        assert cause in status
    assert "p.fault=warning: p warned" in (tmp_path / "r.html").read_text()


def test_a_case_that_hangs_fails_alone():
    system = scenario({"p": model("Faulty")}, metrics={"y": "final(p.y)"})
    statuses = sweep(system, {"p.fault": "none,hang,none"}, jobs=1, timeout=5)["status"]
    assert statuses[0] == statuses[2] == "ok"
    assert "timed out after 5 s while p was in fmi3DoStep" in statuses[1]


def test_a_killed_worker_loses_nothing(project):
    cases = [{"plant.a": a} for a in np.linspace(1, 2, 200).tolist()]
    others, found = set(multiprocessing.active_children()), {}
    with plantloop.Pool("decay.toml", jobs=2) as pool:
        for number, outcome in pool.completed(cases):
            if not found:
                os.kill((set(multiprocessing.active_children()) - others).pop().pid, signal.SIGKILL)
            found[number] = outcome.metrics["last"]
    assert [found[n] for n in range(200)] == pytest.approx(np.exp(-np.linspace(1, 2, 200)))


def interrupted(**options):
    def stop(doing, share):
        if share > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep("loop.toml", MANY, output="runs.csv", jobs=1, progress=stop, **options)


def test_an_interrupted_sweep_resumes(project):
    interrupted(trajectories="all.parquet")
    told = []
    runs = sweep("loop.toml", MANY, output="runs.csv", trajectories="all.parquet", tell=told.append)
    assert told == ["Resuming: 1 of 60 cases are done already."]
    assert runs.equals(sweep("loop.toml", MANY, jobs=1))
    assert pandas.read_parquet("all.parquet")["case"].unique().tolist() == list(range(60))


@pytest.mark.parametrize(
    ("file", "old", "new"), [("loop.toml", "x = 1.0", "x = 2.0"), ("helper.py", "[]", "[0]")]
)
def test_resuming_notices_a_change(project, file, old, new):
    interrupted()
    (project / file).write_text((project / file).read_text().replace(old, new))
    told = []
    runs = sweep("loop.toml", MANY, output="runs.csv", jobs=1, tell=told.append)
    assert "Starting anew" in told[0]
    assert runs.equals(sweep("loop.toml", MANY, jobs=1))
    assert not list(project.glob("*.unfinished*"))


def test_an_edit_during_the_sweep_stops_it(project):
    def edit(doing, share):
        if share > 0:
            (project / "helper.py").write_text("CALLS = [0]\n")

    with pytest.raises(SimulationError, match=r"helper\.py changed during the sweep"):
        sweep("loop.toml", MANY, output="runs.csv", jobs=1, progress=edit)
    assert not (project / "runs.csv").exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_command_resumes_after_a_signal(project, how):
    with (project / "mine.py").open("a") as file:
        file.write(
            "    def init(self):\n"
            "        import os, pathlib, time\n"
            "        if self.gain == 150 and 'TRAP' in os.environ:\n"
            "            pathlib.Path(os.environ['TRAP']).touch()\n"
            "            time.sleep(600)\n"
        )
    line = ["sweep", "loop.toml", "--vary", "control.gain=1:150", "-o", "runs.csv", "-j", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "plantloop", *line],
        env={**os.environ, "TRAP": str(project / "trap"), "TMPDIR": str(project.parent)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: (project / "trap").exists() or process.poll() is not None)
        process.send_signal(how)
        said = process.communicate()[1]  # which also waits until no worker holds the pipe
    assert how == signal.SIGKILL or "cases are kept" in said
    done = command(*line)
    assert done.returncode == 0
    assert "Resuming" in done.stderr
    assert pandas.read_csv("runs.csv")["control.gain"].tolist() == list(range(1, 151))


@pytest.mark.parametrize(
    ("vary", "options", "cause"),
    [
        ({"plant.aa": "1,2"}, {}, "no such parameter"),
        ({"plnt.a": "1,2"}, {}, "Did you mean 'plant'"),
        ({"control.gian": "1,2"}, {}, "Did you mean 'gain'"),
        ({}, {}, "Nothing varies"),
        (MANY, {"jobs": 0}, "number of jobs"),
        (MANY, {"output": "runs.txt"}, r"\.csv or \.parquet"),
        (MANY, {"report": "loop.toml"}, "the study reads it"),
        (MANY, {"freeze": ["nothing"]}, "Cannot freeze"),
        (MANY, {"trajectories": "t.parquet", "signals": ["plant.z"]}, "plant.z|'z'"),
    ],
)
def test_bad_input_is_refused_before_any_run(project, vary, options, cause):
    before = set(project.iterdir())
    with pytest.raises(InputError, match=cause):
        sweep("loop.toml", vary, **{"output": "runs.csv", "jobs": 1, **options})
    assert set(project.iterdir()) - before <= {project / "__pycache__"}


def test_the_command_keeps_text_as_text_and_fails_if_a_case_does(project):
    labels = 'control.label="=1+1","</script><img src=x>"'
    files = ["-o", "runs.csv", "--report", "r.html", "--json"]
    done = command("sweep", "loop.toml", "--vary", labels, "--vary", "control.gain=1,-9", *files)
    assert done.returncode == 1
    assert "2 of 4 cases failed" in done.stderr
    assert json.loads(done.stdout)["failed"] == 2
    with (project / "runs.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["control.label"] for row in rows[::2]] == ["'=1+1", "</script><img src=x>"]
    assert (rows[1]["last"], rows[0]["status"]) == ("", "ok")
    page = (project / "r.html").read_text().partition("<footer")[0]
    assert "<img" not in page and "<i>" not in page
    assert "&lt;i&gt;too low" in page and "last against control.label" in page


def test_a_local_sweep_does_not_import_dask(project):
    code = (
        "import sys, plantloop; plantloop.sweep('decay.toml', {'plant.a': [1]});"
        "sys.exit('distributed' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], timeout=300).returncode == 0
