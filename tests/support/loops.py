"""Small scenarios and controllers for the tests of the master."""

import subprocess
import sys

import plantloop
from support.fmus import fmu


def scenario(components, connect=None, **keys):
    return plantloop.Scenario(
        **{"step": 0.1, "stop": 1.0, **keys}, components=components, connect=connect or {}
    )


def model(name, fmi=3, parameters=None, keys=None, **options):
    """A component of a test FMU; `options` are those of `support.fmus.fmu`."""
    return {"model": fmu(name, fmi, **options), "parameters": parameters or {}, **(keys or {})}


def table(time, interpolate="linear", **columns):
    return {"table": {"time": time, **columns}, "interpolate": interpolate}


class Law(plantloop.Controller):
    """u = function(t, y), without state."""

    def __init__(self, function, inputs=("y",), outputs=("u",)):
        self.function, self.inputs, self.outputs = function, inputs, outputs

    def step(self, t, y, state):
        return self.function(t, y), state


def command(*arguments, cwd=None, **options):
    """Run the `plantloop` command in a process of its own."""
    line = [sys.executable, "-m", "plantloop", *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, capture_output=True, text=True, timeout=300, **options)
