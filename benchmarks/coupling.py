"""Time Model Exchange beside OMSimulator, threads, planning, and thousands of runs in a process.

OMSimulator and omc are found on PATH.
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import (
    best_of,
    peer_module,
    peer_program,
    print_table,
    silenced,
    use_test_support,
)
from peers import omsimulator
from peers.omsimulator import call
from peers.own_loops import Case, fmpy_models
from scipy.integrate import solve_ivp

import plantloop
from plantloop.fmu.modelica import ModelicaSource, build, locate

use_test_support()
from support.fmus import fmu  # noqa: E402

TOLERANCES = 10.0 ** -np.arange(3, 12.1, 0.5)
MOST_ERROR = 1e-5
LOAD, RUNS = 0.1, 5000


def swing_fmu(compiler: str) -> str:
    return str(build(ModelicaSource(locate("SwingChain", Path()), None, (), compiler), fmi=2).fmu)


def swing_frequencies(stop: float) -> dict[str, float]:
    def rates(t, x):
        flows = np.concatenate([[LOAD], np.sin(-np.diff(x[:10])), [LOAD]])
        return np.concatenate([x[10:], -np.diff(flows)])

    end = solve_ivp(rates, (0, stop), np.zeros(20), "DOP853", rtol=1e-12, atol=1e-12).y[10:, -1]
    return {f"omega[{i}]": value for i, value in enumerate(end, 1)}


def exchange_here(case: Case, outputs: list[str]) -> tuple[float, list[float]]:
    plant = {"model": case.fmu, "parameters": case.values, "tolerance": case.tolerance}
    components = {"p": {**plant, "interface": "me", "solver": "cvode"}}
    names = [f"p.{name}" for name in outputs]
    given = plantloop.Scenario(step=case.step, stop=case.stop, components=components, record=names)
    with plantloop.Simulation(given) as simulation:
        began = time.process_time()
        simulation.step(case.steps)
        result = simulation.result()
        return time.process_time() - began, result.frame[names].iloc[-1].tolist()


def exchange_there(program: str, case: Case, outputs: list[str]) -> tuple[float, list[float]]:
    system = [
        call("addSubModel", "m.root.p", case.fmu),
        *(call("setReal", f"m.root.p.{name}", value) for name, value in case.values.items()),
        'oms_setSolver("m.root", oms_solver_sc_cvode)',
        call("setTolerance", "m.root", case.tolerance, case.tolerance),
        call("setVariableStepSize", "m.root", 1e-6, 1e-12, case.step),
    ]
    return omsimulator.simulate(program, "sc", system, case.stop, [f"p.{n}" for n in outputs])


def accurate_enough(tool, case: Case, exact: dict[str, float]) -> tuple[Case, float]:
    """Find the loosest tolerance with which a tool ends near the exact values."""
    for tolerance in TOLERANCES.tolist():
        tried = case._replace(tolerance=tolerance)
        error = np.abs(np.subtract(tool(tried, list(exact))[1], list(exact.values()))).max()
        if error <= MOST_ERROR:
            return tried, float(error)
    raise SystemExit(f"No tolerance brings {case.fmu} within {MOST_ERROR}.")


def model_exchange(compilers: list[str]) -> None:
    tools = {"plantloop": exchange_here}
    if program := peer_program("OMSimulator"):
        tools["OMSimulator"] = partial(exchange_there, program)
    lag = Case(str(fmu("Lag", 2, strict=False)), "y", {"u": 1.0}, 2**-12, 10_000)
    problems = {"lag": (lag, {"y": 1 - np.exp(-lag.stop)})}
    for compiler in compilers:
        chain = Case(swing_fmu(compiler), "omega", {"P_load": LOAD}, 2**-4, 2000)
        exact = swing_frequencies(chain.stop)
        problems[f"swing chain, {compiler}"] = (chain, exact)
        problems[f"swing chain, {compiler}, at once"] = (
            chain._replace(step=chain.stop, steps=1),
            exact,
        )
    rows = []
    for title, (case, exact) in problems.items():
        with silenced():
            tuned = {name: accurate_enough(tool, case, exact) for name, tool in tools.items()}
            runs = {name: partial(tools[name], tuned[name][0], list(exact)) for name in tools}
            found = best_of({name: lambda run=run: run()[0] for name, run in runs.items()}, 3)
        for name, (chosen, error) in tuned.items():
            cost, ratio = 1e3 * found[name], found[name] / found["plantloop"]
            rows.append((title, case.steps, name, chosen.tolerance, error, cost, ratio))
    print_table(
        f"Model Exchange with CVODE, to an error of {MOST_ERROR} (target: a ratio of 3)",
        ["Model", "Steps", "Tool", "Tolerance", "Error", "CPU ms", "Ratio"],
        rows,
    )


def threads() -> None:
    heavy = {"model": fmu("Lag", 2, strict=False), "parameters": {"work": 100_000, "x": 1.0}}
    ends = set()

    def trial(count: int) -> float:
        scenario = plantloop.Scenario(
            step=0.001,
            stop=1,
            components={"a": heavy, "b": heavy},
            connect={"a.u": {"from": "b.y", "gain": -1}, "b.u": "a.y"},
            coupling={"threads": count, "method": "jacobi"},
        )
        with plantloop.Simulation(scenario) as simulation:
            began = time.perf_counter()
            simulation.step(1000)
            ends.add((simulation.get("a.y"), simulation.get("b.y")))
            return 1e3 * (time.perf_counter() - began)

    found = best_of({"1": partial(trial, 1), "2": partial(trial, 2)})
    if len(ends) > 1:
        raise SystemExit(f"The threads change the result: {ends}.")
    rows = [(count, cost, found["1"] / cost) for count, cost in found.items()]
    print_table("Two heavy FMUs (target: 1.6)", ["Threads", "µs a step", "Speed-up"], rows)


def planning() -> None:
    lag = {"model": fmu("Lag", 2, strict=False)}

    def trial(count: int) -> float:
        began = time.process_time()
        components = {f"p{i}": lag for i in range(count)}
        ring = {f"p{i}.u": f"p{(i + 1) % count}.y" for i in range(count)}
        with plantloop.Simulation(
            plantloop.Scenario(step=0.1, stop=1, components=components, connect=ring)
        ):
            return 1e3 * (time.process_time() - began)

    found = best_of({str(count): partial(trial, count) for count in (10, 100, 1000)}, 3)
    print_table(
        "Checking, planning and initialising a ring of FMUs (target: linear)",
        ["Components", "CPU ms", "ms a component"],
        [(count, cost, cost / int(count)) for count, cost in found.items()],
    )


def many_runs(psutil) -> None:
    """An FMU may leak by itself, so the same calls are also made with no master."""

    def growth(run) -> tuple[float, float]:
        for _ in range(100):
            run()
        before, began = psutil.Process().memory_info().rss, time.process_time()
        ends = {run() for _ in range(RUNS)}
        if len(ends) > 1:
            raise SystemExit(f"The runs differ: {ends}.")
        grown = psutil.Process().memory_info().rss - before
        return 1e3 * (time.process_time() - began) / RUNS, grown / 1e3 / RUNS

    def whole_runs(case: Case) -> tuple[float, float]:
        scenario = plantloop.Scenario(
            step=case.step,
            stop=case.stop,
            components={"plant": {"model": case.fmu, "parameters": case.values}},
            metrics={"last": f"final(plant.{case.output})"},
        )
        return growth(lambda: plantloop.run(scenario).metrics["last"])

    case = Case(swing_fmu("omc"), "omega[1]", {"P_load": LOAD}, 0.1, 10)
    with silenced():
        rows = [("OpenModelica's, in plantloop", *whole_runs(case))]
        with fmpy_models(case) as ((model,), *_):
            rows.append(("OpenModelica's, bare calls", *growth(partial(bare_run, model, case))))
        rows.append(("rumoca's, in plantloop", *whole_runs(case._replace(fmu=swing_fmu("rumoca")))))
    header = ["FMU", "CPU ms a run", "Growth, kB a run"]
    print_table(f"{RUNS:,} runs in one process (target: flat memory)", header, rows)


def bare_run(model, case: Case) -> None:
    model.terminate()
    model.fmi2FreeInstance(model.component)
    model.instantiate()
    model.setupExperiment(case.tolerance, 0.0, case.stop)
    model.enterInitializationMode()
    model.exitInitializationMode()
    for k in range(case.steps):
        model.doStep(k * case.step, case.step)


def main() -> None:
    omc = peer_program("omc")
    model_exchange(["rumoca", "omc"] if omc else ["rumoca"])
    threads()
    planning()
    if omc and (psutil := peer_module("psutil", "pip install psutil")):
        many_runs(psutil)


if __name__ == "__main__":
    main()
