"""Integrating coupled Model Exchange FMUs across a period, with their events."""

import numpy as np

from plantloop.kernel.layout import (
    CHATTER,
    CROSSINGS,
    EVENTS_PILE_UP,
    FMI_FAILED,
    FRAME,
    GROUP,
    OK,
    TOO_MUCH_WORK,
)
from plantloop.kernel.routines import solvers
from plantloop.kernel.routines.events import (
    chatters,
    event_is_waiting,
    handle_event,
    member,
    next_event,
)
from plantloop.kernel.routines.memory import (
    Record,
    cleared,
    compiled,
    copy,
    end_run,
    floats,
    fmi,
    integers,
    routine,
    view,
)
from plantloop.kernel.routines.solvers import move_to, restart, take_step

right_hand_side = routine(solvers.right_hand_side, "int32(float64, int64, int64, int64)")

# The solver is stuck if this many steps in a row cover less than this share of the period.
_STUCK_STEPS, _STUCK_SHARE = 100_000, 1e-3
# The first step after a crossing, as a share of the period or of the time since the one before.
_FIRST_SHARE = 1e-4
# Crossings pile up if the time between them has halved this often, and to this share in all.
_HALVINGS, _PILED_SHARE = 4, 3e-5


@routine
def integrate(frame_address: int, record: int) -> int:
    """Bring a group to the frame's time.

    CVODE may run ahead and is then interpolated, so a fine output step costs it little.
    """
    frame, group = view(frame_address, FRAME), view(record, GROUP)
    values, end = floats(frame.values), frame.time
    group.frame = frame_address
    status = OK
    disturbed = event_is_waiting(frame, group)
    if disturbed:
        status = handle_event(frame, group)
    # After a rollback, the group is no longer where the solver left it.
    if status == OK and not frame.ending and (disturbed or group.reached != values[group.clock]):
        status = _begin(frame, group)
    mark, steps = values[group.clock], 0
    while status == OK and values[group.clock] < end - frame.slack and not frame.ending:
        # Inputs that have just changed are likely to change again, which would void work ahead.
        status = _advance(frame, group, end, disturbed or not group.solver)
        steps += 1
        if values[group.clock] - mark > _STUCK_SHARE * group.period:
            mark, steps = values[group.clock], 0
        elif steps > _STUCK_STEPS:
            frame.site = group.site
            return TOO_MUCH_WORK
    if status == OK:
        group.reached = values[group.clock]
        frame.time = frame.anchor = end
    return status


@compiled
def _begin(frame: Record, group: Record) -> int:
    frame.anchor = floats(frame.values)[group.clock]
    status = restart(frame, group)
    return _indicators(frame, group, group.before) if status == OK else status


@compiled
def _advance(frame: Record, group: Record, end: float, stop_at_end: bool) -> int:
    """Go on to the end of the solver's step, the first event, or `end`."""
    values = floats(frame.values)
    now = frame.anchor = values[group.clock]
    knot, jumps = _next_knot(frame, group, now)
    due = next_event(frame, group)
    if due <= now:
        due = np.inf  # an event that has been handled, and that the FMU still reports
    status = OK
    if group.solver_time <= now:
        limit = min(now + group.longest, end if stop_at_end else frame.stop)
        if group.solver and group.indicators:
            limit = min(limit, now + _reach(frame, group, now))
        if limit > end - frame.slack and not group.solver:
            limit = end
        if min(knot, due) <= limit + frame.slack:
            limit = due if due <= knot + frame.slack else knot
        status = take_step(frame, group, limit)
    time = group.solver_time if group.solver_time <= end + frame.slack else end
    if status == OK:
        status = move_to(frame, group, time)
    if status == OK:
        status = _indicators(frame, group, group.after)
    event = status == OK and _crossed(group, group.after)
    if event:
        status, time = _locate(frame, group, now, time)
    if status != OK:
        return status
    values[group.clock] = time
    copy(group.after, group.before, group.indicators)
    status, wanted = _complete_step(frame, group)
    if status != OK or frame.ending:
        return status
    if event and _piles_up(frame, group, time):
        frame.site = group.site
        return EVENTS_PILE_UP
    if event or wanted or time >= due or (jumps and time >= knot - frame.slack):
        if chatters(frame, group):
            return CHATTER
        status = handle_event(frame, group)
        if status == OK and not frame.ending:
            status = _begin(frame, group)
    return status


@compiled
def _crossings(frame: Record, group: Record) -> Record:
    return view(frame.values + 8 * group.crossings, CROSSINGS)


@compiled
def _reach(frame: Record, group: Record, now: float) -> float:
    """Go no further than the last crossing lies behind, or a step may leap over two more."""
    seen = _crossings(frame, group)
    first = _FIRST_SHARE * min(seen.last - seen.before, group.period)
    reach: float = max(now - seen.last, first, frame.slack + 1e-13 * abs(now))
    return reach


@compiled
def _piles_up(frame: Record, group: Record, now: float) -> bool:
    """Note a crossing. A bouncing ball's come in pairs, and would soon be lost in rounding."""
    seen = _crossings(frame, group)
    gap = now - seen.before
    seen.before, seen.last = seen.last, now
    if gap > 2 * seen.narrowest or seen.narrowest == np.inf:
        seen.widest, seen.narrowest, seen.halvings = gap, gap, 0.0
    elif gap < 0.5 * seen.narrowest:
        seen.narrowest, seen.halvings = gap, seen.halvings + 1
    return bool(seen.halvings >= _HALVINGS and gap < _PILED_SHARE * seen.widest)


@compiled
def _next_knot(frame: Record, group: Record, now: float) -> tuple[float, bool]:
    """The next row of the tables that feed the group, and whether a value jumps there."""
    knots, k = floats(group.knots), group.knot
    while k > 0 and knots[k - 1] > now + frame.slack:
        k -= 1
    while k < group.knot_count and knots[k] <= now + frame.slack:
        k += 1
    group.knot = k
    if k == group.knot_count:
        return np.inf, False
    return knots[k], integers(group.jumps)[k] != 0


@compiled
def _indicators(frame: Record, group: Record, into: int) -> int:
    for i in range(group.count):
        one = member(group, i)
        own = into + 8 * one.first_indicator
        if one.indicators and fmi(frame, one.get_indicators, (own, one.indicators)) != OK:
            return FMI_FAILED
    return OK


@compiled
def _crossed(group: Record, indicators: int) -> bool:
    for j in range(group.indicators):
        if (floats(group.before)[j] > 0) != (floats(indicators)[j] > 0):
            return True
    return False


@compiled
def _locate(frame: Record, group: Record, low: float, high: float) -> tuple[int, float]:
    """Narrow down the earliest crossing, and leave the FMUs just after it.

    Secants take turns with halving, which bounds the work whatever the indicators' shape.
    """
    before, after = floats(group.before), floats(group.after)
    resolution = 2e-14 * (abs(high) + (high - low))
    halve = False
    while high - low > resolution:
        share = 0.5 if halve else 1.0
        for j in range(0 if halve else group.indicators):
            if (before[j] > 0) != (after[j] > 0) and np.isfinite(before[j] - after[j]):
                share = min(share, before[j] / (before[j] - after[j]))
        width = high - low
        time = min(max(low + share * width, low + 0.4 * resolution), high - 0.4 * resolution)
        status = move_to(frame, group, time)
        if status == OK:
            status = _indicators(frame, group, group.crossing)
        if status != OK:
            return status, time
        if _crossed(group, group.crossing):
            high = time
            copy(group.crossing, group.after, group.indicators)
        else:
            low = time
            copy(group.crossing, group.before, group.indicators)
        halve = high - low > 0.5 * width and not halve
    return move_to(frame, group, high), high


@compiled
def _complete_step(frame: Record, group: Record) -> tuple[int, bool]:
    wanted = False
    for i in range(group.count):
        one = member(group, i)
        if one.complete_step:
            answers = cleared(one.scratch)
            if fmi(frame, one.complete_step, (one.final, one.scratch, one.scratch + 8)) != OK:
                return FMI_FAILED, False
            wanted |= answers[0] != 0
            if answers[1]:
                end_run(frame, floats(frame.values)[group.clock])
    return OK, wanted
