"""The symbolic form of a Modelica model: translated once, checked against its FMU, and cached."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import casadi as ca
import numpy as np

from plantloop.dynamics.exchange import Exchange, start_values
from plantloop.dynamics.layout import REAL_TYPES, Layout
from plantloop.dynamics.point import Array
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.fmu.opened import open_fmu
from plantloop.fmu.storage import cached, digest
from plantloop.fmu.symbolic import Graph, Request, Translation, Unsupported, translate
from plantloop.model import Model

Point = tuple[float, Array, Array, Array]

_SPREADS = (1e-3, 1e-2, 0.1, 0.3, 1.0, 3.0)  # of the random points, in nominal values
_POINTS_A_SPREAD = 4
_FEWEST_POINTS = 4
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Symbolic:
    """`function` maps (t, x, u, p, width) to (dx/dt, y)."""

    function: ca.Function

    def evaluate(self, t: float, x: Array, u: Array, p: Array) -> Array:
        """Return dx/dt followed by y."""
        return np.concatenate([part.full().ravel() for part in self.function(t, x, u, p, 0.0)])

    def jacobian(self, t: float, x: Array, u: Array, p: Array) -> Array:
        """Return the derivative of (dx/dt, y) by (x, u)."""
        return np.asarray(self._jacobian(t, x, u, p).full(), dtype=float)

    @cached_property
    def _jacobian(self) -> ca.Function:
        t, x, u, p, _ = self.function.sx_in()
        results = ca.vertcat(*self.function(t, x, u, p, 0.0))
        # In forward mode an infinite slope spoils its own entry only.
        slopes = ca.jacobian(results, ca.vertcat(x, u), {"allow_reverse": False})
        return ca.Function("jacobian", [t, x, u, p], [slopes])


def symbolic_form(model: Model, layout: Layout, exchange: Exchange) -> Symbolic | str:
    """Return the model's checked equations, or what prevents them."""
    assert model.built
    request = _request(model, model.built.fmu)

    def make(folder: Path) -> None:
        folder.mkdir()
        limit = None
        try:
            translation = _translate(model, request)
            _check(translation, layout, exchange)
            (folder / "equations").write_text(translation.function.serialize())
        except Unsupported as error:
            limit = str(error)
        (folder / "limit.json").write_text(json.dumps(limit))

    key = digest(model.built.key, json.dumps(request.held), ca.__version__, *_translator_sources())
    folder = cached("dynamics", key, make)
    if limit := json.loads((folder / "limit.json").read_text()):
        return str(limit)
    symbolic = Symbolic(ca.Function.deserialize((folder / "equations").read_text()))
    # The cached check may have been made with other parameter values.
    for point in _near_start(layout, exchange, _SPREADS[:1], 1):
        if _disagreement(symbolic, exchange, point) not in (None, -1):
            return "with these parameter values the equations disagree with the compiled model"
    return symbolic


def _translator_sources() -> list[bytes]:
    entries = sorted(files("plantloop.fmu.symbolic").iterdir(), key=lambda entry: entry.name)
    return [entry.read_bytes() for entry in entries if entry.name.endswith(".py")]


def _request(model: Model, fmu: Path) -> Request:
    """Ask by the model's own names, which a scenario may have replaced."""
    original = open_fmu(fmu).description
    layout = Layout(original, model.name)
    held = {}
    for own, variable in zip(
        original.variables.values(), model.description.variables.values(), strict=True
    ):
        numeric = variable.type not in (*REAL_TYPES, "String", "Binary", "Clock")
        if numeric and variable.causality in ("input", "parameter"):
            held.update(zip(own.elements, map(float, model.start_of(variable)), strict=True))
    defaults = start_values(model, layout)[1].tolist()
    states, inputs, outputs, parameters = (
        vector.names.elements for vector in (layout.x, layout.u, layout.y, layout.p)
    )
    return Request(states, inputs, outputs, dict(zip(parameters, defaults, strict=True)), held)


def _translate(model: Model, request: Request) -> Translation:
    from plantloop.fmu.modelica.rumoca_model import load_model

    assert model.source
    try:
        loaded = load_model(model.source, model.parameters)
    except InputError as error:
        raise Unsupported(f"rumoca cannot read the model. {error}") from error
    try:
        return translate(Graph(loaded.model.to_dict("dae"), loaded.files), request)
    except (LookupError, ValueError, TypeError, RuntimeError) as error:
        # rumoca's graph has no specification. The FMU still serves where we misread it.
        raise Unsupported(f"equations in a form that is not understood ({error!r})") from error


def _check(translation: Translation, layout: Layout, exchange: Exchange) -> None:
    """Raise `Unsupported` unless the translation and the FMU agree at random points."""
    symbolic, compared = Symbolic(translation.function), 0
    names = [f"der({name})" for name in layout.x.names.elements] + list(layout.y.names.elements)
    for point in _near_start(layout, exchange, _SPREADS, _POINTS_A_SPREAD):
        row = _disagreement(symbolic, exchange, point)
        if row is None:
            compared += 1
        elif row >= 0 and translation.iterated:
            what = "a nonlinear equation that Newton's method does not solve from its start value"
            raise Unsupported(what, translation.iterated[0])
        elif row >= 0:
            what = f"the equations and the compiled model disagree on {names[row]}"
            raise Unsupported(what, translation.declared[row])
    if compared < _FEWEST_POINTS:
        raise Unsupported("the compiled model fails near its start, so nothing can be checked")


def _near_start(
    layout: Layout, exchange: Exchange, spreads: tuple[float, ...], count: int
) -> Iterator[Point]:
    """Yield seeded points within the bounds. Every second one has other parameters too."""
    random = np.random.default_rng(0)
    for spread in spreads:
        for k in range(count):
            x, u, p = (
                np.clip(start + size * random.uniform(-1, 1, len(start)), *vector.limits())
                for vector, start, size in (
                    (layout.x, exchange.x0, spread * layout.x.scale(exchange.x0)),
                    (layout.u, exchange.u0, spread * layout.u.scale(exchange.u0)),
                    (layout.p, exchange.p0, k % 2 * 0.05 * np.abs(exchange.p0)),
                )
            )
            yield 10 * spread * random.uniform(), x, u, p


def _disagreement(symbolic: Symbolic, exchange: Exchange, point: Point) -> int | None:
    """Return the first result that differs; None if none does; −1 if the FMU has no answer."""
    with suppress(SimulationError):
        expected = exchange.evaluate(*point)
        if np.isfinite(expected).all():
            t, x, u, p = point
            found = symbolic.evaluate(*point)
            # Where large terms cancel, rounding is as large as the effect of nudging the point.
            nudge = 1 + 1e-10 * np.random.default_rng(0).uniform(0.5, 1, len(x) + len(u))
            moved = symbolic.evaluate(t, x * nudge[: len(x)], u * nudge[len(x) :], p)
            allowed = _TOLERANCE * np.abs(expected) + np.abs(moved - found) + 1e-13
            wrong = np.flatnonzero(~(np.abs(found - expected) <= allowed))
            return int(wrong[0]) if len(wrong) else None
    return -1
