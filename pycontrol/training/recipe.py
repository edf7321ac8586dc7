"""Recipes whose weights come from training."""

import shlex
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plantloop.control.training.files import DamagedFile, read_file, write_file
from plantloop.control.training.purpose import Purpose, Record, changed_plant, misfit
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.recipe import Context, Recipe

if TYPE_CHECKING:
    from plantloop.control.training.session import Session
    from plantloop.results.plots.style import Figure


@dataclass(frozen=True)
class Learned:
    """What training gives. All but the charts is stored.

    Attributes
    ----------
    arrays
        The weights, by name.
    details
        What else it takes to use them, as JSON holds it: activations, names, units.
    figures
        Numbers or short texts that tell how good they are, by a label with its unit.
    notes
        Sentences for the user.
    charts
        Plotly figures for the report, by their captions; see `curves`.
    """

    arrays: Mapping[str, NDArray[Any]]
    details: Mapping[str, Any] = field(default_factory=dict)
    figures: Mapping[str, float | str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    charts: Mapping[str, Figure] = field(default_factory=dict)

    def save(self, path: Path, purpose: Record) -> None:
        for name, values in self.arrays.items():
            if np.isnan(values).any():
                raise SimulationError(f"Training diverged: {name!r} is NaN. Nothing was stored.")
        header = {"details": self.details, "figures": self.figures, "notes": self.notes}
        write_file(path, "weights", self.arrays, {"purpose": purpose, **header})

    @classmethod
    def load(cls, path: Path) -> tuple[Learned, Record]:
        """Read a weight file. The second result says what it was trained for."""
        arrays, header = read_file(path, "weights")
        learned = cls(arrays, header["details"], header["figures"], tuple(header["notes"]))
        return learned, header["purpose"]


class Trainable(Recipe):
    """A recipe that `plantloop train` trains. Its `design` takes the result from `learned`.

    Parameters
    ----------
    weights
        The weight file. By default it is SCENARIO.COMPONENT.safetensors, beside the scenario.
    """

    weights: str | Path | None = None

    @abstractmethod
    def purpose(self, context: Context) -> Purpose | None:
        """Say what the weights are for; None if, with these keys, there is nothing to train."""

    @abstractmethod
    def train(self, context: Context, session: Session) -> Learned:
        """Train, with all randomness from `context.rng()` and long loops over `session.steps`."""

    def weights_path(self, context: Context) -> Path:
        if self.weights is not None:
            return context.folder / Path(self.weights).expanduser()
        from urllib.parse import quote

        name, file = f"{quote(context.name, safe=' ')}.safetensors", context.scenario.file
        return file.with_name(f"{file.stem}.{name}") if file else context.folder / name

    def learned(self, context: Context) -> Learned:
        """Return the stored weights, or refuse if they are not for this scenario."""
        path, purpose = self.weights_path(context), self.purpose(context)
        assert purpose is not None
        wanted, how = purpose.record(context), _how_to_train(context)
        if not path.exists():
            raise InputError(f"It is not trained yet: there is no {path.name}. To train it, {how}")
        try:
            learned, stored = Learned.load(path)
        except DamagedFile as error:
            raise InputError(f"{error} To train again, {how}") from error
        if reason := misfit(stored, wanted):
            raise InputError(f"{path.name} was trained {reason}. To train again, {how}")
        if context.name not in context.scenario.frozen and (
            reason := changed_plant(stored, wanted)
        ):
            raise InputError(
                f"{path.name} was trained {reason}. To run it all the same, add "
                f"--freeze {shlex.quote(context.name)}. To train again, {how}"
            )
        return learned


def _how_to_train(context: Context) -> str:
    file = context.scenario.file
    if file is None:
        return "call plantloop.control.train(scenario)."
    shown = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
    return f"type this, with any --set and --swap:\n    plantloop train {shlex.quote(str(shown))}"
