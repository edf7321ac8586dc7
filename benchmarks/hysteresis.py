"""Hysteresis models of real cyclic tests: their errors, and the time against direct fits.

DATA, or the variable CYCLIC_TESTS, is a folder of tests, with one subfolder a kind and an INDEX.csv
that has the columns `file`, `deformation`, `force` and `baseline`. Of the kind `rc_columns`, those
with `baseline` = yes are scored. The others are for tuning, as is every third test of
`screw_connections`; `--tuning` scores those instead.
"""

import argparse
import csv
import os
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from harness import print_table, skip
from peers.direct_fits import direct_errors

from plantloop.control import hysteresis
from plantloop.control.hysteresis.library import BUILT_IN
from plantloop.control.hysteresis.networks import curves
from plantloop.control.hysteresis.record import cleaned, scaled
from plantloop.control.hysteresis.refining import Guess, Problem

NAMES = [model.name for model in BUILT_IN]
HELD_OUT = 0.3


def read(folder, tuning):
    """Return the tests by kind."""
    kinds, seen = defaultdict(list), Counter()
    with (folder / "INDEX.csv").open(encoding="utf-8") as index:
        for row in csv.DictReader(index):
            kind = Path(row["file"]).parent.name
            kept_back = {
                "rc_columns": row["baseline"] != "yes",
                "screw_connections": seen[kind] % 3 == 0,
            }
            seen[kind] += 1
            if kept_back.get(kind, False) == tuning:
                columns = (row[key].removeprefix("column ") for key in ("deformation", "force"))
                kinds[kind].append(cleaned(hysteresis.read_test(folder / row["file"], *columns)))
    return kinds


def rms(misfit):
    return float(np.sqrt(np.nanmean(misfit**2)))


def direct(test):
    curve = scaled(test)
    return direct_errors(curve.history.u, curve.f)


def from_networks(test, networks=None):
    """The error of each base model, of equal weights, and of the LSTM's weights."""
    fit = hysteresis.fit(test, refine=False, networks=networks)
    equal = np.mean([fit.columns[name] for name in NAMES], axis=0)
    equal_error = rms(equal - test.force) / np.nanmax(np.abs(test.force))
    return [*(fit.errors[name] for name in NAMES), equal_error, fit.error]


def from_fixed_start(test):
    curve = scaled(test)
    start = Guess([model.middle() for model in BUILT_IN], np.full(3, 1 / 3))
    found = Problem(BUILT_IN, curve.history, curve.f).refined(start)
    return rms(found.shares @ curves(BUILT_IN, curve.history, found.places) - curve.f)


def spread(label, errors):
    return [label, *np.percentile(errors, [50, 25, 75, 100]).tolist()]


def print_errors(title, rows):
    print_table(title, ["Method", "Median", "Lower quartile", "Upper quartile", "Worst"], rows)


def columns(tests):
    hysteresis.fit(tests[0]), direct(tests[0])  # compile both
    ours, theirs, seconds = [], [], []
    for test in tests:
        began = time.process_time()
        ours.append(hysteresis.fit(test).error)
        between = time.process_time()
        theirs.append(direct(test))
        seconds.append((between - began, time.process_time() - between))
    theirs, fixed = np.array(theirs), np.array([from_fixed_start(test) for test in tests])
    alone = np.array([from_networks(test) for test in tests])
    labels = [
        *(f"Network, {name}" for name in NAMES),
        "Networks, equal weights",
        "Networks and LSTM",
    ]
    print_errors(
        f"RMS error over peak force, on {len(tests)} columns",
        [
            *map(spread, labels, alone.T, strict=True),
            *map(spread, (f"Direct fit, {name}" for name in NAMES), theirs.T[:3], strict=True),
            spread("Best direct fit of each test", theirs[:, :3].min(axis=1)),
            spread("Best mix of the direct fits", theirs[:, 3]),
            spread("Refined from a fixed start", fixed),
            spread("Refined from the networks (default)", ours),
        ],
    )
    pairs = {
        "LSTM, than equal weights": (alone[:, 4], alone[:, 3]),
        "Default, than a fixed start": (ours, fixed),
        "Default, than the best direct mix": (ours, theirs[:, 3]),
    }
    wins = [[name, int(np.less(*errors).sum())] for name, errors in pairs.items()]
    print_table("Test by test", ["Better", "Tests"], wins)
    summaries = {"Median": np.median(seconds, axis=0), "Mean": np.mean(seconds, axis=0)}
    print_table(
        "CPU seconds a test",
        ["", "plantloop", "Three multi-start fits", "Times as fast"],
        [[name, float(a), float(b), float(b / a)] for name, (a, b) in summaries.items()],
    )


def other_kinds(kinds):
    rows = []
    for kind, tests in kinds.items():
        errors = [
            (from_networks(test)[-1], direct(test)[-1], hysteresis.fit(test).error)
            for test in tests
        ]
        rows.append(
            [kind, len(tests), *np.median(errors, axis=0).tolist(), max(e[2] for e in errors)]
        )
    header = ["Kind", "Tests", "Networks and LSTM", "Best direct mix", "Default", "Default, worst"]
    print_table("Median errors on other specimens", header, rows)


def held_out(tests):
    from peers.plain_lstm import predicted_force

    early, late = [], []
    for test in tests:
        fit = hysteresis.fit(test, holdout=HELD_OUT)
        plain = hysteresis.fit(test, holdout=HELD_OUT, refine=False)
        curve = scaled(test)
        count = int(np.searchsorted(curve.rows, fit.fitted_rows))
        misfit = predicted_force(curve.history.u, curve.history.travel, curve.f[:count]) - curve.f
        early.append((fit.error, plain.error, rms(misfit[:count])))
        late.append((fit.held_out_error, plain.held_out_error, rms(misfit[count:])))
    labels = ["Default", "Networks and LSTM", "Data-driven LSTM"]
    print_errors(
        "Fitted on the early cycles: error there",
        map(spread, labels, np.transpose(early), strict=True),
    )
    print_errors(
        "Error on the held-out cycles", map(spread, labels, np.transpose(late), strict=True)
    )


def sensitivity(tests, unweighted):
    rows = [
        [label, *np.median([from_networks(test, networks) for test in tests], axis=0).tolist()]
        for label, networks in (("With", None), ("Without", unweighted))
    ]
    print_table(
        "Median errors, by sensitivity weights", ["", *NAMES, "Equal weights", "LSTM"], rows
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=os.environ.get("CYCLIC_TESTS"))
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--full", action="store_true", help="all comparisons; it needs torch")
    parser.add_argument("--unweighted", type=Path, help="from train-hysteresis --no-sensitivity")
    options = parser.parse_args()
    if not options.data or not (options.data / "INDEX.csv").exists():
        skip("hysteresis", "set CYCLIC_TESTS to a folder of tests with an INDEX.csv")
        return
    kinds = read(options.data, options.tuning)
    tests = kinds.pop("rc_columns")
    columns(tests)
    if options.full:
        other_kinds(kinds)
        held_out(tests)
        if options.unweighted:
            sensitivity(tests, hysteresis.Networks.load(options.unweighted))
        else:
            sensitivity(tests, hysteresis.train_networks(sensitivity=False))


if __name__ == "__main__":
    main()
