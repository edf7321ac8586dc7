"""The loops that users of FMPy and PyFMI write by hand, for the cases of master.py.

Each returns the CPU seconds of its steps and the last output. As a script it runs PyFMI's on a
case given as JSON, since PyFMI lives in an environment of its own.
"""

import contextlib
import ctypes
import json
import sys
import tempfile
import time
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    """`count` copies of an FMU in a row. The first gets u = level + slope t − gain y."""

    fmu: str
    output: str
    values: dict[str, float]
    step: float
    steps: int
    count: int = 1
    level: float = 0.0
    slope: float = 0.0
    gain: float = 0.0
    tolerance: float = 1e-6

    @property
    def stop(self) -> float:
        return self.step * self.steps


def pyfmi_loop(case: Case) -> tuple[float, float]:
    import pyfmi

    models = [pyfmi.load_fmu(case.fmu, kind="CS", log_level=0) for _ in range(case.count)]
    for model in models:
        model.set(list(case.values), list(case.values.values()))
        model.setup_experiment(True, case.tolerance, 0.0, True, case.stop)
        model.initialize()
    u_at, y_at = (np.array([model.get_variable_valueref(n)], np.uint32) for n in ("u", case.output))
    h, level, slope, gain = case.step, case.level, case.slope, case.gain
    calls = [(model.set_real, model.do_step, model.get_real) for model in models]
    u, rows = np.zeros(1), [0.0]
    began = time.process_time()
    if case.count == 1:
        (put, step, get), y = calls[0], 0.0
        for k in range(case.steps):
            t = k * h
            u[0] = level + slope * t - gain * y
            put(u_at, u)
            step(t, h, True)
            rows.append(y := get(y_at).item())
    else:
        passed = [np.full(1, level), *np.zeros((case.count, 1))]
        backwards = [(i, *each) for i, each in enumerate(calls)][::-1]  # Jacobi, with no copies
        for k in range(case.steps):
            t = k * h
            for i, put, step, get in backwards:
                put(u_at, passed[i])
                step(t, h, True)
                passed[i + 1] = get(y_at)
            rows.append(passed[-1].item())
    return time.process_time() - began, rows[-1]


@contextlib.contextmanager
def fmpy_models(case: Case):
    """Yield initialised instances, and the references of their input and output."""
    import fmpy
    from fmpy.fmi2 import FMU2Slave

    description = fmpy.read_model_description(case.fmu, validate=False)
    references = {v.name: v.valueReference for v in description.modelVariables}
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as instances:
        fmpy.extract(case.fmu, folder)
        identifier = description.coSimulation.modelIdentifier
        models = []
        for number in range(case.count):
            model = FMU2Slave(
                guid=description.guid,
                modelIdentifier=identifier,
                unzipDirectory=folder,
                instanceName=f"m{number}",
            )
            model.instantiate()
            instances.callback(model.freeInstance)
            model.setupExperiment(case.tolerance, 0.0, case.stop)
            model.enterInitializationMode()
            model.setReal([references[name] for name in case.values], list(case.values.values()))
            model.exitInitializationMode()
            models.append(model)
        yield models, references["u"], references[case.output]


def fmpy_loop(case: Case) -> tuple[float, float]:
    """Calls such as `fmi2SetReal` on arrays made once are quicker than `setReal` on lists."""
    with fmpy_models(case) as (models, *references):
        u_at, y_at = ((ctypes.c_uint * 1)(reference) for reference in references)
        passed = [(ctypes.c_double * 1)() for _ in range(case.count + 1)]
        first, last, rows = passed[0], passed[-1], []
        h, level, slope, gain = case.step, case.level, case.slope, case.gain
        backwards = [
            (model.component, model.fmi2SetReal, model.fmi2DoStep, model.fmi2GetReal, u, y)
            for model, u, y in zip(models, passed, passed[1:], strict=False)
        ][::-1]
        began = time.process_time()
        for k in range(case.steps):
            t = k * h
            first[0] = level + slope * t - gain * last[0]
            for component, put, step, get, u, y in backwards:
                put(component, u_at, 1, u)
                step(component, t, h, 1)
                get(component, y_at, 1, y)
            rows.append(last[0])
        return time.process_time() - began, rows[-1]


def bare_calls(components, put, step, get, references, passed, steps, h, level, slope, gain):
    """The FMI calls and nothing else. Compiled, this is the floor for any master."""
    u_at, y_at, values = references.ctypes.data, references.ctypes.data + 4, passed.ctypes.data
    for k in range(steps):
        t = k * h
        passed[0] = level + slope * t - gain * passed[-1]
        for i in range(len(components) - 1, -1, -1):
            put(components[i], u_at, 1, values + 8 * i)
            step(components[i], t, h, 1)
            get(components[i], y_at, 1, values + 8 * i + 8)


def bare_loop(compiled, case: Case) -> tuple[float, float]:
    """Time `bare_calls`, as compiled by Numba."""
    word, real = ctypes.c_size_t, ctypes.c_double
    exchange = ctypes.CFUNCTYPE(ctypes.c_int, word, word, word, word)
    stepping = ctypes.CFUNCTYPE(ctypes.c_int, word, real, real, ctypes.c_int)
    with fmpy_models(case) as (models, u, y):
        kinds = {"fmi2SetReal": exchange, "fmi2DoStep": stepping, "fmi2GetReal": exchange}
        functions = [kind((name, models[0].dll)) for name, kind in kinds.items()]
        components = np.array([model.component for model in models], np.uint64)
        passed = np.zeros(case.count + 1)
        arguments = (components, *functions, np.array([u, y], np.uint32), passed)
        law = (case.step, case.level, case.slope, case.gain)
        compiled(*arguments, 0, *law)
        began = time.process_time()
        compiled(*arguments, case.steps, *law)
        return time.process_time() - began, float(passed[-1])


if __name__ == "__main__":
    print(json.dumps(pyfmi_loop(Case(*json.loads(sys.argv[1])))))
