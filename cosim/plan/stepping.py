"""What happens between two instants: every FMU is stepped or integrated, in the right order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from plantloop.fmu.errors import InputError, listing
from plantloop.graphs import connected, strong_components
from plantloop.kernel import layout
from plantloop.kernel.board import Board
from plantloop.kernel.library import routine
from plantloop.plan.driver import Driver, checkpoint
from plantloop.plan.exchange import is_real, solve_op
from plantloop.plan.extrapolation import Extrapolation
from plantloop.plan.groups import EventGroup
from plantloop.plan.memory import Op
from plantloop.plan.methods import Methods, has_feedthrough, model_links
from plantloop.plan.parts import Parts
from plantloop.system.nodes import Link, ModelNode, Node


@dataclass(eq=False)
class _Unit:
    """One Co-Simulation FMU, or Model Exchange FMUs that are integrated together."""

    drivers: list[Driver]
    group: EventGroup | None


@dataclass(eq=False)
class _Cluster:
    """One unit, or several that repeat their step until their algebraic loops close."""

    units: list[_Unit]
    unknown: list[Link] = field(default_factory=list)
    incoming: list[Link] = field(default_factory=list)

    @property
    def drivers(self) -> list[Driver]:
        return [driver for unit in self.units for driver in unit.drivers]

    @property
    def every(self) -> int:
        return self.units[0].drivers[0].node.every


class Stepping:
    """An FMU takes its inputs at the start of its period, and steps when that has passed."""

    def __init__(self, parts: Parts, methods: Methods, board: Board) -> None:
        self._parts, self._memory, self._board = parts, parts.memory, board
        self._coupling = parts.system.scenario.coupling
        unit_number = {node: i for i, nodes in enumerate(methods.units) for node in nodes}
        links = model_links(parts.system)
        # Within one Model Exchange group, the solver passes the values.
        self._links = [
            link
            for link in links
            if unit_number[link.source.node] != unit_number[link.target.node]  # type: ignore[index]
            or methods.interfaces[link.source.node] == "cs"  # type: ignore[index]
        ]
        self._looped = {link for loop in methods.rollback_loops for link in loop} & set(self._links)
        repeated = self._links if self._coupling.tolerance else self._looped
        going_back = {unit_number[p.node] for k in repeated for p in (k.source, k.target)}  # type: ignore[index]
        for node, driver in parts.drivers.items():
            driver.may_go_back |= unit_number[node] in going_back
        self._units = [self._unit(nodes) for nodes in methods.units]
        self._clusters = self._cluster()
        linear = self._coupling.extrapolation == "linear"
        incoming = (link for cluster in self._clusters for link in cluster.incoming)
        self._extrapolation = Extrapolation(parts, incoming if linear else ())

    @property
    def groups(self) -> list[EventGroup]:
        return [unit.group for unit in self._units if unit.group]

    def first_read(self) -> list[Op]:
        """After initialisation: handle the first event, and read the outputs."""
        drivers = [d for d in self._parts.drivers.values() if not d.node.is_controller]
        reads = [op for driver in drivers for op in driver.get(driver.outputs)]
        settling = [group.settle() for group in self.groups]
        return [*settling, *reads, *self._extrapolation.remember(drivers)]

    def ops(self) -> list[Op]:
        if not self._coupling.tolerance:
            return self._sweep(self._clusters)
        ends = {port.node for link in self._links for port in (link.source, link.target)}
        coupled = [c for c in self._clusters if any(d.node in ends for d in c.drivers)]
        rest = [c for c in self._clusters if not any(d.node in ends for d in c.drivers)]
        if not coupled:
            return self._sweep(self._clusters)
        return [*self._sweep(rest), *self._error_controlled(coupled)]

    def _unit(self, nodes: list[ModelNode]) -> _Unit:
        drivers = [self._parts.drivers[node] for node in nodes]
        return _Unit(drivers, EventGroup(self._parts, drivers) if drivers[0].has_events else None)

    def _cluster(self) -> list[_Cluster]:
        """Join the units of each loop, and order them: sources first, and those of feedthrough
        before all others where that is not possible."""
        unit_of: dict[Node, _Unit] = {d.node: unit for unit in self._units for d in unit.drivers}
        pairs = [(unit_of[link.source.node], unit_of[link.target.node]) for link in self._looped]
        clusters = [_Cluster(units) for units in connected(self._units, pairs)]
        self._cluster_of: dict[Node, _Cluster] = {d.node: c for c in clusters for d in c.drivers}
        for link in self._links:
            cluster = self._cluster_of[link.target.node]
            inside = self._cluster_of[link.source.node] is cluster
            joins = inside and len(cluster.units) > 1 and is_real(link) and _is_direct(link)
            (cluster.unknown if link in self._looped or joins else cluster.incoming).append(link)

        def sources(links: Sequence[Link]) -> list[_Cluster]:
            return [self._cluster_of[link.source.node] for link in links]

        order = []
        for cycle in strong_components({c: sources(c.incoming) for c in clusters}):
            direct = {c: sources([k for k in c.incoming if _is_direct(k)]) for c in cycle}
            order += [cluster for group in strong_components(direct) for cluster in group]
        return order

    def _sweep(self, clusters: Sequence[_Cluster]) -> list[Op]:
        """Step each cluster once. With Gauss-Seidel it first takes its sources' new values."""
        memory, extrapolation = self._memory, self._extrapolation
        jacobi = self._coupling.method == "jacobi"
        ahead: list[Op] = []
        rounds: dict[_Cluster, int] = {}
        earliest: dict[_Cluster, int] = defaultdict(int)
        jobs: dict[int, list[list[Op]]] = defaultdict(list)
        for cluster in clusters:
            taking = extrapolation.predict(cluster.drivers)
            turn = earliest[cluster]
            if jacobi:
                ahead += memory.every(cluster.every, taking)
                taking = []
            else:
                sources = {link: self._cluster_of[link.source.node] for link in cluster.incoming}
                turn = max([turn, *(rounds[c] + 1 for c in sources.values() if c in rounds)])
                earliest.update({c: max(earliest[c], turn + 1) for c in sources.values()})
                fresh = [
                    link
                    for link, source in sources.items()
                    if source in rounds
                    and source.every == cluster.every
                    and link not in extrapolation.links
                ]
                taking += memory.gather(memory.moves(fresh))
            rounds[cluster] = turn
            jobs[turn].append(memory.every(cluster.every, [*taking, *self._advance(cluster)]))
        return [*ahead, *self._scheduled([jobs[turn] for turn in sorted(jobs)])]

    def _scheduled(self, rounds: list[list[list[Op]]]) -> list[Op]:
        count = self._coupling.threads
        if count > 1 and any(len(jobs) > 1 for jobs in rounds):
            from plantloop.plan.threads import Threads

            threads = Threads(self._parts, self._board, count)
            return [op for j in rounds for op in ([threads.side_by_side(j)] if j[1:] else j[0])]
        if count > 1 and len(rounds) > 1:
            self._parts.system.notes.append(
                'Each FMU waits for another, so threads gain nothing. Try method = "jacobi".'
            )
        return [op for jobs in rounds for job in jobs for op in job]

    def _advance(self, cluster: _Cluster) -> list[Op]:
        ops = [op for unit in cluster.units for op in self._step(unit)]
        if cluster.unknown:
            point = checkpoint(cluster.drivers, apart=[link.target for link in cluster.unknown])
            body = [Op(routine("coupling.restore"), point), *ops]
            ops = [
                Op(routine("coupling.save"), point),
                solve_op(self._parts, cluster.unknown, body),
            ]
        return [*ops, *self._extrapolation.remember(cluster.drivers)]

    def _step(self, unit: _Unit) -> list[Op]:
        parts, driver = self._parts, unit.drivers[0]
        reads = [op for each in unit.drivers for op in each.get(each.outputs)]
        if unit.group:
            ops = [*unit.group.advance(), *reads]
        else:
            ops = [Op(routine("fmus.step"), driver.stepper())]
            if not driver.node.is_controller:  # that one is set and read at the instant
                slopes = self._extrapolation.set_slopes(driver)
                ops = [*driver.set(parts.stepped_inputs(driver)), *slopes, *ops, *reads]
        return parts.folders.in_own(self._memory, driver.node, ops)

    def _error_controlled(self, clusters: Sequence[_Cluster]) -> list[Op]:
        parts, memory = self._parts, self._memory
        drivers = [driver for cluster in clusters for driver in cluster.drivers]
        _check_repeatable(drivers)
        sources = list(dict.fromkeys(link.source for link in self._links if is_real(link)))
        period = parts.system.grid.span(clusters[0].every)
        adapt = memory.op(
            "coupling.adapt",
            layout.ADAPT,
            body=memory.program(
                [*self._sweep(clusters), *memory.gather(memory.moves(self._links))]
            ),
            checkpoint=checkpoint(drivers),
            count=len(sources),
            slots=memory.integers(memory.slots(sources)),
            scales=memory.floats([parts.nominal(port) for port in sources]),
            coarse=memory.scratch(len(sources)),
            clock=memory.allocate(None, [parts.system.grid.start]),
            step=memory.allocate(None, [period]),
            tolerance=self._coupling.tolerance or 0.0,
            period=period,
        )
        return memory.every(clusters[0].every, [adapt])


def _is_direct(link: Link) -> bool:
    assert isinstance(link.target.node, ModelNode)
    return has_feedthrough(link.target.node, link.target)


def _check_repeatable(drivers: Sequence[Driver]) -> None:
    lacks = {
        "cannot save state": [d for d in drivers if not d.abilities.saves_state],
        "cannot vary the step": [
            d for d in drivers if d.instance.interface == "cs" and not d.abilities.variable_step
        ],
        f"has another period than {drivers[0].node.name}": [
            d for d in drivers if d.node.every != drivers[0].node.every
        ],
    }
    if reasons := [f"{listing(d.node.name for d in ds)} {why}" for why, ds in lacks.items() if ds]:
        raise InputError(
            f"The coupling 'tolerance' needs FMUs that repeat steps together, but "
            f"{'; '.join(reasons)}. Leave it out, and choose the step by "
            "'plantloop check --coupling'."
        )
