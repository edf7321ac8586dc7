"""Columns that already have types: Parquet files, data frames and mappings."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantloop.fmu.errors import InputError
from plantloop.tables.cells import MOST_CELLS, Cells, to_numpy
from plantloop.tables.columns import Column, number_column
from plantloop.tables.headers import name_and_unit

Typed = tuple[Column | Cells, str | None]  # with its unit; strings are still to be read


def from_parquet(path: Path) -> list[Typed]:
    """Read a Parquet file; a field's `unit` metadata gives its unit."""
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            if file.metadata.num_rows * file.metadata.num_columns > MOST_CELLS:
                raise InputError(f"{path} has more than {MOST_CELLS:,} cells, which is the limit.")
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a Parquet file that can be read: {error}") from error
    columns = []
    for field, values in zip(table.schema, table.columns, strict=True):
        column, unit = _from_arrow(str(path), field.name, values.combine_chunks())
        stated = (field.metadata or {}).get(b"unit", b"").decode(errors="replace")
        # pandas stores an index without a name last, under this one.
        if field.name != "__index_level_0__":
            columns.append((column, stated or unit))
        elif not pa.types.is_integer(field.type):
            columns.insert(0, (column, unit))
    return columns


def from_memory(label: str, source: Any) -> list[Typed]:
    """Take a mapping's or a data frame's columns. An index that says something comes first."""
    if not hasattr(source, "items"):
        raise InputError(
            f"A table is a file, a data frame or columns by name, not {type(source).__name__}."
        )
    items = list(source.items())
    if hasattr(source, "columns") and (source.index.name or source.index.dtype.kind in "fMm"):
        items.insert(0, (source.index.name or "index", source.index))
    columns = []
    for name, values in items:
        try:
            array = pa.array(values, from_pandas=True)
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise InputError(
                f"{label}: column {name!r} must be a list of numbers, or of one other kind."
            ) from error
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        if len(array) != len(items[0][1]):
            raise InputError(
                f"{label}: column {name!r} has {len(array)} values, "
                f"but {items[0][0]!r} has {len(items[0][1])}."
            )
        columns.append(_from_arrow(label, str(name), array))
    return columns


def _from_arrow(label: str, header: str, array: pa.Array) -> Typed:
    name, unit = name_and_unit(header)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    cells, kind = Cells(name, array.drop_null(), to_numpy(array.is_valid())), array.type
    present, missing = cells.strings, ~cells.filled
    if pa.types.is_boolean(kind):
        return Column(name, "boolean", cells.spread(to_numpy(present)), missing), unit
    if pa.types.is_integer(kind):
        return number_column(name, cells.spread(to_numpy(present)), missing), unit
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        floats = to_numpy(present.cast(pa.float64()))
        return number_column(name, cells.spread(floats), missing), unit
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        ticks = present.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        stamps = to_numpy(ticks).view("datetime64[us]")
        zoned = bool(getattr(kind, "tz", None))
        return Column(name, "date", cells.spread(stamps, "NaT"), missing, zoned=zoned), unit
    if pa.types.is_duration(kind):
        spans = to_numpy(present.cast(pa.int64())).view(f"timedelta64[{kind.unit}]")
        return number_column(name, cells.spread(spans / np.timedelta64(1, "s")), missing), "s"
    try:
        strings = pc.utf8_trim_whitespace(present.cast(pa.string()))
    except pa.ArrowException as error:
        raise InputError(
            f"{label}: column {name!r} holds {kind}. Give one number or text in each cell."
        ) from error
    return Cells(name, strings, cells.filled), unit
