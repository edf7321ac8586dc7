"""Run other people's FMUs, and compare with their reference results and with FMPy.

    python benchmarks/compatibility.py FOLDER

Each FMU under FOLDER runs its default experiment on each of its interfaces. `NAME_in.csv` beside
it, where NAME is the FMU's name up to the first underscore, gives its inputs, and `NAME_out.csv`
its reference result.
"""

import contextlib
import multiprocessing
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import fmpy
import numpy as np
import pandas

import plantloop
from plantloop.fmu.opened import open_fmu
from plantloop.lone import lone_scenario, with_inputs_wired

# Of a signal's range. Solvers differ at tolerances of 1e-4 and at the rows around an event.
TOLERANCE, SHARE_OF_ROWS = 0.01, 0.98
ROUNDING = 1e-12  # for a signal that is zero but for rounding errors
FMPY_TYPES = {"cs": "CoSimulation", "me": "ModelExchange"}


def beside(fmu, suffix):
    path = fmu.with_name(f"{fmu.stem.partition('_')[0]}{suffix}")
    return path if path.exists() else None


def agrees(ours, theirs):
    """Whether the numeric signals that both have are close at nearly all of our rows."""
    theirs = theirs[~theirs.index.duplicated(keep="last")]
    shared = ours.select_dtypes(["number", "bool"]).columns.intersection(theirs.columns)
    if shared.empty and not theirs.columns.empty:
        return False
    for name in shared:
        expected = np.interp(ours.index, theirs.index, theirs[name].to_numpy(float))
        scale = np.ptp(expected) or np.abs(expected).max() or 1.0
        close = np.abs(ours[name].to_numpy(float) - expected) <= TOLERANCE * scale + ROUNDING
        if close.mean() < SHARE_OF_ROWS:
            return False
    return bool(np.isclose(ours.index[-1], theirs.index[-1], rtol=0.01))


def by_element(frame):
    """Spread the cells that hold arrays, as lists or as numbers with spaces, over columns."""
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        with contextlib.suppress(ValueError, TypeError):
            cells = [cell.split() if isinstance(cell, str) else cell for cell in frame[name]]
            for index, values in enumerate(np.array(cells, dtype=float).T, 1):
                frame[f"{name}[{index}]"] = values
    return frame.set_index("time")


def with_fmpy(fmu, interface, inputs, step, stop, folder):
    os.chdir(folder)
    tempfile.tempdir = folder
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    rows = fmpy.simulate_fmu(
        str(fmu),
        fmi_type=FMPY_TYPES[interface],
        input=inputs and fmpy.read_csv(inputs),
        output_interval=step,
        stop_time=stop,
        relative_tolerance=1e-6 if interface == "me" else None,
        validate=False,
        timeout=20,
    )
    return pandas.DataFrame({name: rows[name].tolist() for name in rows.dtype.names})


def trial(fmu, interface):
    inputs, reference = beside(fmu, "_in.csv"), beside(fmu, "_out.csv")
    inputs = None if reference else inputs  # reference results are of the default inputs
    try:
        scenario = with_inputs_wired(lone_scenario(fmu, inputs=inputs, interface=interface))
        ours = plantloop.run(scenario, timeout=20).frame
    except plantloop.PlantloopError as error:
        kind = "refused" if isinstance(error, plantloop.InputError) else "FAILED"
        return [kind], str(error).splitlines()[0][-110:]
    outcomes = ["ran"]
    if reference and interface == "cs":  # they hold the steps of the FMU's own solver
        same = agrees(ours, by_element(pandas.read_csv(reference)))
        outcomes.append("matches its reference" if same else "DIFFERS from its reference")
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as pool:
        job = pool.submit(with_fmpy, fmu, interface, inputs, scenario.step, scenario.stop, folder)
        if job.exception():
            return [*outcomes, "FMPy fails"], str(job.exception())[:80]
    same = agrees(ours, by_element(job.result()))
    return [*outcomes, "agrees with FMPy" if same else "DIFFERS from FMPy"], ""


def main(folder):
    counts = Counter()
    for fmu in sorted(folder.resolve().rglob("*.fmu")):
        try:
            interfaces = list(open_fmu(fmu).description.interfaces) or ["cs"]
        except plantloop.InputError:
            interfaces = ["cs"]
        for interface in interfaces:
            outcomes, remark = trial(fmu, interface)
            counts.update(outcomes)
            print(
                f"{fmu.relative_to(folder.resolve())} {interface}: {', '.join(outcomes)} {remark}"
            )
    print(f"\n{dict(counts)}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(Path(sys.argv[1]))
    else:
        print("Skipped: name a folder of FMUs.")
