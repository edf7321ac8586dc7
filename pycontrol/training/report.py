"""The report of a training."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from plantloop.results.plots.style import Figure, axis, figure, label

if TYPE_CHECKING:
    from plantloop.control.training.trainer import Outcome


def curves(
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]], x: str, y: str, *, log: bool = False
) -> Figure:
    """Return a chart of named (x, y) lines, with titles for its axes."""
    traces = [
        {
            "name": label(name),
            "mode": "lines",
            "x": np.asarray(xs, float),
            "y": np.asarray(ys, float),
        }
        for name, (xs, ys) in lines.items()
    ]
    return figure(traces, 320, xaxis=axis(x), yaxis=axis(y, type="log" if log else "linear"))


def write_report(path: Path, title: str, outcomes: Mapping[str, Outcome]) -> None:
    from plantloop.results.report.page import write_page

    write_page(path, "training.html.jinja", f"Training of {title}", outcomes=outcomes)
