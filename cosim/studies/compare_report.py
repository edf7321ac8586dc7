"""The report of a comparison: the table, and one plot a signal with a line a run."""

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plantloop.fmu.errors import InputError
from plantloop.fmu.units import conversion
from plantloop.names import Names
from plantloop.results.layout import is_held, unit_name
from plantloop.results.plots.signals import Panel, points_a_line
from plantloop.results.plots.style import COLOURS, axis, label
from plantloop.results.plots.thinning import thinned
from plantloop.results.report import write_page
from plantloop.results.result import Result
from plantloop.results.rows import Floats
from plantloop.signals import Signal
from plantloop.studies.reference import counterpart

if TYPE_CHECKING:
    from plantloop.studies.comparing import Comparison

_MOST_PLOTS = 60
_DASHES = ("solid", "dash", "dashdot")
_REFERENCE_LINE = {"color": "#1d2530", "dash": "dot"}


class _Line(NamedTuple):
    signal: Signal
    time: Floats
    values: Floats


def write_comparison_report(comparison: Comparison, path: Path) -> None:
    runs = list(comparison.results.items())
    styles = [
        {"color": COLOURS[place % len(COLOURS)], "dash": _DASHES[place // len(COLOURS) % 3]}
        for place in range(len(runs))
    ]
    if comparison.reference:
        runs.append(("reference", comparison.reference.result))
        styles.append(_REFERENCE_LINE)
    names = _names(comparison)
    drawn, points = names[:_MOST_PLOTS], points_a_line(min(len(names), _MOST_PLOTS) * len(runs))
    lines = [_lines(result, drawn, points, bool(comparison.reference)) for _, result in runs]
    alike: dict[object, list[str]] = {}  # the two ends of a connection share a plot
    for name in drawn:
        key = tuple(each[name].values.tobytes() if name in each else None for each in lines)
        alike.setdefault(key, []).append(name)
    panels = []
    for same in alike.values():
        members = zip(runs, lines, styles, strict=True)
        present = [(run, of[same[0]], style) for (run, _), of, style in members if same[0] in of]
        panels += [_panel(same, present)] if present else []
    write_page(
        path,
        "compare.html.jinja",
        "Comparison",
        comparison=comparison,
        formulas={k: v for r in comparison.results.values() for k, v in r.formulas.items()},
        scenarios={run: result.info.scenario for run, result in runs if result.info.scenario},
        panels=panels,
        left_out=len(names) - len(drawn),
    )


def _names(comparison: Comparison) -> list[str]:
    """Choose the signals: first those that miss the reference, or that a metric reads."""
    if comparison.reference:
        missed = [each.signal for each in comparison.deviations if not each.ok]
        return list(dict.fromkeys([*missed, *comparison.reference.names]))
    results = comparison.results.values()
    counts = Counter(
        name
        for result in results
        for name, signal in result.layout.signals.items()
        if signal.kind != "text"
    )
    if comparison.signals and counts:
        return Names(counts, "a recorded number").expand(comparison.signals)
    formulas = " ".join(formula for result in results for formula in result.formulas.values())
    shared = [name for name, count in counts.items() if count > 1] or list(counts)
    return sorted(shared, key=lambda name: (name.partition("[")[0] not in formulas, -counts[name]))


def _lines(result: Result, names: Sequence[str], points: int, loosely: bool) -> dict[str, _Line]:
    found = {n: counterpart(n, result) if loosely else result.layout.signals.get(n) for n in names}
    signals = {name: each for name, each in found.items() if each and each.kind != "text"}
    if not signals:
        return {}
    places = [result.layout.places[signal.name] for signal in signals.values()]
    times, values = thinned(result.blocks(), result.row_count, places, points)
    return dict(zip(signals, map(_Line, signals.values(), times, values, strict=True), strict=True))


def _panel(names: Sequence[str], lines: Sequence[tuple[str, _Line, Mapping[str, Any]]]) -> Panel:
    first = lines[0][1].signal
    traces = []
    for run, (signal, time, values), style in lines:
        with contextlib.suppress(InputError):  # unlike things of one name are drawn as they are
            factor, offset = conversion(signal.unit, first.unit, signal.relative)
            values = np.asarray(values * factor + offset)
        line = {"shape": "hv" if is_held(signal) else "linear", "width": 1.6, **style}
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "name": label(run),
                "x": time,
                "y": values,
                "line": line,
            }
        )
    title = " = ".join(names[:4]) + " = …" * (len(names) > 4)
    about = f": {first.description}" if first.description and len(names) == 1 else ""
    unit = unit_name(first)
    return Panel(title + about, traces, axis("" if unit == "1" else unit))
