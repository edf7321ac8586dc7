"""Poles and Bode plot of a sampled linear loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.results.info import LinearLoop, LoopCut
from plantloop.results.plots.style import (
    ALIGNED_MARGINS,
    COLOURS,
    GUIDE,
    Figure,
    axis,
    figure,
    label,
)

_LEGEND_ABOVE = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
_AT_ORIGIN = 1e-9  # |z| of a pure delay, but for rounding


def z_plane(loop: LinearLoop) -> Figure:
    """Return the poles beside the unit circle, inside which they are stable."""
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 721))
    edge = {"x": circle.real, "y": circle.imag, "line": GUIDE, "hoverinfo": "skip"}
    return figure(
        [{**edge, "mode": "lines", "showlegend": False}, *_poles(loop.open_loop_poles, loop.poles)],
        380,
        xaxis=axis("Re z"),
        yaxis=axis("Im z", scaleanchor="x"),
        legend=_LEGEND_ABOVE,
    )


def s_plane(loop: LinearLoop) -> Figure:
    """Return the poles as s = ln(z) / period, which parts those that crowd near z = 1."""

    def continuous(poles: NDArray[np.complex128]) -> NDArray[np.complex128]:
        return np.asarray(np.log(poles[abs(poles) > _AT_ORIGIN] + 0j) / loop.period)

    return figure(
        _poles(continuous(loop.open_loop_poles), continuous(loop.poles)),
        380,
        xaxis=axis("Re s [1/s]", rangemode="tozero"),
        yaxis=axis("Im s [rad/s]"),
        legend=_LEGEND_ABOVE,
    )


def bode(cuts: Sequence[LoopCut]) -> Figure:
    """Return the gain and phase of L(jω) at each cut, with a dot where the gain crosses 1."""
    traces = []
    for place, cut in enumerate(cuts):
        colour = COLOURS[place % len(COLOURS)]
        with np.errstate(divide="ignore"):
            gain = 20 * np.log10(abs(cut.response))
        common = {"name": label(cut.signal), "legendgroup": str(place), "line": {"color": colour}}
        for y, values, unit in (("y", gain, " dB"), ("y2", _phase(cut), "°")):
            hover = f"%{{y:.1f}}{unit} at %{{x:.4~g}} rad/s"
            both = {**common, "yaxis": y, "hovertemplate": hover, "showlegend": False}
            line = {"x": cut.frequency, "y": values, "mode": "lines", "showlegend": y == "y"}
            traces.append(both | line)
            if np.isfinite(cut.crossover):
                there = np.interp([cut.crossover], cut.frequency, values)
                traces.append(both | {"x": [cut.crossover], "y": there, "mode": "markers"})
    guides = [
        {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "yref": y, "y0": at, "y1": at}
        for y, at in (("y", 0), ("y2", -180))
    ]
    return figure(
        traces,
        480,
        xaxis=axis("frequency [rad/s]", type="log", anchor="y2", dtick=1),
        yaxis=axis("gain [dB]", domain=[0.53, 1], zeroline=False, nticks=9),
        yaxis2=axis("phase [°]", domain=[0, 0.47], zeroline=False, dtick=_phase_tick(cuts)),
        shapes=[guide | {"line": GUIDE} for guide in guides],
        margin=ALIGNED_MARGINS,
    )


def _phase(cut: LoopCut) -> NDArray[np.float64]:
    """Return the phase without jumps, on the turn where it is nearest −180° at the crossover."""
    phase = np.degrees(np.unwrap(np.nan_to_num(np.angle(cut.response))))
    if not np.isfinite(cut.crossover):
        return phase
    turns = np.round((np.interp(cut.crossover, cut.frequency, phase) + 180) / 360)
    return np.asarray(phase - 360 * turns)


def _phase_tick(cuts: Sequence[LoopCut]) -> float:
    """Return 45° times the power of two that gives the phase axis three to six intervals."""
    extent = np.ptp(np.concatenate([[-180, -90], *map(_phase, cuts)]))
    return float(45 * 2 ** np.ceil(np.log2(extent / (6 * 45))))


def _poles(open_loop: NDArray[Any], closed_loop: NDArray[Any]) -> list[dict[str, Any]]:
    styles = (
        ("open loop", open_loop, {"symbol": "x-thin", "line": {"width": 1.5, "color": "#8a94a3"}}),
        ("closed loop", closed_loop, {"symbol": "x", "color": COLOURS[0]}),
    )
    return [
        {
            "name": name,
            "x": poles.real,
            "y": poles.imag,
            "mode": "markers",
            "cliponaxis": False,
            "marker": {"size": 9, **marker},
            "hovertemplate": "%{x:.6~g} %{y:+.6~g}j",
        }
        for name, poles, marker in styles
    ]
