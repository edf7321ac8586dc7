"""Time the command from a warm cache, and watch its memory as ten million steps stream to a file.

The reference is a script that imports pandas and FMPy and calls one cached Numba function.
"""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pyarrow.parquet
from harness import ROOT, best_seconds, peer_module, print_table

PLANTLOOP = Path(sys.executable).with_name("plantloop")
STEPS, MOST_MEGABYTES = 10_000_000, 400
REFERENCE = """
import fmpy
import numba
import pandas

@numba.njit(cache=True)
def twice(x):
    return 2 * x

twice(1.0)
"""


def start_up(folder: Path) -> None:
    (folder / "reference.py").write_text(REFERENCE)
    commands = {
        "the reference script": [sys.executable, "reference.py"],
        "python -c pass": [sys.executable, "-c", "pass"],
        "plantloop --help": [PLANTLOOP, "--help"],
        "plantloop run (target: under 1.5)": [PLANTLOOP, "run", "scenario.toml"],
        "… -o out.csv": [PLANTLOOP, "run", "scenario.toml", "-o", "out.csv"],
        "… --report report.html": [PLANTLOOP, "run", "scenario.toml", "--report", "report.html"],
    }
    run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    # The first round fills the caches, and so is never the best.
    found = best_seconds({name: partial(run, line) for name, line in commands.items()}, repeats=5)
    rows = [(name, s, s / found["the reference script"]) for name, s in found.items()]
    print_table("The quickstart, cached", ["Command", "Seconds", "Of the reference"], rows)


def streamed(psutil, folder: Path, file: str) -> tuple[str, float, float, float]:
    """Add up the resident memory of the command and its children, every 20 ms."""
    line = [PLANTLOOP, "run", "scenario.toml", "--stop", str(10 * STEPS), "-o", file]
    began, peak = time.perf_counter(), 0
    with psutil.Popen(line, cwd=folder, stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.02)
    seconds, path = time.perf_counter() - began, folder / file
    if command.returncode or rows_in(path) != STEPS + 1:
        raise SystemExit(f"{file} lacks some of its rows.")
    return file, seconds, path.stat().st_size / 1e6, peak / 1e6


def rows_in(path: Path) -> int:
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_metadata(path).num_rows
    with path.open("rb") as lines:
        return sum(1 for _ in lines) - 1


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(ROOT / "examples" / "quickstart", name, dirs_exist_ok=True))
        start_up(folder)
        if psutil := peer_module("psutil", "pip install psutil"):
            print_table(
                f"{STEPS:,} steps of the quickstart (target: under {MOST_MEGABYTES} MB)",
                ["File", "Seconds", "File, MB", "Peak memory, MB"],
                [streamed(psutil, folder, file) for file in ("long.parquet", "long.csv")],
            )


if __name__ == "__main__":
    main()
