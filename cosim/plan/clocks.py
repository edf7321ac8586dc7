"""FMI 3 clocks. They tick only at events, whose program calls Python for them."""

import ctypes
import math

from plantloop.fmu.description import Variable
from plantloop.plan.driver import Driver
from plantloop.plan.memory import Move, Op

_CHANGED = 2  # fmi3IntervalQualifier


class Clocks:
    """Ticks an FMU's input clocks, and reads its output clocks and their variables.

    A triggered input clock ticks at each instant at which its signal is true. An output clock's
    signal is true at an instant if it has ticked since the one before.
    """

    def __init__(self, driver: Driver, next_tick: int) -> None:
        self._driver, self._memory, self._next_tick = driver, driver.memory, next_tick
        variables = driver.description.variables.values()
        clocks = [v for v in variables if v.clock and not v.alias_of]
        inputs = [clock for clock in clocks if clock.causality == "input"]
        self._triggered = [clock for clock in inputs if _kind(clock) == "triggered"]
        self._outputs = [clock for clock in clocks if clock.causality == "output"]
        self._clocked_inputs = [v for v in driver.description.inputs if v.clocks and not v.clock]
        self._clocked_reads = [v for v in driver.needed if v.clocks and not v.clock]
        # For each timed clock: when it is due (NaN before the start), and its interval.
        self._schedules = {
            clock: self._memory.allocate(driver.node, [math.nan, math.nan])
            for clock in inputs
            if _kind(clock) != "triggered"
        }
        self._flags = {
            clock: self._memory.slot(driver.ports(clock)[0])
            for clock in (*self._triggered, *self._outputs)
        }

    @property
    def triggers(self) -> list[int]:
        return [self._flags[clock] for clock in self._triggered]

    def before_step(self) -> list[Op]:
        flags = [self._flags[clock] for clock in self._outputs]
        return self._memory.gather([Move(flag, flag, 0.0) for flag in flags])

    def in_event(self) -> Op:
        return self._memory.hook(self._driver.node.name, "its clocks", self._tick)

    def after_event(self) -> Op:
        return self._memory.hook(self._driver.node.name, "its clocks", self._schedule)

    def _tick(self) -> None:
        driver, values = self._driver, self._memory.values
        self._schedule()
        now = values[driver.clock] + driver.grid.slack
        active = [clock for clock, slot in self._schedules.items() if values[slot] <= now]
        for clock in active:
            slot = self._schedules[clock]
            once = _kind(clock) in ("countdown", "changing")
            values[slot] = math.inf if once else self._snapped(values[slot] + values[slot + 1])
        active += [clock for clock in self._triggered if values[self._flags[clock]]]
        for clock in active:
            driver.instance.set(clock, [True])
        values[self.triggers] = 0.0
        names = {clock.name for clock in active}
        for variable in self._clocked_inputs:
            if names.intersection(variable.clocks):
                driver.write(variable)
        for clock in self._outputs:
            if driver.instance.get(clock)[0]:
                values[self._flags[clock]] = 1.0
                names.add(clock.name)
        for variable in self._clocked_reads:
            if names.intersection(variable.clocks):
                driver.read(variable)
        self._schedule()

    def _schedule(self) -> None:
        values = self._memory.values
        now = values[self._driver.clock]
        for clock, slot in self._schedules.items():
            assert clock.clock is not None
            kind, starting = _kind(clock), math.isnan(values[slot])
            asks = kind in ("countdown", "tunable") or math.isinf(values[slot])
            if starting and kind == "constant" and clock.clock.interval:
                values[slot : slot + 2] = now + clock.clock.shift, clock.clock.interval
            elif starting or asks:
                interval = self._interval(clock)
                if starting:
                    values[slot] = math.inf if kind == "countdown" else now + self._shift(clock)
                    values[slot + 1] = interval or clock.clock.interval or math.inf
                if interval is not None:
                    values[slot + 1] = interval
                    if kind == "countdown" or math.isinf(values[slot]):
                        values[slot] = now + interval
                elif kind == "changing" and math.isinf(values[slot]):
                    values[slot] = now + values[slot + 1]
        values[self._next_tick] = min(
            [values[self._next_tick] if values[self._next_tick] > now else math.inf]
            + [values[slot] for slot in self._schedules.values()]
        )

    def _interval(self, clock: Variable) -> float | None:
        """Ask for a clock's interval; None if it is not new."""
        reference, interval, qualifier = (
            ctypes.c_uint(clock.reference),
            ctypes.c_double(),
            ctypes.c_int(),
        )
        pointers = ctypes.byref(interval), ctypes.byref(qualifier)
        self._driver.instance.call("GetIntervalDecimal", ctypes.byref(reference), 1, *pointers)
        return interval.value if qualifier.value == _CHANGED else None

    def _shift(self, clock: Variable) -> float:
        assert clock.clock is not None
        shift = ctypes.c_double(clock.clock.shift)
        if _kind(clock) in ("fixed", "tunable") and self._driver.instance.address(
            "GetShiftDecimal"
        ):
            reference = ctypes.byref(ctypes.c_uint(clock.reference))
            self._driver.instance.call("GetShiftDecimal", reference, 1, ctypes.byref(shift))
        return shift.value

    def _snapped(self, time: float) -> float:
        """Move a tick onto the instant that it is a rounding error from, so it cannot drift."""
        grid = self._driver.grid
        if math.isinf(time):
            return time
        instant = grid.start + grid.span(round((time - grid.start) / grid.step))
        return instant if abs(instant - time) <= grid.slack else time


def _kind(clock: Variable) -> str:
    assert clock.clock is not None
    return clock.clock.interval_variability
