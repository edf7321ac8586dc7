"""Find the columns in a JSON document."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from plantloop.fmu.errors import InputError
from plantloop.tables.cells import MOST_CELLS, MOST_COLUMNS
from plantloop.tables.frames import Typed, from_memory

Lists = dict[str, list[Any]]


def from_json(path: Path) -> list[Typed]:
    """Take the longest lists, wherever they lie; shorter ones are taken to describe the data.

    A list may hold values, rows, or records. Columns are named by their path, as `data.force`.
    """
    try:
        lists = dict(_lists(json.loads(path.read_bytes()), ""))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON that can be read: {error}.") from error
    longest = max(lists, key=lambda name: len(lists[name]), default="")
    if not lists.get(longest):
        raise InputError(f"{path} holds no list of values.")
    columns: Lists = {}
    for name, values in lists.items():
        if len(values) == len(lists[longest]):
            columns.update(_columns(path, name, values))
        elif 2 * len(values) > len(lists[longest]) and not isinstance(values[0], str):
            raise InputError(
                f"{path}: {name!r} has {len(values)} values, but {longest!r} has "
                f"{len(lists[longest])}. Give them one length; null marks a missing value."
            )
    return from_memory(str(path), {name: _of_one_kind(cells) for name, cells in columns.items()})


def _lists(value: Any, name: str) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, list):
        yield name, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _lists(inner, _joined(name, key))


def _columns(path: Path, name: str, values: list[Any]) -> Lists:
    if all(isinstance(row, list) for row in values):
        values = [{f"column{at}": cell for at, cell in enumerate(row, 1)} for row in values]
    if not all(isinstance(row, dict) for row in values):
        return {name or "column1": values}
    keys = dict.fromkeys(key for row in values for key in row)
    if len(keys) > MOST_COLUMNS or len(keys) * len(values) > MOST_CELLS:
        raise InputError(f"{path} has over {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells.")
    return {_joined(name, key): [row.get(key) for row in values] for key in keys}


def _of_one_kind(cells: list[Any]) -> list[Any]:
    """Leave a mix, such as numbers and "NaN", to the reader of text, which names a bad cell."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int, float} or kinds == {bool}:
        return cells
    return [None if cell is None else str(cell) for cell in cells]


def _joined(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key
