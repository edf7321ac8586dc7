"""FMUs that handle events together: coupled Model Exchange FMUs, or one FMU in Event Mode."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.cvode import Cvode
from plantloop.fmu.description import Variable
from plantloop.fmu.errors import listing
from plantloop.kernel import layout
from plantloop.kernel.library import routine
from plantloop.plan.clocks import Clocks
from plantloop.plan.driver import Driver
from plantloop.plan.exchange import Exchange
from plantloop.plan.memory import Op
from plantloop.plan.parts import Parts
from plantloop.system.nodes import Link, ModelNode, Port, TableNode, is_continuous

DEFAULT_TOLERANCE = 1e-6
# CVODE's longest step, in periods: it must not leap over what happens to a model at rest.
_PERIODS_AHEAD = 10


class EventGroup:
    def __init__(self, parts: Parts, drivers: Sequence[Driver]) -> None:
        self._parts, self.drivers = parts, drivers
        self._nodes = {driver.node for driver in drivers}
        self._integrates = drivers[0].instance.interface == "me"
        self.solver: Cvode | None = None
        memory, first = parts.memory, drivers[0]
        # One clock for all, so that a member's own slots tell its time too.
        for driver in drivers:
            driver.clock = first.clock
        next_event, next_tick = (memory.allocate(first.node, [math.inf]) for _ in range(2))
        self._clocks = [
            Clocks(driver, next_tick)
            for driver in drivers
            if any(variable.clock for variable in driver.description.variables.values())
        ]
        links = [link for driver in drivers for link in parts.system.links_into(driver.node)]
        self.live = [link for link in links if self._is_live(link)]
        self.site = memory.site(listing(driver.node.name for driver in drivers), "its solver")
        self.record = memory.record(
            layout.GROUP,
            site=self.site,
            count=len(drivers),
            members=self._members(),
            coupled=any(link.source.node in self._nodes for link in self.live),
            clock=first.clock,
            next_event=next_event,
            next_tick=next_tick,
            after_event=memory.program([clocks.after_event() for clocks in self._clocks]),
            period=parts.system.grid.span(first.node.every),
        )
        self._plan_inputs()
        if self._integrates:
            self._plan_solver()
        else:
            self.record["step"] = first.stepper()
        self.forget()

    def settle(self) -> Op:
        return Op(routine("events.settle"), self.record.ctypes.data)

    def advance(self) -> list[Op]:
        name = "model_exchange.integrate" if self._integrates else "events.step_with_events"
        clearing = [op for clocks in self._clocks for op in clocks.before_step()]
        return [*clearing, Op(routine(name), self.record.ctypes.data)]

    def forget(self) -> None:
        """Make the solver start afresh from the FMUs' states."""
        self.record["reached"] = self.record["last_event"] = math.nan

    def _is_live(self, link: Link) -> bool:
        """Members and tables are read at the solver's own times; all else holds for the period."""
        node = link.source.node
        assert isinstance(link.target.node, ModelNode)
        ends = [link.target.node.variable(link.target)]
        if isinstance(node, ModelNode) and node in self._nodes and not link.source.is_input:
            ends.append(node.variable(link.source))
        elif not (isinstance(node, TableNode) and node.every == 1):
            return False
        return self._integrates and not any(end.clock or end.clocks for end in ends)

    def _plan_inputs(self) -> None:
        parts, memory, owner = self._parts, self._parts.memory, self.drivers[0].node
        columns = dict.fromkeys(k.source for k in self.live if isinstance(k.source.node, TableNode))
        instead = {port: memory.allocate(owner, [0.0, 0.0]) for port in columns}
        tables = [
            reader.op(slots)
            for node, reader in parts.tables.items()
            if (slots := {port: slot for port, slot in instead.items() if port.node is node})
        ]
        live = {link.target for link in self.live}

        def flows(driver: Driver, variable: Variable) -> bool:
            linked = not self._integrates or not live.isdisjoint(driver.ports(variable))
            return is_continuous(variable) and linked

        flowing = {d.node: [v for v in d.inputs if flows(d, v)] for d in self.drivers}
        everything = {d.node: parts.stepped_inputs(d) for d in self.drivers}
        between, at_events = (
            [*tables, *Exchange(parts, self._is_live, instead=instead).ops(inputs)]
            for inputs in (flowing, everything)
        )
        watched = memory.slots(
            port
            for driver in self.drivers
            for variable in driver.inputs
            for port in driver.ports(variable)
            if not is_continuous(variable) or (self._integrates and port not in live)
        ) + [slot for clocks in self._clocks for slot in clocks.triggers]
        self._set(
            exchange=memory.program(between),
            event_exchange=memory.program([*at_events, *(c.in_event() for c in self._clocks)]),
            watched_count=len(watched),
            watched=memory.integers(watched),
            applied=memory.allocate(owner, [math.nan] * len(watched)),
        )
        knots, jumps = self._knots(list(columns))
        self._set(knots=memory.floats(knots), jumps=memory.integers(jumps), knot_count=len(knots))

    def _knots(self, columns: list[Port]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The times at which the tables' columns bend or jump, and which of them are jumps."""
        bends, jumps = [np.empty(0)], [np.empty(0)]
        for port in columns:
            assert isinstance(port.node, TableNode)
            time = port.node.table.time
            values = port.node.table.values[:, self._parts.tables[port.node].columns[port]]
            changes = np.diff(values) != 0
            jumps.append(time[1:][changes & (port.signal.held | (np.diff(time) == 0))])
            if not port.signal.held:
                bends.append(time)
        knots = np.unique(np.concatenate(bends + jumps))
        return knots, np.isin(knots, np.concatenate(jumps))

    def _members(self) -> int:
        memory = self._parts.memory
        members = np.zeros(len(self.drivers), layout.MEMBER)
        for member, driver in zip(members, self.drivers, strict=True):
            for field, value in self._member(driver).items():
                member[field] = value
        for count, first in (("states", "first_state"), ("indicators", "first_indicator")):
            members[first] = np.cumsum(members[count]) - members[count]
        self._states, self._indicators = (int(members[n].sum()) for n in ("states", "indicators"))
        return memory.keep(members)

    def _member(self, driver: Driver) -> dict[str, int]:
        description, function = driver.description, driver.function
        fields = {
            "final": not driver.may_go_back,
            "in_event_mode": driver.in_event_mode,
            "scratch": driver.memory.scratch(6),
            "enter_event_mode": function("EnterEventMode"),
            "update": function("NewDiscreteStates"),
        }
        if not self._integrates:
            return {**fields, "leave_event_mode": function("EnterStepMode")}
        states = description.state_count
        completes = driver.abilities.needs_completed_step
        return {
            **fields,
            "states": states,
            "indicators": description.event_indicators,
            "leave_event_mode": function("EnterContinuousTimeMode"),
            "set_time": function("SetTime"),
            "set_states": function("SetContinuousStates", optional=not states),
            "get_states": function("GetContinuousStates", optional=not states),
            "get_rates": function("GetDerivatives", optional=not states),
            "get_nominals": function("GetNominalsOfContinuousStates", optional=True),
            "get_indicators": function("GetEventIndicators", not description.event_indicators),
            "complete_step": completes and function("CompletedIntegratorStep", optional=True),
        }

    def _plan_solver(self) -> None:
        memory, given = self._parts.memory, self.drivers[0].node.given
        period, states = float(self.record["period"][0]), self._states
        adaptive = given.solver != "rk4" and states > 0
        start = self._parts.system.grid.start
        self._set(
            crossings=memory.allocate(self.drivers[0].node, [start, -math.inf, 0.0, math.inf, 0.0]),
            states=states,
            indicators=self._indicators,
            longest=given.solver_step or period * (_PERIODS_AHEAD if adaptive else 1),
            x=memory.scratch(states),
            rates=memory.scratch(states),
            work=memory.scratch(2 * states),
            **{name: memory.scratch(self._indicators) for name in ("before", "after", "crossing")},
        )
        if not adaptive:
            return
        callback = routine("model_exchange.right_hand_side")
        cvode = self.solver = Cvode(states, callback, self.record.ctypes.data)
        self._parts.resources.enter_context(cvode)
        record = memory.record(
            layout.CVODE,
            memory=cvode.memory,
            vector=cvode.vector,
            tolerances_vector=cvode.tolerances_vector,
            tolerances=cvode.absolute_tolerances.ctypes.data,
            relative=min(tolerance_of(driver.node) for driver in self.drivers),
            scratch=memory.scratch(1),
            advance=cvode.address("CVode"),
            restart=cvode.address("CVodeReInit"),
            interpolate=cvode.address("CVodeGetDky"),
            set_stop=cvode.address("CVodeSetStopTime"),
            set_tolerances=cvode.address("CVodeSVtolerances"),
            data_of=cvode.address("N_VGetArrayPointer"),
        )
        self._set(solver=record.ctypes.data, x=cvode.states.ctypes.data)

    def _set(self, **fields: float) -> None:
        for name, value in fields.items():
            self.record[name] = value


def tolerance_of(node: ModelNode) -> float:
    """The scenario's tolerance, or else ours unless the model asks for a tighter one."""
    own = node.model.description.experiment.tolerance or DEFAULT_TOLERANCE
    return node.given.tolerance or min(own, DEFAULT_TOLERANCE)
