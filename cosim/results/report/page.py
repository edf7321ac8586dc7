"""Writing a page. A report's template extends `page.html.jinja` and uses `parts.html.jinja`."""

import base64
import importlib.metadata
import importlib.resources
import math
import platform
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from plantloop.fmu.errors import SimulationError
from plantloop.fmu.storage import atomic
from plantloop.results.output import check_destination

_TEMPLATES = Path(__file__).parent / "templates"
_PACKAGES = ("plantloop", "rumoca", "FMPy", "casadi", "numba", "numpy", "scipy", "ziglang")


def write_page(path: Path, template: str, title: str, **context: Any) -> None:
    """Fill in one of the templates, escaping every text, and write it with all it needs inside."""
    check_destination(path)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=_number, gain=_gain)
    environment.policies["json.dumps_kwargs"] = {"default": _packed, "separators": (",", ":")}
    plotly = importlib.resources.files("plotly") / "package_data" / "plotly.min.js"
    page = environment.get_template(template).stream(
        title=title, plotly=plotly.read_text("utf-8"), versions=_versions(), **context
    )
    try:
        with atomic(path.resolve()) as draft:
            page.dump(str(draft), encoding="utf-8", errors="replace")
    except OSError as error:
        raise SimulationError(f"Cannot write {path}: {error.strerror}.") from error


def _number(value: float, digits: int = 6) -> str:
    if math.isnan(value):
        return "undefined"
    return f"{value:.{digits}g}".replace("inf", "∞")


def _gain(factor: float) -> str:
    if factor in (0, math.inf):
        return "no limit"
    return f"{factor:.3g} ({20 * math.log10(factor):+.1f} dB)" if factor > 0 else "undefined"


def _packed(values: Any) -> dict[str, str]:
    """Return an array in Plotly's binary form. Values that are not finite leave a gap."""
    numbers = np.where(np.isfinite(values), values, np.nan).astype("<f8")
    return {"dtype": "f8", "bdata": base64.b64encode(numbers.tobytes()).decode()}


def _versions() -> dict[str, str]:
    return {
        **{name: importlib.metadata.version(name) for name in _PACKAGES},
        "Python": platform.python_version(),
        "System": f"{platform.system()} {platform.machine()}",
    }
