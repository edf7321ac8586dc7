"""NMPC of the manipulator beside do-mpc: tracking errors, and the time of a solve.

All controllers close the loop on the same FMU, with the same cost, bounds and horizon. A sample's
time is the least over the runs, which take turns. The mean and the percentile are over all samples,
the first included. Ours covers the whole controller, by the clock; do-mpc's is the CPU time of
its `make_step`, which a busy machine does not lengthen.
"""

import argparse
import contextlib
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas
from harness import ROOT, peer_module, print_table, skip
from peers.do_mpc_arm import PERIOD, DoMpc

import plantloop
from plantloop.control import train

EXAMPLE = ROOT / "examples" / "manipulator"
PEER = "do-mpc, its defaults"
TARGETS = {"plantloop, exact": 20, "plantloop, PINN": 10}


def ours(name: str, reference: Path, **keys: object) -> plantloop.Scenario:
    values = {f"control.{key}": value for key, value in {**keys, "diagnostics": True}.items()}
    return plantloop.load(EXAMPLE / name).override({"reference.table": str(reference), **values})


def theirs(like: plantloop.Scenario, control: DoMpc) -> plantloop.Scenario:
    connect = {f"control.{name}": f"plant.{name}" for name in control.inputs}
    return like.replace(
        components={**like.components, "control": control},
        connect=connect | {f"plant.{name}": f"control.{name}" for name in ("u1", "u2")},
        metrics={**like.metrics, "failed_solves": f"integral(control.failed) / {PERIOD}"},
    )


def sampled(reference: Path) -> np.ndarray:
    table = pandas.read_csv(reference)
    times = np.arange(0, table["time"].iloc[-1] + PERIOD, PERIOD)
    return np.column_stack([np.interp(times, table["time"], table[n]) for n in ("alpha", "beta")])


def measure(scenarios: dict[str, plantloop.Scenario], repeats: int) -> dict[str, tuple]:
    """Return each one's metrics, and the milliseconds of its samples."""
    found = {}
    with contextlib.ExitStack() as stack:
        runs = {name: stack.enter_context(plantloop.Simulation(s)) for name, s in scenarios.items()}
        for _ in range(repeats):
            for name, run in runs.items():
                run.reset()
                while not run.finished:
                    run.step(1000)
                result = run.result()
                ms = 1e3 * result.frame.filter(like="seconds").to_numpy().ravel()
                found[name] = result.metrics, np.minimum(ms, found.get(name, (None, ms))[1])
    return found


def report(found: dict[str, tuple], reference: Path) -> None:
    rows = []
    for name, (metrics, ms) in found.items():
        errors = [f"{metrics[key]:.2e}" for key in ("mae_alpha", "mae_beta")]
        ratio = f"{found[PEER][1].mean() / ms.mean():.1f}×" if PEER in found else ""
        if ratio and name in TARGETS:
            ratio += f" (target {TARGETS[name]})"
        times = float(ms.mean()), float(np.percentile(ms, 99))
        rows.append([name, *errors, round(metrics["failed_solves"]), *times, ratio])
    header = ["Controller", "MAE α, rad", "MAE β, rad", "Failed", "Mean, ms", "99 %, ms"]
    print_table(f"The manipulator on {reference.name}", [*header, "As fast as do-mpc"], rows)
    if lost := [name for name, (metrics, _) in found.items() if not metrics["mae_beta"] < 1e-2]:
        raise SystemExit(f"{lost[0]} did not follow the path, so its time says nothing.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, default=EXAMPLE / "reference.csv")
    parser.add_argument("--weights", type=Path, help="those of `plantloop train pinn.toml`")
    parser.add_argument("--full", action="store_true", help="train the PINN, in some minutes")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    reference = options.reference.resolve()
    exact = ours("exact.toml", reference)
    scenarios = {"plantloop, exact": exact}
    with tempfile.TemporaryDirectory() as folder:
        if options.weights or options.full:
            weights = (options.weights or Path(folder, "pinn.safetensors")).resolve()
            scenarios["plantloop, PINN"] = pinn = ours("pinn.toml", reference, weights=str(weights))
            scenarios["plantloop, PINN, converged"] = pinn.override({"control.budget": 500})
            if not options.weights:
                train(pinn)
        else:
            skip("the PINN", "give --weights, or --full to train it")
        scenarios["plantloop, exact, IPOPT"] = ours("exact.toml", reference, solver="ipopt")
        warnings.simplefilter("ignore")  # do-mpc warns of its optional parts
        if do_mpc := peer_module("do_mpc", "pip install do-mpc"):
            path = sampled(reference)
            scenarios[PEER] = theirs(exact, DoMpc(do_mpc, path))
            alike = DoMpc(do_mpc, path, collocation_deg=3, collocation_ni=2)
            scenarios["do-mpc, our collocation"] = theirs(exact, alike)
        report(measure(scenarios, options.repeats), reference)


if __name__ == "__main__":
    main()
