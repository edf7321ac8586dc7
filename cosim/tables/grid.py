"""Find a clean grid of named, typed columns in a file, a data frame or a mapping."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.errors import InputError, suggestion
from plantloop.tables.columns import Column, number_column
from plantloop.tables.headers import bare_unit, name_and_unit
from plantloop.tables.stamps import as_dates

if TYPE_CHECKING:
    import pandas as pd

    from plantloop.tables.frames import Typed
    from plantloop.tables.sheets import Sheet

type Source = Path | str | pd.DataFrame | Mapping[str, Sequence[Any] | NDArray[Any]]

MOST_BYTES = 1_000_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True, eq=False)
class Grid:
    """Columns of one length, with distinct names. Cells may be missing."""

    label: str  # what messages call it
    columns: tuple[Column, ...]
    lines: NDArray[np.int64] | None = None  # of each row in a text file or a spreadsheet
    dt: float | None = None  # the step that an accelerogram's header states

    def column(self, name: str) -> Column:
        """Return the column with this name, in any letter case if only one fits."""
        for same in (str, str.casefold):
            fitting = [column for column in self.columns if same(column.name) == same(name)]
            if len(fitting) == 1:
                return fitting[0]
        names = [column.name for column in self.columns]
        raise InputError(f"{self.label} has no column {name!r}. {suggestion(name, names)}")

    def error(self, column: Column, row: int, cause: str) -> InputError:
        """Make an error that points at a cell."""
        place = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return InputError(f"{self.label}, {place}, column {column.name!r}: {cause}")

    def check(self, column: Column) -> None:
        """Refuse a column that has a fault."""
        if column.fault:
            raise self.error(column, column.fault.row, column.fault.cause)

    def check_complete(self, column: Column, hint: str = "") -> None:
        """Refuse a column with a fault, a missing cell, NaN or infinity."""
        self.check(column)
        if column.missing.any():
            cause = f"the value is missing or NaN. Fill it in, or remove the row.{hint}"
            raise self.error(column, int(column.missing.argmax()), cause)
        if column.kind == "real" and (infinite := np.isinf(column.values)).any():
            raise self.error(column, int(infinite.argmax()), "the value is infinite. Correct it.")


def read_grid(source: Source, *, decimal: str | None = None, repeats: bool = False) -> Grid:
    """Read the columns of a table, as people and programs save them.

    Parameters
    ----------
    source
        A CSV or other text file, a Parquet file, a spreadsheet, a data frame, or lists by name.
        Columns without a header are called `column1`, `column2`, …
    decimal
        `"."` or `","`. Needed only where no number in the file shows which it is.
    repeats
        Let several columns have one name. The caller must then tell them apart.
    """
    grid = _read(source, decimal)
    name, count = Counter(column.name for column in grid.columns).most_common(1)[0]
    if count > 1 and not repeats:
        cause = f"the header has {count} columns called {name!r}. Rename them."
        raise InputError(f"{grid.label}: {cause}")
    return grid


def _read(source: Source, decimal: str | None) -> Grid:
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal must be "." or ",", not {decimal!r}.')
    if not isinstance(source, str | os.PathLike):
        from plantloop.tables.frames import from_memory

        return _grid("The table", from_memory("The table", source), decimal)
    path = Path(source)
    try:
        return _read_file(path, decimal)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def _read_file(path: Path, decimal: str | None) -> Grid:
    from plantloop.tables.accelerograms import read_accelerogram

    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than 1 GB, which is the limit for a table.")
    if found := read_accelerogram(path):
        channels: list[Typed] = [
            (number_column(name, values, np.isnan(values)), found.unit)
            for name, values in found.channels.items()
        ]
        return replace(_grid(str(path), channels, decimal), dt=found.dt)
    from plantloop.tables import frames, sheets

    suffix = path.suffix.lower()
    if suffix == ".epw":
        from plantloop.tables.weather import read_weather

        return _grid(str(path), [*read_weather(path).columns()], decimal)
    if suffix == ".json":
        from plantloop.tables.json_lists import from_json

        return _grid(str(path), from_json(path), decimal)
    if suffix in (".parquet", ".pq"):
        return _grid(str(path), frames.from_parquet(path), decimal)
    sheet = sheets.read_workbook(path) if suffix in _WORKBOOKS else sheets.read_text(path)
    columns = _named(path, sheet)
    return _grid(str(path), columns, decimal, sheet.usual_decimal, sheet.lines)


def _named(path: Path, sheet: Sheet) -> list[Typed]:
    """Put the header's names on the columns, and leave out those with neither name nor values."""
    from plantloop.tables.cells import Cells, from_strings

    names, units = sheet.layout.names, dict(enumerate(sheet.layout.units))
    strings = sheet.columns + [from_strings([])] * (len(names) - len(sheet.columns))
    columns: list[Typed] = []
    for place, column in enumerate(strings):
        name, unit = name_and_unit(names[place] if place < len(names) else "")
        cells = Cells.of(name or f"column{len(columns) + 1}", column)
        if place >= len(sheet.columns):
            cells = replace(cells, filled=np.zeros(len(sheet.lines), np.bool_))
        if names and place >= len(names) and cells.filled.any():
            raise InputError(
                f"{path}, line {sheet.lines[cells.filled.argmax()]}: {cells[0][:60]!r} stands "
                f"beyond the header's last column, {names[-1]!r}. Name its column, or if "
                "the separator also occurs inside cells, put those in quotes."
            )
        if name or cells.filled.any():
            columns.append((cells, bare_unit(units.get(place, "")) or unit))
    return columns


def _grid(
    label: str,
    found: list[Typed],
    decimal: str | None,
    usual_decimal: str | None = ".",
    lines: NDArray[np.int64] | None = None,
) -> Grid:
    from plantloop.tables.values import typed

    unread = [cells for cells, _ in found if not isinstance(cells, Column)]
    read = iter(typed(unread, decimal, usual_decimal))
    columns = tuple(
        as_dates(replace(column, unit=unit))
        for entry, unit in found
        for column in ([entry] if isinstance(entry, Column) else next(read))
    )
    if not columns or not len(columns[0].values):
        raise InputError(f"{label} has no rows.")
    return Grid(label, columns, lines)
