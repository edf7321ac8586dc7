"""Event Mode, for Model Exchange and for FMI 3 Co-Simulation."""

import numpy as np

from plantloop.kernel.layout import (
    CHATTER,
    EVENTS_UNSETTLED,
    FMI_FAILED,
    FRAME,
    GROUP,
    MEMBER,
    OK,
    STEP,
)
from plantloop.kernel.routines.fmus import do_step
from plantloop.kernel.routines.memory import (
    Record,
    cells,
    cleared,
    compiled,
    end_run,
    execute,
    floats,
    fmi,
    integers,
    routine,
    view,
)

_MEMBER_SIZE = MEMBER.itemsize
_MOST_ROUNDS = 1000
# A model chatters if this many events follow each other, each within this share of the period.
CHATTER_EVENTS, CHATTER_GAP = 1000, 1e-5


@compiled
def member(group: Record, index: int) -> Record:
    return view(group.members + index * _MEMBER_SIZE, MEMBER)


@compiled
def event_is_waiting(frame: Record, group: Record) -> bool:
    """Whether a held input has changed, or a parameter was set in Event Mode."""
    values = floats(frame.values)
    for i in range(group.watched_count):
        if values[integers(group.watched)[i]] != values[group.applied + i]:
            return True
    for i in range(group.count):  # noqa: SIM110 (Numba has no generator expressions)
        if values[member(group, i).in_event_mode]:
            return True
    return False


@compiled
def next_event(frame: Record, group: Record) -> float:
    time: float = min(floats(frame.values)[group.next_event], floats(frame.values)[group.next_tick])
    return time


@compiled
def handle_event(frame: Record, group: Record) -> int:
    """Exchange values and update discrete states until nothing changes, at the group's time."""
    values = floats(frame.values)
    frame.time = frame.anchor = values[group.clock]
    for i in range(group.count):
        one = member(group, i)
        if not values[one.in_event_mode]:
            if fmi(frame, one.enter_event_mode, ()) != OK:
                return FMI_FAILED
            values[one.in_event_mode] = 1.0
    for turn in range(_MOST_ROUNDS):
        status = execute(frame, group.event_exchange)
        if status != OK:
            return status
        changed = _note_applied(frame, group)
        status, again = _update(frame, group)
        if status != OK or frame.ending:
            return status
        if not again and not (group.coupled and (changed or turn == 0)):
            return _leave(frame, group)
    frame.site = group.site
    return EVENTS_UNSETTLED


@compiled
def _note_applied(frame: Record, group: Record) -> bool:
    values, changed = floats(frame.values), False
    for i in range(group.watched_count):
        value = values[integers(group.watched)[i]]
        changed |= value != values[group.applied + i]
        values[group.applied + i] = value
    return changed


@compiled
def _update(frame: Record, group: Record) -> tuple[int, bool]:
    values, again = floats(frame.values), False
    values[group.next_event] = np.inf
    for i in range(group.count):
        one = member(group, i)
        at = one.scratch
        cleared(at)
        flags = cells(at, np.int32)
        # FMI 3 takes the addresses of what FMI 2 has as the fields of one structure.
        if fmi(frame, one.update, (at, at + 4, at + 8, at + 12, at + 16, at + 24)) != OK:
            return FMI_FAILED, False
        again |= flags[0] != 0
        if flags[1]:
            end_run(frame, values[group.clock])
        if flags[4]:
            values[group.next_event] = min(values[group.next_event], floats(at)[3])
    return OK, again


@compiled
def _leave(frame: Record, group: Record) -> int:
    status = execute(frame, group.after_event)
    for i in range(group.count):
        if status == OK:
            status = fmi(frame, member(group, i).leave_event_mode, ())
            floats(frame.values)[member(group, i).in_event_mode] = 0.0
    return status


@compiled
def chatters(frame: Record, group: Record) -> bool:
    """Count an event, and tell whether they have been coming too fast for too long."""
    now = floats(frame.values)[group.clock]
    group.events = (
        group.events + 1 if abs(now - group.last_event) < CHATTER_GAP * group.period else 0
    )
    group.last_event = now
    if group.events < CHATTER_EVENTS:
        return False
    frame.site = group.site
    return True


@routine
def settle(frame_address: int, record: int) -> int:
    """Handle the event that follows initialisation."""
    return handle_event(view(frame_address, FRAME), view(record, GROUP))


@routine
def step_with_events(frame_address: int, record: int) -> int:
    """Step an FMI 3 Co-Simulation FMU that may return early and ask for Event Mode."""
    frame, group = view(frame_address, FRAME), view(record, GROUP)
    values, stepper, end = floats(frame.values), view(group.step, STEP), frame.time
    if event_is_waiting(frame, group):
        status = handle_event(frame, group)
    else:
        status = execute(frame, group.exchange)
    while status == OK and values[group.clock] < end - frame.slack and not frame.ending:
        due, before = next_event(frame, group), values[group.clock]
        until = due if before + frame.slack < due <= end + frame.slack else end
        frame.time = until
        status = do_step(frame, stepper, until)
        if status != OK or frame.ending:
            break
        now = values[group.clock]
        event = integers(stepper.scratch)[0] != 0 or now >= due - frame.slack
        if (event or now <= before) and chatters(frame, group):
            return CHATTER
        if event:
            status = handle_event(frame, group)
    if status == OK:
        frame.time = frame.anchor = end
    return status
