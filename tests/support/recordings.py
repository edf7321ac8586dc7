"""Results made from arrays, without a simulation."""

import numpy as np

from plantloop.names import Names
from plantloop.results.info import RunInfo
from plantloop.results.metrics import Metrics
from plantloop.results.recording import Recording
from plantloop.signals import Signal

INFO = RunInfo("trial")


def recording(signals, metrics=None, **options):
    """A recording of signals, or of real ones by name, that shows all unless told otherwise."""
    signals = [each if isinstance(each, Signal) else Signal(each) for each in signals]
    names = [signal.name for signal in signals]
    options.setdefault("shown", names)
    return Recording(signals, metrics=Metrics(metrics or {}, Names(names, "a signal")), **options)


def recorded(time, columns, metrics=None, info=INFO, chunk=None, **options):
    """The result of recording `columns`, a mapping from signals or names to values."""
    rows = np.column_stack([time, *columns.values()]).astype(float)
    made = recording(columns, metrics, **options)
    for first in range(0, len(rows), chunk or len(rows) or 1):
        made.append(rows[first : first + (chunk or len(rows))])
    return made.finish(info)
