"""The main loop, and the routines that only move values or choose what runs."""

from plantloop.kernel.layout import BUFFER_FULL, EVERY, FOLDER, FRAME, LINKS, NOWHERE, OK
from plantloop.kernel.routines.memory import (
    Record,
    call,
    compiled,
    execute,
    floats,
    integers,
    routine,
    view,
)


@routine
def advance(frame_address: int, ticks: int) -> int:
    """Take some steps. A row is recorded on leaving its instant, when nothing can change it."""
    frame = view(frame_address, FRAME)
    last = min(frame.tick + ticks, frame.steps)
    status = OK
    while frame.tick < last and not frame.ending:
        if frame.rows == frame.capacity:
            status = BUFFER_FULL
            break
        _record_row(frame)
        frame.tick += 1
        if frame.tick == frame.steps:
            frame.time = frame.stop
        else:
            frame.time = frame.start + frame.tick * frame.numerator / frame.denominator
        frame.anchor = frame.time
        status = execute(frame, frame.program)
        if status != OK:
            return status
    frame.site = NOWHERE
    return status


@compiled
def _record_row(frame: Record) -> None:
    values, columns = floats(frame.values), integers(frame.columns)
    row = floats(frame.buffer + 8 * frame.rows * (frame.width + 1))
    row[0] = frame.time
    for i in range(frame.width):
        row[i + 1] = values[columns[i]]
    frame.rows += 1


@routine
def run_program(frame_address: int, program: int) -> int:
    return execute(view(frame_address, FRAME), program)


@routine
def every(frame_address: int, record: int) -> int:
    frame, guard = view(frame_address, FRAME), view(record, EVERY)
    return OK if frame.tick % guard.ticks else execute(frame, guard.program)


@routine
def on_step_alarm(frame_address: int, program: int) -> int:
    frame = view(frame_address, FRAME)
    return OK if frame.tick < frame.step_alarm else execute(frame, program)


@routine
def on_instant_alarm(frame_address: int, program: int) -> int:
    frame = view(frame_address, FRAME)
    return OK if frame.tick < frame.instant_alarm else execute(frame, program)


@routine
def gather(frame_address: int, record: int) -> int:
    """Pass values along connections."""
    values, links = floats(view(frame_address, FRAME).values), view(record, LINKS)
    sources, targets = integers(links.sources), integers(links.targets)
    factors, offsets = floats(links.factors), floats(links.offsets)
    for i in range(links.count):
        values[targets[i]] = factors[i] * values[sources[i]] + offsets[i]
    return OK


@routine
def change_folder(_: int, record: int) -> int:
    folder = view(record, FOLDER)
    if folder.enabled:
        call(folder.chdir, (folder.path,))
    return OK
