"""Time every command as a whole process: on usual input and on ten times as much.

Cold is with an empty cache, so that the kernel, the models and the blocks are compiled.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas
from harness import ROOT, print_table, seconds

import plantloop
from plantloop.control import hysteresis

# What grows and its usual size, and the command, in which {n} is that size.
CASES = [
    ("machines", 10, "build SwingChain --set n={n} -o chain{n}.fmu"),
    ("machines", 10, "inspect chain{n}.fmu"),
    ("machines", 10, "check swing/lqr.toml --set plant.n={n}"),
    ("machines", 10, "run swing/lqr.toml --set plant.n={n} -o out.csv --report out.html"),
    ("steps", 36_000, "run quickstart/scenario.toml --stop {n}0 -o out.csv"),
    ("periods ahead", 5, "run manipulator/exact.toml --set control.horizon={n}"),
    ("runs", 1000, "sweep quickstart/scenario.toml --vary plant.G=50:150 --samples {n} -o out.csv"),
    ("runs", 3, "compare quickstart/scenario.toml --vary plant.G=linspace(50,150,{n})"),
    (
        "runs",
        100,
        "tune quickstart/scenario.toml --vary control.kp=1:2000 --minimise kWh --runs {n}",
    ),
    (
        "machines",
        10,
        "export swing/lqr.toml control --set plant.n={n} -o c.fmu --platform x86_64-linux",
    ),
    ("starts", 100, "train seismic/modal.toml --force --set control.starts={n}"),
    ("cycles", 15, "hysteresis cycles{n}.csv -o fit.csv"),
    ("rows", 700, "calibrate log{n}.csv --target y"),
    ("rows", 700, "calibrate tank.toml --data tank{n}.csv"),
]
TANK = """
step = 0.1
stop = "log"
components = { plant = { model = "Tank" }, log = { table = "tank700.csv" } }
connect = { "plant.inflow" = "log.inflow" }

[calibrate]
data = "tank700.csv"
measured = { "plant.level" = "level" }
parameters = { "plant.area" = [0.5, 4], "plant.drain" = [0.01, 0.5] }
"""


def write_inputs(folder: Path) -> None:

    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    (folder / "tank.toml").write_text(TANK)
    random = np.random.default_rng(0)
    for cycles in (15, 150):
        t = np.linspace(0, 1, 80 * cycles)
        u = 30 * t * np.sin(2 * np.pi * cycles * t)
        f = hysteresis.forces(hysteresis.Steel02(), u, [4, 100, 0.03, 15, 0.9, 0.2, 0, 0])
        test = {"displacement": u, "force": f + random.normal(0, 1, len(u))}
        pandas.DataFrame(test).to_csv(folder / f"cycles{cycles}.csv", index=False)
    for rows in (700, 7000):
        log = pandas.DataFrame(random.normal(size=(rows, 12))).add_prefix("x")
        log["y"] = 20 + log.x0 * log.x1 + log.x2 + random.normal(0, 0.3, rows)
        log.to_csv(folder / f"log{rows}.csv", index=False)
        time = np.round(0.1 * np.arange(rows), 1)
        tank = pandas.DataFrame({"time": time, "inflow": 0.2 + 0.1 * np.sin(time / 5)})
        tank.to_csv(folder / "tank.csv", index=False)
        true = plantloop.load(folder / "tank.toml").override({"log.table": folder / "tank.csv"})
        tank["level"] = plantloop.run(true)["plant.level"].to_numpy() + random.normal(0, 0.01, rows)
        tank.to_csv(folder / f"tank{rows}.csv", index=False)


def timed(line: str, folder: Path, cache: Path) -> float:
    command = [sys.executable, "-m", "plantloop", *shlex.split(line)]
    keys = {"cwd": folder, "env": os.environ | {"PLANTLOOP_CACHE": str(cache)}}

    def run() -> None:
        done = subprocess.run(command, capture_output=True, text=True, **keys)
        if done.returncode:
            raise SystemExit(f"plantloop {line}\n{done.stderr}")

    return seconds(run)


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        for number, (what, size, line) in enumerate(CASES):
            lines = [line.format(n=n) for n in (size, size, 10 * size, 10 * size)]
            times = [timed(each, folder, folder / f"cache{number}") for each in lines]
            rows.append([" ".join(lines[0].split()[:2]), f"{size:,} {what}", *times])
    header = ["Command", "Usual input", "Cold", "Cached", "Ten times, first", "Again"]
    print_table("Seconds", header, rows)


if __name__ == "__main__":
    main()
