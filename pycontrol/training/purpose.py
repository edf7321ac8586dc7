"""What weights are trained for, and how that differs from what a scenario asks of them."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from plantloop.components import recipe_name
from plantloop.control.training.files import plain
from plantloop.fmu.errors import listing
from plantloop.recipe import Context

Record = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Purpose:
    """What a recipe's weights must be trained for. The period and the seed are added to it.

    Attributes
    ----------
    plants
        The components whose models the weights depend on.
    signals
        Lists of names by their role, as `{"observe": [...], "actuate": [...]}`.
    settings
        Whatever else must be the same for a run, by the name of its key.
    training
        What only sways how good the weights are: their schedule, a digest of their data.
        A run accepts a difference; `train` trains again.

    Values are what JSON holds, arrays, or `Settings` (their given keys). A key that is None counts
    as absent, so a key that is added later keeps old files valid while it is None.
    """

    plants: Sequence[str] = ()
    signals: Mapping[str, Sequence[str]] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)

    def record(self, context: Context) -> Record:
        """Return it as a weight file keeps it."""
        record = {
            "use": recipe_name(context.scenario.components[context.name]),  # type: ignore[arg-type]
            "period": context.period,
            "plants": {name: context.dynamics(name).fingerprint for name in self.plants},
            "signals": self.signals,
            "settings": self.settings,
            "training": {**self.training, "seed": context.scenario.seed},
        }
        return dict(json.loads(json.dumps(record, default=plain)))


def misfit(stored: Record, wanted: Record) -> str | None:
    """Complete "It was trained …" with what, apart from the plants, forbids a run."""
    if stored["use"] != wanted["use"]:
        return f"for use = {stored['use']!r}, not {wanted['use']!r}"
    if not math.isclose(stored["period"], wanted["period"], rel_tol=1e-9):
        return f"for a period of {stored['period']:.12g} s, not {wanted['period']:.12g} s"
    for role, was, now in _changes(stored["signals"], wanted["signals"]):
        return f"with the signals ({listing(was or ())}) as {role!r}, not ({listing(now or ())})"
    return _changed_key(stored["settings"], wanted["settings"])


def changed_plant(stored: Record, wanted: Record) -> str | None:
    """Complete "It was trained …" where a plant is not the same."""
    for name, _, _ in _changes(stored["plants"], wanted["plants"]):
        return f"on another plant: the model or the parameters of {name!r} have changed"
    return None


def difference(stored: Record, wanted: Record) -> str | None:
    """Complete "It was trained …" with any reason to train again."""
    return (
        misfit(stored, wanted)
        or changed_plant(stored, wanted)
        or _changed_key(stored["training"], wanted["training"])
    )


def _changed_key(stored: Record, wanted: Record) -> str | None:
    for key, was, now in _changes(stored, wanted):
        old, new = ("unset" if value is None else json.dumps(value) for value in (was, now))
        return f"with {key} = {old:.80}, not {new:.80}"
    return None


def _changes(stored: Record, wanted: Record) -> Iterator[tuple[str, Any, Any]]:
    for key in {**wanted, **stored}:
        if stored.get(key) != wanted.get(key):
            yield key, stored.get(key), wanted.get(key)
