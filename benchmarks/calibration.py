"""Time the linear NUTS calibration beside PyMC's, each as a whole process with empty caches.

`--full` adds the share of 90 % intervals that hold the truth, over 50 synthetic logs on each route.
`--robod FILE` takes the regression's rows from an hourly ROBOD log, and scores the surrogate on it.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas
from harness import print_table, skip
from scipy.signal import lfilter

import plantloop
from plantloop.control.calibration import calibrate_model, fit_surrogate, screen
from plantloop.fmu.modelica import ModelicaSource, build

LOAD = """
import json, time
import numpy as np
rows = np.load("rows.npy")
x, y = rows[:, :-1], rows[:, -1]
"""
SAMPLERS = {
    "plantloop": """
import nutpie, scipy.optimize  # so that both clocks start after the imports
from plantloop.control.calibration import calibrate_linear
inputs = {f"x{j}": column for j, column in enumerate(x.T)}
priors = dict.fromkeys(["intercept", *inputs], (0, 10))
began = time.process_time()
found = calibrate_linear(inputs, y, priors=priors, noise_scale=5, errors="independent")
seconds = time.process_time() - began
print(json.dumps([seconds, [[e.mean, e.sd, e.ess, e.r_hat] for e in found.estimates.values()]]))
""",
    "PyMC": """
import arviz, pymc
with pymc.Model():
    a, b = pymc.Normal("a", 0, 10), pymc.Normal("b", 0, 10, shape=x.shape[1])
    pymc.Normal("y", a + pymc.math.dot(x, b), pymc.HalfCauchy("sigma", 5), observed=y)
    clock = []  # read at each draw, so that the compiler is not counted as sampling
    trace = pymc.sample(3000, tune=1000, chains=4, cores=1, target_accept=0.9, random_seed=0,
                        progressbar=False, compute_convergence_checks=False,
                        callback=lambda **_: clock.append(time.process_time()))
seconds = clock[-1] - clock[0]
table = arviz.summary(trace, round_to="none")[["mean", "sd", "ess_bulk", "r_hat"]]
print(json.dumps([seconds, table.to_numpy().tolist()]))
""",
}
LEADING = [
    *("ahu_fan_energy", "plug_load_energy", "supply_air_humidity", "occupant_count"),
    *("dry_bulb_temp", "outdoor_relative_humidity"),
]
OTHERS = [
    *("supply_air_flow", "damper_position", "air_temperature", "indoor_relative_humidity"),
    *("indoor_co2", "global_horizontal_solar_radiation", "lighting_energy", "ahu_fan_speed"),
    *("cooling_coil_valve_command", "cooling_coil_valve_position", "offcoil_air_temp"),
    *("pressure_across_filter", "supply_air_pressure", "supply_air_temperature"),
]
TARGET = "chilled_water_energy"

HEATER = """model Heater
  parameter Real C = 2000;
  parameter Real G = 10;
  parameter Real area = 0.1;
  input Real power(start = 0);
  output Real T(start = 300, fixed = true, nominal = 300);
equation
  C*der(T) = power - G*(T - 300) - 5.67e-8*area*(T^4 - 300^4);
end Heater;
"""
RANGES = {"plant.C": (1000, 4000), "plant.G": (2, 12), "plant.area": (0.05, 0.5)}
LOGS, ROWS = 50, 240


def regression_rows(robod: Path | None) -> np.ndarray:
    """Six standardised inputs that are correlated as a building's are, and the target."""
    if robod:
        frame = pandas.read_csv(robod)
        x, y = frame[LEADING].to_numpy(), frame[TARGET].to_numpy()
    else:
        random = np.random.default_rng(0)
        x = random.normal(size=(696, 6)) + random.normal(size=(696, 1)) * [1, 0, 0, 1, 2, -2]
        y = 12 + x @ [8, 0, 0, 1.5, 1.3, 1.2] + random.normal(0, 3, 696)
    return np.column_stack([(x - x.mean(axis=0)) / x.std(axis=0), y])


def cold_process(code: str, rows: np.ndarray) -> tuple[float, float, float, np.ndarray]:
    """Return its wall and CPU seconds, those of sampling, and each parameter's figures."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "rows.npy"), rows)
        caches = dict.fromkeys(("PLANTLOOP_CACHE", "NUMBA_CACHE_DIR"), folder)
        caches["PYTENSOR_FLAGS"] = f"base_compiledir={folder}"
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        line, environment = [sys.executable, "-c", LOAD + code], os.environ | caches
        done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
        wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise SystemExit(done.stderr)
    sampling, figures = json.loads(done.stdout)
    return wall, sum(after[:2]) - sum(before[:2]), sampling, np.array(figures)


def samplers(rows: np.ndarray, repeats: int) -> None:
    codes = dict(SAMPLERS)
    if not find_spec("pymc"):
        skip("PyMC", "install it with `pip install pymc`")
        del codes["PyMC"]
    trials = [{n: cold_process(code, rows) for n, code in codes.items()} for _ in range(repeats)]
    table = []
    for name in codes:
        wall, cpu, sampling = np.min([trial[name][:3] for trial in trials], axis=0)
        ess = trials[0][name][3][:, 2].min()
        table.append([name, wall, cpu, sampling, ess, ess / cpu, ess / sampling])
    if "PyMC" in codes:
        ours, theirs = (trials[0][name][3] for name in codes)
        apart = np.abs((ours - theirs)[:, :2] / theirs[:, 1:2]).max()
        if apart > 0.06 or max(ours[:, 3].max(), theirs[:, 3].max()) > 1.01:
            raise SystemExit(f"The posteriors differ:\n{ours}\n{theirs}")
        print(f"\nMeans and SDs agree within {apart:.3f} posterior SDs.")
        ratios = np.array(table[0][1:]) / table[1][1:]
        table.append(["Times better (targets: 3 and 2)", *1 / ratios[:3], *ratios[3:]])
    header = ["Sampler", "Cold, wall s", "CPU s", "Sampling, CPU s", "Least bulk ESS"]
    header += ["ESS/s, process", "ESS/s, sampling"]
    print_table(f"{len(rows)} rows, 8 parameters, 4 chains of 1,000 + 3,000 draws", header, table)


def surrogates(robod: Path, seeds: int = 5) -> None:
    """The days are put one after the other, so that each fold has every fifth."""
    frame, table = pandas.read_csv(robod), []
    everything = frame[[name for name in frame if name in LEADING + OTHERS]]
    hours = 3600.0 * np.arange(len(frame))
    for inputs in (everything, everything[list(screen(everything).kept)]):
        fits = [fit_surrogate(inputs, frame[TARGET], time=hours, seed=s) for s in range(seeds)]
        found = [fit.scores.cv_rmse for fit in fits]
        spread = f"{min(found):.2f} to {max(found):.2f}"
        table.append([inputs.shape[1], f"{found[0]:.2f}", spread, fits[0].baseline.cv_rmse])
    header = ["Inputs", "Surrogate, seed 0", f"Over {seeds} seeds", "Ridge"]
    print_table("CV(RMSE) in %, five folds of days", header, table)


def coverage(folder: Path) -> None:
    """The truth is drawn from the prior. Every second log has AR(1) noise, and none says which."""
    source = folder / "Heater.mo"
    source.write_text(HEATER)
    table = []
    for method, model in (("gradients", source), ("surrogate", build(ModelicaSource(source)).fmu)):
        held, converged, runs = [], 0, 0
        for seed in range(LOGS):
            random = np.random.default_rng(seed)
            truth = {name: random.uniform(*ends) for name, ends in RANGES.items()}
            power = np.repeat(random.uniform(0, 3000, ROWS // 20), 20)
            log = {"time": 20.0 * np.arange(ROWS), "power": power}
            scenario = plantloop.Scenario(
                step=20,
                stop="log",
                seed=seed,
                components={
                    "plant": {"model": model},
                    "log": {"table": log, "interpolate": "hold"},
                },
                connect={"plant.power": "log.power"},
            )
            noise = lfilter([1], [1, -0.7 * (seed % 2)], random.normal(0, 2, 2 * ROWS))[ROWS:]
            clean = plantloop.run(scenario.override(truth)).frame["plant.T"].to_numpy()
            keys = {"measured": {"plant.T": "T"}, "parameters": RANGES}
            result = calibrate_model(scenario, log | {"T": clean + noise}, jobs=1, **keys)
            if result.method != method:
                raise SystemExit(f"Log {seed} took the other route, since {result.why}.")
            if result.failure:
                print(f"Log {seed}, {method}: {result.failure}", flush=True)
            found = result.posterior
            held.append([found[n].low <= value <= found[n].high for n, value in truth.items()])
            converged, runs = converged + result.converged, runs + result.runs
        shares = 100 * np.mean(held, axis=0)
        table.append([method, *shares, shares.mean(), converged, runs // LOGS])
    header = ["Route", *RANGES, "All", "Converged", "Real runs each"]
    print_table(f"90 % intervals that hold the truth, in % of {LOGS} logs", header, table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--robod", type=Path, metavar="FILE")
    options = parser.parse_args()
    samplers(regression_rows(options.robod), repeats=2)
    if options.robod:
        surrogates(options.robod)
    if options.full:
        with tempfile.TemporaryDirectory() as folder:
            coverage(Path(folder))


if __name__ == "__main__":
    main()
