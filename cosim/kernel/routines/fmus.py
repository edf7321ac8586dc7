"""Giving an FMU its inputs, stepping it, and reading its variables."""

import numpy as np

from plantloop.kernel.layout import (
    FMI_DISCARD,
    FRAME,
    FUNCTION,
    NOT_FINITE,
    NOT_WHOLE,
    OK,
    STEP,
    STEP_STALLED,
    TRANSFER,
    Cell,
)
from plantloop.kernel.routines.memory import (
    Record,
    blame,
    call,
    cells,
    cleared,
    compiled,
    end_run,
    floats,
    fmi,
    integers,
    routine,
    view,
)

_LAST_SUCCESSFUL_TIME, _TERMINATED = 2, 3  # fmi2StatusKind
_HALF_WORD = 2.0**32


@compiled
def _exchange(frame: Record, transfer: Record) -> int:
    # FMI 2 has no fourth argument, and C ignores it.
    arguments = (transfer.references, transfer.variables, transfer.cells, transfer.count)
    return fmi(frame, transfer.function, arguments)


@routine
def set_reals(frame_address: int, record: int) -> int:
    frame, transfer = view(frame_address, FRAME), view(record, TRANSFER)
    values, slots = floats(frame.values), integers(transfer.slots)
    for i in range(transfer.count):
        floats(transfer.cells)[i] = values[slots[i]]
    return _exchange(frame, transfer)


@routine
def get_reals(frame_address: int, record: int) -> int:
    frame, transfer = view(frame_address, FRAME), view(record, TRANSFER)
    status = _exchange(frame, transfer)
    if status != OK:
        return status
    values, slots = floats(frame.values), integers(transfer.slots)
    for i in range(transfer.count):
        value = floats(transfer.cells)[i]
        if not np.isfinite(value):
            return blame(frame, NOT_FINITE, slots[i], value)
        values[slots[i]] = value
    return OK


@routine
def set_others(frame_address: int, record: int) -> int:
    """Set numbers of any other type, refusing what the type cannot hold."""
    frame, transfer = view(frame_address, FRAME), view(record, TRANSFER)
    values, slots, at = floats(frame.values), integers(transfer.slots), transfer.cells
    for i in range(transfer.count):
        value = values[slots[i]]
        if transfer.cell == Cell.FLOAT32.value:
            cells(at, np.float32)[i] = value
            continue
        if value != np.floor(value) or not transfer.lowest <= value <= transfer.highest:
            frame.site = view(transfer.function, FUNCTION).site
            return blame(frame, NOT_WHOLE, slots[i], value)
        if transfer.cell <= Cell.UINT8.value:
            cells(at, np.uint8)[i] = np.int64(value)
        elif transfer.cell <= Cell.UINT16.value:
            cells(at, np.uint16)[i] = np.int64(value)
        elif transfer.cell <= Cell.UINT32.value:
            cells(at, np.uint32)[i] = np.int64(value)
        else:
            rest = values[slots[i] + 1] if transfer.wide else 0.0
            integers(at)[i] = _word(value) + np.int64(rest)
    return _exchange(frame, transfer)


@routine
def get_others(frame_address: int, record: int) -> int:
    frame, transfer = view(frame_address, FRAME), view(record, TRANSFER)
    status = _exchange(frame, transfer)
    if status != OK:
        return status
    values, slots = floats(frame.values), integers(transfer.slots)
    for i in range(transfer.count):
        value = _read(transfer.cells, transfer.cell, i)
        if not np.isfinite(value):
            return blame(frame, NOT_FINITE, slots[i], value)
        # Any number but zero is true.
        values[slots[i]] = 1.0 if value and transfer.highest == 1 else value
        if transfer.wide:
            values[slots[i] + 1] = integers(transfer.cells)[i] - _word(value)
    return OK


@compiled
def _read(at: int, cell: int, i: int) -> float:
    if cell == Cell.FLOAT32.value:
        return np.float64(cells(at, np.float32)[i])
    if cell == Cell.INT8.value:
        return np.float64(cells(at, np.int8)[i])
    if cell == Cell.UINT8.value:
        return np.float64(cells(at, np.uint8)[i])
    if cell == Cell.INT16.value:
        return np.float64(cells(at, np.int16)[i])
    if cell == Cell.UINT16.value:
        return np.float64(cells(at, np.uint16)[i])
    if cell == Cell.INT32.value:
        return np.float64(cells(at, np.int32)[i])
    if cell == Cell.UINT32.value:
        return np.float64(cells(at, np.uint32)[i])
    if cell == Cell.INT64.value:
        return np.float64(cells(at, np.int64)[i])
    return np.float64(cells(at, np.uint64)[i])


@compiled
def _word(value: float) -> np.int64:
    """A whole float modulo 2⁶⁴. A plain cast is undefined for 2⁶³, the nearest float to many."""
    high = np.floor(value / _HALF_WORD)
    return (np.int64(high) << 32) + np.int64(value - high * _HALF_WORD)


@compiled
def do_step(frame: Record, step: Record, until: float) -> int:
    """Step to `until`, or as far as the FMU goes. Leaves `eventHandlingNeeded` in scratch[0]."""
    values, answers, at = floats(frame.values), cleared(step.scratch), step.scratch
    now = values[step.clock]
    size = step.fixed if abs(until - now - step.fixed) <= frame.slack < step.fixed else until - now
    if step.fmi == 3:
        status = fmi(frame, step.function, (now, size, step.final, at, at + 8, at + 16, at + 24))
    else:
        status = fmi(frame, step.function, (now, size, step.final))
        if status != OK and frame.detail == FMI_DISCARD and step.get_boolean:
            status = _ask_whether_done(frame, step, status, until)
    if status != OK:
        return status
    terminate, early = answers[1], answers[2]
    reached = floats(at)[3]
    values[step.clock] = reached if early or (terminate and now < reached < until) else until
    if terminate:
        end_run(frame, values[step.clock])
    return OK


@compiled
def _ask_whether_done(frame: Record, step: Record, status: int, until: float) -> int:
    """In FMI 2, Discard is also how a model says that it wants to stop."""
    ask, answers = view(step.get_boolean, FUNCTION), integers(step.scratch)
    if call(ask.address, (ask.instance, _TERMINATED, step.scratch + 8)) != 0 or not answers[1]:
        return status
    floats(step.scratch)[3] = until
    if step.get_real:
        ask = view(step.get_real, FUNCTION)
        call(ask.address, (ask.instance, _LAST_SUCCESSFUL_TIME, step.scratch + 24))
    answers[2] = 1
    return OK


@routine
def step(frame_address: int, record: int) -> int:
    frame, stepper = view(frame_address, FRAME), view(record, STEP)
    values = floats(frame.values)
    while True:
        before = values[stepper.clock]
        status = do_step(frame, stepper, frame.time)
        now = values[stepper.clock]
        if status != OK or frame.ending or now >= frame.time - frame.slack:
            return status
        # It returned early without being allowed to.
        if not now > before:
            return STEP_STALLED
