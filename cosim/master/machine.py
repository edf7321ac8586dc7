"""A system brought to life: instantiated, planned, initialised and stepped."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from plantloop.controller import Controller
from plantloop.faults import blaming
from plantloop.fmu.errors import SimulationError
from plantloop.fmu.instance import FmiError, Instance
from plantloop.fmu.log import WARNING
from plantloop.kernel import layout
from plantloop.kernel.board import Board
from plantloop.kernel.library import argument, caller
from plantloop.master.changes import Changes
from plantloop.master.failures import explain, explain_exception
from plantloop.master.variation import Variation, Variations
from plantloop.model import Model
from plantloop.plan.folders import Folders
from plantloop.plan.methods import choose_methods
from plantloop.plan.parts import Parts
from plantloop.plan.programs import plan
from plantloop.system import System
from plantloop.system.nodes import ModelNode
from plantloop.system.user_code import user_traceback

_MOST_WARNINGS_SHOWN = 3


class Machine:
    """Use it as a context manager; then call `initialise`, `begin` and `advance`, in that order.

    Parameters
    ----------
    board
        Where rows and progress appear; by default, private memory.
    rewindable
        Whether FMUs are told that their saved states may be restored.
    isolated
        Whether other makers' FMUs get libraries of their own, so that a fatal error in one
        machine leaves the others running.
    workplace
        A folder for the files that FMUs write. Only a process of our own may give one.
    """

    def __init__(
        self,
        system: System,
        board: Board | None = None,
        *,
        rewindable: bool = False,
        isolated: bool = False,
        workplace: Path | None = None,
    ) -> None:
        self.system = system
        self._folders = Folders(system, workplace)
        self._instances: dict[ModelNode, Instance] = {}
        with contextlib.ExitStack() as resources, blaming(system.scenario.title):
            with self._folders.running():
                self.methods = choose_methods(system)
            for node in system.models:
                self._instantiate(node, resources, isolated and node.is_foreign)
            self.parts = Parts(system, self._instances, self._folders, resources)
            memory = self.memory = self.parts.memory
            self._columns = np.array(memory.slots(system.columns), dtype=np.int64)
            self.board = board or Board.private(len(self._columns))
            self.frame = self.board.frame
            for driver in self.parts.drivers.values():
                driver.may_go_back = rewindable
            self.changes = Changes(self.parts, self.frame)
            self.programs = plan(self.parts, self.methods, self.board, *self.changes.hooks())
            self._lay_out()
            self._resources = resources.pop_all()
        self.variations = Variations(self.parts, self.changes)
        self._models: Mapping[ModelNode, Model] = {}
        self._start_values = memory.values.copy()
        self._advance = caller("loop.advance", calls_python=bool(self.parts.controllers))
        self._run_program = caller("loop.run_program", calls_python=bool(self.parts.controllers))
        self._frame, self._one = argument(self.board.frames.ctypes.data), argument(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with contextlib.suppress(*([SimulationError] if kind else [])):  # the first error says more
            self._resources.close()

    @property
    def finished(self) -> bool:
        return bool(self.frame["tick"] == self.frame["steps"] or self.frame["ending"])

    @property
    def time(self) -> float:
        return float(self.frame["ended_at" if self.frame["ending"] else "time"])

    def initialise(self) -> None:
        """Initialise the FMUs together, and read their first outputs."""
        grid = self.system.grid
        for node, instance in self._instances.items():
            with self.calling(node):
                # The slack keeps a rounding error in the last step from passing the stop time.
                model = self._models.get(node, node.model)
                model.enter_initialization(instance, grid.start, grid.stop + grid.slack)
        with self._folders.running():
            self._run(self.programs.initial)
        for node, driver in self.parts.drivers.items():
            with self.calling(node):
                driver.instance.exit_initialization()
                for state in driver.rollbacks:
                    driver.instance.save(state)
        with self._folders.running():
            self._run(self.programs.first_read)

    def begin(self, program: int = 0) -> None:
        """Give the Python controllers their first states; run the first instant, or `program`."""
        for node, call in self.parts.controllers.items():
            init: Any = getattr(call.controller, "init", lambda: None)
            seeded = "rng" in inspect.signature(init).parameters
            try:
                call.box[0] = init(rng=self.system.rng(node.name)) if seeded else init()
            except (Exception, SystemExit) as error:
                cause = f"its init raised {user_traceback(error)}"
                raise SimulationError(
                    f"{node.name} failed at t = {self.time:g}: {cause}"
                ) from error
        with self.running():
            self._run(program or self.programs.instant)

    def running(self) -> contextlib.AbstractContextManager[object]:
        """The working folder in which to call `advance`."""
        return self._folders.running()

    def advance(self, ticks: int) -> bool:
        """Take some steps; return False if that stopped short because the board is full."""
        try:
            status = self._advance(self._frame, self._one if ticks == 1 else argument(ticks))
        except (Exception, SystemExit) as error:
            raise explain_exception(self, error) from error
        if status > layout.BUFFER_FULL:
            raise explain(self, status)
        return not status

    def row(self) -> NDArray[np.float64]:
        """Return the row of the present instant, which the kernel records only on leaving it."""
        return np.concatenate(([self.time], self.memory.values[self._columns]))

    def restart(self, variation: Variation | None = None) -> None:
        """Go back to where `initialise` is the next thing to call, with new instances."""
        self._models = variation.models if variation else {}
        self.system.seed = self.system.scenario.seed
        for node, driver in self.parts.drivers.items():
            with self.calling(node):
                driver.instance.reset()
                self._models.get(node, node.model).apply(driver.instance)
            driver.rebind()
        self.memory.values[:] = self._start_values
        for call in self.parts.controllers.values():
            call.use(call.node.controller)
        for group in self.programs.groups:
            group.forget()
        self.changes.rewind()
        self._wind_back()
        for action in variation.actions if variation else ():
            action()

    def terminate(self) -> None:
        """End the FMUs' run, which may fail too. Only `restart` can follow."""
        for node in reversed(self._instances):
            self._close(node)

    def notes(self) -> list[str]:
        """What the FMUs and blocks had to say that did not stop the run."""
        notes = []
        if self.frame["ending"]:
            component = self.memory.sites[int(self.frame["ending"]) - 1].component
            notes.append(f"{component} asked to end the run at t = {self.time:.12g}.")
        for node, instance in self._instances.items():
            warnings = dict.fromkeys(m.text for m in instance.messages if m.status == WARNING)
            notes += [
                f"{node.name} warned: {text}" for text in list(warnings)[-_MOST_WARNINGS_SHOWN:]
            ]
        for block, call in self.parts.blocks.items():
            state = self.memory.values[call.state : call.state + block.traced.state.size]
            notes += [f"{block.name}: {text}" for text in block.remarks(state.tolist())]
        for python in self.parts.controllers.values():
            if isinstance(python.controller, Controller):  # any object with a `step` may serve
                said = python.controller.remarks(python.box[0])
                notes += [f"{python.node.name}: {text}" for text in said]
        return notes

    @contextlib.contextmanager
    def calling(self, node: ModelNode) -> Iterator[None]:
        """Make FMI calls from Python in the FMU's own folder, and name it if they fail."""
        try:
            with self._folders.inside(node):
                yield
        except FmiError as error:
            time = self.time if hasattr(self, "programs") else self.system.grid.start
            raise SimulationError(f"{node.name} failed at t = {time:.12g}: {error}") from None

    def _instantiate(self, node: ModelNode, resources: contextlib.ExitStack, alone: bool) -> None:
        interface = self.methods.interfaces[node]
        with self.calling(node):
            self._instances[node] = node.model.instantiate(
                interface,
                event_mode=self.methods.event_mode(node),
                private_library=alone or self.system.scenario.coupling.threads > 1,
            )
        resources.callback(self._close, node)
        solver = (node.given.solver or "cvode").upper()
        node.facts["interface"] = (
            "Co-Simulation" if interface == "cs" else f"Model Exchange, {solver}"
        )

    def _close(self, node: ModelNode) -> None:
        with self.calling(node):
            self._instances[node].close()

    def _lay_out(self) -> None:
        grid, frame = self.system.grid, self.frame
        for name in ("start", "stop", "steps", "numerator", "denominator", "slack"):
            frame[name] = getattr(grid, name)
        frame["values"] = self.memory.values.ctypes.data
        frame["columns"] = self._columns.ctypes.data
        frame["program"] = self.programs.tick
        self.board.lay_out(len(self._columns))
        self._wind_back()

    def _wind_back(self) -> None:
        frame = self.frame
        frame["time"] = frame["anchor"] = self.system.grid.start
        frame["tick"] = frame["rows"] = frame["ending"] = 0

    def _run(self, program: int) -> None:
        try:
            status = self._run_program(self._frame, argument(program))
        except (Exception, SystemExit) as error:
            raise explain_exception(self, error) from error
        if status != layout.OK:
            raise explain(self, status)
        self.frame["site"] = layout.NOWHERE
