"""Sweeps: beside FMPy in a process pool, one core against two, memory, and the cost on Dask."""

import argparse
import contextlib
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import distributed
import fmpy
import numpy as np
import psutil
from harness import best_seconds, print_table, seconds, use_test_support

import plantloop
from plantloop.fmu.modelica import ModelicaSource, build, locate

JOBS, RUNS, STEP = 2, 10_000, 0.01
_kept = {}  # what a process of FMPy's pool keeps from run to run


def tank(folder, steps):
    fmu = build(ModelicaSource(locate("Tank", folder)), fmi=2).fmu
    path = folder / f"tank{steps}.toml"
    scenario = plantloop.Scenario(
        step=STEP,
        stop=steps * STEP,
        components={"plant": {"model": fmu, "interface": "cs", "parameters": {"inflow": 0.05}}},
        metrics={"last": "final(plant.level)"},
    )
    path.write_text(scenario.to_toml())
    return fmu, path


def areas(count):
    return np.linspace(1, 3, count).tolist()


def ours(path, count, **options):
    return plantloop.sweep(path, {"plant.area": areas(count)}, **options)["last"].to_numpy()


def prepare_fmpy(fmu, steps, folder):
    _kept.update(filename=str(fmu), stop_time=steps * STEP)
    if folder:
        folder = fmpy.extract(fmu, tempfile.mkdtemp(dir=folder))
        description = fmpy.read_model_description(folder)
        instance = fmpy.instantiate_fmu(folder, description, "CoSimulation")
        _kept.update(
            filename=folder, model_description=description, fmu_instance=instance, validate=False
        )


def run_fmpy(area):
    rows = fmpy.simulate_fmu(
        fmi_type="CoSimulation",
        output_interval=STEP,
        start_values={"area": area, "inflow": 0.05},
        output=["level"],
        **_kept,
    )
    if "fmu_instance" in _kept:
        _kept["fmu_instance"].reset()
    return rows["level"][-1]


def theirs(fmu, steps, count, folder=None):
    """With a folder, each process unpacks the FMU once and reuses one instance."""
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(JOBS, context, prepare_fmpy, (fmu, steps, folder)) as pool:
        return np.array(list(pool.map(run_fmpy, areas(count), chunksize=max(count // 40, 1))))


def beside_fmpy(folder, full):
    rows = []
    for steps, share in ((100, 1), (1000, 10)):
        fmu, path = tank(folder, steps)
        np.testing.assert_allclose(ours(path, 20), theirs(fmu, steps, 20), rtol=1e-9)
        np.testing.assert_allclose(ours(path, 20), theirs(fmu, steps, 20, folder), rtol=1e-9)
        plain, reusing = (RUNS, RUNS) if full else (400, 4000 // share)
        works = {
            "ours": lambda path=path: ours(path, RUNS, jobs=JOBS, output=folder / "runs.csv"),
            "plain": lambda f=fmu, s=steps, n=plain: theirs(f, s, n),
            "reusing": lambda f=fmu, s=steps, n=reusing: theirs(f, s, n, folder),
        }
        best = best_seconds(works, repeats=2)
        peers = best["plain"] * RUNS / plain, best["reusing"] * RUNS / reusing
        rows.append([steps, best["ours"], *peers, *(peer / best["ours"] for peer in peers)])
    print_table(
        f"Seconds for {RUNS:,} runs of the tank on {JOBS} cores, with starting the workers"
        + ("" if full else "; FMPy's are scaled up from fewer runs"),
        ["Steps a run", "plantloop", "FMPy", "FMPy reusing an instance", "Ratio", "Ratio, reusing"],
        rows,
    )


def scaling(folder):
    _, path = tank(folder, 100_000)
    best = best_seconds({n: lambda n=n: ours(path, 60, jobs=n) for n in (1, 2)}, repeats=2)
    print_table(
        "Seconds for 60 runs of 100,000 steps",
        ["One core", "Two cores", "Ratio"],
        [[best[1], best[2], best[1] / best[2]]],
    )


def memory(folder, full):
    _, path = tank(folder, 100)
    rows = []
    for count in (RUNS, 10 * RUNS, *[100 * RUNS] * full):
        line = [sys.executable, "-m", "plantloop", "sweep", path, "-j", str(JOBS)]
        line += ["--vary", f"plant.area=linspace(1,3,{count})", "-o", folder / "runs.csv"]
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(line, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.05)
        assert process.returncode == 0
        rows.append([f"{count:,}", time.perf_counter() - began, peak / 1e6])
    print_table("The whole command", ["Runs", "Seconds", "Peak MB, all its processes"], rows)


def on_dask(folder):
    use_test_support()
    from support.cluster import cluster

    _, path = tank(folder, 100)
    with cluster(folder, [{}] * JOBS) as (address, _), distributed.Client(address) as client:

        def costs(work, count):
            """Milliseconds of the wall clock, our CPU and the scheduler's, for each of `count`."""

            def clocks():
                there = client.run_on_scheduler(time.process_time)
                return np.array([time.perf_counter(), time.process_time(), there])

            before = clocks()
            work()
            return (1e3 * (clocks() - before) / count).tolist()

        def tasks(cases):
            for case in cases:
                pool.run([case])

        with plantloop.Pool(path, scheduler=address) as pool:
            cases = [{"plant.area": area} for area in areas(RUNS)]
            start = seconds(lambda: pool.run(cases[:100]))
            rows = [
                ["A task of one run, one after another", *costs(lambda: tasks(cases[:200]), 200)]
            ]
        whole = costs(lambda: ours(path, 4 * RUNS, scheduler=address), 4 * RUNS)
        rows.append([f"A run, in a sweep of {4 * RUNS:,}", *whole])
    print_table(
        f"Milliseconds on Dask, with {JOBS} workers on loopback, which take {start:.1f} s to start",
        ["", "Wall clock", "CPU of the client", "CPU of the scheduler"],
        rows,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="all of FMPy's runs; a million of ours")
    full = parser.parse_args().full
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        beside_fmpy(folder, full)
        scaling(folder)
        memory(folder, full)
        on_dask(folder)


if __name__ == "__main__":
    main()
