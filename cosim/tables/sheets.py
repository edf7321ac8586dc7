"""Cut a text file or a spreadsheet into columns of cells."""

import csv
import io
import itertools
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from plantloop.fmu.errors import InputError
from plantloop.tables.cells import MOST_CELLS, MOST_COLUMNS, from_strings, keep, take, to_numpy
from plantloop.tables.layout import COMMENT_MARKS, ROWS_SEARCHED, Layout, find_layout
from plantloop.tables.peer_columns import peer_layout

_SEPARATORS = "\t;|, "  # the earlier wins a tie; a space stands for any run of white space
_CHARACTERS_SEARCHED = 4_000_000
_BLOCK_BYTES = 1 << 24  # also the longest line
_LOOSE_CELL = re.compile(r'"([^"]*)"|(\S+)')
_OPEN_INDEX = re.compile(r"\[[0-9,]{1,40}$")
_NO_DATA = f"has no rows of numbers, or none within its first {ROWS_SEARCHED} lines."


@dataclass(frozen=True, eq=False)
class Sheet:
    """The rows of data as trimmed strings, without comments and empty rows."""

    layout: Layout
    columns: list[pa.Array]
    lines: NDArray[np.int64]
    usual_decimal: str | None


def read_text(path: Path) -> Sheet:
    """Read columns parted by tabs, semicolons, bars, commas or white space."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 "
            '("CSV UTF-8" in Excel).'
        ) from error
    peer = peer_layout(text)
    separator, layout, skipped = (" ", peer[0], 2) if peer else _find_separator(path, text)
    stream = io.StringIO(text[:_CHARACTERS_SEARCHED])
    body = text[sum(map(len, itertools.islice(stream, skipped))) :]
    if separator == " ":
        separator, body = "\t", "\n".join("\t".join(line.split()) for line in body.split("\n"))
    sheet = _cut(path, body, separator, layout, skipped)
    if peer and len(sheet.lines) < peer[1]:
        raise InputError(
            f"{path} has {len(sheet.lines)} points, but line 2 states {peer[1]}. "
            "Fetch the whole file, or correct that line."
        )
    return sheet


def read_workbook(path: Path) -> Sheet:
    """Read the first sheet of a spreadsheet that holds values."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                _check_size(path, sheet.total_height, sheet.total_width)
                rows = [
                    [_spelt(value) for value in row]
                    for row in sheet.to_python(skip_empty_area=False)
                ]
                if layout := find_layout(rows[:ROWS_SEARCHED]):
                    body = io.StringIO()
                    csv.writer(body, delimiter="\t").writerows(rows[layout.start :])
                    return _cut(path, body.getvalue(), "\t", layout, layout.start)
    except CalamineError as error:
        raise InputError(f"{path} is not a spreadsheet that can be read: {error}.") from error
    raise InputError(f"{path} {_NO_DATA}")


def _spelt(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value).strip()


def _find_separator(path: Path, text: str) -> tuple[str, Layout, int]:
    """Return the separator that gives the clearest table, its layout, and the lines above it."""
    head = list(itertools.islice(io.StringIO(text[:_CHARACTERS_SEARCHED]), ROWS_SEARCHED))
    found = []
    for separator in _SEPARATORS:
        if separator != "\t" and not any(separator in line for line in head):
            continue
        rows, ends = _rows(head, separator)
        if layout := find_layout(list(map(_rejoined, rows)), loose=separator == " "):
            found.append((separator, layout, ends[layout.start]))
    if not found:
        raise InputError(f"{path} {_NO_DATA if text.strip() else 'is empty.'}")
    return max(found, key=lambda each: _merit(each[1]))


def _merit(layout: Layout) -> tuple[bool, bool, bool, float]:
    several = max(layout.width, len(layout.names)) > 1
    named = bool(layout.names) and (several or layout.clarity > 0.5)
    return named, several, len(layout.names) == layout.width, layout.clarity


def _rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Split lines into rows, and count the lines above each."""
    if separator == " ":
        rows = [_loose_cells(line) for line in lines]
        return rows, list(range(len(rows) + 1))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    try:
        for row in reader:
            rows.append([cell.strip() for cell in row])
            ends.append(reader.line_num)
    except csv.Error:
        pass  # a cell too long for a header; the rows so far decide
    return rows, ends


def _loose_cells(line: str) -> list[str]:
    """Split at white space, but keep `speed [rpm]` together."""
    cells: list[str] = []
    for quoted, bare in _LOOSE_CELL.findall(line):
        if cells and bare.startswith(("[", "(")) and not cells[0].startswith(("[", "(")):
            cells[-1] += f" {bare}"
        else:
            cells.append(quoted or bare)
    return cells


def _rejoined(cells: list[str]) -> list[str]:
    """Mend names such as `x[1,2]` that were written between commas without quotes."""
    mended: list[str] = []
    for cell in cells:
        if mended and _OPEN_INDEX.search(mended[-1]) and cell[:1].isdigit():
            mended[-1] += f",{cell}"
        else:
            mended.append(cell)
    return mended


def _cut(path: Path, body: str, separator: str, layout: Layout, skipped: int) -> Sheet:
    columns = _columns(path, body, separator, skipped)
    lines = np.arange(len(columns[0])) + skipped + 1
    if '"' in body:
        breaks = sum(to_numpy(pc.count_substring(column, "\n")) for column in columns)
        lines += np.cumsum(breaks) - breaks
        if body.count('"') % 2 and np.any(breaks):
            line = lines[np.flatnonzero(breaks)[-1]]
            raise InputError(f"{path}, line {line}: a quotation mark is never closed. Close it.")
    columns = [pc.utf8_trim_whitespace(column) for column in columns]
    if '"' in body:  # a quote after a space is not one to Arrow
        columns = [pc.replace_substring_regex(c, '^"([^"]*)"$', r"\1") for c in columns]
    wanted = np.zeros(len(lines), np.bool_)
    for column in columns:
        wanted |= to_numpy(pc.binary_length(column)) > 0
    for mark in COMMENT_MARKS:
        wanted &= ~to_numpy(pc.starts_with(columns[0], mark))
    wanted |= to_numpy(pc.match_substring_regex(columns[0], "^#[A-Z/0]+[A!?]$"))  # Excel's errors
    usual = None if separator == ";" else "."
    return Sheet(layout, [keep(column, wanted) for column in columns], lines[wanted], usual)


def _columns(path: Path, body: str, separator: str, skipped: int) -> list[pa.Array]:
    """Split every row, whatever its length; short ones are filled with empty cells."""
    head = itertools.islice(io.StringIO(body[:_CHARACTERS_SEARCHED]), ROWS_SEARCHED)
    width = statistics.mode([len(row) for row in _rows(list(head), separator)[0] if row] or [1])
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    _check_size(path, body.count("\n"), width)
    names = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer((body if body.endswith("\n") else f"{body}\n").encode()),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        rows = [next(csv.reader([row], delimiter=separator), []) for row in odd.values()]
    except (pa.ArrowInvalid, csv.Error) as error:
        raise InputError(
            f"{path}: a row after line {skipped} is too long, or has an unclosed quotation mark."
        ) from error
    columns = [pa.concat_arrays([from_strings([]), *column.chunks]) for column in table.columns]
    if not odd:
        return columns
    total, widest = table.num_rows + len(odd), max(width, *map(len, rows))
    _check_size(path, total, widest)
    columns += [take(from_strings([""]), np.zeros(table.num_rows, np.int64))] * (widest - width)
    is_odd = np.zeros(total, np.bool_)
    is_odd[list(odd)] = True
    order = np.argsort(np.argsort(is_odd, kind="stable"))
    return [
        take(pa.concat_arrays([column, from_strings(["".join(r[i : i + 1]) for r in rows])]), order)
        for i, column in enumerate(columns)
    ]


def _check_size(path: Path, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{path} has {rows:,} rows and up to {columns:,} columns. The limits are "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells: keep only those that you need."
        )
