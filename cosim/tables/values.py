"""Turn columns of cells into numbers, truth values, dates or text."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantloop.fmu.description import element_names
from plantloop.tables import spelling
from plantloop.tables.cells import MOST_COLUMNS, Cells, take, to_numpy
from plantloop.tables.columns import LARGEST_EXACT, Column, number_column
from plantloop.tables.dates import clock_column, date_column

_GLANCE = 200  # cells


def typed(columns: Sequence[Cells], decimal: str | None, usual: str | None) -> list[list[Column]]:
    """Type each column; one of arrays becomes a column for each element.

    `decimal` is the user's choice of mark. `usual` is the mark that the file's separator
    suggests, for numbers such as 1.234 that nothing else in the file decides.
    """
    reader = _Reader(columns, decimal, usual)
    return [reader.read(cells) for cells in columns]


class _Reader:
    def __init__(self, columns: Sequence[Cells], decimal: str | None, usual: str | None) -> None:
        self.columns, self.decimal, self.usual = columns, decimal, usual
        self._marks: set[str] | None = None

    def read(self, cells: Cells) -> list[Column]:
        if plain := self._plain(cells):
            return [plain]
        present = cells.without(cells.match(spelling.MISSING))
        arrays = present.match(spelling.ARRAY)
        if arrays.any() and (elements := self._arrays(present, arrays)):
            return elements
        return [self._scalars(present) or cells.as_text()]

    def _plain(self, cells: Cells) -> Column | None:
        """Read numbers as programs write them, which is the usual case and the quick one."""
        glance = Cells(cells.name, cells.strings[:_GLANCE], cells.filled)
        point, comma = (glance.match(spelling.NUMBER[mark]).all() for mark in ".,")
        strings = cells.strings
        if self.decimal == "," or (comma and not self.decimal):
            if to_numpy(pc.match_substring(strings, ".")).any():
                return None  # these may be thousands marks
            if self.decimal or not point:
                strings = pc.replace_substring(strings, ",", ".")
        try:
            return _cast(cells, strings)
        except pa.ArrowInvalid:
            return None

    def _scalars(self, cells: Cells) -> Column | None:
        numbers = cells.match("|".join([*spelling.NUMBER.values(), spelling.INFINITY]))
        if numbers.all():
            return self._numbers(cells)
        truths = cells.match(spelling.BOOLEAN)
        if truths.all():
            return Column(
                cells.name, "boolean", cells.spread(cells.match("(?i:true)")), ~cells.filled
            )
        dates = cells.match(spelling.DATE)
        if dates.all():
            return date_column(cells)
        clocks = cells.match(spelling.CLOCK)
        if clocks.all():
            return clock_column(cells)
        kinds = {"a number": numbers, "true or false": truths, "a date": dates, "a time": clocks}
        for kind, matches in kinds.items():
            if matches.mean() >= 0.5:
                return cells.refuse(~matches, f"is not {kind}, as other cells are. Correct it.")
        if (labelled := cells.match(r"[-+−]?[0-9][0-9.,]*(?: ?%| [^0-9 ]\S*)")).all():
            return cells.refuse(labelled, "has a unit in it. Move that to the header: 'x [m]'.")
        return None

    def _numbers(self, cells: Cells) -> Column:
        fits = {
            mark: cells.match(f"{pattern}|{spelling.INFINITY}")
            for mark, pattern in spelling.NUMBER.items()
        }
        mark = self.decimal or max(fits, key=lambda mark: int(fits[mark].sum()))
        if not fits[mark].all():
            source = f"decimal = {mark!r} asks" if self.decimal else "other cells do"
            return cells.refuse(
                ~fits[mark], f"does not have {mark!r} as its decimal mark, as {source}. Correct it."
            )
        marked = cells.match(".*[.,].*")
        if not self.decimal and marked.any() and fits["."].all() and fits[","].all():
            marks = self._marks_in_file()
            if len(marks) == 1:
                (mark,) = marks
            elif marks or self.usual != "." or cells.match(".*,.*").any():
                return cells.refuse(
                    marked,
                    "reads two ways, with a decimal mark or a thousands mark. "
                    'Set decimal = "." or decimal = ",".',
                )
        thousands = "," if mark == "." else "."
        strings = cells.strings
        for old, new in ((f"[{thousands}{spelling.GROUP_MARKS}]", ""), ("−", "-"), ("[dD]", "e")):
            if to_numpy(pc.match_substring_regex(strings, old)).any():
                strings = pc.replace_substring_regex(strings, old, new)
        return _cast(cells, pc.replace_substring(strings, ",", "."))

    def _marks_in_file(self) -> set[str]:
        """Find the decimal marks of the numbers that read one way only."""
        if self._marks is None:
            self._marks = set()
            for cells in self.columns:
                fits = {mark: cells.match(pattern) for mark, pattern in spelling.NUMBER.items()}
                for mark, other in (".,", ",."):
                    if (fits[mark] & ~fits[other]).any():
                        self._marks.add(mark)
        return self._marks

    def _arrays(self, cells: Cells, arrays: np.typing.NDArray[np.bool_]) -> list[Column]:
        """Split cells such as `1 2 3`; return nothing if the spaces mean something else."""
        parts = pc.ascii_split_whitespace(cells.strings)
        sizes = to_numpy(pc.list_value_length(parts))
        size = int(sizes[0])
        if cells.match("|".join(spelling.NUMBER.values())).all():
            if self.decimal or (sizes != size).any() or "," in self._marks_in_file():
                return []
            cause = (
                "reads two ways, as one number or as an array. "
                "Remove the spaces, or give each element a column: x[1], x[2]."
            )
            return [cells.refuse(arrays, cause)]
        if arrays.mean() < 0.5:
            return []
        if (sizes != size).any():
            return [cells.refuse(sizes != size, f"does not have {size} values, as the first has.")]
        if size > MOST_COLUMNS:
            return [cells.refuse(arrays, f"has more than {MOST_COLUMNS:,} values.")]
        flat, starts = parts.flatten(), np.arange(len(sizes)) * size
        return [
            self.read(Cells(name, take(flat, starts + place), cells.filled))[0]
            for place, name in enumerate(element_names(cells.name, (size,)))
        ]


def _cast(cells: Cells, strings: pa.Array) -> Column:
    numbers = to_numpy(strings.cast(pa.float64()))
    if (abs(numbers) >= LARGEST_EXACT).any():
        for whole in (pa.uint64(), pa.int64()):
            with suppress(pa.ArrowInvalid):
                numbers = to_numpy(strings.cast(whole))
    return number_column(cells.name, cells.spread(numbers), ~cells.filled)
