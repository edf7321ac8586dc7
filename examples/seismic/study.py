"""Compare modal, conventional and semi-active neuro-control with the classical controllers."""

import argparse
import html
import sys
import tomllib
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas
import plotly.express as px

import plantloop
from plantloop import Scenario
from plantloop.control import LQR, Neuro, train

Keys = dict[str, Any]

HERE = Path(__file__).parent
PAIRS = list(combinations(range(1, 7), 2))
SYNTHETIC: dict[str, Keys] = {
    "soft soil": {
        "table": "synthetic",
        "study": True,
        "motion": {"frequency": 1.2, "damping": 0.4},
    },
    "weak": {"table": "synthetic", "study": True, "motion": {"peak": 0.15, "duration": 25}},
    "strong": {"table": "synthetic", "study": True, "motion": {"peak": 0.8, "duration": 20}},
    "firm soil": {"table": "synthetic", "motion": {"duration": 35}},
}
PEAKS = {
    f"{signal}{floor}": f"100 * max(abs(plant.{signal}[{floor}]))"
    for signal in ("x", "drift", "a")
    for floor in (1, 2, 3)
} | {"force": "max(abs(plant.u))"}
CAPTIONS = {
    "J1": "J1, displacement",
    "J2": "J2, drift",
    "J3": "J3, acceleration",
    "J4": "J4, force",
    "x3": "roof, cm",
    "drift3": "top drift, cm",
    "a1": "first floor, cm/s²",
    "force": "force, N",
}


def records_in(folder: Path, listing: Path) -> dict[str, Keys]:
    """The table keys of each file that can be read as a ground motion, the listed ones first."""
    listed, found = tomllib.loads(listing.read_text("utf-8")), {}
    files = sorted(file.name for file in folder.iterdir() if file.is_file())
    for file in [*(f for f in listed if f in files), *(f for f in files if f not in listed)]:
        keys = {"table": str((folder / file).resolve()), **listed.get(file, {})}
        name = keys.pop("name", file)
        try:
            lone = Scenario(step=0.01, stop="quake", components={"quake": table(keys)})
            plantloop.run(lone, keep=False)
        except plantloop.InputError as error:
            print(f"Left out {file}. {error}", file=sys.stderr)
        else:
            found[name] = keys
    if not found:
        raise plantloop.InputError(f"{folder} has no record to read. Describe them in {listing}.")
    return found


def table(record: Keys) -> Keys:
    return {key: value for key, value in record.items() if key != "study"} | {"record": True}


def changed(scenario: Scenario, **components: Any) -> Scenario:
    """Replace components, and leave out those given as None together with their wires."""
    kept = {name: c for name, c in {**scenario.components, **components}.items() if c is not None}
    wires = {
        target: wire
        for target, wire in scenario.connect.items()
        if {target.split(".")[0], wire.source.split(".")[0]} <= kept.keys()
    }
    return scenario.replace(components=kept, connect=wires)


def shaken(scenario: Scenario, record: Keys, strength: float = 1.0) -> Scenario:
    """The scenario under another record, with its own factors on values and time."""
    own = scenario.components["quake"].keys_given()
    factors = {"scale": strength * own.get("scale", 1), "time_scale": own.get("time_scale", 1)}
    keys = table(record)
    return changed(scenario, quake=keys | {k: v * keys.get(k, 1) for k, v in factors.items()})


def trained(scenario: Scenario, record: Keys, weights: Path) -> tuple[Scenario, Mapping[str, Any]]:
    scenario = shaken(scenario, record).override({"control.weights": str(weights)})
    print(f"Training {weights.stem}", file=sys.stderr)
    return scenario, train(scenario)["control"].learned.details


def scores(cases: Mapping[Any, Scenario], *levels: str) -> pandas.DataFrame:
    """A row of metrics for each case."""
    print(f"Running {len(cases)} cases", file=sys.stderr)
    rows = {key: plantloop.run(case, keep=False).metrics for key, case in cases.items()}
    return pandas.DataFrame(rows).T.rename_axis(levels)


def six_storeys(records: dict[str, Keys], out: Path) -> tuple[pandas.DataFrame, pandas.DataFrame]:
    """The criteria of every controller on every record, and of every floor pair on the first."""
    modal, first = plantloop.load(HERE / "modal.toml"), next(iter(records.values()))
    shared: Keys = {"design_on": "plant", "bounds": {"u": [-23.8, 23.8]}}
    small: Keys = {**shared, "R": 0.005, "window": 8, "judge": ["x", "drift", "a"]}
    whole: Keys = {"method": "whole-run", "R": 0.2}
    sensors = tuple(tuple(f"{s}[{floor}]" for s in "xv" for floor in pair) for pair in PAIRS)
    networks = {
        "modal": modal,
        "two modes": changed(modal, control=Neuro(**small, modes=2)),
        "whole run": changed(modal, control=Neuro(**small | whole, modes=5)),
        "conventional": changed(modal, control=Neuro(**small, search=sensors)),
    }
    loops = {}
    for name, scenario in networks.items():
        loops[name], details = trained(scenario, first, out / f"{name}.safetensors")
    energy: Keys = {"drift": 29700, "v": 22.7}
    loops["saturated LQR"] = changed(modal, control=LQR(**shared, Q=energy, R=1e-5))
    cases = {(r, name): shaken(loop, records[r]) for r in records for name, loop in loops.items()}

    counts = {pair: each["succeeded"] for pair, each in zip(PAIRS, details["sets"], strict=True)}
    picks = {
        pair: loops["conventional"].override({"control.pick": number})
        for number, pair in enumerate(PAIRS, 1)
        if counts[pair]
    }
    pairs = scores(picks, "lower floor", "upper floor").reindex(PAIRS)
    pairs["successful starts"] = list(counts.values())
    pairs["kept"] = ["yes" * (pair == PAIRS[details["best"] - 1]) for pair in PAIRS]
    return scores(cases, "record", "controller"), pairs


def three_storeys(records: dict[str, Keys], strengths: list[float], out: Path) -> pandas.DataFrame:
    """The peaks of the damper's five cases and of an ideal actuator, in cm, cm/s² and N."""
    neuro, optimal = (plantloop.load(HERE / f"{name}.toml") for name in ("damper", "optimal"))
    neuro, optimal = neuro.replace(metrics=PEAKS), optimal.replace(metrics=PEAKS)
    passive = changed(neuro, control=None, clip=None)
    bare = changed(passive, damper=None)
    energy: Keys = {"drift": [5.16e5, 6.84e5, 6.84e5], "v": 98.3}
    lqr = LQR(design_on="plant", Q=energy, R=1e-5, bounds={"u": (-1000, 1000)}, period=1e-3)
    neuro, _ = trained(neuro, next(iter(records.values())), out / "damper.safetensors")
    loops = {
        "uncontrolled": bare,
        "passive-off": passive,
        "passive-on": passive.override({"damper.voltage": 2.25}),
        "clipped-optimal": optimal,
        "clipped neuro": neuro,
        "saturated LQR, active": changed(bare, control=lqr),
    }
    cases = {
        (record, strength, name): shaken(loop, keys, strength)
        for record, keys in records.items()
        for strength in strengths
        for name, loop in loops.items()
    }
    return scores(cases, "record", "strength", "case")


def reductions(peaks: pandas.DataFrame) -> pandas.DataFrame:
    """By how many percent each peak is lower with clipped neuro-control than clipped-optimal."""
    neuro, optimal = (peaks.xs(c, level="case") for c in ("clipped neuro", "clipped-optimal"))
    return pandas.DataFrame(100 * (1 - neuro / optimal))[["x3", "drift3", "a1", "force"]]


def plot(criteria: pandas.DataFrame, pairs: pandas.DataFrame, peaks: pandas.DataFrame) -> str:
    """One page with the criteria, the map of floor pairs, and the peaks over strength."""

    def long(frame: pandas.DataFrame) -> pandas.DataFrame:
        rows = frame.rename(columns=CAPTIONS).melt(ignore_index=False).reset_index()
        return rows.assign(record=rows["record"].map(html.escape))

    bars = px.bar(
        long(criteria),
        *("record", "value", "controller"),
        facet_row="variable",
        barmode="group",
        height=900,
        title="Six storeys: peaks over those without control, and force over the building's weight",
    )
    grid = px.imshow(
        pairs["J1"].unstack(),
        text_auto=".3f",
        labels={"color": "J1"},
        color_continuous_scale="Viridis",
        width=750,
        title="J1 by the floors that are measured; blank where no start succeeds",
    )
    lines = px.line(
        long(peaks[["x3", "drift3", "a1", "force"]]),
        x="strength",
        y="value",
        color="case",
        facet_row="variable",
        facet_col="record",
        facet_col_spacing=0.05,
        markers=True,
        height=900,
        title="Three storeys: peaks over the factor on the record",
    )
    for figure in (bars, lines):
        figure.update_yaxes(matches=None, showticklabels=True, title=None)
        figure.for_each_annotation(lambda note: note.update(text=note.text.partition("=")[2]))
    lines.update_yaxes(rangemode="tozero")
    grid.update_xaxes(dtick=1, showgrid=False).update_yaxes(dtick=1, showgrid=False)
    parts = [
        figure.update_layout(template="plotly_white").to_html(
            full_html=False, include_plotlyjs=figure is bars
        )
        for figure in (bars, grid, lines)
    ]
    return f'<!doctype html><meta charset="utf-8"><title>Seismic study</title>{"".join(parts)}'


def study(records: dict[str, Keys], strengths: list[float], out: Path) -> None:
    out.mkdir(exist_ok=True)
    chosen = {name: keys for name, keys in records.items() if keys.get("study")}
    chosen = chosen or dict(list(records.items())[:3])
    print(f"All networks learn from the start of this record: {next(iter(chosen))}")
    criteria, pairs = six_storeys(chosen | records, out)
    peaks = three_storeys(chosen, strengths, out)
    tables = {
        "Six storeys": criteria,
        "Floor pairs, on the training record": pairs,
        "Three storeys, peaks in cm, cm/s² and N": peaks,
        "Clipped neuro below clipped-optimal, in percent": reductions(peaks),
    }
    for title, frame in tables.items():
        print(f"\n{title}:\n\n{frame.to_string(float_format='{:.4g}'.format, na_rep='')}")
    (out / "study.html").write_text(plot(criteria, pairs, peaks), "utf-8")
    print(f"\nThe plots are in {out / 'study.html'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of records; by default, synthetic")
    parser.add_argument("--keys", type=Path, default=HERE / "records.toml", help="units and steps")
    parser.add_argument("--strengths", type=float, nargs="+", default=[0.5, 1, 1.5])
    parser.add_argument("--out", type=Path, default=Path("study"), help="for weights and plots")
    options = parser.parse_args()
    try:
        records = records_in(options.folder, options.keys) if options.folder else SYNTHETIC
        study(records, options.strengths, options.out.resolve())
    except (plantloop.PlantloopError, OSError, tomllib.TOMLDecodeError) as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
