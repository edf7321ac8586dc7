"""The report of a sweep or a tuning: spread, metric against parameter, worst cases."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas
from numpy.typing import NDArray

from plantloop.results.plots.style import COLOURS, Figure, axis, figure, label
from plantloop.results.report import write_page
from plantloop.scenario import Scenario
from plantloop.studies.summary import Summary, spelt
from plantloop.studies.table import Columns, frame_of

_MOST_CHARTS = 120
_POINTS_IN_ALL, _MOST_POINTS_A_CHART = 200_000, 3000
_MOST_LEVELS = 50  # of a parameter, for its means to be drawn
_HIGHEST, _LOWEST = 5, 3
_HEIGHT = 280


def write_sweep_report(
    path: Path,
    scenario: Scenario,
    blocks: Callable[[], Iterable[Columns]],
    varied: Sequence[str],
    notes: Sequence[str],
) -> None:
    runs, metrics = frame_of(blocks()), list(scenario.metrics)
    defined = {name: runs[name].dropna() for name in metrics if runs[name].notna().any()}
    changing = [name for name in varied if runs[name].nunique() > 1]
    pairs = [(metric, name) for metric in defined for name in changing]
    drawn = pairs[:_MOST_CHARTS]
    points = min(_POINTS_IN_ALL // max(len(drawn), 1), _MOST_POINTS_A_CHART)
    write_page(
        path,
        "sweep.html.jinja",
        scenario.title,
        summary=Summary(blocks(), varied, metrics),
        spelt=spelt,
        notes=notes,
        varied=varied,
        formulas=scenario.metrics,
        quantiles={n: each.quantile([0.05, 0.5, 0.95]).tolist() for n, each in defined.items()},
        histograms={name: _histogram(values) for name, values in defined.items()},
        effects={f"{m} against {n}": _effect(runs, m, n, changing, points) for m, n in drawn},
        left_out=len(pairs) - len(drawn),
        points=points,
        extremes={name: _extremes(runs, values) for name, values in defined.items()},
        scenario=scenario.to_toml(),
    )


def _histogram(values: pandas.Series[float]) -> Figure:
    low, high = values.min(), values.max()
    margin = 0 if high - low > 1e-12 * abs(high) else 0.01 * abs(high) or 0.5
    bins = int(np.clip(np.sqrt(len(values)), 5, 50))
    counts, edges = np.histogram(values, bins, (low - margin, high + margin))
    bars = {"type": "bar", "x": edges[:-1] + np.diff(edges) / 2, "y": counts}
    layout = {"xaxis": axis(str(values.name)), "yaxis": axis("cases"), "bargap": 0.05}
    return figure([bars], _HEIGHT, showlegend=False, **layout)


def _effect(
    runs: pandas.DataFrame, metric: str, name: str, changing: Sequence[str], most_points: int
) -> Figure:
    """Draw a small grid as a family of curves, and anything else as a cloud with its means."""
    others = [other for other in changing if other != name]
    runs = runs[[metric, *changing]].dropna(subset=metric)
    x_axis, numeric = axis(name), runs[name].dtype.kind in "if"
    if not numeric:
        places, texts = pandas.factorize(runs[name])
        runs = runs.assign(**{name: places})
        ticks = [label(Path(text).name or text) for text in map(str, texts)]
        ticks = ticks if len(set(ticks)) == len(ticks) else [label(str(text)) for text in texts]
        if len(ticks) <= _MOST_LEVELS:
            x_axis.update(tickvals=list(range(len(ticks))), ticktext=ticks, zeroline=False)
    elif _spans_decades(runs[name]):
        x_axis["type"] = "log"
    mode = "lines+markers" if numeric else "markers"
    levels = runs[name].nunique()
    family = len(others) == 1 and runs[others[0]].nunique() <= len(COLOURS) <= most_points
    if family and len(runs) <= most_points and levels < len(runs):
        traces = [
            _trace(group.sort_values(name), name, metric, mode, spelt({others[0]: level}))
            for level, group in runs.groupby(others[0], sort=False)
        ]
    else:
        shown = runs.loc[_sample(runs[metric], most_points)].sort_values(name)
        traces = [_trace(shown, name, metric, "markers" if others else mode, "cases")]
        traces[0]["marker"].update(opacity=0.5 if others else 1)
        if others and levels <= min(_MOST_LEVELS, len(runs) // 2):
            means = runs.groupby(name, as_index=False)[[metric]].mean()
            traces.append(_trace(means, name, metric, mode, "mean"))
    y_axis = axis(metric, type="log" if _spans_decades(runs[metric]) else "linear")
    legend = {"orientation": "v", "font": {"size": 11}}
    layout = {"xaxis": x_axis, "yaxis": y_axis, "legend": legend, "showlegend": len(traces) > 1}
    return figure(traces, _HEIGHT, **layout)


def _trace(runs: pandas.DataFrame, x: str, y: str, mode: str, name: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": mode,
        "name": label(name),
        "x": runs[x].to_numpy(float),
        "y": runs[y].to_numpy(float),
        "marker": {"size": 6 if len(runs) < 200 else 4},
        "line": {"width": 1.6},
    }


def _spans_decades(values: pandas.Series[Any]) -> bool:
    """Whether they would crowd at the low end of a linear axis."""
    low, high = values.min(), values.max()
    return bool(low > 0 and high >= 100 * low and values.median() < 0.2 * high)


def _sample(values: pandas.Series[float], count: int) -> NDArray[np.int64]:
    """Choose cases at random, and always the extremes."""
    chosen = values.sample(min(count, len(values)), random_state=0).index
    return np.unique([*chosen, values.idxmin(), values.idxmax()])


def _extremes(runs: pandas.DataFrame, values: pandas.Series[float]) -> list[dict[Any, Any]]:
    order = values.sort_values(ascending=False, kind="stable").index
    places = sorted({*range(len(order))[:_HIGHEST], *range(len(order))[-_LOWEST:]})
    rows = runs.loc[order[places]].to_dict("records")
    return [{"rank": place + 1, "row": row} for place, row in zip(places, rows, strict=True)]
