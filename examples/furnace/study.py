"""Train the furnace's network, then compare its controller with one that integrates the plate."""

import time
from pathlib import Path

import pandas

import plantloop
from plantloop.control import train


def closed_loop(scenario: plantloop.Scenario) -> dict[str, float]:
    """The metrics, and the CPU time of a sample with the plant's step, best of three runs."""
    with plantloop.Simulation(scenario) as simulation:
        seconds = []
        for _ in range(3):
            simulation.reset()
            began = time.process_time()
            while not simulation.finished:
                simulation.step(512)
            seconds.append(time.process_time() - began)
        result = simulation.result()
    return {**result.metrics, "ms a sample": 1e3 * min(seconds) / len(result.frame)}


def main() -> None:
    learned = plantloop.load(Path(__file__).with_name("learned.toml"))
    train(learned, tell=print)
    scenarios = {"network": learned, "exact": learned.override({"control.predict": "exact"})}
    table = pandas.DataFrame({name: closed_loop(each) for name, each in scenarios.items()})
    print(table.T.to_string(float_format="{:.6g}".format))


if __name__ == "__main__":
    main()
