"""The reports of one fit, and of a folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plantloop.control.hysteresis.base import Floats
from plantloop.control.hysteresis.fitting import Fit
from plantloop.control.hysteresis.history import History, Rows
from plantloop.results.plots.style import COLOURS, Figure, axis, figure
from plantloop.results.report.page import write_page

_MOST_POINTS = 6000
_POINTS_IN_A_FOLDER = 800
_INKS = {"measured": "#8a94a3", "ensemble": COLOURS[0], "held out": COLOURS[3]}


def write_report(path: Path, fit: Fit) -> None:
    charts = {
        "Loops": _loops(fit, "ensemble", _MOST_POINTS),
        "Backbone": _backbone(fit),
        "Energy of each cycle": _energy(fit),
        "Force along the test": _along(fit),
    }
    members = {name: _loops(fit, name, _MOST_POINTS) for name in fit.ensemble.members}
    title = f"Hysteresis of {Path(fit.test.name).name}"
    context = {"fit": fit, "charts": charts, "members": members, "rows": parameter_rows(fit)}
    write_page(path, "hysteresis.html.jinja", title, **context)


def write_folder_report(path: Path, folder: Path, results: Mapping[str, Fit | str]) -> None:
    """`results` has, for each file, its fit or why there is none."""
    fits = {name: each for name, each in results.items() if isinstance(each, Fit)}
    charts = {name: _loops(each, "ensemble", _POINTS_IN_A_FOLDER) for name, each in fits.items()}
    title = f"Hysteresis of {folder.resolve().name}"
    write_page(path, "hysteresis_folder.html.jinja", title, results=results, charts=charts)


def parameter_rows(fit: Fit) -> dict[str, list[tuple[str, str, str, str]]]:
    """For each member: each parameter's name, value with unit, whether determined, and meaning."""
    units = {"displacement": fit.test.displacement_unit, "force": fit.test.force_unit, None: ""}
    return {
        name: [
            (
                p.name,
                f"{member.parameters[p.name]:.4g} {units[p.scale] or ''}".rstrip(),
                "no" if p.name in fit.undetermined[name] else "yes",
                p.meaning,
            )
            for p in member.model.parameters
        ]
        for name, member in fit.ensemble.members.items()
    }


def _loops(fit: Fit, name: str, points: int) -> Figure:
    rows, u = _shown(fit, points), fit.test.displacement
    early, late = rows[rows < fit.fitted_rows], rows[rows >= fit.fitted_rows - 1]
    traces = [_line("measured", u[rows], fit.test.force[rows])]
    traces.append(_line(name, u[early], fit.columns[name][early]))
    if fit.held_out_error is not None:
        traces.append(_line("held out", u[late], fit.columns[name][late]))
    return _chart(traces, _titled("displacement", fit.test.displacement_unit), _force(fit))


def _backbone(fit: Fit) -> Figure:
    points = fit.backbone
    u = np.r_[points["displacement"], fit.ensemble.frame.origin]
    order = u.argsort()
    traces = [
        _line(name, u[order], np.r_[points[name], 0][order]) | {"mode": "lines+markers"}
        for name in ("measured", "ensemble")
    ]
    return _chart(traces, _titled("displacement", fit.test.displacement_unit), _force(fit))


def _energy(fit: Fit) -> Figure:
    traces = [
        {"type": "bar", "name": name, "x0": 1, "y": values, "marker": {"color": _INKS[name]}}
        for name, values in fit.energy.items()
    ]
    return _chart(traces, "cycle", _titled("energy", fit.test.energy_unit))


def _along(fit: Fit) -> Figure:
    rows = _shown(fit, _MOST_POINTS)
    numbers = rows.astype(np.float64) + 1
    traces = [_line(name, numbers, fit.columns[name][rows]) for name in ("measured", "ensemble")]
    return _chart(traces, "row", _force(fit))


def _shown(fit: Fit, points: int) -> Rows:
    ensemble, u = fit.ensemble, fit.test.displacement
    known = np.flatnonzero(~np.isnan(u))
    return known[History.of(u[known] / ensemble.frame.reach, ensemble.band).thinned(points)]


def _line(name: str, x: Floats, y: Floats) -> dict[str, Any]:
    line = {"width": 1.2, "color": _INKS.get(name, COLOURS[1])}
    return {"name": name, "mode": "lines", "x": x, "y": y, "line": line}


def _chart(traces: list[dict[str, Any]], x: str, y: str) -> Figure:
    legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
    return figure(traces, 380, xaxis=axis(x), yaxis=axis(y), legend=legend)


def _force(fit: Fit) -> str:
    return _titled("force", fit.test.force_unit)


def _titled(what: str, unit: str | None) -> str:
    return f"{what} [{unit}]" if unit else what
