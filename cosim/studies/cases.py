"""The cases of a sweep: every combination of some axes, made one at a time when asked for."""

import json
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, suggestion
from plantloop.overrides import value_of
from plantloop.scenario import Scenario
from plantloop.studies.batch import Case
from plantloop.studies.values import Steps, is_distribution, plain, refuse_too_many, values_of

# Values by name, all equally many, that change together: a list, samples, or a table's rows.
Axis = dict[str, Sequence[Any]]
SAMPLERS = ("sobol", "lhs", "random")


class Cases(Sequence[Case]):
    """The last axis changes fastest."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        sizes = [len(next(iter(axis.values()))) for axis in axes]
        self._count = math.prod(sizes)
        refuse_too_many(self._count)
        self.values = {name: values for axis in axes for name, values in axis.items()}
        self._kinds = {name: _kind(values) for name, values in self.values.items()}
        self._strides = {
            name: (math.prod(sizes[place + 1 :]), sizes[place])
            for place, axis in enumerate(axes)
            for name in axis
        }

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: Any) -> Any:
        number = range(self._count)[number]
        return {
            name: self.values[name][number // stride % size]
            for name, (stride, size) in self._strides.items()
        }

    def column(self, name: str, numbers: Sequence[int]) -> list[Any]:
        """Return what a name is in some cases, as a table shows it: all numbers, or all text."""
        values, (stride, size) = self.values[name], self._strides[name]
        convert = self._kinds[name]
        chosen = (values[number // stride % size] for number in numbers)
        return list(map(as_text if convert is str else convert, chosen))

    def with_texts(self) -> Iterator[Case]:
        """Yield a case for each value that is no number, and so may name a file."""
        for name, (stride, _) in self._strides.items():
            if self._kinds[name] is str:
                yield from (self[place * stride] for place in range(len(self.values[name])))


def as_text(value: Any) -> str:
    """Spell a value as `--set` takes it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | int | float | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=plain_or_name)
    return str(plain_or_name(value))


def plain_or_name(value: Any) -> Any:
    simple = plain(value)
    return getattr(value, "__name__", type(value).__name__) if simple is value else simple


def _kind(values: Sequence[Any]) -> type:
    if isinstance(values, Steps):
        return int if values.whole else float
    kinds = set(map(type, values))
    if kinds == {int} and max(map(abs, values)) >= 2**63:
        return str
    return kinds.pop() if kinds in ({int}, {bool}) else float if kinds <= {int, float} else str


def cases_of(
    scenario: Scenario,
    vary: Mapping[str, Any],
    table: Any = None,
    samples: int | None = None,
    sampler: str = "sobol",
) -> Cases:
    """Cross the rows of a table, the lists in `vary`, and samples of its distributions."""
    axes = [] if table is None else [_rows(table)]
    drawn: dict[str, Any] = {}
    sampled: Axis = {}
    for name, given in vary.items():
        with blaming(f"Cannot vary {name!r}"):
            if table is not None and name in axes[0]:
                raise InputError("It is a column of the table of cases too.")
            values = values_of(given, scenario.folder, intervals=samples is not None)
            if not is_distribution(values):
                axes.append({name: values})
            elif samples is None:
                raise InputError("Say how many samples to draw of it, as --samples 256.")
            else:
                axes += [] if drawn else [sampled]
                drawn[name] = values
    if samples is not None:
        refuse_too_many(samples * math.prod(len(next(iter(a.values()))) for a in axes if a))
        sampled.update(_samples(drawn, samples, sampler, scenario.seed))
    if not axes:
        raise InputError("Nothing varies. Give --vary NAME=VALUES, or a table with --cases FILE.")
    cases = Cases(axes)
    _check_files(cases, scenario)
    return cases


def _samples(drawn: Mapping[str, Any], count: int, sampler: str, seed: int) -> Axis:
    if not drawn:
        raise InputError("There is nothing to draw samples of. Give a range, as plant.area=1:3.")
    if count < 1:
        raise InputError(f"The number of samples must be at least 1, not {count}.")
    if sampler not in SAMPLERS:
        raise InputError(f"There is no sampler {sampler!r}. {suggestion(sampler, SAMPLERS)}")
    rng = np.random.default_rng(seed)
    if sampler == "random":
        shares = rng.random((count, len(drawn)))
    else:
        from scipy.stats import qmc

        engine = qmc.Sobol if sampler == "sobol" else qmc.LatinHypercube
        with warnings.catch_warnings(action="ignore"):  # that Sobol is best at a power of two
            shares = engine(len(drawn), seed=rng).random(count)
    # A view of the floats takes a quarter of the memory of a list, and yields plain numbers.
    return {
        name: np.array(distribution.ppf(column), dtype=float).data
        for (name, distribution), column in zip(drawn.items(), shares.T, strict=True)
    }


def _rows(table: Any) -> Axis:
    if isinstance(table, Sequence) and not isinstance(table, str):
        if not table or any(not row or set(row) != set(table[0]) for row in table):
            raise InputError("A list of cases needs at least one, and the same names in each.")
        return {name: [plain(row[name]) for row in table] for name in table[0]}
    from plantloop.tables.grid import read_grid

    grid, axis = read_grid(table), Axis()
    for column in grid.columns:
        if column.unit:
            raise InputError(
                f"{grid.label}: the column {column.name!r} has the unit {column.unit!r}. "
                "Give its values in the model's own unit, and leave that out."
            )
        grid.check(column)
        if column.kind == "text":
            values = [value_of(text) for text in column.texts]
            axis[column.name] = [values[place] for place in column.values]
        else:
            grid.check_complete(column)
            whole = column.kind == "real" and all(map(_is_whole, column.values.tolist()))
            axis[column.name] = (column.values.astype(int) if whole else column.values).tolist()
    return axis


def _is_whole(number: float) -> bool:
    """A table's reader gives floats, also for seeds and counts."""
    return number.is_integer() and abs(number) < 2**53


def _check_files(cases: Cases, scenario: Scenario) -> None:
    """A mistyped file among a hundred should not wait for its turn to be found."""
    for name, values in cases.values.items():
        if name in scenario.components or name.endswith((".model", ".table")):
            for path in (Path(value).expanduser() for value in values if isinstance(value, str)):
                if path.suffix and not path.exists() and not (scenario.folder / path).exists():
                    raise InputError(f"Cannot vary {name!r}: there is no file {path}.")
