"""Windows and macOS start each child afresh. That path is tried here on any system."""

import subprocess
import sys

import pytest

SCRIPT = """
from plantloop.master import supervision

supervision.START_METHOD = "spawn"
supervision.Supervised.__init__.__defaults__ = ("spawn",)

import plantloop


class Filler(plantloop.Controller):
    inputs, outputs = (), ("inflow",)

    def step(self, t, y, state):
        return 0.5, state


if __name__ == "__main__":
    scenario = plantloop.Scenario(
        step=0.1,
        stop=2,
        components={"plant": {"model": "Tank", "parameters": {"drain": 0}}, "fill": Filler()},
        connect={"plant.inflow": "fill.inflow"},
        metrics={"rise": "final(plant.level) - initial(plant.level)"},
    )
    print(plantloop.run(scenario, isolate=True).metrics["rise"])
    print(*plantloop.sweep(scenario, {"plant.area": [2, 4]}, jobs=1)["rise"])
"""


def test_a_supervised_run_and_a_sweep_work_without_fork(tmp_path):
    (script := tmp_path / "study.py").write_text(SCRIPT)
    printed = subprocess.check_output([sys.executable, script], text=True, timeout=120)
    assert [float(word) for word in printed.split()] == pytest.approx([1, 0.5, 0.25])
