"""The whole state of a machine whose FMUs can all save theirs."""

import copy
import weakref

from plantloop.fmu.instance import Instance, SavedState
from plantloop.master.machine import Machine

_CLOCK = ("tick", "time", "anchor", "ending", "ended_at")


def can_save(machine: Machine) -> bool:
    return all(map(machine.methods.saves_state, machine.system.models))


class MachineState:
    """It can be restored any number of times. The FMUs' memory is freed with it."""

    def __init__(self, machine: Machine) -> None:
        self._values = machine.memory.values.copy()
        self._clock = {name: machine.frame[name].item() for name in _CLOCK}
        self._changes = (machine.changes.done, machine.changes.pending)
        calls = machine.parts.controllers.values()
        self._controllers = [(call.controller, copy.deepcopy(call.box[0])) for call in calls]
        self._saved: list[tuple[Instance, SavedState]] = []
        weakref.finalize(self, _release, self._saved).atexit = False
        for node, driver in machine.parts.drivers.items():
            with machine.calling(node):
                self._saved.append((driver.instance, driver.instance.save()))
        # Restarting the solvers here too makes what follows equal to what follows a restore.
        _restart_solvers(machine)

    def restore(self, machine: Machine) -> None:
        for node, (instance, state) in zip(machine.parts.drivers, self._saved, strict=True):
            with machine.calling(node):
                instance.restore(state)
        machine.memory.values[:] = self._values
        for name, value in self._clock.items():
            machine.frame[name] = value
        machine.changes.rewind(*self._changes)
        calls = machine.parts.controllers.values()
        for call, (controller, state) in zip(calls, self._controllers, strict=True):
            call.use(controller)
            call.box[0] = copy.deepcopy(state)
        _restart_solvers(machine)


def _restart_solvers(machine: Machine) -> None:
    for group in machine.programs.groups:
        group.forget()


def _release(saved: list[tuple[Instance, SavedState]]) -> None:
    for instance, state in saved:
        instance.release(state)
