"""The records that the planner writes and the routines read.

A *slot* is an index into the one array of floats that holds all signals and all evolving state.
Plural fields are addresses of arrays; programs and other records are addresses too.
"""

from enum import IntEnum

import numpy as np


def _record(integers: str, floats: str = "") -> np.dtype[np.void]:
    fields = [(name, "f8") for name in floats.split()] + [(name, "i8") for name in integers.split()]
    return np.dtype(fields, align=True)


# What a routine returns. After a failure, `site`, `detail` and `culprit` in the frame say more.
OK = 0
BUFFER_FULL = 1
FMI_FAILED = 2  # detail: the FMI status
NOT_FINITE = 3  # detail: the slot
NOT_WHOLE = 4  # detail: the slot
PYTHON_FAILED = 5
LOOP_UNSOLVED = 6
CHATTER = 7
EVENTS_UNSETTLED = 8
SOLVER_FAILED = 9
STATES_NOT_FINITE = 10
REPEATS_EXCEEDED = 11
STEP_STALLED = 12
BLOCK_FAILED = 13
TOO_MUCH_WORK = 14
EVENTS_PILE_UP = 15
ACTION_NOT_FINITE = 30
OUT_OF_RANGE = 31  # detail: the slot
FAIL_CONDITION = 32

FMI_WARNING = 1
FMI_DISCARD = 2
NOWHERE = -1
NEVER = 2**62


class Cell(IntEnum):
    """The C types in which FMUs take and give values."""

    FLOAT64 = 0
    FLOAT32 = 1
    INT8 = 2
    UINT8 = 3
    INT16 = 4
    UINT16 = 5
    INT32 = 6
    UINT32 = 7
    INT64 = 8
    UINT64 = 9


# The state of one thread of the kernel. `time` comes first: blocks read it by the frame's address.
FRAME = _record(
    "tick steps values program site detail ending "
    "buffer rows capacity columns width step_alarm instant_alarm",
    floats="time anchor start stop numerator denominator slack culprit ended_at",
)

# One FMI function of one instance. `site` numbers it for messages.
FUNCTION = _record("address instance site")

EVERY = _record("ticks program")
FOLDER = _record("enabled chdir path")
LINKS = _record("count sources targets factors offsets")
TRANSFER = _record("function references variables slots count cells cell wide", "lowest highest")
STEP = _record("function fmi clock final scratch get_boolean get_real", floats="fixed")
TABLE = _record("times rows data width count columns linear slots cursor")
BLOCK = _record(
    "address site memory arguments results integers reals "
    "inputs outputs count state size weights scratch repeats commit clock seconds"
)
PYTHON = _record(
    "site step copy_inputs box accept outputs count arguments header "
    "call call_alone new_float float_value release retain list_item list_store list_size "
    "tuple_item tuple_size tuple_type list_type float_type scalar_type array_type float64"
)
SENSOR = _record(
    "source output last ring delay key stuck commit",
    floats="noise bias dropout begin end",
)

SOLVE = _record("site links body scales jacobian pivots known work")
CHECKPOINT = _record("count savers restorers states slot_count slots copies")
ADAPT = _record("body checkpoint count slots scales coarse clock step", floats="tolerance period")
HISTORY = _record("count sources histories")
PREDICT = _record(
    "count histories targets factors offsets reaches clock function references orders slopes"
)

# FMUs that handle events together: coupled Model Exchange FMUs, or one FMU in Event Mode.
MEMBER = _record(
    "final states indicators first_state first_indicator in_event_mode scratch "
    "enter_event_mode update leave_event_mode set_time set_states get_states get_rates "
    "get_nominals get_indicators complete_step"
)
GROUP = _record(
    "site count members coupled clock next_event next_tick events "
    "exchange event_exchange after_event watched_count watched applied "
    "step frame states indicators x rates work before after crossing "
    "knots jumps knot_count knot solver stepped failure crossings",
    floats="period longest reached solver_time step_start last_event",
)
# What a group remembers of its state events. It lies among the values, and is restored with them.
CROSSINGS = _record("", floats="last before widest narrowest halvings")
CVODE = _record(
    "memory vector tolerances_vector tolerances scratch "
    "advance restart interpolate set_stop set_tolerances data_of",
    floats="relative",
)

# Machines that an agent outside steps together. Each has a state, and a row in each array.
RUNNING, TERMINATED, TRUNCATED, FAILED = range(4)
LARGEST_OBSERVATION = 1e30  # it fits the single precision in which networks are trained
EPISODE = _record("frame resume pause look action sources cost terminate fail")
BATCH = _record(
    "count episodes period advance size lows highs actions width observations costs states current",
    floats="worst",
)
