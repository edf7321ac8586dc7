"""Fit a cyclic test, shake a pier that stands on the model, and shrink the step."""

import argparse
from pathlib import Path

import numpy as np
import pandas

import plantloop
from plantloop.control import hysteresis
from plantloop.fmu.units import parse_unit

HERE = Path(__file__).parent
STEPS = (0.008, 0.004, 0.002, 0.001)
FINEST = 0.000125
PERIOD = 0.8  # s, at the column's secant stiffness; the mass is chosen to give it


def write_test(path: Path) -> None:
    """A noisy test of a made-up column: steel, concrete, and a fading that no base model has."""
    amplitudes = np.repeat([4, 8, 16, 28, 42, 60], 2)
    peaks = np.r_[0, np.outer(amplitudes, [1, -1]).ravel(), 0]
    u = np.interp(np.arange(40 * len(peaks) - 39) / 40, range(len(peaks)), peaks)
    steel = hysteresis.forces(hysteresis.Steel02(), u, [9, 110, 0.01, 12, 0.9, 0.2, 0, 0])
    concrete = hysteresis.forces(
        hysteresis.LuQu(), u, [6, 130, 0.1, 40, 0.4, -0.04, 1.3, 1, 0.4, 0.3]
    )
    f = (steel + concrete) * (1 - 0.2 * np.linspace(0, 1, len(u)) ** 3)
    noise = np.random.default_rng(0).normal(0, [0.05, 2], (len(u), 2))
    table = pandas.DataFrame(np.c_[u, f] + noise, columns=["displacement [mm]", "force [kN]"])
    table.round(3).to_csv(path, index=False)


def write_ground(path: Path) -> None:
    """Waves of 0.4 to 6 Hz in random phase, which swell and die away, with a peak of 1 m/s²."""
    t, rng = np.arange(751) * 0.02, np.random.default_rng(1)
    waves = np.sin(2 * np.pi * (np.outer(t, np.geomspace(0.4, 6, 60)) + rng.random(60))).sum(axis=1)
    shaking = waves * t**2 * np.exp(-t / 1.5)
    table = {"time [s]": t, "acceleration [m/s2]": shaking / np.abs(shaking).max()}
    pandas.DataFrame(table).round(6).to_csv(path, index=False)


def sized(fit: hysteresis.Fit) -> plantloop.Scenario:
    """Choose mass, damping and shaking to suit the specimen, so that any test yields."""
    ensemble, scenario = fit.ensemble, plantloop.load(HERE / "shake.toml")
    metre = parse_unit(ensemble.displacement_unit or "m").factor
    newton = parse_unit(ensemble.force_unit or "N").factor
    frame, omega = ensemble.frame, 2 * np.pi / PERIOD
    reach, strength = abs(frame.reach) * metre, abs(frame.strength) * newton
    mass = strength / (0.25 * reach) / omega**2
    wires = {
        "pier.ag": {"from": "ground.acceleration", "gain": 1.5 * strength / mass},
        "column.displacement": {"from": "pier.u", "gain": 1 / metre, "offset": frame.origin},
        "pier.force": {
            "from": "column.force",
            "gain": newton * np.sign(frame.reach * frame.strength),
        },
    }
    connect = {name: {**wire, "convert_units": False} for name, wire in wires.items()}
    return scenario.replace(connect=connect).override(
        {"pier.m": mass, "pier.c": 0.04 * mass * omega}
    )


def shaken(scenario: plantloop.Scenario, step: float, predict: bool) -> tuple[np.ndarray, float]:
    """Return u at the coarsest step's times, and the share of the energy that the coupling added.

    That is what the column absorbs along the path that it is led, less what the mass gave it.
    """
    result = plantloop.run(scenario.override({"step": step, "column.predict": predict}))
    u, force = result["pier.u"].to_numpy(), result["pier.force"].to_numpy()
    path = u + predict * np.diff(u, prepend=u[0]) / 2
    added = np.trapezoid(force, path) - result["pier.passed"].iloc[-1]
    return u[:: round(STEPS[0] / step)], added / result["pier.supplied"].iloc[-1]


def convergence(scenario: plantloop.Scenario) -> pandas.DataFrame:
    exact = shaken(scenario, FINEST, True)[0]
    rows = {}
    for predict in (True, False):
        for step in STEPS:
            u, added = shaken(scenario, step, predict)
            error = np.abs(u - exact).max() / np.abs(exact).max()
            rows[predict, step] = {"error in u": error, "energy added": added}
    return pandas.DataFrame(rows).T.rename_axis(["predict", "step [s]"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", nargs="?", type=Path, help="your own cyclic test")
    parser.add_argument("--displacement", metavar="COLUMN")
    parser.add_argument("--force", metavar="COLUMN")
    parser.add_argument("--units", nargs=2, metavar=("U", "F"), help="such as: mm kN")
    options = parser.parse_args()
    path = options.test or HERE / "test.csv"
    if not options.test and not path.exists():
        write_test(path)
    if not (HERE / "ground.csv").exists():
        write_ground(HERE / "ground.csv")
    test = hysteresis.read_test(path, options.displacement, options.force, units=options.units)
    if not (test.displacement_unit and test.force_unit):
        print("The test lacks units, so m and N are assumed. --units states them.")
    fit = hysteresis.fit(test)
    fit.ensemble.save(HERE / "fit.model.json")
    print(f"Fitted {path.name} with an RMS error of {fit.error:.1%} of the peak force.\n")
    scenario = sized(fit)
    print(f"Against a step of {FINEST} s, and over the energy that the ground supplied:\n")
    print(convergence(scenario).to_string(float_format="{:.4%}".format))
    result = plantloop.run(scenario)
    print(f"\nPeak displacement: {result.metrics['peak']:.4g} m", *result.info.notes, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except plantloop.PlantloopError as error:
        raise SystemExit(error) from None
