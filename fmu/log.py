"""Collect what each FMU instance logs."""

import ctypes
import functools
import itertools
import weakref
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

from plantloop.fmu.library import private_copy

OK, WARNING, DISCARD, ERROR, FATAL, PENDING = range(6)
_STATUS_NAMES = dict(enumerate(("OK", "Warning", "Discard", "Error", "Fatal", "Pending")))
_MOST_MESSAGES = 100


def status_name(status: int) -> str:
    """Name an FMI status."""
    return _STATUS_NAMES.get(status, f"the unknown status {status}")


class Message(NamedTuple):
    """A line that an FMU logged, with its FMI status."""

    status: int
    text: str


class Log:
    """One instance's recent messages, and the callbacks through which it sends them."""

    def __init__(self, fmi: int) -> None:
        self.messages: deque[Message] = deque(maxlen=_MOST_MESSAGES)
        self.environment = next(_keys)  # the FMU hands this back with each message
        self.callbacks = _fmi2_callbacks(self.environment) if fmi == 2 else _fmi3_callback()
        self._unreported = 0
        _logs[self.environment] = self

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self._unreported += 1

    def explanation(self) -> str:
        """Join the last few of the gravest messages that have not yet explained a failure."""
        fresh = list(self.messages)[-self._unreported :] if self._unreported else []
        self._unreported = 0
        gravest = min(max((message.status for message in fresh), default=OK), DISCARD)
        texts = dict.fromkeys(message.text for message in fresh if message.status >= gravest)
        return " ".join(list(texts)[-3:])


_keys = itertools.count(1)
_logs: weakref.WeakValueDictionary[int, Log] = weakref.WeakValueDictionary()


def _receive(environment: int, status: int, _category: bytes, text: bytes | None) -> None:
    if text and (log := _logs.get(environment)):
        log.add(Message(status, text.decode(errors="replace").strip()))


@functools.cache
def _fmi3_callback() -> Any:
    from fmpy.fmi3 import fmi3LogMessageCallback

    return fmi3LogMessageCallback(_receive)


@functools.cache
def _fmi2_template() -> tuple[Any, Any]:
    """Return callbacks that log through FMPy's printf proxy, and the receiver to keep alive."""
    import fmpy
    from fmpy import fmi2, logging

    receiver = fmi2.fmi2CallbackLoggerTYPE(lambda key, _name, *rest: _receive(key, *rest))
    callbacks = fmi2.fmi2CallbackFunctions(
        receiver,
        ctypes.cast(fmpy.calloc, fmi2.fmi2CallbackAllocateMemoryTYPE),
        ctypes.cast(fmpy.free, fmi2.fmi2CallbackFreeMemoryTYPE),
    )
    # The proxy forwards to one global pointer, which any other user of FMPy would overwrite.
    proxy = ctypes.CDLL(str(private_copy(Path(logging.logging._name), 0)))
    proxy.addLoggerProxy(ctypes.byref(callbacks))
    return callbacks, receiver


def _fmi2_callbacks(environment: int) -> Any:
    template, _ = _fmi2_template()
    callbacks = type(template).from_buffer_copy(template)
    callbacks.componentEnvironment = environment
    return callbacks
