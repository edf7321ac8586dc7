"""`plantloop.Simulation`: a run that the caller steps, reads and changes."""

import contextlib
import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from plantloop.analysis import loop_of_run
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.master.machine import Machine
from plantloop.master.outline import Outline
from plantloop.master.snapshots import MachineState, can_save
from plantloop.master.variation import Variation
from plantloop.results.recording import Mark
from plantloop.results.result import Result
from plantloop.scenario import Scenario
from plantloop.scenario_file import load
from plantloop.system import resolve

_CHUNK = 1000  # steps between two chances for Ctrl-C
_CLOSED = "It is closed."
_Set = tuple[int, str, Any]  # at a tick, a name and its value


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A simulation as it stood. It can be restored any number of times, in any order."""

    time: float
    _era: object
    _tick: int
    _rows: Mark | None
    _state: MachineState | None
    _sets: tuple[_Set, ...]


class Simulation:
    """A scenario, initialised and standing at its first instant. Use it as a context manager.

    Parameters
    ----------
    record
        Whether to keep a row for each step, for `result`.

    Examples
    --------
    >>> with plantloop.Simulation(plantloop.load("tank.toml")) as sim:
    ...     while not sim.finished:
    ...         sim.set("plant.inflow", 2.0 - sim.get("plant.level"))
    ...         sim.step()
    ...     result = sim.result()
    """

    def __init__(self, scenario: Scenario | str | Path, *, record: bool = True) -> None:
        self.scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
        with contextlib.ExitStack() as resources:
            system = resources.enter_context(resolve(self.scenario))
            machine = self._machine = resources.enter_context(Machine(system, rewindable=True))
            self._outline = Outline.of(system)
            self._recording = self._outline.recording() if record else None
            self._no_rows = self._recording.mark() if self._recording is not None else None
            self._saves = can_save(machine)
            self._origin: MachineState | None = None
            self._sets: list[_Set] = []  # to replay, where FMUs cannot save their state
            self._halt: str | None = None  # why it cannot step
            self._closed = False
            self._variation: Variation | None = None
            self._era = object()  # changes when snapshots stop applying
            self._values: Any = machine.memory.values.data
            self._tick, self._ending = machine.board.word("tick"), machine.board.word("ending")
            self._steps = system.grid.steps
            self._readable: dict[str, int | None] = {}
            self._settable: dict[str, int | None] = {}
            self._start()
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: Any) -> None:
        self._closed, self._halt = True, self._halt or _CLOSED
        self._resources.__exit__(*details)

    def close(self) -> None:
        """Release the FMUs. `result` still works."""
        self.__exit__(None, None, None)

    @property
    def time(self) -> float:
        return self._machine.time

    @property
    def finished(self) -> bool:
        """Whether it has reached `stop`, or a model has asked to end it."""
        return bool(self._tick[0] == self._steps or self._ending[0])

    def step(self, steps: int = 1) -> None:
        """Take some steps, or as many as are left."""
        tick = self._tick
        if self._halt or tick[0] == self._steps or self._ending[0] or steps < 0:
            raise self._refusal(steps)
        target = tick[0] + steps
        try:
            if steps > _CHUNK or not self._machine.advance(steps):
                self._step_to(target)
        except BaseException as error:
            self._halt = f"It stopped in the middle of a step ({str(error) or 'interrupted'})."
            raise

    def get(self, name: str) -> Any:
        """Return a signal, any variable of a model, or a block's weight, as it stands now."""
        slot = self._readable.get(name)
        if slot is not None:
            return self._values[slot]
        changes = self._machine.changes
        self._readable[name] = changes.real_slot(name, to_set=False)
        return changes.read(name)

    def set(self, name: str, value: Any) -> None:
        """Change an unconnected input, a tunable parameter, a weight or a controller's attribute.

        A model takes it for the coming step. A controller has answered at this instant already,
        and takes it at its next.
        """
        slot = self._settable.get(name)
        if slot is not None and isinstance(value, float) and math.isfinite(value):
            self._values[slot] = value
        else:
            changes = self._machine.changes
            value = copy.deepcopy(value)
            changes.prepare(name, value)()
            self._settable[name] = changes.real_slot(name, to_set=True)
        if not self._saves:
            self._sets.append((self._tick[0], name, value))

    def reset(self, values: Mapping[str, Any] | None = None, *, seed: int | None = None) -> None:
        """Go back to the start, as if the simulation had just been made.

        Parameters
        ----------
        values
            Other parameters, start values, inputs or weights, until the next reset. Controllers
            keep their designs. Snapshots taken with other values or another seed no longer apply.
        seed
            Another seed, likewise.
        """
        self._check_open()
        varied = values or seed is not None
        variation = self._machine.variations.prepare(values or {}, seed) if varied else None
        self._rewind(variation)

    def snapshot(self) -> Snapshot:
        """Save everything: time, models, controllers, noise and the rows so far."""
        if self._halt:
            raise self._refusal(0)
        self._flush()
        rows = self._recording.mark() if self._recording is not None else None
        state = MachineState(self._machine) if self._saves else None
        return Snapshot(self.time, self._era, self._tick[0], rows, state, tuple(self._sets))

    def restore(self, snapshot: Snapshot) -> None:
        """Go to a snapshot. If an FMU cannot save its state, the run is repeated up to there."""
        self._check_open()
        if snapshot._era is not self._era:
            raise InputError("That snapshot is of another simulation, or of other values or seed.")
        if snapshot._state is not None:
            snapshot._state.restore(self._machine)
            self._halt = None
        else:
            self._rewind(self._variation)
            for tick, name, value in snapshot._sets:
                self._step_to(tick)
                self.set(name, value)
            self._step_to(snapshot._tick)
        self._forget_rows(snapshot._rows)

    def result(self) -> Result:
        """Return the rows and metrics up to now. The simulation can go on."""
        if self._recording is None:
            raise InputError("This simulation was made with record=False, so it has no rows.")
        self._flush()
        info = self._outline.info
        info = replace(info, notes=[*info.notes, *self._machine.notes()])
        if self._halt and self._halt is not _CLOSED:
            result = self._recording.peek(replace(info, failure=self._halt), None)
        else:
            result = self._recording.peek(info, self._machine.row())
        if self._variation is None:  # the scenario does not hold the values of a reset
            result.analyse_with(partial(loop_of_run, self.scenario))
        return result

    def _rewind(self, variation: Variation | None) -> None:
        self._forget_rows(self._no_rows)
        self._sets = []
        same, self._variation = variation is self._variation, variation
        if same and self._origin is not None:
            with contextlib.suppress(SimulationError):  # after Fatal only new instances will do
                self._origin.restore(self._machine)
                self._begin()
                return
        self._machine.restart(variation)
        self._era = self._era if same and not self._saves else object()
        self._start()

    def _start(self) -> None:
        self._halt = "It could not be initialised."
        self._machine.initialise()
        self._origin = MachineState(self._machine) if self._saves and not self._variation else None
        self._begin()

    def _begin(self) -> None:
        self._machine.begin()
        self._halt = None

    def _step_to(self, tick: int) -> None:
        while self._tick[0] < tick and not self.finished:
            if not self._machine.advance(min(tick - self._tick[0], _CHUNK)):
                self._flush()

    def _flush(self) -> None:
        rows = self._machine.board.take_rows()
        if self._recording is not None:
            texts = self._recording.texts
            texts += self._machine.memory.texts[len(texts) :]
            self._recording.append(rows)

    def _forget_rows(self, mark: Mark | None) -> None:
        self._machine.board.take_rows()
        if self._recording is not None and mark is not None:
            self._recording.rewind(mark)

    def _check_open(self) -> None:
        if self._closed:
            raise SimulationError(f"The simulation cannot go on. {_CLOSED}")

    def _refusal(self, steps: int) -> Exception:
        if steps < 0:
            return InputError("Time cannot run backwards. Use snapshot and restore.")
        why = self._halt or f"It has ended, at t = {self.time:.12g}."
        return SimulationError(f"The simulation cannot go on. {why}")
