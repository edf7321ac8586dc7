"""Several copies of a scenario, each standing where its agent is to answer."""

import contextlib
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from plantloop.components import Component
from plantloop.control.rl import judging
from plantloop.control.rl.task import StandIn, Task
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.kernel import layout
from plantloop.kernel.library import argument, caller, routine
from plantloop.master.failures import explain, explain_exception
from plantloop.master.machine import Machine
from plantloop.names import split_owner
from plantloop.plan.pausing import Pause, plan_pause
from plantloop.scenario import Scenario
from plantloop.system import resolve
from plantloop.system.nodes import BlockNode, Port, PythonNode

_FAILURE_MARGIN = 10.0
_FIRST = argument(0)
SEEDS = 2**53  # an episode's seed is below this


class Episodes:
    """The kernel's side of an environment. Use it as a context manager.

    Write `actions`, call `step`, and read `observations`, `costs` and `states`. These arrays have
    a row for each copy and are overwritten. A copy runs from its `reset` to the end of its episode.

    Parameters
    ----------
    name
        The agent's component. It takes the place of any that has this name.
    watch
        More signals, whose present values follow the agent's inputs in `observations`.
    controller
        A component that acts in the agent's place and wires itself, to be judged alike.
    """

    def __init__(
        self,
        scenario: Scenario,
        name: str,
        task: Task,
        count: int,
        *,
        watch: Sequence[str] = (),
        controller: Component | None = None,
    ) -> None:
        self.task, self._name = task, name
        self.failures = 0
        self.causes: dict[int, str] = {}  # of the last failure of each copy
        with blaming(self._place(scenario)):
            self._function = judging.cost_function(task, scenario.folder)
        with contextlib.ExitStack() as resources:
            looped = self._looped(scenario, watch, controller)
            system = self._system = resources.enter_context(resolve(looped))
            self._judges = {key: system.nodes[f"{name}.{key}"] for key in judging.formulas(task)}
            agent = self._agent = system.nodes[name]
            stand_in = agent.controller if isinstance(agent, PythonNode) else None
            self.ports = stand_in.ports if isinstance(stand_in, StandIn) else None
            self.machines = [
                resources.enter_context(Machine(system, isolated=True)) for _ in range(count)
            ]
            self._sources = [*agent.input_ports.values()] if self.ports else []
            self._sources += [self._newest(port) for each in watch for port in system.ports(each)]
            period = system.grid.ticks("'period'", task.period)
            self.length = -(-system.grid.steps // period)
            with blaming(self._place(scenario)):
                for key, judge in self._judges.items():
                    judging.check_scalar(key, judge)
                self._shapes = {varied: self._shape(varied) for varied in task.vary}
            self._lay_out(period)
            self._resources = resources.pop_all()
        # Gymnasium's users often drop an environment without closing it.
        weakref.finalize(self, self._resources.close).atexit = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: Any) -> None:
        self.states[:] = layout.TRUNCATED  # so that the kernel calls no freed FMU
        self.machines = []
        self._resources.__exit__(*details)

    def reset(self, at: int, seed: int, values: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Start the episode of a seed in one copy. Return the values drawn or given."""
        if not self.machines:
            raise InputError("The environment is closed.")
        machine, values = self.machines[at], {**self._draw(seed), **(values or {})}
        self.states[at] = layout.TRUNCATED
        with blaming(self._place(self._system.scenario)):
            variation = machine.variations.prepare(values, seed)
        try:
            machine.restart(variation)
            machine.initialise()
            machine.begin(self._pauses[at].begin)
        except SimulationError as error:
            drawn = "".join(f", {name} = {value}" for name, value in values.items())
            raise SimulationError(
                f"No episode can start with seed {seed}{drawn}: {error}"
            ) from error
        self.observations[at] = machine.memory.values[self._slots[at]]
        self.states[at] = layout.RUNNING
        return values

    def step(self) -> None:
        """Hold `actions` for a period in each copy that is running. The others cost nothing."""
        running = np.flatnonzero(self.states == layout.RUNNING) if self._function else ()
        first = _FIRST
        while True:
            try:
                status = self._step(self._address, first)
            except (Exception, SystemExit) as error:
                self.states[:] = layout.TRUNCATED
                raise explain_exception(self.machines[self._batch["current"]], error) from error
            if not status:
                break
            failed = int(self._batch["current"])
            self._fail(failed, status)
            first = argument(failed + 1)
        for at in running:
            if self._function and self.states[at] != layout.FAILED:
                cost = self.costs[at] = self._signals[at].cost(self._function)
                self._batch["worst"] = max(self._batch["worst"], abs(cost))

    def _fail(self, at: int, status: int) -> None:
        if status == layout.ACTION_NOT_FINITE:
            raise InputError(f"An action must be finite, not {self.actions.squeeze()}.")
        try:
            self.causes[at] = self._cause(self.machines[at], status)
        except BaseException:
            self.states[:] = layout.TRUNCATED  # the later copies have not taken this step
            raise
        bound = _FAILURE_MARGIN * self.length * max(self._batch["worst"], 1.0)
        self.costs[at] = bound if self.task.failure_cost is None else self.task.failure_cost
        self.states[at] = layout.FAILED
        self.failures += 1

    def _cause(self, machine: Machine, status: int) -> str:
        """Say why an episode failed, or raise if that is no fault of the agent's."""
        memory, frame, when = machine.memory, machine.frame, f"at t = {machine.time:.12g}"
        if status == layout.FAIL_CONDITION:
            return f"{self.task.fail} became true {when}."
        if status == layout.OUT_OF_RANGE:
            return f"{memory.port_at(frame['detail'])} diverged to {frame['culprit']:g} {when}."
        node = memory.port_at(frame["detail"]).node if status == layout.NOT_FINITE else None
        for key, judge in self._judges.items():
            if node is judge:
                read = {p.name: memory.values[memory.slot(p)] for p in judge.input_ports.values()}
                for name, value in read.items():
                    if not abs(value) <= layout.LARGEST_OBSERVATION:
                        return f"{name} diverged to {value:g} {when}."
                with blaming(self._place(self._system.scenario)):
                    raise judging.not_finite(key, frame["culprit"], machine.time, read)
        error = explain(machine, status)
        if status == layout.PYTHON_FAILED:
            raise error
        return str(error)

    def _place(self, scenario: Scenario) -> str:
        return f"{scenario.title}: Component {self._name!r}"

    def _looped(
        self, scenario: Scenario, watch: Sequence[str], controller: Component | None
    ) -> Scenario:
        """Put the agent and its judges in, and leave out what only a run's result needs."""
        name, task = self._name, self.task
        judges = {f"{name}.{key}": block for key, block in judging.formulas(task).items()}
        components = {**scenario.components, name: controller or task, **judges}
        return scenario.replace(
            components=components,
            connect={
                target: connection
                for target, connection in scenario.connect.items()
                if not controller or split_owner(target, components)[0] != name
            },
            record=(*watch, *["*"] * bool(self._function)),
            record_interval=None,
            metrics={},
            folder=scenario.folder,
        )

    def _newest(self, port: Port) -> Port:
        """A model's input still holds the last period's value in the pause. Its source does not."""
        link = self._system.links.get(port)
        return link.source if link else port

    def _shape(self, name: str) -> tuple[int, ...]:
        with blaming("'vary'"):
            node, rest = self._system.owner(name)
            if isinstance(node, BlockNode) and rest not in node.names:
                return tuple(np.shape(self.machines[0].changes.read(name)))
            return () if isinstance(node, PythonNode) else node.names.shape(rest)

    def _draw(self, seed: int) -> dict[str, Any]:
        if not self.task.vary:
            return {}
        rng = np.random.default_rng(seed)
        return {
            name: how(rng) if callable(how) else rng.uniform(*how, self._shapes[name] or None)
            for name, how in self.task.vary.items()
        }

    def _lay_out(self, period: int) -> None:
        machines, memory = self.machines, self.machines[0].memory
        count, size = len(machines), len(self._agent.outputs) if self.ports else 0
        self.actions = np.zeros((count, size))
        self.observations = np.zeros((count, len(self._sources)))
        self.costs = np.zeros(count)
        self.states = np.full(count, layout.TRUNCATED, np.int64)
        self._signals = [judging.Signals(machine) for machine in machines]
        self._slots = [np.array([*map(m.memory.slot, self._sources)], np.int64) for m in machines]
        judges = list(self._judges.values())
        self._pauses = [
            plan_pause(m.parts, m.programs, self._agent, judges, answers=not self.ports)
            for m in machines
        ]
        records = list(map(self._record, machines, self._pauses, self._slots, strict=True))
        batch = memory.record(
            layout.BATCH,
            count=count,
            episodes=memory.keep(np.concatenate(records)),
            period=period,
            advance=routine("loop.advance"),
            size=size,
            lows=memory.floats(self.ports.low if self.ports else ()),
            highs=memory.floats(self.ports.high if self.ports else ()),
            width=len(self._sources),
            **{
                name: memory.keep(getattr(self, name))
                for name in ("actions", "observations", "costs", "states")
            },
        )
        self._batch, self._address = batch[0], argument(batch.ctypes.data)
        in_python = len(machines[0].parts.controllers) > bool(self.ports)
        self._step = caller("episodes.step", calls_python=in_python)

    def _record(self, machine: Machine, pause: Pause, slots: Any) -> Any:
        memory = machine.memory
        verdicts = dict.fromkeys(("cost", "terminate", "fail"), layout.NOWHERE)
        for key, judge in self._judges.items():
            verdicts[key] = memory.slot(judge.output_ports["output"])
        return memory.record(
            layout.EPISODE,
            frame=machine.board.frames.ctypes.data,
            resume=pause.resume,
            pause=pause.pause,
            look=pause.look,
            action=memory.slots(self._agent.output_ports.values())[0] if self.ports else 0,
            sources=memory.keep(slots),
            **verdicts,
        )
