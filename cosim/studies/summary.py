"""What a table of runs comes to, worked out in one pass over its blocks."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plantloop.studies.batch import OK
from plantloop.studies.table import Columns

_MOST_CAUSES = 1000


@dataclass
class Spread:
    """A metric over the cases in which it is defined."""

    count: int = 0
    total: float = 0.0
    lowest: float = math.nan
    highest: float = math.nan
    highest_case: dict[str, Any] = field(default_factory=dict)

    @property
    def mean(self) -> float:
        return self.total / self.count if self.count else math.nan


class Summary:
    """
    Attributes
    ----------
    causes, examples
        For each cause of failure, how many cases it struck, and the first of them.
    """

    def __init__(
        self, blocks: Iterable[Columns], varied: Sequence[str], metrics: Sequence[str]
    ) -> None:
        self._varied = varied
        self.count = self.failed = 0
        self.spreads = {name: Spread() for name in metrics}
        self.causes = Counter[str]()
        self.examples: dict[str, dict[str, Any]] = {}
        for block in blocks:
            self._add_statuses(block)
            for name in metrics:
                self._add_metric(block, name)

    def _case(self, block: Columns, place: int) -> dict[str, Any]:
        return {name: block[name][place] for name in self._varied}

    def _add_statuses(self, block: Columns) -> None:
        self.count += len(block["status"])
        for place, status in enumerate(block["status"]):
            if status != OK:
                self.failed += 1
                if status in self.causes or len(self.causes) < _MOST_CAUSES:
                    self.causes[status] += 1
                    self.examples.setdefault(status, self._case(block, place))

    def _add_metric(self, block: Columns, name: str) -> None:
        spread, values = self.spreads[name], np.array(block[name])
        if count := np.count_nonzero(~np.isnan(values)):
            top = int(np.nanargmax(values))
            if not values[top] <= spread.highest:
                spread.highest, spread.highest_case = float(values[top]), self._case(block, top)
            spread.lowest = float(np.fmin(spread.lowest, np.nanmin(values)))
            spread.count += int(count)
            spread.total += float(np.nansum(values))


def spelt(case: dict[str, Any]) -> str:
    """Name a case for the reader."""
    return ", ".join(
        f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in case.items()
    )
