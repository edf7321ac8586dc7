import pytest

from support.fmus import fmu

CONTROLLER = """import numpy as np
import plantloop
from helper import CALLS

class Gain(plantloop.Controller):
    inputs = ("y",)
    outputs = ("u",)
    gain = 1.0
    noise = 0.0
    label = ""

    def step(self, t, y, state):
        CALLS.append(t)  # a run that saw an earlier one's calls would differ
        if self.gain < -5:
            raise ValueError("<i>too low</i>")
        return 1e-3 * len(CALLS) - self.gain * y + self.noise * np.random.normal(), state
"""
LOOP = """step = 0.1
stop = 1
[components.plant]
model = "Lag.fmu"
parameters = { x = 1.0 }
[components.control]
python = "mine.py:Gain"
[connect]
"control.y" = { from = "plant.y", noise = 0.01 }
"plant.u" = "control.u"
[metrics]
last = "final(plant.y)"
effort = "integral(control.u^2)"
"""
DECAY = """step = 0.1
stop = 1
[components.plant]
model = "Lag.fmu"
parameters = { x = 1.0 }
[metrics]
last = "final(plant.y)"
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder. In decay.toml, last = x·exp(−a); loop.toml has a Python controller."""
    folder = tmp_path / "my prøject"
    folder.mkdir()
    (folder / "Lag.fmu").write_bytes(fmu("Lag", 3).read_bytes())
    texts = {"mine.py": CONTROLLER, "helper.py": "CALLS = []\n"}
    for name, text in {**texts, "loop.toml": LOOP, "decay.toml": DECAY}.items():
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    return folder
