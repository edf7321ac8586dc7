"""A table's columns take the letter case in which the scenario names them."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

from plantloop.recipe import Recipe
from plantloop.scenario import Scenario

if TYPE_CHECKING:
    from plantloop.tables import Table


def mentions(scenario: Scenario) -> dict[str, set[str]]:
    """Return the names that follow each component's in connections, metrics and controllers."""
    texts = [
        *(connection.source for connection in scenario.connect.values()),
        *scenario.metrics.values(),
        *scenario.record,
        *(
            str(each.keys_given())
            for each in scenario.components.values()
            if isinstance(each, Recipe)
        ),
    ]
    found = defaultdict(set)
    for component, name in re.findall(r"(?<![\w.])(\w+)\.(\w+)", " ".join(texts)):
        found[component].add(name)
    return found


def respelt(table: Table, mentioned: set[str]) -> Table:
    """Rename the columns that differ only in case from one name, and from no other column."""
    columns = Counter(signal.name.casefold() for signal in table.signals)
    spellings = Counter(name.casefold() for name in mentioned)
    names = {
        key: name for name in mentioned if columns[key := name.casefold()] == spellings[key] == 1
    }
    signals = (
        replace(each, name=names.get(each.name.casefold(), each.name)) for each in table.signals
    )
    return replace(table, signals=tuple(signals))
