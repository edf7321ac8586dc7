"""What excites the plant while it is trained: the scenario's signals, other records, surrogates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plantloop.components import Component, TableComponent
from plantloop.control.objective import Array, Objective
from plantloop.fmu.errors import InputError, listing
from plantloop.fmu.storage import digest, file_digest
from plantloop.fmu.units import conversion
from plantloop.names import split_owner
from plantloop.recipe import Context, Recipe
from plantloop.scenario import Connection, Scenario

MOST_SAMPLES = 2_000_000

_INHERITED = {"scale", "time_scale", "interpolate", "record"}
# Each surrogate's strength, and the factor on its frequencies.
_VARIATIONS = [(strength, pitch) for strength in (0.1, 0.5, 1, 3) for pitch in (0.5, 1, 2, 4)]
_SMOOTHING = 0.25  # the spectrum is averaged over this share of each frequency, to either side
_QUIET = 0.25  # of a record's peak


@dataclass(frozen=True, eq=False)
class Excitation:
    """The plant's inputs that tables or sources drive."""

    context: Context
    objective: Objective
    sources: Mapping[str, str]  # by the plant's input

    @classmethod
    def of(cls, context: Context, objective: Objective) -> Excitation:
        sources = {}
        for name in objective.plant.inputs.elements:
            source = context.source_of(f"{objective.component}.{name}")
            if source and name not in objective.actuated and _is_source(context.scenario, source):
                sources[name] = source
        if not sources:
            raise InputError(
                f"Nothing excites {objective.component}, so there is nothing to learn from. In "
                "[connect], drive one of its inputs from a table, or a source such as random_steps."
            )
        return cls(context, objective, sources)

    @property
    def inputs(self) -> list[str]:
        return list(self.sources)

    @property
    def components(self) -> dict[str, Component]:
        given = self.context.scenario.components
        owners = (split_owner(source, given)[0] or "" for source in self.sources.values())
        return {name: given[name] for name in owners}

    def connection(self, name: str) -> Connection:
        """Return the line of `[connect]` that drives one of the inputs."""
        connect, target = self.context.scenario.connect, f"{self.objective.component}.{name}"
        return connect.get(target) or connect[target.rpartition("[")[0]]

    def record(self, other: Mapping[str, Any] | None = None, seed: int = 0) -> Array:
        """Return a row of the inputs for each period. `other` takes the place of the table."""
        from plantloop.running import run

        scenario, components = self.context.scenario, self.components
        stop, start = scenario.stop, scenario.start
        if other is not None:
            stop, table = self._replaced(other)
            components, start = {**components, stop: table}, 0.0
        elif isinstance(stop, str):
            components = {stop: scenario.components[stop], **components}
        result = run(
            Scenario(
                title="Reading the excitation",
                step=scenario.step,
                start=start,
                stop=stop,
                seed=scenario.seed + seed,
                record=list(self.sources.values()),
                record_interval=self.context.period,
                components=components,
                connect={},
                folder=scenario.folder,
            )
        )
        return np.column_stack([self._arriving(name, result) for name in self.sources])

    def fingerprint(self, others: Sequence[Mapping[str, Any]]) -> str:
        """Hash all that the records come from. A file that is gone counts as changed."""
        scenario = self.context.scenario
        parts = [repr((scenario.start, scenario.stop, [self.connection(n) for n in self.sources]))]
        for given in (*self.components.values(), *(self._replaced(o)[1] for o in others)):
            keys = given.keys_given()
            if isinstance(given, TableComponent) and not given.synthetic:
                if file := given.file(scenario.folder):
                    keys["table"] = file.is_file() and file_digest(file)
                else:
                    table = given.read(scenario.folder)
                    keys["table"] = digest(table.time.tobytes(), table.values.tobytes())
            parts.append(repr(sorted(keys.items())))
        return digest(*parts)[:12]

    def _replaced(self, keys: Mapping[str, Any]) -> tuple[str, TableComponent]:
        tables = {n: c for n, c in self.components.items() if isinstance(c, TableComponent)}
        if len(tables) != 1:
            raise InputError(
                "Another record takes the place of the one table that excites the plant, and "
                f"there is {'more than one: ' + listing(tables) if tables else 'none'}."
            )
        ((name, table),) = tables.items()
        kept = {key: value for key, value in table.keys_given().items() if key in _INHERITED}
        return name, TableComponent(**{**kept, **keys})

    def _arriving(self, name: str, result: Any) -> Array:
        from plantloop.fmu.description import Unit

        source, link = self.sources[name], self.connection(name)
        values, target = result[source].to_numpy(float), self.objective.plant.signal(name)
        if link.convert_units and (unit := result.units[source]):
            factor, offset = conversion(Unit(unit), target.unit, target.relative)
            values = factor * values + offset
        return np.asarray(link.gain * values + link.offset)


def _is_source(scenario: Scenario, signal: str) -> bool:
    from plantloop.control.sources import RandomSteps, Sine, Step

    given: Component | Recipe | None = scenario.components.get(
        split_owner(signal, scenario.components)[0] or ""
    )
    return isinstance(given, TableComponent | RandomSteps | Sine | Step)


def onset(record: Array, window: int) -> int:
    """Return the row at which a window begins: 0, unless it would hold only the quiet lead-in."""
    if len(record) <= window:
        return 0
    sizes = np.abs(record)
    first = int((sizes > _QUIET * sizes.max(axis=0)).any(axis=1).argmax())
    return 0 if first < window else min(first - window // 4, len(record) - window)


def surrogates(records: Sequence[Array], rng: np.random.Generator) -> list[Array]:
    """Make random records like the given ones, but weaker and stronger, lower and higher.

    Each is noise with the smoothed spectrum of a record, stretched in frequency. It is twice as
    long, swells and fades, and has the record's peak times its strength.
    """
    made = []
    for at, (strength, pitch) in enumerate(_VARIATIONS):
        record = records[at % len(records)]
        length = 2 * len(record)
        power = np.abs(np.fft.rfft(record, length, axis=0)) ** 2
        bins = np.arange(len(power)) / pitch
        low = np.minimum(bins * (1 - _SMOOTHING), len(power) - 1).astype(int)
        high = np.minimum(bins * (1 + _SMOOTHING) + 2, len(power)).astype(int)
        sums = np.pad(power.cumsum(axis=0), ((1, 0), (0, 0)))
        smooth = (sums[high] - sums[low]) / (high - low)[:, None]
        noise = np.fft.rfft(rng.standard_normal((length, record.shape[1])), axis=0)
        share = np.linspace(0, 1, length)[:, None]
        envelope = np.minimum((share / 0.1) ** 2, np.exp(-5 * np.maximum(share - 0.4, 0)))
        values = np.fft.irfft(noise * np.sqrt(smooth), length, axis=0) * envelope
        peaks = np.abs(values).max(axis=0).clip(1e-300)
        made.append(values / peaks * strength * np.abs(record).max(axis=0))
    return made
