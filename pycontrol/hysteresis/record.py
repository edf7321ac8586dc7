"""One cyclic test, and the same test scaled and turned as the models expect it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from plantloop.control.hysteresis.base import BaseModel, Floats
from plantloop.control.hysteresis.history import History, noise_band
from plantloop.fmu.errors import InputError

MOST_ROWS = 5_000_000
_MOST_HALF_CYCLES = 5_000
_FEWEST_ROWS = 10
_SPIKE = 3  # times the largest value that a neighbouring row confirms
_THINNEST_LOOPS = 0.004  # their mean half height, over the peak force
_GRID = 2.0**20


@dataclass(frozen=True, eq=False)
class CyclicTest:
    """A measured history, in the order of loading. NaN marks a missing value."""

    displacement: Floats
    force: Floats
    name: str = "The test"
    displacement_unit: str | None = None
    force_unit: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def energy_unit(self) -> str | None:
        units = self.force_unit, self.displacement_unit
        return "{}·{}".format(*units) if all(units) else None


@dataclass(frozen=True)
class Frame:
    """The models see u = (displacement − origin) / reach and f = force / strength.

    Both scales have signs, such that a test sets out upwards and its stiffness is positive.
    """

    origin: float
    reach: float
    strength: float

    def scales(self, model: BaseModel) -> Floats:
        """Return the factors that take a model's parameters to the test's units."""
        sizes = {"displacement": abs(self.reach), "force": abs(self.strength), None: 1.0}
        return np.array([sizes[p.scale] for p in model.parameters])


@dataclass(frozen=True, eq=False)
class Curve:
    """The complete rows of a test in the models' frame."""

    history: History
    f: Floats
    frame: Frame
    rows: NDArray[np.intp]  # of the test


def cleaned(test: CyclicTest) -> CyclicTest:
    """Take infinities and lone spikes for missing values, and note all that are."""
    try:
        u, f = (np.array(values, dtype=np.float64) for values in (test.displacement, test.force))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{test.name}: displacement and force must be numbers: {error}."
        ) from error
    if u.ndim != 1 or u.shape != f.shape:
        raise InputError(f"{test.name}: displacement and force must be two lists of one length.")
    if len(u) > MOST_ROWS:
        raise InputError(f"{test.name} has over {MOST_ROWS:,} rows. Keep every tenth, say.")
    complete = np.isfinite(u) & np.isfinite(f)
    if complete.sum() < max(_FEWEST_ROWS, len(u) / 2):
        raise InputError(
            f"{test.name} has both values in only {complete.sum()} of its {len(u)} rows. A fit "
            f"needs {_FEWEST_ROWS}, and half of all rows: fill in or remove the missing values."
        )
    notes = list(test.notes)
    if not complete.all():
        notes.append(f"{_rows(~complete)} a missing value, and took no part in the fit.")
    for what, values in (("displacement", u), ("force", f)):
        values[~np.isfinite(values)] = np.nan
        if (spikes := _spikes(values)).any():
            notes.append(
                f"{_rows(spikes)} a lone {what} far beyond all others ({values[spikes][0]:g}), "
                "which counts as missing."
            )
            values[spikes] = np.nan
    return replace(test, displacement=u, force=f, notes=tuple(notes))


def scaled(test: CyclicTest) -> Curve:
    """Return a cleaned test in the models' frame, whatever its units and signs."""
    rows = np.flatnonzero(np.isfinite(test.displacement) & np.isfinite(test.force))
    u, f = test.displacement[rows], test.force[rows]
    for what, values in (("displacement", u), ("force", f)):
        if not np.ptp(values):
            raise InputError(f"{test.name}: the {what} never changes. Check the column.")
    strength = float(np.abs(f).max())
    # A gauge that was not zeroed shows a displacement where there is no force yet.
    origin = float(u[0]) if abs(u[0]) > 0.05 * np.ptp(u) and abs(f[0]) < 0.05 * strength else 0.0
    reach = float(np.abs(u - origin).max())
    u, f = _on_grid((u - origin) / reach), _on_grid(f / strength)
    history = History.of(u, noise_band(u))
    if len(History.of(u, 2 * history.band).ends) < 3:  # a rare large jitter is no unloading
        raise InputError(
            f"{test.name}: the displacement has no reversal, so the test shows nothing of "
            "unloading. Give a cyclic test, in the order of loading, and check the column."
        )
    if len(history.ends) > _MOST_HALF_CYCLES:
        raise InputError(
            f"{test.name} has {len(history.ends) - 1:,} half cycles, and the limit is "
            f"{_MOST_HALF_CYCLES:,}. Check the displacement column, or give a part of the test."
        )
    up, stiff = history.directions[0], _stiffness_sign(history, f)
    frame = Frame(origin, float(up * reach), float(up * stiff * strength))
    history = replace(history, u=up * u, directions=up * history.directions)
    return Curve(history, up * stiff * f, frame, rows)


def loop_height(curve: Curve) -> float:
    """Return the mean half height of the loops over the peak force; below 0 if they give energy."""
    u, f = (np.r_[values, values[0]] for values in (curve.history.u, curve.f))
    return float(np.trapezoid(f, u) / curve.history.travel[-1])


def check_yielding(name: str, curve: Curve) -> None:
    height = loop_height(curve)
    if abs(height) < _THINNEST_LOOPS:
        raise InputError(
            f"{name} shows no yielding: it unloads along its loading path and dissipates no "
            "energy, so it determines no hysteresis model. Use a spring, or test further."
        )
    if height < 0:
        raise InputError(
            f"{name}: the loops run the wrong way, as if the specimen gave out energy. Check that "
            "displacement and force are not swapped, and that the rows are in the order of loading."
        )


def _stiffness_sign(history: History, f: Floats) -> float:
    """Look just after the reversals, where even a specimen that has softened is stiff."""
    ends = history.travel[history.ends]
    gained = history.at(ends[:-1] + np.diff(ends) / 3, f) - f[history.ends[:-1]]
    return 1.0 if history.directions @ gained >= 0 else -1.0


def _on_grid(values: Floats) -> Floats:
    """Round far below any gauge's resolution, so that other units give the very same numbers."""
    return np.round(values * _GRID) / _GRID


def _spikes(values: Floats) -> NDArray[np.bool_]:
    """A value that only repeats itself, as a logger's −9999 does, confirms nothing."""
    middle, present = np.nanmedian(values), values[~np.isnan(values)]
    changing = np.abs(present[np.r_[True, present[1:] != present[:-1]]] - middle)
    sizes, confirmed = (
        np.abs(values - middle),
        np.minimum(changing[1:], changing[:-1]).max(initial=0),
    )
    return np.asarray((sizes > _SPIKE * confirmed) & (confirmed > 0))


def _rows(which: NDArray[np.bool_]) -> str:
    first, count = int(which.argmax()) + 1, int(which.sum())
    return f"Row {first} has" if count == 1 else f"{count} rows, from row {first} on, have"
