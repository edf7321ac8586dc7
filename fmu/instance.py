"""A live instance of an FMU, which makes only the calls that its state allows."""

import contextlib
import ctypes
import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.description import InterfaceName, Variable
from plantloop.fmu.errors import SimulationError
from plantloop.fmu.library import Library, borrow_library
from plantloop.fmu.log import DISCARD, FATAL, OK, WARNING, Log, Message, status_name
from plantloop.fmu.opened import Fmu
from plantloop.fmu.transfer import get_values, set_values

MOST_EVENT_ITERATIONS = 1000
_PROBLEM_CATEGORIES = ("logStatusWarning", "logStatusDiscard", "logStatusError", "logStatusFatal")


class FmiError(SimulationError):
    """An FMI call failed. The message does not name the component; the caller adds that."""


class EventInfo(NamedTuple):
    """What an FMU asks for after an event."""

    terminate: bool
    next_time: float | None  # of its next time event
    states_changed: bool  # their values or their nominals


@dataclass(eq=False)
class SavedState:
    """A copy of an instance's state, held by the FMU until it is released, reset or closed."""

    pointer: ctypes.c_void_p = field(default_factory=ctypes.c_void_p)
    running: bool = False


@cache
def _resources(folder: Path) -> tuple[bytes, bytes]:
    """Return where an FMU's resources are, as FMI 2 and as FMI 3 are told."""
    resources = folder / "resources"
    return resources.as_uri().encode(), os.fsencode(f"{resources}{os.sep}")


class Instance:
    """One instance of an FMU, as a context manager.

    Parameters
    ----------
    fmu, name, interface
        What to instantiate, under which name, for Co-Simulation ("cs") or Model Exchange ("me").
    event_mode
        For FMI 3 Co-Simulation: the caller handles events, and allows early return.
    private_library
        Share no global variables with other instances, as stepping in parallel threads needs.
    watch
        Called with a function's name before each call into the FMU, and with None after it,
        so that a supervisor can name the call that crashed.
    """

    def __init__(
        self,
        fmu: Fmu,
        name: str,
        interface: InterfaceName,
        *,
        event_mode: bool = False,
        private_library: bool = False,
        watch: Callable[[str | None], None] | None = None,
    ) -> None:
        self.fmu = fmu
        self.name = name
        self.interface = interface
        self.event_mode = event_mode
        self.handle = 0
        self._private = private_library
        self._fmi = fmu.description.fmi
        self._watch = watch or (lambda _: None)
        self._log = Log(self._fmi)
        self._saved: set[SavedState] = set()
        self._running = False  # initialised, and neither terminated nor failed
        self._library: Library
        self._texts: tuple[bytes, ...] = ()  # kept alive, since some FMUs keep the pointers
        self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with contextlib.suppress(*([FmiError] if kind else [])):  # the first error says more
            self.close()

    @property
    def messages(self) -> deque[Message]:
        """The FMU's most recent log lines."""
        return self._log.messages

    def address(self, function: str) -> int:
        """Return the address of a function such as "DoStep", or 0 if the binary lacks it."""
        return self._library.address(function)

    def call(self, function: str, *arguments: object) -> int:
        """Call a function such as "DoStep" on this instance; raise FmiError unless OK or Warning.

        A pointer may be given as a NumPy array, a ctypes object or an address.
        """
        if not self.handle or self._library.corrupt:
            cause = "the FMU has reported Fatal" if self.handle else "the instance is closed"
            raise FmiError(f"fmi{self._fmi}{function} cannot be called: {cause}")
        status: int = self._invoke(function, self.handle, *arguments)
        if status not in (OK, WARNING):
            raise FmiError(self.failure(function, status))
        if function in ("ExitInitializationMode", "Terminate", "Reset"):
            self._running = function == "ExitInitializationMode"
        return status

    def failure(self, function: str, status: int) -> str:
        """Note that a call returned a bad status, and say so with the FMU's own message."""
        self._running &= status == DISCARD and function != "Terminate"
        self._library.corrupt |= status == FATAL
        prefix = f"fmi{self._fmi}"
        name = prefix + function.removeprefix(prefix)
        return self._explained(f"{name} returned {status_name(status)}")

    def get(self, variable: Variable) -> NDArray[Any]:
        """Return a variable's values, row by row; strings and binaries as objects."""
        return get_values(self.call, self._fmi, variable)

    def set(self, variable: Variable, values: object) -> None:
        """Set a variable's values, row by row. Raises InputError if its type cannot hold them."""
        set_values(self.call, self._fmi, variable, values)

    def enter_initialization(
        self, start: float, stop: float | None, tolerance: float | None
    ) -> None:
        """Tell the FMU the experiment, and enter Initialization Mode."""
        experiment = (tolerance is not None, tolerance or 0.0, start, stop is not None, stop or 0.0)
        if self._fmi == 2:
            self.call("SetupExperiment", *experiment)
            self.call("EnterInitializationMode")
        else:
            self.call("EnterInitializationMode", *experiment)

    def exit_initialization(self) -> None:
        """Leave Initialization Mode, for Event Mode where the instance has one."""
        self.call("ExitInitializationMode")

    def do_step(self, start: float, size: float) -> bool:
        """Take a Co-Simulation step, and return whether the FMU asks to stop."""
        answers = np.zeros((4 if self._fmi == 3 else 0, 1))  # event, terminate, early, time
        self.call("DoStep", start, size, False, *answers)
        return bool(answers[1:2].any())

    def settle(self) -> EventInfo:
        """In Event Mode, update the discrete states until the FMU asks for no more."""
        changed = False
        for _ in range(MOST_EVENT_ITERATIONS):
            again, terminate, nominals, values, timed, time = self._update_discrete_states()
            changed |= bool(nominals or values)
            if terminate or not again:
                return EventInfo(bool(terminate), time if timed else None, changed)
        raise FmiError(
            f"an event did not settle in {MOST_EVENT_ITERATIONS} iterations: the model chatters. "
            "Give its switching conditions some hysteresis"
        )

    def save(self, into: SavedState | None = None) -> SavedState:
        """Copy the instance's state, overwriting `into` if given. Needs `saves_state`."""
        state = into or SavedState()
        self.call(self._state_function("Get"), ctypes.byref(state.pointer))
        state.running = self._running
        self._saved.add(state)
        return state

    def restore(self, state: SavedState) -> None:
        """Go back to a saved state, also after an error. It can be restored again."""
        if state not in self._saved:
            raise FmiError("the saved state is gone: it was released, or the FMU was reset")
        self.call(self._state_function("Set"), state.pointer)
        self._running = state.running

    def release(self, state: SavedState) -> None:
        """Free a saved state, unless that has happened already."""
        if state in self._saved:
            self._saved.remove(state)
            if not self._library.corrupt:
                self._invoke_if_present(self._state_function("Free"), ctypes.byref(state.pointer))
            state.pointer.value = None

    def reset(self) -> None:
        """Return to the state after instantiation. `handle` and addresses may change.

        This makes a new instance, since many FMUs' own Reset is missing or leaves values behind.
        Saved states are released.
        """
        with contextlib.suppress(FmiError):
            self.close()
        self.messages.clear()
        self._open()

    def close(self) -> None:
        """Terminate the instance where the standard allows that, and free it."""
        if not self.handle:
            return
        try:
            if self._running and not self._library.corrupt and self.address("Terminate"):
                self.call("Terminate")
        finally:
            for state in list(self._saved):
                self.release(state)
            if not self._library.corrupt:
                self._invoke("FreeInstance", self.handle)
            self.handle, self._running = 0, False
            self._library.give_back()

    def _open(self) -> None:
        self.fmu.binaries(self.interface)  # any compiling is not the FMU's time
        self._watch("loading the library")
        try:
            self._library = borrow_library(self.fmu, self.interface, private=self._private)
        finally:
            self._watch(None)
        function, arguments = self._instantiation()
        self.handle = self._invoke(function, *arguments) or 0
        if not self.handle:
            self._library.give_back()
            raise FmiError(self._explained(f"fmi{self._fmi}{function} failed"))
        try:
            self._log_problems()
            self._configure()
        except BaseException:
            self.close()
            raise

    def _instantiation(self) -> tuple[str, tuple[object, ...]]:
        name, token = self.name.encode(), self.fmu.description.token.encode()
        (uri, path), log = _resources(self.fmu.folder), self._log
        if self._fmi == 2:
            kind = int(self.interface == "cs")
            self._texts = (name, token, uri)
            return "Instantiate", (name, kind, token, uri, ctypes.byref(log.callbacks), 0, 0)
        self._texts = (name, token, path)
        common, logger = (*self._texts, False, False), (log.environment, log.callbacks)
        if self.interface == "me":
            return "InstantiateModelExchange", (*common, *logger)
        events = (self.event_mode, self.event_mode)
        return "InstantiateCoSimulation", (*common, *events, None, 0, *logger, None)

    def _log_problems(self) -> None:
        """Ask for problems alone: some FMUs are otherwise silent, and full logging is slow."""
        declared = self.fmu.description.log_categories
        if names := [name.encode() for name in _PROBLEM_CATEGORIES if name in declared]:
            categories = (ctypes.c_char_p * len(names))(*names)
            self._invoke_if_present("SetDebugLogging", True, len(names), categories)

    def _configure(self) -> None:
        if not self.fmu.structure:
            return
        variables = self.fmu.description.variables
        self.call("EnterConfigurationMode")
        for name, values in self.fmu.structure.items():
            self.set(variables[name], values)
        self.call("ExitConfigurationMode")
        for variable in variables.values():  # resizing leaves an array's values undefined
            resized = any(size in self.fmu.structure for size in variable.dimensions)
            settable = variable.initial != "calculated" and variable.variability != "constant"
            if resized and settable and variable.start and variable.name not in self.fmu.structure:
                self.set(variable, variable.start)

    def _update_discrete_states(self) -> list[Any]:
        if self._fmi == 2:
            from fmpy.fmi2 import fmi2EventInfo

            info = fmi2EventInfo()
            self.call("NewDiscreteStates", ctypes.byref(info))
            return [getattr(info, name) for name, _ in info._fields_]
        answers: list[Any] = [*(ctypes.c_bool() for _ in range(5)), ctypes.c_double()]
        self.call("UpdateDiscreteStates", *map(ctypes.byref, answers))
        return [answer.value for answer in answers]

    def _state_function(self, verb: str) -> str:
        return f"{verb}FMUstate" if self._fmi == 2 else f"{verb}FMUState"

    def _explained(self, text: str) -> str:
        explanation = self._log.explanation()
        return f"{text}: {explanation}" if explanation else text

    def _invoke_if_present(self, function: str, *arguments: object) -> None:
        if self.address(function):
            self._library.corrupt |= self._invoke(function, self.handle, *arguments) == FATAL

    def _invoke(self, function: str, *arguments: object) -> Any:
        name, native = f"fmi{self._fmi}{function}", self._library.function(function)
        if native is None:
            raise FmiError(f"{name} is missing from the binary of {self.fmu.path}")
        plain = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments]
        self._watch(name)
        try:
            return native(*plain)
        finally:
            self._watch(None)
