"""A surrogate of one column from others, scored on rows that it did not see."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from plantloop.control.calibration import folds, ridge
from plantloop.control.calibration.ensemble import Ensemble
from plantloop.control.calibration.learning import Network, learn
from plantloop.control.calibration.log import Span, usual_step
from plantloop.control.calibration.matrix import Array, Inputs, matrix_of, vector_of
from plantloop.control.calibration.monitor import learn_monitor, scale_at
from plantloop.control.calibration.scores import Scores, score
from plantloop.control.training.files import read_file, write_file
from plantloop.fmu.errors import InputError, listing
from plantloop.results.output import check_destination

FEWEST_ROWS = 30
_KIND = "a virtual sensor"


class Training(Network):
    """The keys of `Network`, and how rows are held out.

    Parameters
    ----------
    split
        "blocks" of time, or single rows at "random", which flatters.
    block
        The length of a block; by default a day.
    """

    split: Literal["blocks", "random"] = "blocks"
    block: Span | None = None
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0


@dataclass(frozen=True, eq=False)
class Surrogate:
    """Call it with columns by name. A scenario's `virtual_sensor` loads what `save` writes."""

    inputs: tuple[str, ...]
    target: str
    ensemble: Ensemble
    step: float | None  # between the rows of its log, in seconds
    units: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, columns: Inputs) -> Array:
        if missing := [name for name in self.inputs if name not in columns]:
            raise InputError(f"The surrogate of {self.target} also needs {listing(missing)}.")
        return self.ensemble(np.column_stack([np.asarray(columns[n], float) for n in self.inputs]))

    def interval(self, estimate: Array) -> tuple[Array, Array]:
        """Return the ends of the 90 % interval of a measurement, for some estimates."""
        weights = self.ensemble.weights
        ends = estimate + np.outer(weights["interval"], scale_at(weights, estimate, np.clip))
        lower, upper = np.clip(ends, *weights["limits"])
        return lower, upper

    def save(self, path: str | Path) -> None:
        check_destination(Path(path))
        header = {key: getattr(self, key) for key in ("inputs", "target", "step", "units")}
        header |= {"members": self.ensemble.members, "activations": self.ensemble.activations}
        write_file(Path(path).resolve(), _KIND, self.ensemble.weights, header)

    @classmethod
    def load(cls, path: str | Path) -> Surrogate:
        weights, header = read_file(Path(path), _KIND)
        ensemble = Ensemble(header["members"], tuple(header["activations"]), weights)
        inputs = tuple(header["inputs"])
        return cls(inputs, header["target"], ensemble, header["step"], header["units"])


@dataclass(frozen=True, eq=False)
class SurrogateFit:
    """The surrogate of all rows, and each row as predicted without its fold."""

    surrogate: Surrogate
    measured: Array
    held_out: Array
    linear: Array  # by ridge regression, as a baseline
    dealt: folds.Integers  # the fold of each row
    split: str  # in words

    @property
    def scores(self) -> Scores:
        return score(self.measured, self.held_out)

    @property
    def baseline(self) -> Scores:
        return score(self.measured, self.linear)


def fit_surrogate(
    inputs: Inputs,
    target: ArrayLike,
    *,
    time: ArrayLike | None = None,
    name: str = "target",
    units: Mapping[str, str] | None = None,
    **training: Any,
) -> SurrogateFit:
    """Train a surrogate, and score it and a linear baseline by cross-validation.

    Parameters
    ----------
    time
        Of each row in seconds, in order.
    name, units
        The target's name and the columns' units, for the virtual sensor's ports.
    training
        The keys of `Training`.
    """
    settings = Training(**training)
    names, x = matrix_of(inputs)
    y = vector_of("The target", target, len(x))
    times = None if time is None else vector_of("The time", time, len(x))
    if len(y) < FEWEST_ROWS:
        raise InputError(f"{len(y)} rows are too few: a surrogate needs at least {FEWEST_ROWS}.")
    blocks, what = folds.blocks_of(times, len(y), settings.block)
    if settings.split == "random":
        blocks, what = np.random.default_rng(settings.seed).permutation(len(y)), "random rows"
    if (count := blocks.max() + 1) < max(settings.folds, 4):
        raise InputError(f"{count} {what} are too few to hold out. Set a shorter 'block'.")
    dealt = folds.deal(blocks, settings.folds)
    subsets = [np.flatnonzero(dealt != fold) for fold in range(settings.folds)]
    *partial, whole = learn(x, y, blocks, [*subsets, np.arange(len(y))], settings, settings.seed)
    held_out = np.empty(len(y))
    for fold, ensemble in enumerate(partial):
        held_out[dealt == fold] = ensemble(x[dealt == fold])

    weights = {**whole.weights, **learn_monitor(x, y, held_out)}
    surrogate = Surrogate(
        tuple(names),
        name,
        Ensemble(whole.members, whole.activations, weights),
        None if times is None else usual_step(times),
        {column: unit for column, unit in (units or {}).items() if column in (*names, name)},
    )
    split = f"{settings.folds} folds of {what}"
    return SurrogateFit(surrogate, y, held_out, ridge.baseline(x, y, dealt), dealt, split)
