"""Components that act at instants: tables, compiled blocks and faulty sensors."""

import math

import numpy as np

from plantloop.kernel.layout import BLOCK, BLOCK_FAILED, FRAME, OK, REPEATS_EXCEEDED, SENSOR, TABLE
from plantloop.kernel.routines.memory import (
    call,
    call_for_word,
    check_finite,
    compiled,
    copy,
    floats,
    integers,
    routine,
    view,
)


@routine
def table(frame_address: int, record: int) -> int:
    """Evaluate at `time` the piece of a table in which `anchor` lies.

    The two differ inside a solver's step, whose end must not yet see a jump that comes there.
    """
    frame, source = view(frame_address, FRAME), view(record, TABLE)
    times, row, anchor = floats(source.times), source.cursor, frame.anchor + frame.slack
    while row + 1 < source.rows and times[row + 1] <= anchor:
        row += 1
    while row > 0 and times[row] > anchor:
        row -= 1
    source.cursor = row
    share = 0.0
    if row + 1 < source.rows and frame.time > times[row] + frame.slack and times[row] <= anchor:
        share = (frame.time - times[row]) / (times[row + 1] - times[row])
    values, data = floats(frame.values), floats(source.data + 8 * row * source.width)
    columns, slots = integers(source.columns), integers(source.slots)
    for i in range(source.count):
        value = data[columns[i]]
        if share and integers(source.linear)[i]:
            value += share * (data[columns[i] + source.width] - value)
        values[slots[i]] = value
    return OK


@routine
def block(frame_address: int, record: int) -> int:
    """Call a CasADi function. Without `commit`, its state stays as it was."""
    frame, b = view(frame_address, FRAME), view(record, BLOCK)
    frame.site = b.site
    arguments, results = integers(b.arguments), integers(b.results)
    state, following, again = frame.values + 8 * b.state, b.scratch + 8, b.scratch
    if not b.commit:
        copy(state, following + 8 * b.size, b.size)
        state = following + 8 * b.size
    began = call_for_word(b.clock, (0,)) if b.clock else 0
    for _ in range(b.repeats):
        arguments[0] = frame_address
        arguments[1] = frame.values + 8 * b.inputs
        arguments[2] = state
        arguments[3] = frame.values + 8 * b.weights
        results[0] = frame.values + 8 * b.outputs
        results[1] = following
        results[2] = again
        if call(b.address, (b.arguments, b.results, b.integers, b.reals, b.memory)) != 0:
            return BLOCK_FAILED
        copy(following, state, b.size)
        if floats(again)[0] == 0:
            if b.clock:
                floats(frame.values)[b.seconds] = 1e-9 * (call_for_word(b.clock, (0,)) - began)
            return check_finite(frame, b.outputs, b.count) if b.commit else OK
    return REPEATS_EXCEEDED


@routine
def sensor(frame_address: int, record: int) -> int:
    frame, s = view(frame_address, FRAME), view(record, SENSOR)
    values = floats(frame.values)
    value = values[s.source]
    if s.delay:
        if frame.tick == 0:
            for i in range(s.delay):
                values[s.ring + i] = value
        place = s.ring + frame.tick % s.delay
        newest, value = value, values[place]
        if s.commit:
            values[place] = newest
    if s.begin <= frame.time + frame.slack < s.end:
        value += s.bias
        key = int(values[s.key])
        if s.noise:
            radius = math.sqrt(-2.0 * math.log(_uniform(key, 3 * frame.tick)))
            value += s.noise * radius * math.cos(2 * math.pi * _uniform(key, 3 * frame.tick + 1))
        if frame.tick > 0 and (s.stuck or _uniform(key, 3 * frame.tick + 2) < s.dropout):
            value = values[s.last]
    values[s.output] = value
    if s.commit:
        values[s.last] = value
    return OK


@compiled
def _uniform(key: int, counter: int) -> float:
    """Draw number `counter` of a SplitMix64 stream, in (0, 1). It has no state to save."""
    bits = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return (np.float64(bits >> np.uint64(12)) + 0.5) / 2.0**52
