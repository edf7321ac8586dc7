"""Writing results, whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from plantloop.fmu.errors import InputError, SimulationError
from plantloop.fmu.storage import atomic
from plantloop.results.csv_file import text_cell
from plantloop.results.output import check_destination

if TYPE_CHECKING:
    import pandas

TABLES = (".csv", ".parquet")


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    check_destination(path)
    try:
        with atomic(path.resolve()) as draft:
            yield draft
    except OSError as error:
        raise SimulationError(f"Cannot write {path}: {error.strerror}.") from error


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in TABLES:
        raise InputError(f"Cannot write {path}: name a file that ends in .csv or .parquet.")


def write_table(path: Path, table: pandas.DataFrame) -> None:
    """Write CSV or Parquet. In CSV a missing number is an empty cell, and text stays text."""
    check_table_name(path)
    with writing(path) as draft:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(draft, index=False)
            return
        columns = [map(_cell, table[name].tolist()) for name in table]
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
            file.write(",".join(map(_cell, table)) + "\n")
            file.writelines(",".join(row) + "\n" for row in zip(*columns, strict=True))


def _cell(value: object) -> str:
    if isinstance(value, str):
        return text_cell(value)
    return repr(value) if value == value else ""
