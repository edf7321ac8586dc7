"""What goes to a worker, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from plantloop.scenario import Scenario

OK = "ok"

# Values by name, as `--set` takes them. A component's own name swaps its model, as `--swap` does.
Case = Mapping[str, Any]


class Outcome(NamedTuple):
    """How one case went."""

    status: str  # "ok", or the cause of failure
    metrics: dict[str, float]  # empty if it failed
    signals: dict[str, NDArray[Any]]  # "time" and those asked for; empty if it failed
    refused: bool = False  # whether it failed as bad input, before its run
    notes: Sequence[str] = ()  # what its run had to say; if it was only planned, its plan

    @property
    def ok(self) -> bool:
        return self.status == OK


class Batch(NamedTuple):
    """Some cases for one worker, which leaves those undone that it has not begun in `seconds`."""

    cases: Sequence[Case]
    seconds: float
    only_plan: bool = False


class Answer(NamedTuple):
    outcomes: dict[int, Outcome]  # by place in the batch
    seconds: float


@dataclass(frozen=True)
class Study:
    """What all cases share."""

    scenario: Scenario
    freeze: tuple[str, ...] = ()
    signals: bool = False  # whether the recorded signals come back
    timeout: float | None = None

    def scenario_of(self, case: Case) -> Scenario:
        scenario = self.scenario
        swap = {name: value for name, value in case.items() if name in scenario.components}
        values = {name: value for name, value in case.items() if name not in swap}
        return scenario.override(values, swap=swap, freeze=self.freeze)
