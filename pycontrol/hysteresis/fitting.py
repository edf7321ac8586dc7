"""From a test to a fitted ensemble, and what there is to say about it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from plantloop.control.hysteresis import cycles
from plantloop.control.hysteresis.base import BaseModel, Floats
from plantloop.control.hysteresis.ensemble import Ensemble, Member
from plantloop.control.hysteresis.files import write_table
from plantloop.control.hysteresis.library import library
from plantloop.control.hysteresis.networks import Networks, curves
from plantloop.control.hysteresis.reading import read_test
from plantloop.control.hysteresis.record import Curve, CyclicTest, check_yielding, cleaned, scaled
from plantloop.control.hysteresis.refining import Guess, Problem
from plantloop.control.hysteresis.steel02 import opensees_command
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.tables.grid import Source

if TYPE_CHECKING:
    import pandas

_DETERMINED = 0.5  # the share of a parameter's spread that the test must remove
_POOR = 0.1
_FLATTERED = 1.5  # times the error over the rows
_LOADED = 0.2  # of the peak force


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of `fit`. An error is the RMS error of the force over the peak measured force.

    Attributes
    ----------
    columns
        `displacement`, `measured`, `ensemble` and each base model, for each row of the test.
    fitted_rows
        How many rows, from the first, it was fitted on. The others were held out.
    undetermined
        For each base model, the parameters that the test leaves open.
    steel02_alone
        Steel02 fitted without the others, for programs that have no ensemble.
    """

    test: CyclicTest
    ensemble: Ensemble
    columns: Mapping[str, Floats]
    fitted_rows: int
    undetermined: Mapping[str, list[str]]
    steel02_alone: Ensemble
    _whole: Curve

    @cached_property
    def errors(self) -> dict[str, float]:
        """The error of the ensemble and of each member, on the rows that were fitted."""
        names = ("ensemble", *self.ensemble.members)
        return {name: self._error(self.columns[name], slice(self.fitted_rows)) for name in names}

    @property
    def error(self) -> float:
        return self.errors["ensemble"]

    @property
    def held_out_error(self) -> float | None:
        if self.fitted_rows == len(self.test.force):
            return None
        return self._error(self.columns["ensemble"], slice(self.fitted_rows, None))

    @cached_property
    def steel02_alone_error(self) -> float:
        force = self.steel02_alone.columns(self.test.displacement)["ensemble"]
        return self._error(force, slice(self.fitted_rows))

    @property
    def opensees(self) -> str:
        """The OpenSees command for `steel02_alone`."""
        return self._opensees(self.steel02_alone)

    @property
    def opensees_member(self) -> str:
        """The OpenSees command for the column `steel02`, which is only a part of the ensemble."""
        return self._opensees(self.ensemble)

    @property
    def frame(self) -> pandas.DataFrame:
        """The `columns`; after a holdout, also `held_out`, which is 0 or 1."""
        import pandas

        table = pandas.DataFrame(self.columns)
        if self.held_out_error is not None:
            table["held_out"] = (table.index >= self.fitted_rows).astype(int)
        return table

    @property
    def backbone(self) -> dict[str, Floats]:
        """`displacement`, `measured` and `ensemble` at the first peak of each new amplitude."""
        rows = self._whole.rows[cycles.backbone_rows(self._whole.history)]
        return {n: self.columns[n][rows] for n in ("displacement", "measured", "ensemble")}

    @property
    def energy(self) -> dict[str, Floats]:
        """The work done in each cycle, `measured` and by the `ensemble`, in the test's units."""
        rows, frame = self._whole.rows, self._whole.frame
        u = np.sign(frame.reach * frame.strength) * self.test.displacement[rows]
        ends = cycles.cycle_ends(self._whole.history)
        return {
            n: cycles.energies(u, self.columns[n][rows], ends) for n in ("measured", "ensemble")
        }

    @property
    def notes(self) -> list[str]:
        notes, frame, u = list(self.test.notes), self.ensemble.frame, self.test.displacement
        if frame.origin:
            notes.append(f"The test starts unloaded at {frame.origin:.6g}, so the model does too.")
        if abs(self._whole.f[0]) > _LOADED:
            notes.append(
                "The test starts under load, but the model starts from rest. Give the record "
                "from its beginning, or zero the force."
            )
        if frame.reach * frame.strength < 0:
            notes.append(
                "The force falls as the displacement rises, and the model keeps that convention. "
                "The OpenSees material has the opposite sign of force."
            )
        if self.error > _POOR:
            notes.append("The fit is poor. Look at the loops in the report before you use it.")
        elif (moving := self._error_along_path()) > max(_POOR / 2, _FLATTERED * self.error):
            notes.append(
                f"Along the path, the error is {moving:.3f}. Many rows hardly move, which flatters "
                "the error and pulls the fit their way. Cut such rows from the record."
            )
        return notes + self.ensemble.beyond(np.nanmin(u), np.nanmax(u))

    def summary(self) -> dict[str, Any]:
        """Return all figures, as `--json` prints them."""
        members = {
            name: {
                "weight": member.weight,
                "error": self.errors[name],
                "parameters": dict(member.parameters),
                "undetermined": self.undetermined[name],
            }
            for name, member in self.ensemble.members.items()
        }
        return {
            "error": self.error,
            "held_out_error": self.held_out_error,
            "displacement_unit": self.test.displacement_unit,
            "force_unit": self.test.force_unit,
            "members": members,
            "opensees": self.opensees,
            "opensees_error": self.steel02_alone_error,
            "opensees_member": self.opensees_member,
            "backbone": {name: values.tolist() for name, values in self.backbone.items()},
            "energy": {name: values.tolist() for name, values in self.energy.items()},
            "notes": self.notes,
        }

    def save(self, path: str | Path) -> None:
        """Write `frame` as CSV or Parquet. `ensemble.save` writes the model."""
        write_table(Path(path), self.frame)

    def report(self, path: str | Path) -> None:
        """Write one HTML file."""
        from plantloop.control.hysteresis.report import write_report

        write_report(Path(path), self)

    def _error(self, force: Floats, rows: slice) -> float:
        misfit = (force - self.test.force)[rows] / self._whole.frame.strength
        return float(np.sqrt(np.nanmean(misfit**2)))

    def _error_along_path(self) -> float:
        """Weigh each fitted row by its travel, so that a logger left running counts for nothing."""
        fitted = self._whole.rows < self.fitted_rows
        rows, travel = self._whole.rows[fitted], self._whole.history.travel[fitted]
        misfit = (self.columns["ensemble"] - self.test.force)[rows] / self._whole.frame.strength
        return float(np.sqrt(np.average(misfit**2, weights=np.gradient(travel))))

    def _opensees(self, ensemble: Ensemble) -> str:
        return opensees_command(ensemble.members["steel02"].parameters, ensemble.frame.reach < 0)


def fit(
    test: CyclicTest | Source,
    *,
    refine: bool = True,
    holdout: float = 0.0,
    models: Iterable[BaseModel | str] = (),
    networks: Networks | None = None,
) -> Fit:
    """Build a hysteresis model of one cyclic test.

    Parameters
    ----------
    test
        A `CyclicTest`, or what `read_test` takes.
    refine
        Whether to improve the networks' answer by least squares on the measured curve.
    holdout
        The share of the half cycles, at the end, that is only scored.
    models
        Base models beside the built-in ones.
    networks
        In place of those that ship.
    """
    test = cleaned(test if isinstance(test, CyclicTest) else read_test(test))
    curve = whole = scaled(test)
    check_yielding(test.name, whole)
    count = _fitted_rows(test, whole, holdout)
    u, f = test.displacement[:count], test.force[:count]
    if holdout:  # scaled afresh, so that nothing of the later cycles is seen
        early = replace(test, displacement=u, force=f, name=f"{test.name}, in its early cycles,")
        curve = scaled(early)
        check_yielding(early.name, curve)
    problem = Problem(library(models), curve.history, curve.f)
    guess = first_guess(problem, curve, networks or Networks.load(), refine)
    steel02, alone = problem.models[0], guess.places[0]
    if refine:
        guess = problem.refined(guess)
        alone = guess.places[0] if guess.shares[0] == 1 else problem.polished(steel02, alone)
    tested = float(np.nanmin(u)), float(np.nanmax(u))
    units = test.displacement_unit, test.force_unit
    members = _members(problem.models, guess, curve)
    ensemble = Ensemble(members, curve.frame, curve.history.band, tested, *units)
    columns = {"displacement": test.displacement, "measured": test.force}
    columns |= ensemble.columns(test.displacement)
    for name in members:
        if not np.isfinite(columns[name][whole.rows]).all():
            raise SimulationError(f"{test.name}: the base model {name!r} gives no finite force.")
    shares = problem.determined(problem.models, guess)
    undetermined = {
        model.name: [p.name for p, s in zip(model.parameters, each, strict=True) if s < _DETERMINED]
        for model, each in zip(problem.models, shares, strict=True)
    }
    lone = replace(ensemble, members=_members([steel02], Guess([alone], np.ones(1)), curve))
    return Fit(test, ensemble, columns, count, undetermined, lone, whole)


def first_guess(problem: Problem, curve: Curve, networks: Networks, refine: bool) -> Guess:
    """Ask the networks. A model that has none is searched for, which needs the refinement."""
    models, history = problem.models, curve.history
    if networks.fuses(models):
        places = networks.places(models, history, curve.f)
        return Guess(places, networks.shares(history, curves(models, history, places)))
    if not refine:
        raise InputError(
            "The networks were not trained for these base models. Leave out --no-refine, or make "
            "networks with `plantloop train-hysteresis --model …` and give them as --networks."
        )
    places = [
        networks.places([m], history, curve.f)[0] if networks.knows(m) else problem.searched(m)
        for m in models
    ]
    return Guess(places, np.full(len(models), 1 / len(models)))


def _fitted_rows(test: CyclicTest, whole: Curve, holdout: float) -> int:
    if not 0 <= holdout < 1:
        raise InputError(f"The share to hold out must be from 0 to below 1, not {holdout:g}.")
    if not holdout:
        return len(test.force)
    ends = whole.history.ends
    kept = len(ends) - 1 - max(round(holdout * (len(ends) - 1)), 1)
    if kept < 3:
        raise InputError(
            f"{test.name} has {len(ends) - 1} half cycles. Holding out {holdout:.0%} of them "
            "leaves fewer than the three that a fit needs."
        )
    return int(whole.rows[ends[kept]]) + 1


def _members(models: Sequence[BaseModel], guess: Guess, curve: Curve) -> dict[str, Member]:
    """Make the weights sum to one. The members' forces make up for it."""
    total = float(guess.shares.sum())
    frame = replace(curve.frame, strength=total * curve.frame.strength)
    each = zip(models, guess.places, guess.shares / total, strict=True)
    return {model.name: Member.at(model, places, frame, share) for model, places, share in each}
