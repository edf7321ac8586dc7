"""Compare no control, the LQR and the Python damper on the same random loads."""

import argparse
from pathlib import Path

import pandas

import plantloop

HERE = Path(__file__).parent
CONTROLLERS = ("none", "lqr", "python")


def scores(controller: str, machines: int = 10, episodes: int = 20) -> list[float]:
    """The mean |ω| over all machines and the whole run, for each episode."""
    scenario = plantloop.load(HERE / f"{controller}.toml").override({"plant.n": machines})
    found = []
    with plantloop.Simulation(scenario) as simulation:
        for seed in range(episodes):
            simulation.reset(seed=seed)
            while not simulation.finished:
                simulation.step(512)
            found.append(simulation.result().metrics["mean_frequency"])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=10)
    parser.add_argument("--episodes", type=int, default=20)
    options = parser.parse_args()
    table = pandas.DataFrame(
        {c: scores(c, options.machines, options.episodes) for c in CONTROLLERS}
    )
    print(f"Mean |omega| in rad/s, over {options.episodes} episodes:\n")
    print(table.agg(["mean", "std", "min", "max"]).T.to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
