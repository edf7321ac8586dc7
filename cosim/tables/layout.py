"""Find the header, the units row and the first data among a file's first rows."""

from collections import Counter
from dataclasses import dataclass

from plantloop.tables.headers import is_units_row
from plantloop.tables.spelling import is_scalar, is_value

COMMENT_MARKS = ("#", "%", "//")
ROWS_SEARCHED = 1000
_DATA_ROWS_JUDGED = 30
_CELLS_JUDGED = 50


@dataclass(frozen=True)
class Layout:
    """Where a table lies. `start` counts the rows above its data."""

    names: list[str]  # empty if there is no header
    units: list[str]
    start: int
    width: int  # of a typical row of data
    clarity: float  # the share of the first cells that hold one value each


def find_layout(rows: list[list[str]], loose: bool = False) -> Layout | None:
    """Find the table in rows of trimmed cells; None if they hold no values.

    All that lies between the header and the end is data, so no row is dropped unseen. With `loose`
    cells, which mere spaces part, a line of words is a header only if it has one for each column.
    """
    rows = [_without_padding(row) for row in rows]
    content = [index for index, row in enumerate(rows) if row and not _is_comment(row)]
    first = _first_data(rows, content)
    if first is None:
        return None
    data = [rows[index] for index in content if index >= first][:_DATA_ROWS_JUDGED]
    width = Counter(map(len, data)).most_common(1)[0][0]
    cells = [cell for row in data for cell in row[:_CELLS_JUDGED] if cell]
    clarity = sum(map(is_scalar, cells)) / len(cells)

    above = [index for index in content if index < first]
    least = min(2, max(_filled(row) for row in data))
    headers = [
        index
        for index in above
        if _is_words(rows[index])
        and (len(rows[index]) == width if loose else len(rows[index]) >= least)
        and (_filled(rows[index]) >= least or not rows[index][0])
    ]
    timed = [index for index in above if _names_time(rows[index])]
    if timed and (not headers or (timed[-1] in headers and len(rows[timed[-1]]) == width)):
        headers = timed[-1:]  # whatever stands below it is units or data
    if not headers:
        while above and len(rows[above[-1]]) == width and not _is_words(rows[above[-1]]):
            first = above.pop()
        return Layout(_commented_header(rows[:first], width), [], first, width, clarity)
    header = headers[-1]
    if above[-2:] == headers[-2:] and len(headers) > 1 and is_units_row(rows[header]):
        return Layout(rows[headers[-2]], rows[header], header + 1, width, clarity)
    below = next((index for index in above if index > header), None)
    if below and is_units_row(rows[below]):
        return Layout(rows[header], rows[below], below + 1, width, clarity)
    return Layout(rows[header], [], header + 1, width, clarity)


def _first_data(rows: list[list[str]], content: list[int]) -> int | None:
    """Find the first row that starts with a value, or failing that, that has one."""
    lone = None  # a value alone on its line may be a title's date, or the only column
    for index in content:
        if is_value(next(filter(None, rows[index]))):
            if _filled(rows[index]) > 1:
                return index
            lone = index if lone is None else lone
    if lone is not None:
        return lone
    return next((index for index in content if not _is_words(rows[index])), None)


def _commented_header(rows: list[list[str]], width: int) -> list[str]:
    """Take names from a last comment line, as NumPy and gnuplot write them."""
    last = next((row for row in reversed(rows) if row), None)
    if not last or not _is_comment(last):
        return []
    first = last[0].lstrip("#%/ ")
    names = [first, *last[1:]] if first else last[-width:]
    return names if len(names) == width and _is_words(names) else []


def _names_time(row: list[str]) -> bool:
    return row[0] == "t" or row[0].lower().partition("[")[0].partition("(")[0].strip() == "time"


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith(COMMENT_MARKS)


def _is_words(row: list[str]) -> bool:
    return not any(is_value(cell) or cell.lower() in ("nan", "n/a") for cell in row)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _without_padding(row: list[str]) -> list[str]:
    end = max((place + 1 for place, cell in enumerate(row) if cell), default=0)
    return row[:end]
