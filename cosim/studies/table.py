"""Writing the table of a study, a block of columns at a time."""

import contextlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plantloop.fmu.errors import InputError, SimulationError
from plantloop.fmu.storage import atomic
from plantloop.results.csv_file import text_cell
from plantloop.results.output import check_destination
from plantloop.scenario import Scenario

if TYPE_CHECKING:
    import pandas

Columns = Mapping[str, Sequence[Any]]  # NaN is no number
_VALUES_A_ROW_GROUP = 2**21


def check_outputs(*files: tuple[str | Path | None, tuple[str, ...]]) -> None:
    """Refuse files, each given with the endings that it may have, before any work is spent."""
    named = [(Path(path), endings) for path, endings in files if path is not None]
    for path, endings in named:
        if endings and path.suffix.lower() not in endings:
            raise InputError(
                f"Cannot write {path}: name a file that ends in {' or '.join(endings)}."
            )
        if sum(other.resolve() == path.resolve() for other, _ in named) > 1:
            raise InputError(f"{path} is named for two outputs. Give each a file of its own.")
        check_destination(path)


def protect(inputs: Iterable[Any], *outputs: str | Path | None) -> None:
    """Refuse to write over a file that the study reads."""
    read = {Path(each).resolve() for each in inputs if isinstance(each, str | Path)}
    for path in filter(None, outputs):
        if Path(path).resolve() in read:
            raise InputError(f"Cannot write {path}: the study reads it. Name another file.")


def metric_names(scenario: Scenario, varied: Collection[str]) -> list[str]:
    if any(name.partition(".")[0] == "metrics" for name in varied):
        raise InputError("A metric cannot be varied. Define one for each formula.")
    for name in scenario.metrics:
        if name in (*varied, "status"):
            raise InputError(f"The table has a column {name!r} already. Rename that metric.")
    return list(scenario.metrics)


def frame_of(blocks: Iterable[Columns]) -> pandas.DataFrame:
    import pandas

    frames = (pandas.DataFrame(dict(block)) for block in blocks)
    return pandas.concat(frames, ignore_index=True).rename_axis("case")


def one_line(status: str) -> str:
    """Return the cause of a failure without its traceback and the FMU's printing."""
    for rest in ("\nTraceback (most", "\nThe last that was printed"):
        status = status.partition(rest)[0]
    return " ".join(status.split())


def write_table(path: Path, blocks: Iterable[Columns]) -> None:
    """Write a `.csv` or `.parquet` file. There must be a first block."""
    if path.suffix.lower() == ".parquet":
        import pyarrow

        tables = (pyarrow.table(dict(block)) for block in blocks)
        first = next(tables)
        write_parquet(path, [first.schema], itertools.chain([first], tables))
        return
    with _drafted(path) as draft, draft.open("w", encoding="utf-8", errors="replace") as file:
        for number, block in enumerate(blocks):
            header = [] if number else [map(text_cell, block)]
            rows = zip(*(map(_cell, column) for column in block.values()), strict=True)
            file.writelines(",".join(row) + "\n" for row in itertools.chain(header, rows))


def write_parquet(path: Path, schemas: Sequence[Any], tables: Iterable[Any]) -> None:
    """Write Arrow tables as one. A column that a table lacks is empty in its rows."""
    import pyarrow
    import pyarrow.parquet

    least = pyarrow.schema({"case": pyarrow.int64(), "time": pyarrow.float64()})
    schema = pyarrow.unify_schemas(schemas or [least], promote_options="permissive")
    with _drafted(path) as draft, pyarrow.parquet.ParquetWriter(draft, schema) as writer:
        group, rows = [schema.empty_table()], 0
        for table in itertools.chain(tables, [None]):
            if table is not None:
                group.append(table)
                rows += table.num_rows
            if rows and (table is None or rows * len(schema) > _VALUES_A_ROW_GROUP):
                writer.write_table(pyarrow.concat_tables(group, promote_options="permissive"))
                group, rows = group[:1], 0


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return repr(value) if value == value else ""
    return text_cell(value) if isinstance(value, str) else str(value).lower()


@contextlib.contextmanager
def _drafted(path: Path) -> Iterator[Path]:
    try:
        with atomic(path.resolve()) as draft:
            yield draft
    except OSError as error:
        raise SimulationError(f"Cannot write {path}: {error.strerror or error}.") from error
