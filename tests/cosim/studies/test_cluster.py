"""A real scheduler, and workers that share no folder or cache with the user or each other."""

import importlib
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas
import pytest

import plantloop
from plantloop.control import train
from support.cluster import PATIENCE_SECONDS, cluster, wait_until

MODEL = """model Store
  parameter Real leak = 1;
  input Real feed(start = 0);
  output Real level(start = 1, fixed = true);
equation
  der(level) = feed - leak*level;
end Store;
"""
# The doomed worker hangs in its third case, and the other starts only then: no timing decides.
GATE = """
    def init(self):
        import os, pathlib, time
        if "TALLY" in os.environ:
            tally = pathlib.Path(os.environ["TALLY"])
            if "DOOMED" in os.environ:
                with tally.open("a") as file:
                    file.write("x")
            while (tally.read_text() == "xxx") == ("DOOMED" in os.environ):
                time.sleep(0.02)
"""
LEARNER = """import numpy as np
import plantloop
from plantloop.control.training import Learned, Purpose, Trainable
from plantloop.recipe import Design

class Law(plantloop.Controller):
    inputs, outputs = ("level",), ("feed",)

    def __init__(self, gain):
        self.gain = gain

    def step(self, t, y, state):
        return self.gain * y, state

class Learner(Trainable):
    def purpose(self, context):
        return Purpose(plants=["store"], signals={"read": ["level"]})

    def train(self, context, session):
        return Learned({"gain": np.array([-0.5])})

    def design(self, context):
        law = Law(self.learned(context).arrays["gain"])
        return Design(law, reads={"level": "store.level"}, drives={"store.feed": "feed"})
"""
VARY = {"store.leak": "1,2", "drive.table": "in*.csv", "seed": "0:2", "control.gain": "1,-9,2"}


@pytest.fixture
def study(project, monkeypatch):
    """An FMU, a Modelica model, tables, trained weights, and a controller that imports a file."""
    (project / "Store.mo").write_text(MODEL)
    (project / "learner.py").write_text(LEARNER)
    (project / "mine.py").write_text((project / "mine.py").read_text() + GATE)
    for size in (1, 2):
        (project / f"in{size}.csv").write_text(f"time,u\n0,0\n1,{size}\n")
    monkeypatch.syspath_prepend(project)
    loop = plantloop.load("loop.toml")
    more = {
        "store": {"model": "Store.mo"},
        "learner": importlib.import_module("learner").Learner(),
        "drive": {"table": "in1.csv"},
    }
    metrics = {**loop.metrics, "mixed": "integral(store.level * drive.u)"}
    system = loop.replace(components={**loop.components, **more}, metrics=metrics)
    train(system)
    yield system
    del sys.modules["learner"]


def test_trained_weights_need_freezing_on_another_plant(study):
    with pytest.raises(plantloop.InputError, match="--freeze learner"):
        plantloop.sweep(study, {"store.leak": [2, 3]}, jobs=1)
    runs = plantloop.sweep(study, {"store.leak": [2, 3]}, freeze=["learner"], jobs=1)
    compared = plantloop.compare(study, {"store.leak": [2, 3]}, freeze=["learner"])
    assert compared.frame["mixed"].tolist() == runs["mixed"].tolist()
    assert runs["mixed"][0] > runs["mixed"][1]


def test_rows_are_identical_on_a_scheduler_that_loses_a_worker(study, project, tmp_path):
    here, there = tmp_path / "here.parquet", tmp_path / "there.parquet"
    local = plantloop.sweep(study, VARY, freeze=["learner"], trajectories=here, jobs=1)
    assert local["status"].eq("ok").sum() == 24
    tally = tmp_path / "tally"
    tally.touch()
    environments = [{"TALLY": str(tally), "DOOMED": "1"}, {"TALLY": str(tally)}]
    with ThreadPoolExecutor(1) as thread, cluster(tmp_path, environments) as (address, workers):
        keys = {"trajectories": there, "scheduler": address, "timeout": PATIENCE_SECONDS}
        remote = thread.submit(plantloop.sweep, study, VARY, freeze=["learner"], **keys)
        wait_until(lambda: tally.read_text() == "xxx" or remote.done())
        assert not remote.done(), remote.result()
        project.rename(tmp_path / "out of reach")
        workers[0].kill()
        pandas.testing.assert_frame_equal(remote.result(PATIENCE_SECONDS), local, check_exact=True)
    assert pandas.read_parquet(there).equals(pandas.read_parquet(here))
    assert not list((tmp_path / "worker1" / "scratch").rglob("mine.py"))


def test_an_unreachable_scheduler_is_refused(project):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(plantloop.InputError, match="Cannot reach a Dask scheduler"):
            plantloop.sweep("decay.toml", {"plant.a": [1]}, scheduler=address)
