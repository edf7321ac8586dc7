"""The time grid. Time is a whole number of steps, so it cannot drift."""

import math
from dataclasses import dataclass
from fractions import Fraction

from plantloop.fmu.errors import InputError

RELATIVE_SLACK = 1e-9
MOST_STEPS = 10**12


@dataclass(frozen=True)
class Grid:
    """Instant k is at start + k × numerator / denominator, and the last is exactly `stop`.

    Dividing last makes 3 × 0.1 come out as 0.3.
    """

    start: float
    stop: float
    steps: int
    numerator: float
    denominator: float

    @classmethod
    def spanning(cls, start: float, stop: float, step: float) -> Grid:
        if not stop > start:
            raise InputError(f"'stop' ({stop:g}) must come after 'start' ({start:g}).")
        if (stop - start) / step > MOST_STEPS:
            raise InputError(f"That is more than {MOST_STEPS:.0e} steps. Raise 'step'.")
        steps = whole_steps("'stop'", stop, step, origin=start)
        span = Fraction(stop - start).limit_denominator(10**9)
        exact = span / steps
        if float(span) == stop - start and max(exact.numerator * steps, exact.denominator) < 2**53:
            return cls(start, stop, steps, exact.numerator, exact.denominator)
        return cls(start, stop, steps, stop - start, steps)

    @property
    def step(self) -> float:
        return self.numerator / self.denominator

    @property
    def slack(self) -> float:
        """Two times this close are the same instant."""
        return max(RELATIVE_SLACK * self.step, 4 * math.ulp(max(abs(self.start), abs(self.stop))))

    def span(self, steps: int) -> float:
        return steps * self.numerator / self.denominator

    def ticks(self, what: str, interval: float | None) -> int:
        """Count the steps in a period; no period is one step."""
        return 1 if interval is None else whole_steps(what, interval, self.step)

    def tick_at(self, what: str, time: float) -> int:
        if not self.start <= time <= self.stop + self.slack:
            raise InputError(
                f"{what} is {time:g}, outside the run ({self.start:g} to {self.stop:g})."
            )
        return 0 if time == self.start else whole_steps(what, time, self.step, origin=self.start)


def whole_steps(what: str, time: float, step: float, origin: float = 0.0) -> int:
    """Count the steps from `origin` to `time`, or refuse with the nearest valid value."""
    ratio = (time - origin) / step
    nearest = max(round(ratio), 1)
    if abs(ratio - nearest) > RELATIVE_SLACK * nearest:
        raise InputError(
            f"{what} is {time:.12g}, which is no whole multiple of the step {step:.12g}. "
            f"The nearest valid value is {origin + nearest * step:.12g}."
        )
    return nearest


def last_instant(start: float, end: float, step: float) -> float:
    """Return `end`, or the last instant before it if it falls between two."""
    ratio = (end - start) / step
    if abs(ratio - round(ratio)) <= RELATIVE_SLACK * ratio:
        return end
    return start + math.floor(ratio) * step
