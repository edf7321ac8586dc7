"""What all figures share. They are dictionaries, as Plotly's own classes are slow to build."""

import html
from typing import Any

Figure = dict[str, Any]

COLOURS = (
    *("#1f6fc5", "#e07b1a", "#23935b", "#cf3d4a", "#8257c4"),
    *("#14a0b0", "#9a6535", "#d05fa8", "#64707f", "#9a9a16"),
)
# Wide enough for most tick labels and legends, so that stacked figures line up.
ALIGNED_MARGINS = {"l": 96, "r": 200, "t": 26, "b": 44}
GUIDE = {"color": "#8a94a3", "width": 1, "dash": "dot"}


def label(text: str) -> str:
    """Return a user's text so that Plotly shows it, and takes none of it for HTML or LaTeX."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def axis(title: str, **options: Any) -> dict[str, Any]:
    return {
        "title": {"text": label(title), "standoff": 8},
        "gridcolor": "#e9edf2",
        "zerolinecolor": "#c9d0da",
        "linecolor": "#c9d0da",
        "showline": True,
        "exponentformat": "power",
        "hoverformat": ".7~g",
        "automargin": True,
        **options,
    }


def time_axis(**options: Any) -> dict[str, Any]:
    return axis("time [s]", minexponent=7, hoverformat=".10~g", **options)


def figure(traces: list[dict[str, Any]], height: int, **layout: Any) -> Figure:
    return {
        "data": traces,
        "layout": {
            "height": height,
            "colorway": COLOURS,
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#28313d"},
            "margin": {"l": 76, "r": 16, "t": 28, "b": 44},
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            "hoverlabel": {"namelength": -1},
            "showlegend": True,
            **layout,
        },
    }
