import json

import numpy as np
import pandas
import pytest

import plantloop
from plantloop import InputError, compare
from support.loops import command, model, scenario, table


def write_exact(path, times, name="plant.y", factor=1.0):
    pandas.DataFrame({"time": times, name: factor * np.exp(-np.array(times))}).to_csv(
        path, index=False
    )


def test_scenarios_stand_side_by_side_on_one_seed(project):
    loop = plantloop.load("loop.toml")
    runs = {"none": "decay.toml", "<b>mine": loop.replace(seed=5)}
    comparison = compare(runs, output="table.csv", report="r.html")
    frame = comparison.frame
    assert comparison.ok
    assert frame.loc["none", "last"] == pytest.approx(np.exp(-1))
    assert np.isnan(frame.loc["none", "effort"])
    assert frame.loc["<b>mine", "last"] == plantloop.run(loop, isolate=True).metrics["last"]
    assert "seed of the first" in comparison.notes[0]
    assert pandas.read_csv("table.csv")["run"].tolist() == list(runs)
    page = (project / "r.html").read_text().partition("<footer")[0]
    assert "<b>" not in page and "&lt;b&gt;mine" in page and "<figcaption>plant.y" in page


def test_unlike_disturbances_and_metrics_are_pointed_out():
    def driven(size, formula):
        parts = {"plant": model("Lag"), "drive": table([0, 1], u=[size, size])}
        return scenario(parts, {"plant.u": "drive.u"}, metrics={"y": formula})

    assert not compare([driven(1, "max(plant.y)"), driven(1, "max( plant.y )")]).notes
    assert compare([driven(1, "max(plant.y)"), driven(2, "min(plant.y)")]).notes == [
        "The runs do not all have the same drive.",
        "The metric y is not defined alike in all runs.",
    ]


def test_a_run_that_crashes_fails_alone(tmp_path):
    system = scenario({"p": model("Faulty", parameters={"x": 1.0})}, metrics={"y": "final(p.y)"})
    comparison = compare(system, {"p.fault": "crash,none"}, report=tmp_path / "r.html")
    assert not comparison.ok
    assert "SIGSEGV" in comparison.statuses["p.fault=crash"]
    assert comparison.frame["y"].tolist() == pytest.approx([np.nan, np.exp(-1)], nan_ok=True)


def test_a_reference_is_met_within_the_tolerance(project):
    write_exact("grid.csv", np.arange(11) * 0.1)
    assert compare("decay.toml", reference="grid.csv").ok
    off = compare("decay.toml", {"plant.x": [1.01]}, reference="grid.csv", report="r.html")
    (deviation,) = off.deviations
    assert (deviation.largest, deviation.time) == (pytest.approx(0.01), 0)
    assert not off.ok and off.frame["status"].iloc[0] != "ok"
    for tolerance, ok in (({"atol": 0.011}, True), ({"rtol": 0.009}, False)):
        assert compare(off.results.values(), reference="grid.csv", **tolerance).ok == ok


def test_a_reference_may_have_other_times_names_and_units(project):
    system = scenario({"plant": model("Lag", parameters={"x": 1.0}, y_unit="m")})
    result = plantloop.run(system)
    write_exact("between.csv", [0.05, 0.55], "y [mm]", 1000)
    (deviation,) = compare(result, reference="between.csv").deviations
    assert deviation.largest == pytest.approx(1000 * ((1 + np.exp(-0.1)) / 2 - np.exp(-0.05)))
    write_exact("inner.csv", [0, 1], "plant.x")
    assert compare(system, reference="inner.csv").ok
    assert compare(system, reference=result.frame).ok


def test_a_run_that_ends_too_soon_does_not_pass(project):
    (project / "long.csv").write_text("time,plant.u\n0,0\n2,0\n")
    assert compare("decay.toml", reference="long.csv", atol=1e9).deviations[0].largest == np.inf


def test_either_side_of_a_jump_is_met(project):
    (project / "jump.csv").write_text("time,u\n0,0\n1,0\n1,5\n2,5\n")
    (project / "rows.csv").write_text("time,u\n0,0\n1,5\n2,5\n")
    assert compare("rows.csv", reference="jump.csv", atol=0).ok
    assert compare("jump.csv", reference="rows.csv", atol=0).ok


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"reference": "other.csv"}, "no such signal"),
        ({"reference": "other.csv", "atol": -1}, "tolerance"),
        ({"reference": "other.csv", "output": "other.csv"}, "reads it"),
        ({"atol": 1}, "--reference"),
        ({"vary": {"plant.a": "1:31"}}, "31 runs"),
        ({"freeze": ["control"]}, "Cannot freeze"),
    ],
)
def test_bad_input(project, options, cause):
    write_exact("other.csv", [0, 1], "z")
    with pytest.raises(InputError, match=cause):
        compare("decay.toml", **options)


def test_the_exit_status_tells_ci(project):
    write_exact("grid.csv", [0, 0.5, 1])
    assert command("compare", "decay.toml", "--reference", "grid.csv").returncode == 0
    done = command("compare", "decay.toml", "loop.toml", "--reference", "grid.csv", "--json")
    assert done.returncode == 1
    figures = json.loads(done.stdout)
    assert figures["decay"]["status"] == "ok"
    assert figures["loop"]["deviations"]["plant.y"]["largest"] > 0.1
    assert command("compare", "decay.toml", "grid.csv").returncode == 2
