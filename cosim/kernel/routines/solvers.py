"""The two integrators of Model Exchange, behind one interface: restart, step and interpolate."""

import numpy as np

from plantloop.kernel.layout import (
    CVODE,
    FMI_DISCARD,
    FMI_FAILED,
    FRAME,
    GROUP,
    NOT_FINITE,
    OK,
    SOLVER_FAILED,
    STATES_NOT_FINITE,
)
from plantloop.kernel.routines.events import member
from plantloop.kernel.routines.memory import (
    Record,
    call,
    call_for_word,
    compiled,
    copy,
    execute,
    floats,
    fmi,
    view,
)

_ONE_STEP = 2  # CV_ONE_STEP


@compiled
def place(frame: Record, group: Record, time: float, x: int) -> int:
    """Give every FMU the time, its states and its continuous inputs."""
    frame.time = time
    for i in range(group.count):
        one = member(group, i)
        if fmi(frame, one.set_time, (time,)) != OK:
            return FMI_FAILED
        if one.states and fmi(frame, one.set_states, (x + 8 * one.first_state, one.states)) != OK:
            return FMI_FAILED
    return execute(frame, group.exchange)


@compiled
def _rates(frame: Record, group: Record, time: float, x: int, rates: int) -> int:
    status = place(frame, group, time, x)
    if status != OK:
        return status
    for i in range(group.count):
        one = member(group, i)
        own = rates + 8 * one.first_state
        if one.states and fmi(frame, one.get_rates, (own, one.states)) != OK:
            return FMI_FAILED
        for j in range(one.states):
            if not np.isfinite(floats(own)[j]):
                return STATES_NOT_FINITE
    return OK


def right_hand_side(time: float, x: int, rates: int, record: int) -> int:
    """CVODE's callback: 0 if done, 1 to try a shorter step, -1 to give up."""
    group = view(record, GROUP)
    frame, data_of = view(group.frame, FRAME), view(group.solver, CVODE).data_of
    status = _rates(
        frame, group, time, call_for_word(data_of, (x,)), call_for_word(data_of, (rates,))
    )
    group.failure = status
    if status == OK:
        return 0
    discarded = status == FMI_FAILED and frame.detail == FMI_DISCARD
    return 1 if discarded or status in (NOT_FINITE, STATES_NOT_FINITE) else -1


@compiled
def restart(frame: Record, group: Record) -> int:
    """Begin anew from the states that the FMUs hold."""
    now = floats(frame.values)[group.clock]
    group.solver_time = now
    for i in range(group.count):
        one = member(group, i)
        own = group.x + 8 * one.first_state
        if one.states and fmi(frame, one.get_states, (own, one.states)) != OK:
            return FMI_FAILED
    if not group.solver:
        return OK
    cvode = view(group.solver, CVODE)
    tolerances = floats(cvode.tolerances)
    for i in range(group.count):
        one = member(group, i)
        own = cvode.tolerances + 8 * one.first_state
        for j in range(one.states):
            floats(own)[j] = 1.0
        if (
            one.states
            and one.get_nominals
            and fmi(frame, one.get_nominals, (own, one.states)) != OK
        ):
            return FMI_FAILED
    for j in range(group.states):
        nominal = abs(tolerances[j])
        tolerances[j] = cvode.relative * (nominal if 0 < nominal < np.inf else 1.0)
    flag = call(cvode.restart, (cvode.memory, now, cvode.vector))
    if flag == 0:
        flag = call(cvode.set_tolerances, (cvode.memory, cvode.relative, cvode.tolerances_vector))
    return _checked(frame, group, flag)


@compiled
def take_step(frame: Record, group: Record, limit: float) -> int:
    """Move the solver's own time on, but not past `limit`."""
    group.step_start = group.solver_time
    if not group.solver or limit - group.solver_time <= 1e-3 * frame.slack + 1e-15 * abs(limit):
        copy(group.x, group.work, group.states)
        group.solver_time = limit
        group.stepped = 0
        return OK
    cvode = view(group.solver, CVODE)
    group.failure = OK
    flag = call(cvode.set_stop, (cvode.memory, limit))
    if flag == 0:
        flag = call(cvode.advance, (cvode.memory, limit, cvode.vector, cvode.scratch, _ONE_STEP))
    group.solver_time = floats(cvode.scratch)[0]
    group.stepped = 1
    return _checked(frame, group, flag)


@compiled
def move_to(frame: Record, group: Record, time: float) -> int:
    """Put the FMUs at a time within the solver's last step."""
    status = OK
    if group.solver and group.stepped:
        cvode = view(group.solver, CVODE)
        status = _checked(
            frame, group, call(cvode.interpolate, (cvode.memory, time, 0, cvode.vector))
        )
    elif group.states and not group.solver:
        status = _runge_kutta(frame, group, time)
    return place(frame, group, time, group.x) if status == OK else status


@compiled
def _runge_kutta(frame: Record, group: Record, time: float) -> int:
    """One classical step, from the start of the solver's step to `time`."""
    n, h = group.states, time - group.step_start
    origin, x, rates = floats(group.work), floats(group.x), floats(group.rates)
    total = floats(group.work + 8 * n)
    for j in range(n):
        x[j] = origin[j]
        total[j] = 0.0
    for stage in range(4):
        at = time if stage == 3 else group.step_start + (0.5 * h if stage else 0.0)
        status = _rates(frame, group, at, group.x, group.rates)
        if status != OK:
            return status
        for j in range(n):
            total[j] += rates[j] if stage == 0 or stage == 3 else 2.0 * rates[j]
            if stage == 3:
                x[j] = origin[j] + h / 6.0 * total[j]
            else:
                x[j] = origin[j] + (h if stage == 2 else 0.5 * h) * rates[j]
    return OK


@compiled
def _checked(frame: Record, group: Record, flag: int) -> int:
    if flag >= 0:
        return OK
    if group.failure != OK:
        failure: int = group.failure
        return failure
    frame.site = group.site
    return SOLVER_FAILED
