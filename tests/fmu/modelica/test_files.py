"""Which files and classes go into a build, and when the cache notices a change."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica import ModelicaSource, build, locate, project
from plantloop.fmu.modelica.project import Project
from plantloop.fmu.modelica.rumoca_model import load_model
from support.modelica import simulate, write

PACKAGE = {
    "P/Parts/A.mo": "within P.Parts; model A parameter Real y = g*Data.k; Real x = y; end A;",
    "P/package.mo": "package P constant Real g = 2; end P;",
    "P/Parts/package.mo": "within P; package Parts end Parts;",
    "P/Parts/A (copy).mo": "within P.Parts; model A Real x = 0; end A;",
    "P/Data.mo": "within P; package Data constant Real k = 3; end Data;",
    "P/Broken.mo": "within P; model Broken Real x end",
    "P/package.order": "Gone\n",
}
USER = "model A parameter Real y = Lib.k; Real x = y; end A;"


def library(value, name="Lib"):
    return f"package {name} constant Real k = {value}; end {name};"


def value_of(path, *arguments):
    return load_model(ModelicaSource(path, *arguments)).model.simulate(t=0.1)["x"][-1]


@pytest.mark.parametrize(
    ("path", "name"),
    [("P", "P.Parts.A"), ("P/package.mo", "Parts.A"), ("P", "A"), ("P/Parts/A.mo", None)],
)
def test_a_package_is_entered_anywhere(tmp_path, path, name):
    write(tmp_path, PACKAGE)
    assert value_of(tmp_path / path, name) == 6


def test_neighbours_help_and_never_disturb(tmp_path):
    text = "\ufeffmodel A\r\n output Real y = Lib.k*Other.k;\r\n Real Notes = 1;\r\nend A;\r\n"
    main = write(
        tmp_path / "my módels",
        {
            "A.mo": text,
            "A_old.mo": "model A Real y = 0; end A;" + library(99),
            "Lib.mo": library(2),
            "various.mo": "model A end A;" + library(5, "Other"),
            "Notes.mo": "model Notes this is no Modelica",
            "Unrelated.mo": "model Unrelated Real end",
        },
    )
    built = build(ModelicaSource(main))
    assert simulate(built)["y"][-1] == 10
    assert {"A.mo", "Lib.mo", "various.mo"} <= {file.name for file in built.files}
    assert not {"A_old.mo", "Unrelated.mo"} & {file.name for file in built.files}


def test_rival_definitions_are_not_guessed_between(tmp_path):
    main = write(tmp_path, {"A.mo": USER, "one.mo": library(1), "two.mo": library(2)})
    with pytest.raises(InputError, match=r"one\.mo, two\.mo"):
        value_of(main)


def test_libraries_come_before_modelicapath_and_newer_before_older(tmp_path, monkeypatch):
    files = {"own/A.mo": USER, "clone-main/package.mo": library(1)}
    files |= {f"path/Lib 1.{n}/package.mo": library(n) for n in (9, 10)}
    main = write(tmp_path, files)
    monkeypatch.setenv("MODELICAPATH", os.pathsep.join(["missing", str(tmp_path / "path")]))
    assert value_of(main) == 10
    assert value_of(main, None, (tmp_path / "clone-main",)) == 1
    assert "MODELICAPATH" in os.environ
    with pytest.raises(InputError, match="no library"):
        value_of(main, None, (tmp_path / "missing",))


def test_the_stand_in_gives_way(tmp_path):
    text = "model A parameter Real y = Modelica.Constants.g_n; Real x = y; end A;"
    real = "package Modelica package Constants constant Real g_n = 1; end Constants; end Modelica;"
    main = write(tmp_path, {"own/A.mo": text, "all/Modelica 4.0.0/package.mo": real})
    assert (value_of(main), value_of(main, None, (tmp_path / "all",))) == (9.80665, 1)


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("model B end B; model A end A;", "A"),
        ("model Part end Part; model Whole Part p; end Whole;", "Whole"),
        ("package P partial model Base end Base; block B end B; end P; // model C", "P.B"),
        ('model B "model X" model Local end Local; type T = Real; end B;', "B"),
    ],
)
def test_the_evident_class_is_chosen(tmp_path, text, chosen):
    assert Project(ModelicaSource(write(tmp_path, {"A.mo": text}))).contents.model.name == chosen


@pytest.mark.parametrize(
    ("name", "message"),
    [(None, "several models: Pump, Valve"), ("Vlave", "mean 'Valve'"), ("a); b(", "no model")],
)
def test_a_class_is_not_guessed(tmp_path, name, message):
    main = write(tmp_path, {"A.mo": "model Pump end Pump; model Valve end Valve;"})
    with pytest.raises(InputError, match=message):
        build(ModelicaSource(main, name))


@pytest.mark.parametrize(
    ("change", "noticed"),
    [
        ({"P/Data.mo": PACKAGE["P/Data.mo"].replace("3", "4")}, True),
        ({"P/Parts/Data.mo": "within P.Parts; package Data end Data;"}, True),
        ({"Data.mo": library(1, "Data")}, True),
        ({"P/Broken.mo": "worse", "result.csv": "time"}, False),
    ],
)
def test_the_key_follows_the_files_in_use(tmp_path, monkeypatch, change, noticed):
    monkeypatch.setattr(project, "_SETTLED_NS", -(10**10))
    source = ModelicaSource(write(tmp_path, PACKAGE))
    for path in tmp_path.rglob("*"):
        os.utime(path, (4e8, 4e8))
    before = Project(source).key
    assert "contents" not in vars(Project(source)), "unchanged files were read again"
    write(tmp_path, change)
    assert (Project(source).key != before) == noticed


def test_parallel_processes_share_a_build_and_a_hit_imports_no_compiler(tmp_path):
    text = f"model A parameter Integer n = 1; Real x[n] = ones(n); end A; // {tmp_path.stat()}"
    script = """
import pathlib, sys
from plantloop.fmu.modelica import ModelicaSource, build
print(build(ModelicaSource(pathlib.Path(sys.argv[1])), parameters={"n": 2}).fmu)
print([name for name in ("rumoca", "fmpy", "casadi", "pint") if name in sys.modules])
"""
    command = [sys.executable, "-c", script, write(tmp_path, {"A.mo": text})]

    def run(_=None):
        return subprocess.check_output(command, text=True).splitlines()

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(run, range(2))
    assert run() == [first[0], "[]"] == [second[0], "[]"]
    assert list(tmp_path.iterdir()) == [tmp_path / "A.mo"]


def test_locate(tmp_path):
    own = write(tmp_path, {"Tank.mo": ""})
    assert locate("Tank.mo", tmp_path) == own
    assert locate("SwingChain", tmp_path).name == "SwingChain.mo"
    for typo, nearest in (("Tnak.mo", "Tank.mo"), ("swingchain", "SwingChain")):
        with pytest.raises(InputError, match=f"Did you mean '{nearest}'"):
            locate(typo, tmp_path)


def test_a_source_can_go_to_another_process():
    source = ModelicaSource(Path("A.mo"), "A", (Path("lib"),))
    assert pickle.loads(pickle.dumps(source)) == source
