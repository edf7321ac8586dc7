"""The symbolic form of a Modelica model: translated once, and checked against its FMU."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import casadi as ca
import numpy as np
from numpy.typing import NDArray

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
_POINTS_A_SPREAD = 2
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
    """Return the model's equations, checked with its present values, or what prevents them."""
    try:
        translation = _cached_translation(model)
        _check(translation, layout, exchange)
    except Unsupported as error:
        return str(error)
    return Symbolic(translation.function)


def _cached_translation(model: Model) -> Translation:
    assert model.built
    request = _request(model, model.built.fmu)

    def make(path: Path) -> None:
        try:
            translation = _translate(model, request)
            entry = {**vars(translation), "function": translation.function.serialize()}
        except Unsupported as error:
            entry = {"limit": str(error)}
        path.write_text(json.dumps(entry))

    key = digest(model.built.key, json.dumps(request.held), ca.__version__, *_translator_sources())
    entry = json.loads(cached("dynamics", f"{key}.json", make).read_text())
    if "limit" in entry:
        raise Unsupported(entry["limit"])
    return Translation(**{**entry, "function": ca.Function.deserialize(entry["function"])})


def _translator_sources() -> list[bytes]:
    entries = sorted(files("plantloop.fmu.symbolic").iterdir(), key=lambda entry: entry.name)
    return [entry.read_bytes() for entry in entries if entry.name.endswith(".py")]


def _request(model: Model, fmu: Path) -> Request:
    """Ask by the model's own names, which a scenario may have replaced."""
    original = open_fmu(fmu).description
    layout = Layout(original, model.name)
    held: dict[str, float] = {}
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
    answers = []
    for point in _near_start(layout, exchange):
        with suppress(SimulationError):  # an assert may exclude the point
            if np.isfinite(expected := exchange.evaluate(*point)).all():
                answers.append((point, expected))
    if len(answers) < _FEWEST_POINTS:
        raise Unsupported("the compiled model fails near its start, so nothing can be checked")
    symbolic = Symbolic(translation.function)
    wrong = np.flatnonzero(np.any([_differs(symbolic, *answer) for answer in answers], axis=0))
    if len(wrong) and translation.iterated:
        what = "a nonlinear equation that Newton's method does not solve from its start value"
        raise Unsupported(what, translation.iterated[0])
    if len(wrong):
        what = f"the equations and the compiled model disagree on {layout.results[wrong[0]]}"
        raise Unsupported(what, translation.declared[wrong[0]])


def _near_start(layout: Layout, exchange: Exchange) -> Iterator[Point]:
    """Yield seeded points within the bounds; half of them with other parameter values."""
    random, x0, u0, p0 = np.random.default_rng(0), exchange.x0, exchange.u0, exchange.p0
    for p in (layout.p.scatter(p0, 0.05 * np.abs(p0), random), p0):
        for spread in np.repeat(_SPREADS, _POINTS_A_SPREAD):
            x = layout.x.scatter(x0, spread * layout.x.scale(x0), random)
            u = layout.u.scatter(u0, spread * layout.u.scale(u0), random)
            yield 10 * spread * random.uniform(), x, u, p


def _differs(symbolic: Symbolic, point: Point, expected: Array) -> NDArray[np.bool_]:
    t, x, u, p = point
    found = symbolic.evaluate(*point)
    # Where large terms cancel, allow for the effect of a tiny change of the point.
    nudge = 1 + 1e-10 * np.random.default_rng(0).uniform(0.5, 1, len(x) + len(u))
    moved = symbolic.evaluate(t, x * nudge[: len(x)], u * nudge[len(x) :], p)
    allowed = _TOLERANCE * np.abs(expected) + np.nan_to_num(np.abs(moved - found)) + 1e-13
    return np.asarray(~(np.abs(found - expected) <= allowed))
