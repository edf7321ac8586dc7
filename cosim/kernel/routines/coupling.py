"""Better coupling of FMUs: rollback, error-controlled steps and extrapolated inputs."""

from plantloop.kernel.layout import (
    ADAPT,
    CHECKPOINT,
    FMI_DISCARD,
    FMI_FAILED,
    FRAME,
    HISTORY,
    OK,
    PREDICT,
)
from plantloop.kernel.routines.memory import (
    Record,
    compiled,
    execute,
    floats,
    fmi,
    integers,
    routine,
    view,
)

_FINEST = 2.0**-20  # of the period; a jump in a signal is passed at this step


@compiled
def _save(frame: Record, point: Record) -> int:
    for i in range(point.slot_count):
        floats(point.copies)[i] = floats(frame.values)[integers(point.slots)[i]]
    for i in range(point.count):
        status = fmi(frame, integers(point.savers)[i], (integers(point.states)[i],))
        if status != OK:
            return status
    return OK


@compiled
def _restore(frame: Record, point: Record) -> int:
    for i in range(point.slot_count):
        floats(frame.values)[integers(point.slots)[i]] = floats(point.copies)[i]
    for i in range(point.count):
        state = integers(integers(point.states)[i])[0]
        status = fmi(frame, integers(point.restorers)[i], (state,))
        if status != OK:
            return status
    return OK


@routine
def save(frame_address: int, record: int) -> int:
    return _save(view(frame_address, FRAME), view(record, CHECKPOINT))


@routine
def restore(frame_address: int, record: int) -> int:
    return _restore(view(frame_address, FRAME), view(record, CHECKPOINT))


@routine
def adapt(frame_address: int, record: int) -> int:
    """Cross one period in substeps, each accepted if it agrees with two of half its length."""
    frame, control = view(frame_address, FRAME), view(record, ADAPT)
    values, point, end = floats(frame.values), view(control.checkpoint, CHECKPOINT), frame.time
    finest = _FINEST * control.period
    while values[control.clock] < end - frame.slack and not frame.ending:
        now = values[control.clock]
        status = _save(frame, point)
        while status == OK:
            size = values[control.step]
            until = end if now + 1.01 * size >= end else now + size
            status, error = _try_step(frame, control, now, until)
            discarded = status == FMI_FAILED and frame.detail == FMI_DISCARD
            if status != OK and not (discarded and size > finest):
                return status
            # The error of a held input grows with the square of the step.
            growth = 0.5 if discarded else min(4.0, max(0.2, 0.9 / max(error, 1e-9) ** 0.5))
            accepted = not discarded and (error <= 1.0 or size <= finest)
            values[control.step] = min(max(growth * (until - now), finest), control.period)
            if accepted:
                values[control.clock] = until
                break
            frame.ending = 0
            status = _restore(frame, point)
        if status != OK:
            return status
    frame.time = frame.anchor = end
    return OK


@compiled
def _try_step(frame: Record, control: Record, now: float, until: float) -> tuple[int, float]:
    values, slots, coarse = floats(frame.values), integers(control.slots), floats(control.coarse)
    status = _step_to(frame, control, until)
    for i in range(control.count):
        coarse[i] = values[slots[i]]
    if status == OK:
        frame.ending = 0
        status = _restore(frame, view(control.checkpoint, CHECKPOINT))
    if status == OK:
        status = _step_to(frame, control, 0.5 * (now + until))
    if status == OK and not frame.ending:
        status = _step_to(frame, control, until)
    error = 0.0
    for i in range(control.count):
        fine = values[slots[i]]
        error = max(error, abs(fine - coarse[i]) / (floats(control.scales)[i] + abs(fine)))
    return status, error / control.tolerance


@compiled
def _step_to(frame: Record, control: Record, time: float) -> int:
    frame.time = frame.anchor = time
    return execute(frame, control.body)


@routine
def remember(frame_address: int, record: int) -> int:
    """Keep, for each output, its latest time and value, and its slope up to there."""
    frame, history = view(frame_address, FRAME), view(record, HISTORY)
    values = floats(frame.values)
    for i in range(history.count):
        at, value = integers(history.histories)[i], values[integers(history.sources)[i]]
        elapsed = frame.time - values[at]
        values[at + 2] = (value - values[at + 1]) / elapsed if frame.tick and elapsed > 0 else 0.0
        values[at] = frame.time
        values[at + 1] = value
    return OK


@routine
def predict(frame_address: int, record: int) -> int:
    """Give inputs the value of their source's line, `reach` of the way through the coming step."""
    frame, p = view(frame_address, FRAME), view(record, PREDICT)
    values = floats(frame.values)
    now = values[p.clock]
    for i in range(p.count):
        at, factor = integers(p.histories)[i], floats(p.factors)[i]
        time = now + floats(p.reaches)[i] * (frame.time - now)
        value = values[at + 1] + values[at + 2] * (time - values[at])
        values[integers(p.targets)[i]] = factor * value + floats(p.offsets)[i]
        floats(p.slopes)[i] = factor * values[at + 2]
    return OK


@routine
def set_slopes(frame_address: int, record: int) -> int:
    p = view(record, PREDICT)
    return fmi(view(frame_address, FRAME), p.function, (p.references, p.count, p.orders, p.slopes))
