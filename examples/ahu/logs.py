"""Make up logs, by simulating the models under random weather and use, with noisy sensors."""

from pathlib import Path

import numpy as np
import pandas
from scipy.signal import lfilter

import plantloop

HERE = Path(__file__).parent
DAY = 86_400
AHU = {"ahu.k_duct": 700, "ahu.least_outdoor": 0.3, "ahu.water_flow": 1.6, "ahu.UA_water": 7000}
ZONE = {"zone.C": 2e7, "zone.H_out": 300, "zone.H_building": 900, "zone.H_air": 1100}
ZONE |= {"zone.A_sun": 3, "zone.T_building": 22.5}
# For each fault: its first day, the day of its repair, and what it changes.
FAULTS: dict[str, tuple[int, int, dict[str, float]]] = {
    "filter": (7, 11, {"ahu.clogging": 1.3}),
    "coil": (16, 20, {"ahu.UA_air": 2100, "ahu.UA_water": 4900}),
}
NOISE = {"cooling": 400, "T_offcoil": 0.15, "dp_filter": 2, "air_flow": 0.005, "fan_power": 10}
DRIVERS = ["speed", "damper", "valve", "T_out", "RH_out", "T_return", "RH_return"]
# For each fault: what its sensor estimates, and from what.
# The coil's sensor reads the air flow, so a clogged filter does not mislead it.
SENSORS = {"filter": ("dp_filter", ["speed"]), "coil": ("T_offcoil", ["air_flow", *DRIVERS[1:]])}


def wander(random: np.random.Generator, time: np.ndarray, hours: float) -> np.ndarray:
    """A random signal between −1 and 1 that forgets its past in some hours."""
    keep = np.exp(-time[1] / (3600 * hours))
    return np.tanh(lfilter([np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=len(time))))


def simulated(
    scenario: str, inputs: pandas.DataFrame, values: dict[str, float]
) -> pandas.DataFrame:
    changed = plantloop.load(HERE / scenario).override({"log.table": inputs, **values})
    return plantloop.run(changed).frame.reset_index()


def dated(log: pandas.DataFrame, first: str) -> pandas.DataFrame:
    return log.round(4).assign(time=pandas.Timestamp(first) + pandas.to_timedelta(log.time, "s"))


def ahu_log(days: int, seed: int, faulty: bool = False) -> pandas.DataFrame:
    random, time = np.random.default_rng(seed), np.arange(0, days * DAY, 900)
    noon = -np.cos(2 * np.pi * (time / DAY - 0.1))
    log = pandas.DataFrame({"time": time})
    log["speed"] = 0.7 + 0.15 * noon + 0.12 * wander(random, time, 3)
    log["damper"] = 0.4 + 0.35 * wander(random, time, 5)
    log["valve"] = 0.55 + 0.15 * noon + 0.25 * wander(random, time, 2)
    log["T_out"] = 28 + 3 * noon + 3 * wander(random, time, 12)
    log["RH_out"] = 0.68 - 0.1 * noon + 0.12 * wander(random, time, 8)
    log["T_return"] = 25.5 + wander(random, time, 4)
    log["RH_return"] = 0.55 + 0.06 * wander(random, time, 6)
    run = simulated("ahu.toml", log, AHU)
    for first, last, changes in FAULTS.values() if faulty else ():
        during = (first * DAY <= time) & (time < last * DAY)
        run.loc[during] = simulated("ahu.toml", log, AHU | changes)[during]
    for name, noise in NOISE.items():
        log[name] = run[f"ahu.{name}"] + random.normal(0, noise, len(log))
    return dated(log, "2024-08-01" if faulty else "2024-07-01")


def zone_log(days: int, seed: int) -> pandas.DataFrame:
    random, time = np.random.default_rng(seed), np.arange(0, days * DAY, 600)
    noon = -np.cos(2 * np.pi * time / DAY)
    log = pandas.DataFrame({"time": time})
    log["T_out"] = 8 + 4 * noon + 6 * wander(random, time, 24)
    log["T_supply"] = 19 + 1.5 * wander(random, time, 6)
    log["solar"] = np.maximum(noon, 0) * (300 + 250 * wander(random, time, 5))
    log["occupants"] = np.round((noon > 0.4) * (15 + 15 * wander(random, time, 2)))
    log["damper"] = np.minimum(4 * log["occupants"], 100)
    log["valve"] = 50 + 50 * wander(random, time, 4)
    noise = lfilter([0.04], [1, -0.8], random.normal(size=len(time)))
    log["T_room"] = simulated("zone.toml", log, ZONE)["zone.T"] + noise
    return dated(log, "2024-03-01")


def write_logs() -> None:
    ahu_log(28, seed=1).to_csv(HERE / "healthy.csv", index=False)
    ahu_log(28, seed=2, faulty=True).to_csv(HERE / "faulty.csv", index=False)
    zone_log(21, seed=3).to_csv(HERE / "zone.csv", index=False)


if __name__ == "__main__":
    write_logs()
    print("Wrote healthy.csv, faulty.csv and zone.csv")
