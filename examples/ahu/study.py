"""Calibrate an air handler and a room, compare physics with a surrogate, and find two faults."""

import argparse
from pathlib import Path
from typing import Any

import logs  # type: ignore[import-not-found]  # it lies beside this script
import pandas

import plantloop
from plantloop.control.calibration import calibrate_model, calibrate_table, fit_surrogate, score
from plantloop.control.calibration.model import ModelCalibration

HERE = Path(__file__).parent


def show(title: str, rows: dict[str, Any]) -> None:
    table = pandas.DataFrame(rows).T.to_string(float_format="{:.4g}".format, na_rep="")
    print(f"\n{title}\n\n{table}", flush=True)


def calibrated(name: str, log: Path, truth: dict[str, float]) -> ModelCalibration:
    print(f"\nCalibrating {name}.toml on {log.name} …", flush=True)
    result = calibrate_model(HERE / f"{name}.toml", log)
    result.report(HERE / f"{name}.html")
    rows = {
        key: {"mean": each.mean, "5 %": each.low, "95 %": each.high}
        | ({"true": truth.get(key)} if truth else {})
        for key, each in result.posterior.estimates.items()
    }
    show(f"The posterior, also in {name}.html", rows)
    for each in result.predictions:
        inside = f"{each.coverage:.0%} in the 90 % interval"
        print(f"Held out, {each.name}: RMSE {each.scores.rmse:.3f} {each.unit}, {inside}")
    for remark in filter(None, [*result.warnings, result.failure]):
        print(remark)
    return result


def compare(log: Path, truth: dict[str, float]) -> None:
    """Both learn from the same first rows, and predict the same last ones."""
    result = calibrated("ahu", log, truth)
    physical = result.predictions[0]
    rows = pandas.DataFrame(result.log.columns, result.log.time).dropna(subset="cooling")
    rows = rows.assign(physical=physical.predicted, later=physical.held_out)
    inputs = [name for name in logs.DRIVERS if rows[name].nunique() > 1]
    rows = rows.dropna(subset=inputs)
    first, last = rows[~rows.later], rows[rows.later]
    surrogate = fit_surrogate(first[inputs], first.cooling, time=first.index).surrogate
    found = {"physical model": last.physical.to_numpy(), "surrogate": surrogate(last)}
    show("Cooling in W, held out", {n: vars(score(last.cooling, p)) for n, p in found.items()})


def find_faults(healthy_logs: int = 5) -> dict[str, dict[str, float]]:
    for name, (target, inputs) in logs.SENSORS.items():
        result = calibrate_table(HERE / "healthy.csv", target, inputs=inputs)
        result.save(HERE / f"{name}.safetensors")
        result.report(HERE / f"{name}.html")
    monitor = plantloop.load(HERE / "monitor.toml")
    faulty = plantloop.run(monitor, report=HERE / "monitor.html").frame
    fresh = (logs.ahu_log(28, seed) for seed in range(100, 100 + healthy_logs))
    healthy = pandas.concat(plantloop.run(monitor.override({"log.table": f})).frame for f in fresh)
    found = {}
    for name, (first, last, _) in logs.FAULTS.items():
        flags = faulty[f"{name}.fault"].loc[first * logs.DAY : last * logs.DAY - 1]
        found[name] = {
            "found after [h]": (flags[flags > 0].index.min() - first * logs.DAY) / 3600,
            "flagged during it [%]": 100 * flags.mean(),
            "false alarms [%]": 100 * healthy[f"{name}.flag"].mean(),
        }
    return found


def running_hours(robod: Path) -> Path:
    """Put the hours in which ROBOD's fan runs one after the other, in the columns of our log."""
    hours = pandas.read_csv(robod).query("ahu_fan_speed > 30").reset_index()
    columns = {
        "time": 900 * hours.index,
        "speed": hours.ahu_fan_speed / 50,
        "damper": 0,
        "valve": hours.cooling_coil_valve_position / 100,
        "T_out": hours.dry_bulb_temp,
        "RH_out": hours.outdoor_relative_humidity / 100,
        "T_return": hours.air_temperature,
        "RH_return": hours.indoor_relative_humidity / 100,
        "cooling": 1000 * hours.chilled_water_energy,
        "T_offcoil": hours.offcoil_air_temp,
    }
    pandas.DataFrame(columns).to_csv(HERE / "running_hours.csv", index=False)
    return HERE / "running_hours.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ahu", type=Path, help="your own log, with the columns of healthy.csv")
    parser.add_argument("--zone", type=Path, help="your own log, with the columns of zone.csv")
    parser.add_argument("--robod", type=Path, help="an hourly log of a ROBOD room with an AHU")
    options = parser.parse_args()
    if not any(vars(options).values()):
        logs.write_logs()
        compare(HERE / "healthy.csv", logs.AHU)
        calibrated("zone", HERE / "zone.csv", logs.ZONE)
        show("Faults, in monitor.html", find_faults())
    for log in filter(None, [options.ahu, options.robod and running_hours(options.robod)]):
        compare(log, {})
    if options.zone:
        calibrated("zone", options.zone, {})


if __name__ == "__main__":
    main()
