"""Signals against time, in panels that each have one unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plantloop.results.layout import is_held, unit_name
from plantloop.results.plots.style import (
    ALIGNED_MARGINS,
    COLOURS,
    Figure,
    axis,
    figure,
    label,
    time_axis,
)
from plantloop.results.plots.thinning import thinned
from plantloop.results.result import Result
from plantloop.signals import Signal

_POINTS_IN_ALL = 400_000
_POINTS_A_LINE = (200, 12_000)  # fewest and most
_MOST_LINES_A_PANEL = 100
_FEW_LINES = 10
_MOST_NAMES_A_TITLE = 4
_PANEL_HEIGHT = 280  # room for a legend of ten


@dataclass(frozen=True)
class Panel:
    title: str
    traces: list[dict[str, Any]]
    y_axis: dict[str, Any]

    def figure(self) -> Figure:
        """Return the panel as a figure of its own, as wide as any other whatever its legend."""
        few = len(self.traces) <= _FEW_LINES
        return figure(
            self.traces,
            _PANEL_HEIGHT,
            xaxis=time_axis(),
            yaxis=self.y_axis,
            hovermode="x unified" if few else "closest",
            margin=ALIGNED_MARGINS,
        )


def points_a_line(lines: int) -> int:
    """Return the most points that each of so many lines is drawn with."""
    return int(np.clip(_POINTS_IN_ALL // max(lines, 1), *_POINTS_A_LINE))


def distinct_signals(result: Result) -> list[Signal]:
    """Return the recorded signals, with one end of each connection: the source, if it can."""
    signals = result.layout.signals
    repeats = set()
    for source, target in result.info.connections:
        if source in signals and target in signals:
            if unit_name(signals[target]) in ("", unit_name(signals[source])):
                repeats.add(target)
            elif not unit_name(signals[source]):
                repeats.add(source)
    return [signal for name, signal in signals.items() if name not in repeats]


def panels(result: Result, signals: Sequence[Signal], *, together: bool = False) -> list[Panel]:
    """Group signals by unit. Those without one go by name, or else all `together`."""
    places = [result.layout.places[signal.name] for signal in signals]
    times, values = thinned(result.blocks(), result.row_count, places, points_a_line(len(signals)))
    groups: dict[tuple[str, str], list[int]] = {}
    for line, signal in enumerate(signals):
        groups.setdefault(_group(signal, together), []).append(line)
    made = []
    for group in groups.values():
        for first in range(0, len(group), _MOST_LINES_A_PANEL):
            lines = group[first : first + _MOST_LINES_A_PANEL]
            members = [signals[line] for line in lines]
            traces = [
                _trace(signals[line], times[line], values[line], place, len(lines))
                for place, line in enumerate(lines)
            ]
            y_axis = _y_axis(members, values[lines], result.layout.texts)
            made.append(Panel(_title(members), traces, y_axis))
    return made


def notebook_figure(result: Result, names: Sequence[str]) -> Any:
    """Return one Plotly figure with the panels stacked on a common time axis."""
    import plotly.graph_objects

    signals = _named(result, names) if names else distinct_signals(result)
    stack = panels(result, signals, together=bool(names))
    traces, layout = [], dict[str, Any]()
    for row, panel in enumerate(stack):
        suffix = str(row + 1) if row else ""
        top, bottom = 1 - row / len(stack), 1 - (row + 0.9) / len(stack)
        layout[f"yaxis{suffix}"] = {**panel.y_axis, "domain": [bottom, top]}
        layout[f"legend{suffix}"] = {"y": top, "yanchor": "top", "maxheight": top - bottom}
        layout["xaxis"] = time_axis(anchor=f"y{suffix}")
        place = {"yaxis": f"y{suffix}", "legend": f"legend{suffix}"}
        traces += [{**trace, **place} for trace in panel.traces]
    height = 100 + _PANEL_HEIGHT * max(len(stack), 1)
    return plotly.graph_objects.Figure(figure(traces, height, **layout))


def _named(result: Result, names: Sequence[str]) -> list[Signal]:
    recorded = result.layout.signals
    found = []
    for name in names:
        of_component = [each for each in recorded if each.startswith(f"{name}.")]
        found += result.names.expand([name]) if name in result or not of_component else of_component
    return [recorded[name] for name in dict.fromkeys(found)]


def _group(signal: Signal, together: bool) -> tuple[str, str]:
    if signal.kind in ("text", "boolean"):
        return signal.kind, signal.name if signal.kind == "text" else ""
    if unit_name(signal) not in ("", "1"):
        return "unit", unit_name(signal)
    return "name", "" if together else _variable(signal)


def _array_name(signal: Signal) -> str:
    return signal.name.rpartition("[")[0] if signal.name.endswith("]") else signal.name


def _variable(signal: Signal) -> str:
    return _array_name(signal).split(".", 1)[-1]


def _trace(signal: Signal, time: Any, values: Any, place: int, lines: int) -> dict[str, Any]:
    few = lines <= _FEW_LINES
    # Plotly fills in %{…} in a template, so a unit must not bring its own.
    unit = label(unit_name(signal)).replace("%", "&#37;")
    return {
        "type": "scatter",
        "mode": "lines" if len(time) > 1 else "markers",
        "name": label(signal.name),
        "x": time,
        "y": values,
        "line": {
            "shape": "hv" if is_held(signal) else "linear",
            "width": 1.6 if few else 1,
            "color": COLOURS[place % len(COLOURS)],
        },
        "hovertemplate": f"%{{y}} {unit}" + ("" if few else " at %{x} s"),
    }


def _y_axis(signals: list[Signal], values: Any, texts: list[str]) -> dict[str, Any]:
    variables, unit = set(map(_variable, signals)), unit_name(signals[0])
    name = variables.pop() if len(variables) == 1 else ""
    title = name if unit in ("", "1") else f"{name} [{unit}]".strip()
    if signals[0].kind == "boolean":
        return axis(title, tickvals=[0, 1], ticktext=["false", "true"], range=[-0.1, 1.1])
    if signals[0].kind == "text":
        used = np.unique(values[np.isfinite(values)]).astype(int).tolist()
        return axis(title, tickvals=used, ticktext=[label(texts[place]) for place in used])
    return axis(title)


def _title(signals: list[Signal]) -> str:
    names = list(dict.fromkeys(map(_array_name, signals)))
    if len(names) == 1 and signals[0].description:
        return f"{names[0]}: {signals[0].description}"
    rest = len(names) - _MOST_NAMES_A_TITLE
    return ", ".join(names[:_MOST_NAMES_A_TITLE]) + (f" and {rest} more" if rest > 0 else "")
