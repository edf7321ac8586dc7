"""Compare fixed and learned controllers of the swing chain on the same random loads.

All parts take about five minutes. The weights are kept in `trained/`, so a second run is quick.
"""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas
from plotly.subplots import make_subplots

import plantloop
from plantloop.control import PID, train

HERE = Path(__file__).parent
CONTROLLERS = ("none", "lqr", "python")

C1 = "mean(abs(plant.omega)) + abs(plant.u)"
C2 = f"{C1} + abs(mean(plant.theta))"
LIGHT = "mean(abs(plant.omega)) + 0.1 * abs(plant.u)"
LSTM = {"lstm": 16, "layers": []}
PUBLISHED = {"update": "episode", "symmetric": False, "critic_observe": None}
# A scenario, and the keys of its learner that differ.
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "static": ("sac", {}),
    "lstm": ("sac", {"actor": LSTM, "sequence": 4, "cost": LIGHT}),
    "case1": ("sac", {**PUBLISHED, "cost": C1}),
    "case2": ("sac", {**PUBLISHED, "cost": C2}),
    "case2-mirror": ("sac", {**PUBLISHED, "cost": C2, "symmetric": True}),
    "case3": ("sac", {**PUBLISHED, "cost": C2, "actor": LSTM, "critic": {**LSTM, "layers": [32]}}),
    "slow-static": ("memory", {"actor": {"layers": [16]}}),
    "slow-lstm": ("memory", {}),
}
MACHINES = (1, 6, 10)
COLOURS = ("#1f6fc5", "#e07b1a", "#23935b")


def runs(scenario: plantloop.Scenario, seeds: Iterable[int]) -> Iterable[plantloop.Result]:
    with plantloop.Simulation(scenario) as simulation:
        for seed in seeds:
            simulation.reset(seed=seed)
            while not simulation.finished:
                simulation.step(512)
            yield simulation.result()


def scores(controller: str, machines: int = 10, episodes: int = 20) -> list[float]:
    """The mean |ω| over all machines and the whole run, for each episode."""
    scenario = plantloop.load(HERE / f"{controller}.toml").override({"plant.n": machines})
    return [run.metrics["mean_frequency"] for run in runs(scenario, range(episodes))]


def with_control(file: str, control: Any = None, **keys: Any) -> plantloop.Scenario:
    scenario = plantloop.load(HERE / f"{file}.toml")
    control = control or scenario.components["control"].replace(**keys)
    return scenario.replace(components={**scenario.components, "control": control})


def best_gain(seeds: list[int]) -> tuple[float, float]:
    """The best u = −gain × sensor and its score, searched on the very episodes that score it."""
    found = {}
    for gain in np.arange(1, 11) / 10:
        law = PID(measure="sensor.output", kp=gain, bounds=(-0.25, 0.25), actuate=("plant.u",))
        frames = (run.frame[1:] for run in runs(with_control("memory", law), seeds))
        found[gain] = np.mean([frame.filter(like="plant.omega").abs() for frame in frames])
    return min(found.items(), key=lambda pair: pair[1])


def learn(name: str) -> tuple[dict[str, Any], pandas.DataFrame]:
    """Train a case. Return the details of that, and a run of the policy that is kept."""
    file, keys = CASES[name]
    (HERE / "trained").mkdir(exist_ok=True)
    scenario = with_control(file, **keys, weights=f"trained/{name}.safetensors")
    print(f"Training {name}", file=sys.stderr)
    return dict(train(scenario)["control"].learned.details), plantloop.run(scenario).frame


def draw(cases: dict[str, tuple[dict[str, Any], pandas.DataFrame]], path: Path) -> None:
    titles = ("mean |ω| / the LQR's, by episode", "θ [rad] over t [s]", "ω [rad/s] over t [s]")
    page = make_subplots(len(cases), 3, row_titles=list(cases), column_titles=titles)

    def line(row: int, column: int, name: str, x: Any, y: Any, **style: Any) -> None:
        new = all(trace.name != name for trace in page.data)
        legend = {"name": name, "legendgroup": name, "showlegend": new}
        page.add_scatter(x=x, y=y, row=row, col=column, mode="lines", line=style, **legend)

    for row, (details, frame) in enumerate(cases.values(), 1):
        episodes, lqr = details["episodes"], details["baseline"]["validation"]
        for curve in details["validation"]:
            line(row, 1, "each seed", episodes, np.divide(curve, lqr), color="#8a94a3", width=1)
        line(row, 1, "LQR", [0, episodes[-1]], [1, 1], color="black", dash="dash", width=1)
        for machine, colour in zip(MACHINES, COLOURS, strict=True):
            for column, signal in enumerate(("theta", "omega"), 2):
                values = frame[f"plant.{signal}[{machine}]"]
                line(row, column, f"machine {machine}", frame.index, values, color=colour, width=1)
    page.update_yaxes(type="log", tickvals=[1, 2, 5, 10, 30, 100, 300], col=1)
    title = "Learning curves on the validation loads, and a run of the policy that is kept"
    page.update_layout(title=title, height=160 + 240 * len(cases), template="plotly_white")
    page.write_html(path)


def summary(details: dict[str, Any], frame: pandas.DataFrame) -> dict[str, float]:
    ratios = np.divide(details["test"], details["baseline"]["test"])
    last = np.array(details["validation"])[:, -1] / details["baseline"]["validation"]
    return {
        "median": np.median(ratios),
        "best": ratios.min(),
        "worst": ratios.max(),
        "worst at the end": last.max(),
        "offset [mrad/s]": 1e3 * abs(frame.filter(like="plant.omega").to_numpy().mean()),
    }


def main() -> None:
    parts = ["fixed", *CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--report", type=Path, default=Path("study.html"))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(parts)}")
    parts = options.parts or parts
    if "fixed" in parts:
        table = pandas.DataFrame({name: scores(name) for name in CONTROLLERS})
        print("Mean |omega| in rad/s, over 20 episodes:\n")
        print(table.agg(["mean", "std", "min", "max"]).T.to_string(float_format="{:.4f}".format))
    if not (cases := {name: learn(name) for name in parts if name in CASES}):
        return
    table = pandas.DataFrame({name: summary(*case) for name, case in cases.items()})
    print("\nMean |omega| of five seeds on unseen loads, as a multiple of the LQR's:\n")
    print(table.T.to_string(float_format="{:.2f}".format))
    if "slow-lstm" in cases:
        details, _ = cases["slow-lstm"]
        gain, score = best_gain(details["test_seeds"])
        print(
            f"\nThe best gain on the slow sensor, {gain}: {score / details['baseline']['test']:.2f}"
        )
    draw(cases, options.report)
    print(f"\nWrote {options.report}")


if __name__ == "__main__":
    main()
