"""The report of one run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from plantloop.results.diagram import block_diagram
from plantloop.results.info import LinearLoop
from plantloop.results.plots import loop as loop_plots
from plantloop.results.plots.signals import distinct_signals, panels, points_a_line
from plantloop.results.report.page import write_page
from plantloop.results.result import Result

_MOST_BODE_CURVES = 10
_ON_THE_CIRCLE = 1e-8


def write_report(result: Result, path: Path) -> None:
    info = replace(result.info, loop=result.loop)
    signals = distinct_signals(result)
    write_page(
        path,
        "run.html.jinja",
        info.title,
        result=result,
        info=info,
        diagram=block_diagram(info.components, info.connections),
        panels=panels(result, signals),
        thinned=result.row_count > points_a_line(len(signals)),
        merged=len(signals) < len(result.layout.signals),
        loop=_loop(info.loop) if info.loop and len(info.loop.poles) else None,
    )


def _loop(loop: LinearLoop) -> dict[str, Any]:
    radius = float(np.abs(loop.poles).max(initial=0))
    verdict = "stable" if radius < 1 else "unstable"
    cuts = sorted(loop.cuts, key=lambda cut: abs(cut.phase_margin))
    drawn = cuts[:_MOST_BODE_CURVES] if len(cuts) > _MOST_BODE_CURVES else loop.cuts
    return {
        "radius": radius,
        "verdict": "marginally stable" if abs(radius - 1) < _ON_THE_CIRCLE else verdict,
        "z_plane": loop_plots.z_plane(loop),
        "s_plane": loop_plots.s_plane(loop),
        "bode": loop_plots.bode(drawn),
        "drawn": len(drawn),
    }
