"""Train the arm's PINN, then compare it with the exact model: in prediction, tracking and time."""

import argparse
import sys
import timeit
from pathlib import Path

import numpy as np
import pandas
from scipy.integrate import solve_ivp

import plantloop
from plantloop.control import train
from plantloop.control.pinn import Surrogate
from plantloop.dynamics import Dynamics

HERE = Path(__file__).parent
TEST_INPUTS = np.outer(0.5 * np.sin(2 * np.pi * np.arange(20) / 19), [1, -1])  # as published


def self_loop(network: Surrogate, arm: Dynamics) -> pandas.DataFrame:
    """The network's errors while it is fed its own predictions, from the upright at rest."""
    step, states = arm.casadi.step(network.period, substeps=2000), [np.zeros(4)]
    for u in TEST_INPUTS:
        states.append(step(0, states[-1], u).full().ravel())
    errors = abs(network.self_loop(states[0], TEST_INPUTS) - states)
    return pandas.DataFrame(errors, columns=list(network.predicted)).agg(["mean", "max"])


def closed_loop(scenario: plantloop.Scenario) -> dict[str, float]:
    """The tracking errors, and the times of the solves. Each is the best of five runs."""
    with plantloop.Simulation(scenario.override({"control.diagnostics": True})) as simulation:
        seconds = []
        for _ in range(5):
            simulation.reset()
            while not simulation.finished:
                simulation.step(512)
            result = simulation.result()
            seconds.append(result["control.solver.seconds"])
    ms = 1e3 * np.min(seconds, axis=0)
    figures = {name: result.metrics[name] for name in ("mae_alpha", "mae_beta", "failed_solves")}
    return {**figures, "ms a solve": ms.mean(), "99th percentile": np.percentile(ms, 99)}


def step_times(network: Surrogate, arm: Dynamics) -> pandas.Series[float]:
    """The milliseconds that one period takes to predict, called from Python."""
    x, u, period = np.array([0.4, -0.6, 0.8, -1.3]), np.array([0.4, -0.4]), network.period
    rk4 = arm.casadi.step(period, substeps=40)
    ways = {
        "PINN, NumPy": lambda: network.step(x, u),
        "40 Runge-Kutta steps, CasADi": lambda: rk4(0, x, u),
        "RK45, SciPy": lambda: solve_ivp(lambda t, x: arm.derivative(t, x, u), (0, period), x),
    }
    best = {name: min(timeit.repeat(way, number=1, repeat=50)) for name, way in ways.items()}
    return 1e3 * pandas.Series(best)


def show(doing: str, share: float) -> None:
    print(f"{share:4.0%} {doing:50}", end="\r", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, default=HERE / "reference.csv")
    parser.add_argument("--weights", type=Path, default=HERE / "pinn.control.safetensors")
    options = parser.parse_args()
    path = {"reference.table": str(options.reference.resolve())}
    exact, pinn = (plantloop.load(HERE / f"{n}.toml").override(path) for n in ("exact", "pinn"))
    pinn = pinn.override({"control.weights": str(options.weights.resolve())})
    train(pinn, progress=show, tell=print)
    network = Surrogate.load(options.weights)
    loops = pandas.DataFrame({"exact": closed_loop(exact), "PINN": closed_loop(pinn)}).T
    with Dynamics.load("Manipulator") as arm:
        tables: dict[str, pandas.DataFrame | pandas.Series[float]] = {
            "Self-loop error over 4 s, in rad and rad/s": self_loop(network, arm),
            "Closed loop, with errors in rad": loops,
            "Milliseconds to predict one period": step_times(network, arm),
        }
    for title, table in tables.items():
        print(f"\n{title}:\n\n{table.to_string(float_format='{:.3g}'.format)}")


if __name__ == "__main__":
    main()
