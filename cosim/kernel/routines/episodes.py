"""Stepping many machines from one answer of an agent to the next, in one call."""

import math

from plantloop.kernel import layout
from plantloop.kernel.layout import BATCH, EPISODE, FRAME, NOWHERE, OK, RUNNING
from plantloop.kernel.routines.memory import (
    Record,
    blame,
    call,
    compiled,
    execute,
    floats,
    integers,
    routine,
    view,
)

_EPISODE_BYTES = EPISODE.itemsize


@routine
def step(batch_address: int, first: int) -> int:
    """Take a period in each running episode from `first` on. Stop at one that fails."""
    batch = view(batch_address, BATCH)
    states, actions = integers(batch.states), floats(batch.actions)
    for i in range(first * batch.size, batch.count * batch.size):
        if not math.isfinite(actions[i]) and states[i // batch.size] == RUNNING:
            return layout.ACTION_NOT_FINITE
    for i in range(first, batch.count):
        floats(batch.costs)[i] = 0.0
        if states[i] == RUNNING:
            batch.current = i
            episode = view(batch.episodes + i * _EPISODE_BYTES, EPISODE)
            frame = view(episode.frame, FRAME)
            status = _advance(batch, episode, frame, i)
            if status == OK:
                status = _judge(batch, episode, frame, i)
            if status != OK:
                return status
    return OK


@compiled
def _advance(batch: Record, episode: Record, frame: Record, i: int) -> int:
    """Finish the instant with the action, and go on until the agent is to answer again."""
    values, actions = floats(frame.values), floats(batch.actions + 8 * i * batch.size)
    for k in range(batch.size):
        low, high = floats(batch.lows)[k], floats(batch.highs)[k]
        values[episode.action + k] = min(max(actions[k], low), high)
    status = execute(frame, episode.resume)
    whole, last = frame.program, min(frame.tick + batch.period, frame.steps)
    while status == OK and frame.tick < last and not frame.ending:
        frame.program = episode.pause if frame.tick == last - 1 else whole
        frame.rows = 0
        status = call(batch.advance, (episode.frame, 1))
    frame.program = whole
    return execute(frame, episode.look) if status == OK else status


@compiled
def _judge(batch: Record, episode: Record, frame: Record, i: int) -> int:
    values, sources = floats(frame.values), integers(episode.sources)
    for k in range(batch.width):
        if not abs(values[sources[k]]) <= layout.LARGEST_OBSERVATION:
            return blame(frame, layout.OUT_OF_RANGE, sources[k], values[sources[k]])
    for k in range(batch.width):
        floats(batch.observations)[i * batch.width + k] = values[sources[k]]
    if episode.cost != NOWHERE:
        floats(batch.costs)[i] = values[episode.cost]
        batch.worst = max(batch.worst, abs(values[episode.cost]))
    if episode.fail != NOWHERE and values[episode.fail]:
        return layout.FAIL_CONDITION
    if frame.ending or (episode.terminate != NOWHERE and values[episode.terminate]):
        integers(batch.states)[i] = layout.TERMINATED
    elif frame.tick == frame.steps:
        integers(batch.states)[i] = layout.TRUNCATED
    return OK
