"""Rows as Parquet, with each signal's unit and description in its field's metadata."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet
from numpy.typing import NDArray

from plantloop.results.layout import Layout, unit_name
from plantloop.results.rows import Floats
from plantloop.signals import Signal

_BYTES_A_ROW_GROUP = 2**24
_TYPES = {
    "real": pyarrow.float64(),
    "integer": pyarrow.int64(),
    "int64": pyarrow.int64(),
    "uint64": pyarrow.uint64(),
    "boolean": pyarrow.bool_(),
    "text": pyarrow.large_string(),
}


class ParquetFile:
    """Arrays are made from buffers throughout, because `pyarrow.array` imports pandas."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self._layout = layout
        self._waiting: list[Any] = []
        time = pyarrow.field("time", pyarrow.float64(), nullable=False, metadata={"unit": "s"})
        self._schema = pyarrow.schema([time, *map(_field, layout.signals.values())])
        self._file = path.open("wb")
        texts = [name for name, signal in layout.signals.items() if signal.kind == "text"]
        self._writer = pyarrow.parquet.ParquetWriter(
            self._file, self._schema, use_dictionary=texts, write_statistics=["time"]
        )

    def write(self, rows: Floats) -> None:
        rows = np.array(rows, order="F")
        signals = self._layout.signals.values()
        arrays = [_array(pyarrow.float64(), rows[:, 0])]
        arrays += [self._column(signal, self._layout.values(rows, signal)) for signal in signals]
        self._waiting.append(pyarrow.RecordBatch.from_arrays(arrays, schema=self._schema))
        if len(self._waiting) * rows.nbytes >= _BYTES_A_ROW_GROUP:
            self._flush()

    def close(self) -> None:
        with self._file, self._writer:
            self._flush()

    def _flush(self) -> None:
        batches, self._waiting = self._waiting, []
        if batches:
            self._writer.write_table(pyarrow.Table.from_batches(batches))

    def _column(self, signal: Signal, values: NDArray[Any]) -> Any:
        if signal.kind == "boolean":
            return _from_buffers(pyarrow.bool_(), len(values), np.packbits(values, None, "little"))
        if signal.kind == "text":
            used, places = np.unique(values, return_inverse=True)
            encoded = [self._layout.texts[place].encode() for place in used]
            offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
            texts = _from_buffers(_TYPES["text"], len(encoded), offsets, b"".join(encoded))
            return texts.take(_array(pyarrow.int64(), places.astype(np.int64)))
        return _array(_TYPES[signal.kind], values)


def _field(signal: Signal) -> Any:
    metadata = {"unit": unit_name(signal), "description": signal.description}
    return pyarrow.field(signal.name, _TYPES[signal.kind], nullable=False, metadata=metadata)


def _array(kind: Any, values: NDArray[Any]) -> Any:
    return _from_buffers(kind, len(values), values)


def _from_buffers(kind: Any, length: int, *buffers: Any) -> Any:
    return pyarrow.Array.from_buffers(kind, length, [None, *map(pyarrow.py_buffer, buffers)])
