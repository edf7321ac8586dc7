"""Time a step of the master beside FMPy, PyFMI and OMSimulator, and the FMU's own bare cost.

Each figure is the least CPU time of several runs, from after initialisation to the last step.
plantloop and the hand-written loops keep the output of every step; OMSimulator writes nothing.
PYFMI_PYTHON names a Python that has PyFMI; OMSimulator and omc are found on PATH.
"""

import json
import math
import subprocess
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import numba
from harness import best_of, peer_program, print_table, silenced, use_test_support
from peers import omsimulator, own_loops
from peers.omsimulator import call
from peers.own_loops import Case

import plantloop
from plantloop.fmu.modelica import ModelicaSource, build, locate

use_test_support()
from support.fmus import fmu  # noqa: E402

OPEN, COMPILED, PYTHON = "open loop", "compiled controller", "Python controller"
STEPPED, CHAIN = "stepped from Python", "chain of 10"
TARGETS = {
    OPEN: {"PyFMI": 10, "FMPy": 20},
    COMPILED: {"PyFMI": 10, "FMPy": 20},
    PYTHON: {"PyFMI": 2, "FMPy": 4},
    CHAIN: {"OMSimulator": 10},
}
PEERS = ("PyFMI", "FMPy", "OMSimulator")
LEVEL = 0.01


class Proportional(plantloop.Controller):
    inputs = ("y",)
    outputs = ("u",)

    def step(self, t, y, state):
        return LEVEL - y[0], state


def cases(base: Case, chain: bool) -> dict[str, Case]:
    closed = base._replace(level=LEVEL, gain=1.0)
    found = {OPEN: base._replace(slope=LEVEL / base.stop)}
    found |= dict.fromkeys((COMPILED, PYTHON, STEPPED), closed)
    row = base._replace(count=10, level=1.0, steps=base.steps // 5)
    return found | ({CHAIN: row} if chain else {})


def scenario(kind: str, case: Case) -> plantloop.Scenario:
    plant = {"model": case.fmu, "interface": "cs", "tolerance": case.tolerance}
    components = {f"p{i}": {**plant, "parameters": case.values} for i in range(case.count)}
    connect = {f"p{i + 1}.u": f"p{i}.{case.output}" for i in range(case.count - 1)}
    output = f"p{case.count - 1}.{case.output}"
    if kind == OPEN:
        components["ramp"] = {"table": {"time": [0, case.stop], "u": [0, LEVEL]}}
        connect = {"p0.u": "ramp.u"}
    elif kind == COMPILED:
        law = {"use": "pid", "kp": case.gain, "setpoint": LEVEL}
        components["control"] = {**law, "measure": output, "actuate": "p0.u"}
    elif kind == PYTHON:
        components["control"] = Proportional()
        connect = {"control.y": output, "p0.u": "control.u"}
    elif kind == CHAIN:
        components["p0"]["parameters"] = {**case.values, "u": case.level}
    return plantloop.Scenario(
        step=case.step,
        stop=case.stop,
        components=components,
        connect=connect,
        record=output,
        coupling={"method": "jacobi"},  # as the peers step
    )


def ours(kind: str, case: Case) -> tuple[float, float]:
    given = scenario(kind, case)
    (output,) = given.record
    with plantloop.Simulation(given) as simulation:
        get, put, step = simulation.get, simulation.set, simulation.step
        began = time.process_time()
        if kind == STEPPED:
            for _ in range(case.steps):
                put("p0.u", LEVEL - get(output))
                step()
        else:
            step(case.steps)
        result = simulation.result()
        return time.process_time() - began, float(result[output].iloc[-1])


def pyfmi(python: str, case: Case) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:  # for its log file
        line = [python, own_loops.__file__, json.dumps(case)]
        printed = subprocess.check_output(line, cwd=folder, text=True)
    return json.loads(printed.splitlines()[-1])


def in_omsimulator(program: str, case: Case) -> tuple[float, float]:
    names = [f"m.root.p{i}" for i in range(case.count)]
    system = [call("addSubModel", name, case.fmu) for name in names]
    system += [call("setReal", f"{n}.{key}", v) for n in names for key, v in case.values.items()]
    pairs = pairwise(names)
    system += [call("addConnection", f"{one}.{case.output}", f"{two}.u") for one, two in pairs]
    system += [call("setFixedStepSize", "m.root", case.step)]
    system += [call("setTolerance", "m.root", case.tolerance, case.tolerance)]
    with tempfile.TemporaryDirectory() as folder:
        if case.slope:
            ramp = Path(folder, "ramp.csv")
            ramp.write_text(f"time,u\n0,0\n{2 * case.stop},{2 * LEVEL}\n")
            system += [call("addSubModel", "m.root.ramp", ramp)]
            system += [call("addConnection", "m.root.ramp.u", "m.root.p0.u")]
        else:
            system += [call("setReal", "m.root.p0.u", case.level)]
        output = f"p{case.count - 1}.{case.output}"
        seconds, (last,) = omsimulator.simulate(program, "wc", system, case.stop, [output])
    return seconds, last


def microseconds(tools: dict, case: Case, agreement: float) -> dict[str, float]:
    """Time each tool, and check that it ends on the same value as the first."""
    ends = []

    def trial(name: str) -> float:
        seconds, last = tools[name](case)
        ends.append(last)
        if not math.isclose(last, ends[0], rel_tol=agreement):
            raise SystemExit(f"{name} ends on {last}, and plantloop on {ends[0]}.")
        return 1e6 * seconds / case.steps

    with silenced():
        return best_of({name: partial(trial, name) for name in tools}, repeats=3)


def compare(title: str, base: Case, peers: dict, light: bool) -> None:
    rows = []
    for kind, case in cases(base, chain=light).items():
        tools = {"plantloop": partial(ours, kind), **peers}
        if case.gain:
            tools.pop("OMSimulator", None)  # it has no loop of its own for a controller
        found = microseconds(tools, case, agreement=1e-8 if light else 1e-4)
        ratios = {peer: found[peer] / found["plantloop"] for peer in PEERS if peer in found}
        aims = TARGETS.get(kind, {}) if light else {}
        verdicts = [
            f"{ratios[peer]:.1f}× {peer}" + (f" (target {aims[peer]})" if peer in aims else "")
            for peer in ratios
            if peer in aims or (not aims and ratios[peer] == min(ratios.values()))
        ]
        times = (found.get(tool) for tool in ("FMU alone", "plantloop", *PEERS))
        rows.append([kind, *times, ", ".join(verdicts)])
    header = ["Case", "FMU alone", "plantloop", *PEERS, "As fast as"]
    print_table(f"{title}: microseconds a step", header, rows)


def main() -> None:
    bare = partial(own_loops.bare_loop, numba.njit(own_loops.bare_calls))
    peers = {"FMU alone": bare, "FMPy": own_loops.fmpy_loop}
    if python := peer_program("PyFMI", "PYFMI_PYTHON"):
        peers["PyFMI"] = partial(pyfmi, python)
    if program := peer_program("OMSimulator"):
        peers["OMSimulator"] = partial(in_omsimulator, program)
    lag = Case(str(fmu("Lag", 2, strict=False)), "y", {"a": 1.0}, step=2**-14, steps=50_000)
    compare("A first-order lag", lag, peers, light=True)
    for compiler in ["rumoca", *["omc"] * bool(peer_program("omc"))]:
        source = ModelicaSource(locate("SwingChain", Path()), None, (), compiler)
        chain = Case(str(build(source, fmi=2).fmu), "omega[1]", {"P_load": 0.1}, 2**-4, 2000)
        compare(f"The swing chain, built by {compiler}", chain, peers, light=False)


if __name__ == "__main__":
    main()
