import json
import subprocess
import sys

import numpy as np
import pandas
import pytest
import typer
from typer.testing import CliRunner

from plantloop import InputError
from plantloop.control.hysteresis import Ensemble
from plantloop.control.hysteresis.command import hysteresis
from support.cyclic import column, path, steel, write

U = path()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "test.csv", U, column(U))
    app = typer.Typer()
    app.command()(hysteresis)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_one_test_without_torch(tmp_path):
    write(tmp_path / "test.csv", U, column(U))
    code = "import sys; sys.modules['torch'] = None; from plantloop.cli import main; main()"
    line = [sys.executable, "-c", code, "hysteresis", "test.csv", "-o", "fit.csv"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "uniaxialMaterial Steel02" in done.stdout and " kN " in done.stdout
    table = pandas.read_csv(tmp_path / "fit.csv")
    np.testing.assert_allclose(table[["displacement", "measured"]], np.c_[U, column(U)])
    np.testing.assert_allclose(Ensemble.load(tmp_path / "fit.model.json").force(U), table.ensemble)


def test_json_no_refine_and_holdout(run):
    refined, plain, early = (
        json.loads(run(f"test.csv --json {more}").stdout)
        for more in ("", "--no-refine", "--holdout")
    )
    assert refined["error"] < plain["error"] < 0.12
    assert refined["held_out_error"] is None and early["held_out_error"] > early["error"]


def test_the_report_keeps_text_as_text(run, tmp_path):
    run("test.csv --units <i>mm,kN --report r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Energy of each cycle" in page and "uniaxialMaterial" in page and "<i>mm" not in page


@pytest.mark.parametrize("line", ["-o test.csv", "--save test.csv", "-o a.csv --save a.csv"])
def test_nothing_is_overwritten_by_mistake(run, tmp_path, line):
    before = (tmp_path / "test.csv").read_bytes()
    with pytest.raises(InputError, match="would replace"):
        run(f"test.csv {line}")
    assert (tmp_path / "test.csv").read_bytes() == before


def test_a_folder_goes_on_past_a_bad_test(run, tmp_path):
    (folder := tmp_path / "lab").mkdir()
    write(folder / "=a.csv", U, steel(U))
    write(folder / "b.csv", U, U)
    write(folder / "c.csv", U, column(U))
    write(folder / "c.txt", U, steel(U))
    with pytest.raises(InputError, match="1 of the 4 files"):
        run("lab -o fits --jobs 2 --report r.html")
    summary = pandas.read_csv(tmp_path / "fits/summary.csv")
    assert summary.test.tolist() == ["'=a.csv", "b.csv", "c.csv", "c.txt"]
    assert "no yielding" in summary.status[1] and summary.error.max() < 0.02
    assert len([*(tmp_path / "fits").iterdir()]) == 7
    run("test.csv -o alone.csv")
    assert (tmp_path / "fits/c.csv.fit.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()
