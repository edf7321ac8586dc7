"""What a report tells of a run beside its rows. All of it is plain, picklable data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ComponentInfo:
    name: str
    kind: str  # "FMU", "table", "block" or "Python"
    source: str  # what the scenario names: a file, a recipe or a class
    period: float
    facts: Mapping[str, str] = field(default_factory=dict)  # such as {"interface": "…"}


@dataclass(frozen=True)
class LoopCut:
    """The loop gain L(jω) with one plant input cut open and all others closed (1 + L = 0)."""

    signal: str
    frequency: NDArray[np.float64]  # rad/s
    response: NDArray[np.complex128]
    gain_margin_up: float  # factor; inf where there is no limit
    gain_margin_down: float  # factor; 0 where there is no limit
    phase_margin: float  # degrees; inf where |L| never crosses 1
    crossover: float  # rad/s; nan where |L| never crosses 1


@dataclass(frozen=True)
class LinearLoop:
    """A sampled closed loop, linearised."""

    period: float
    poles: NDArray[np.complex128]  # in the z-plane
    open_loop_poles: NDArray[np.complex128]
    cuts: Sequence[LoopCut]
    notes: Sequence[str] = ()

    @classmethod
    def unknown(cls, *notes: str) -> LinearLoop:
        """A loop that could not be analysed; the notes say why."""
        return cls(math.nan, np.zeros(0, complex), np.zeros(0, complex), (), notes)


@dataclass(frozen=True)
class RunInfo:
    title: str
    scenario: str = ""  # as TOML, with all overrides applied
    components: Sequence[ComponentInfo] = ()
    connections: Sequence[tuple[str, str]] = ()  # (output, input), as "component.signal"
    files: Mapping[str, str] = field(default_factory=dict)  # name → SHA-256
    notes: Sequence[str] = ()  # such as which plant a controller was designed on
    failure: str | None = None  # why the run stopped early
    seconds: float = 0.0  # on the wall clock
    loop: LinearLoop | None = None
