"""Rows as CSV. Every float is written in the fewest digits that read back exactly."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from plantloop.results.layout import Layout
from plantloop.results.rows import Floats
from plantloop.signals import Signal

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_TIME = Signal("time")


def text_cell(text: str) -> str:
    """Return text as a CSV cell that a spreadsheet will not take for a formula."""
    if text.startswith(_FORMULA_STARTS) or text.lstrip().startswith(_FORMULA_STARTS):
        text = f"'{text}"
    if any(mark in text for mark in ',;"\t\r\n'):
        return '"' + text.replace('"', '""') + '"'
    return text


class CsvFile:
    def __init__(self, path: Path, layout: Layout) -> None:
        self._layout = layout
        self._texts: list[bytes] = []
        by_kind = itertools.groupby([_TIME, *layout.signals.values()], lambda each: each.kind)
        self._runs = [list(run) for _, run in by_kind]
        self._file = path.open("wb")
        self._file.write(",".join(map(text_cell, ["time", *layout.signals])).encode() + b"\n")

    def write(self, rows: Floats) -> None:
        if len(self._runs) == 1:
            self._file.write(_lines(rows))
        else:
            self._file.write(b"\n".join(map(b",".join, zip(*self._pieces(rows), strict=True))))
            self._file.write(b"\n")

    def close(self) -> None:
        self._file.close()

    def _pieces(self, rows: Floats) -> Iterator[list[bytes]]:
        """Yield the lines of each run of neighbouring columns of one kind."""
        layout = self._layout
        self._texts += (text_cell(text).encode() for text in layout.texts[len(self._texts) :])
        for run in self._runs:
            columns = [rows[:, 0] if each is _TIME else layout.values(rows, each) for each in run]
            if run[0].kind == "text":
                yield from ([self._texts[place] for place in each.tolist()] for each in columns)
            else:
                yield bytes(_lines(np.column_stack(columns))).splitlines()


def _lines(table: NDArray[Any]) -> bytearray:
    """Turn a table into lines by way of JSON, whose writer is several times as fast as Arrow's."""
    text = bytearray(orjson.dumps(np.ascontiguousarray(table), option=orjson.OPT_SERIALIZE_NUMPY))
    characters = np.frombuffer(text, np.uint8)
    row_ends = np.flatnonzero(characters == ord("]"))[:-1]
    characters[row_ends + 1] = ord("\n")
    lines = text.replace(b"[", b"").replace(b"]", b"")
    finite = np.isfinite(table)
    if finite.all():
        return lines
    return lines.replace(b"null", b"%a") % tuple(table[~finite].tolist())
