"""The operations that call one FMU instance."""

import ctypes
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from plantloop.fmu.description import Variable
from plantloop.fmu.errors import InputError
from plantloop.fmu.instance import Instance, SavedState
from plantloop.fmu.transfer import accessor
from plantloop.fmu.values import dtype_of
from plantloop.kernel import layout
from plantloop.plan.memory import Memory, Op, Record
from plantloop.system.nodes import ModelNode, Port
from plantloop.timing import Grid

# The functions that FMI 3 renamed, by their FMI 2 names.
_IN_FMI3 = {
    "NewDiscreteStates": "UpdateDiscreteStates",
    "GetDerivatives": "GetContinuousStateDerivatives",
    "GetFMUstate": "GetFMUState",
    "SetFMUstate": "SetFMUState",
}


class Driver:
    """One instance, and the slots and records through which the kernel reaches it."""

    def __init__(self, node: ModelNode, instance: Instance, memory: Memory, grid: Grid) -> None:
        self.node, self.instance, self.memory, self.grid = node, instance, memory, grid
        self.description = node.model.description
        self.abilities = self.description.interfaces[instance.interface]
        self.may_go_back = False  # whether a saved state may be restored
        self.needed: dict[Variable, None] = {}  # what is read after each step
        self.clock = memory.allocate(node, [grid.start])
        self.in_event_mode = memory.allocate(node, [self.has_events])
        self.site = memory.site(node.name, "a change of a parameter")
        self.rollbacks: list[SavedState] = []
        self._functions: dict[str, Record] = {}

    @property
    def has_events(self) -> bool:
        return self.instance.interface == "me" or self.instance.event_mode

    @property
    def inputs(self) -> list[Variable]:
        """The inputs that are set as they come; those of a clock wait for its tick."""
        return [v for v in self.description.inputs if not (v.clock or v.clocks or v.alias_of)]

    @property
    def outputs(self) -> list[Variable]:
        """What is needed of the FMU and can be read at any time."""
        return [v for v in self.needed if not (v.clock or v.clocks)]

    def ports(self, variable: Variable) -> list[Port]:
        return [Port(self.node, name, variable.causality == "input") for name in variable.elements]

    def function(self, name: str, optional: bool = False) -> int:
        """Return the record of an FMI function; 0 if it is optional and missing."""
        fmi = self.description.fmi
        name = _IN_FMI3.get(name, name) if fmi == 3 else name
        if name not in self._functions:
            if not self.instance.address(name):
                if optional:
                    return 0
                raise InputError(
                    f"{self.node.name}: the binary of {self.node.origin} lacks fmi{fmi}{name}, "
                    "which this run needs. Ask its maker for a complete FMU."
                )
            site = self.memory.site(self.node.name, f"fmi{fmi}{name}")
            self._functions[name] = self.memory.record(layout.FUNCTION, site=site)
            self._bind(name)
        return self._functions[name].ctypes.data

    def rebind(self) -> None:
        """Point the records at the instance anew, after it has been reset."""
        for name in self._functions:
            self._bind(name)

    def set(self, variables: Iterable[Variable]) -> list[Op]:
        """Pass the values in the variables' slots to the FMU; those of a clock wait there."""
        return self._transfers("Set", (variable for variable in variables if not variable.clocks))

    def get(self, variables: Iterable[Variable]) -> list[Op]:
        """Read variables into their slots."""
        return self._transfers("Get", variables)

    def write(self, variable: Variable) -> None:
        """Do in Python what the operations of `set` do."""
        values = [self.memory.decode(p, self.memory.slot(p)) for p in self.ports(variable)]
        self.instance.set(variable, values)

    def read(self, variable: Variable) -> None:
        """Do in Python what the operations of `get` do."""
        ports, memory = self.ports(variable), self.memory
        values = zip(ports, self.instance.get(variable), strict=True)
        memory.values[memory.slots(ports)] = [x for p, v in values for x in memory.encode(p, v)]

    def stepper(self) -> int:
        """Return the record with which the kernel calls DoStep."""
        fmi2 = self.description.fmi == 2
        return self.memory.record(
            layout.STEP,
            function=self.function("DoStep"),
            fmi=self.description.fmi,
            clock=self.clock,
            final=not self.may_go_back,
            scratch=self.memory.scratch(6),
            get_boolean=fmi2 and self.function("GetBooleanStatus", optional=True),
            get_real=fmi2 and self.function("GetRealStatus", optional=True),
            fixed=0.0 if self.abilities.variable_step else self.grid.span(self.node.every),
        ).ctypes.data

    def _bind(self, name: str) -> None:
        self._functions[name]["address"] = self.instance.address(name)
        self._functions[name]["instance"] = self.instance.handle

    def _transfers(self, verb: str, variables: Iterable[Variable]) -> list[Op]:
        by_type = defaultdict(list)
        for variable in variables:
            if variable.size:
                by_type[variable.type].append(variable)
        return [self._transfer(verb, alike) for alike in by_type.values()]

    def _transfer(self, verb: str, variables: Sequence[Variable]) -> Op:
        memory, first, fmi = self.memory, variables[0], self.description.fmi
        slots = [memory.slot(port) for variable in variables for port in self.ports(variable)]
        name = verb + accessor(fmi, first)
        cell = dtype_of(first)
        if cell.kind == "O":
            action = partial(_for_each, self.write if verb == "Set" else self.read, variables)
            return memory.hook(self.node.name, f"fmi{fmi}{name}", action)
        if fmi == 2 and cell.kind != "f":
            cell = np.dtype(np.int32)
        elif cell.kind == "b":
            cell = np.dtype(np.uint8)
        lowest, highest = (0, 0) if cell.kind == "f" else (np.iinfo(cell).min, np.iinfo(cell).max)
        if first.type == "Boolean":
            lowest, highest = 0, 1
        elif first.items:
            numbers = [number for variable in variables for number in variable.items.values()]
            lowest, highest = min(numbers), max(numbers)
        return memory.op(
            f"fmus.{verb.lower()}_{'reals' if first.type == 'Float64' else 'others'}",
            layout.TRANSFER,
            function=self.function(name),
            references=memory.integers([v.reference for v in variables], ctypes.c_uint),
            variables=len(variables),
            slots=memory.integers(slots),
            count=len(slots),
            cells=memory.scratch(len(slots)),
            cell=layout.Cell[cell.name.upper()],
            wide=first.type in ("Int64", "UInt64"),
            lowest=lowest,
            highest=highest,
        )


def checkpoint(drivers: Sequence[Driver], apart: Iterable[Port] = ()) -> int:
    """Return a record with which the kernel saves and restores some FMUs, and their slots.

    The slots of the ports in `apart` keep their values.
    """
    memory = drivers[0].memory
    kept = frozenset(memory.slots(apart))
    states = [SavedState() for _ in drivers]
    for driver, state in zip(drivers, states, strict=True):
        driver.rollbacks.append(state)
    record = memory.record(
        layout.CHECKPOINT,
        count=len(drivers),
        savers=memory.integers([driver.function("GetFMUstate") for driver in drivers]),
        restorers=memory.integers([driver.function("SetFMUstate") for driver in drivers]),
        states=memory.integers([ctypes.addressof(state.pointer) for state in states]),
    )

    def list_slots() -> None:
        slots = [
            slot for driver in drivers for slot in memory.owned[driver.node] if slot not in kept
        ]
        record["slot_count"], record["slots"] = len(slots), memory.integers(slots)
        record["copies"] = memory.scratch(len(slots))

    memory.when_sealed.append(list_slots)
    return record.ctypes.data


def _for_each(action: Callable[[Variable], None], variables: Sequence[Variable]) -> None:
    for variable in variables:
        action(variable)
