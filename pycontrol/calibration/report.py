"""The report of a calibration."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plantloop.control.calibration import summary
from plantloop.control.calibration.log import usual_step
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.outcome import Calibration, Prediction
from plantloop.control.calibration.priors import Prior, Priors
from plantloop.results.plots.style import COLOURS, GUIDE, Figure, axis, figure, label, time_axis
from plantloop.results.plots.thinning import thinned
from plantloop.results.report.page import write_page

if TYPE_CHECKING:
    from plantloop.control.calibration.model import ModelCalibration
    from plantloop.control.calibration.table import TableCalibration

_MOST_POINTS = 6000
_MOST_BARS = 20
_MOST_DRAWS = 12_000
_PRIOR_SHOWN = 2.5  # SDs of z
_GREY, _BAND = "#64707f", "rgba(31, 111, 197, 0.18)"


class Section(NamedTuple):
    heading: str
    text: str
    tables: list[summary.Table]
    charts: dict[str, Figure]
    small: bool = False  # whether the charts stand side by side


def table_report(result: TableCalibration, path: Path) -> None:
    (prediction,), settings, sobol = result.predictions, result.settings, result.sobol
    sections = [
        Section(
            "Surrogate",
            "Each row is predicted by a surrogate that did not see its fold.",
            [summary.surrogate_table(result)],
            {prediction.name: _over_time(result, prediction)},
        ),
        Section(
            "Screening",
            f"The input with the worst variance inflation factor is dropped until none is above "
            f"{settings.vif:g}. That leaves {len(result.screening.kept)}. A dropped input may "
            "matter: the others carry its effect.",
            [summary.screening_table(result)],
            {},
        ),
        Section(
            "Sensitivity",
            "Sobol indices are shares of the surrogate's variance, with each input uniform between "
            "its lowest and highest value. The whiskers span the ensemble's members.",
            [summary.sobol_table(result, list(sobol.total)), summary.pairs_table(result)],
            {"Total index": _bars(result)},
        ),
    ]
    about = {
        "slopes": f"The slopes of a linear relation of {prediction.name} to the leading inputs.",
        "averages": "The averages of the leading inputs.",
    }
    _write(result, path, sections, about[settings.reading])


def model_report(result: ModelCalibration, path: Path) -> None:
    sections = [
        Section(
            "Prediction",
            "One simulation with the best fit, from the start and without corrections.",
            [summary.prediction_table(result)],
            {each.name: _over_time(result, each) for each in result.predictions},
        ),
        Section(
            "Screening",
            "A parameter's effect is the RMS change of the signals for one SD of its prior, in SDs "
            "of their measurements, averaged over the prior.",
            [summary.effects_table(result)],
            {},
        ),
    ]
    _write(result, path, sections, "The model's parameters.")


def _write(result: Calibration, path: Path, sections: list[Section], about: str) -> None:
    posterior = result.posterior
    chains, draws, _ = posterior.z.shape
    text = (
        f"{about} sigma is the SD of the noise, and rho, if present, its correlation from row to "
        f"row. NUTS took {chains} chains of {draws:,} draws, of which "
        f"{100 * posterior.divergent:.2g} % diverged. A chart zooms out to its whole prior on a "
        "click at Autoscale."
    )
    priors = enumerate(posterior.priors.by_name.items())
    charts = {name: _densities(prior, posterior.z[:, :, k]) for k, (name, prior) in priors}
    last = Section("Posterior", text, [summary.posterior_table(result)], charts, small=True)
    title = f"Calibration of {result.title}"
    write_page(path, "calibration.html.jinja", title, result=result, sections=[*sections, last])


def _over_time(result: Calibration, each: Prediction) -> Figure:
    log = result.log
    rows = np.column_stack([each.time, each.lower, each.upper, each.predicted, each.measured])
    times, values = thinned([rows], len(rows), [1, 2, 3, 4], _MOST_POINTS)

    def along(time: Array) -> Array:
        return time if log.origin is None else log.dates(time).astype("<M8[ms]").astype(float)

    def line(place: int, name: str, **style: Any) -> dict[str, Any]:
        return {"name": name, "mode": "lines", "x": along(x[place]), "y": y[place], **style}

    # No line crosses a gap. Thinned rows lie further apart than the log's own.
    longest = 5 * usual_step(each.time) * max(1.0, 2 * len(rows) / _MOST_POINTS)
    gaps = [np.flatnonzero(np.diff(own) > longest) + 1 for own in times]
    x = [np.insert(own, at, own[at - 1]) for own, at in zip(times, gaps, strict=True)]
    y = [np.insert(own, at, np.nan) for own, at in zip(values, gaps, strict=True)]
    edge = {"line": {"width": 1, "color": _BAND}, "legendgroup": "interval"}
    band = {} if len(gaps[0]) else {"fill": "tonexty", "fillcolor": _BAND}
    traces = [
        line(0, "90 % interval", showlegend=False, **edge),
        line(1, "90 % interval", **edge, **band),
        line(3, "measured", line={"width": 1, "color": COLOURS[1]}),
        line(2, "predicted", line={"width": 1.4, "color": COLOURS[0]}),
    ]
    layout: dict[str, Any] = {"xaxis": time_axis() if log.timed else axis("row")}
    if log.origin is not None:
        layout["xaxis"] = axis("UTC" if log.zoned else "", type="date", hoverformat="")
    if each.held_out.any() and not each.held_out.all():
        split = float(along(each.time[each.held_out][:1])[0])
        place = {"x0": split, "x1": split, "y0": 0, "y1": 1, "yref": "paper"}
        words = {"text": " held out →", "textangle": 0, "textposition": "end", "xanchor": "left"}
        layout["shapes"] = [{"type": "line", "line": GUIDE, "label": words, **place}]
    return figure(traces, 320, yaxis=axis(each.unit or ""), **layout)


def _bars(result: TableCalibration) -> Figure:
    names = result.sobol.top(_MOST_BARS)[::-1]
    total = np.array([result.sobol.total[name] for name in names])
    low, high = np.array([result.sobol.spread[name] for name in names]).T
    whiskers = {"array": np.maximum(high - total, 0), "arrayminus": np.maximum(total - low, 0)}
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": total,
        "y": [label(name) for name in names],
        "marker": {"color": [COLOURS[0] if name in result.top else "#b9c2ce" for name in names]},
        "error_x": {"symmetric": False, "thickness": 1, "color": "#28313d", **whiskers},
    }
    axes = {"xaxis": axis(""), "yaxis": axis("", type="category")}
    return figure([bars], 80 + 22 * len(names), showlegend=False, **axes)


def _densities(prior: Prior, draws: Array) -> Figure:
    """The prior, and a Gaussian kernel density of the draws' z, which so keeps to its bounds."""
    from scipy.stats import gaussian_kde, norm

    draws, values = draws.ravel(), Priors({"": prior}).values
    low, high = np.quantile(draws, (0.001, 0.999))
    near = np.linspace(low - (high - low) / 8, high + (high - low) / 8, 150)
    z = np.unique(np.concatenate([near, np.linspace(-_PRIOR_SHOWN, _PRIOR_SHOWN, 100)]))
    before, x, after = (values(z[:, None] + nudge).ravel() for nudge in (-1e-4, 0, 1e-4))
    stretch = np.where(after > before, after - before, np.nan) / 2e-4
    curves = {"prior": norm.pdf(z) / stretch}
    if high > low:  # a chain may never have moved
        curves["posterior"] = gaussian_kde(draws[:: len(draws) // _MOST_DRAWS + 1])(z) / stretch
    view = np.interp(near[[0, -1]], z, x).tolist()
    styles: dict[str, dict[str, Any]] = {
        "prior": {"line": {"color": _GREY, "dash": "dash", "width": 1.5}},
        "posterior": {"line": {"color": COLOURS[0]}, "fill": "tozeroy", "fillcolor": _BAND},
    }
    traces = [{"name": n, "mode": "lines", "x": x, "y": y, **styles[n]} for n, y in curves.items()]
    axes = {"xaxis": axis("", range=view), "yaxis": axis("density", rangemode="tozero")}
    return figure(traces, 220, **axes)
