"""Passing values between FMUs that allow sets and gets in turn, until all of them agree.

That is so in Initialization Mode, Event Mode and Continuous-Time Mode.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from plantloop.fmu.description import Variable
from plantloop.fmu.errors import listing
from plantloop.graphs import is_cycle, strong_components
from plantloop.kernel import layout
from plantloop.plan.memory import Op
from plantloop.plan.parts import Parts
from plantloop.system.nodes import Link, ModelNode, Node, Port

_MOST_DISCRETE_PASSES = 8


class _Task(NamedTuple):
    # "all" stands for all inputs of a node; "run" evaluates a sampled node.
    verb: Literal["set", "all", "get", "run"]
    node: Node
    variable: Variable | None = None


def is_real(link: Link) -> bool:
    return link.source.signal.kind == link.target.signal.kind == "real"


def solve_op(parts: Parts, links: Sequence[Link], body: Sequence[Op]) -> Op:
    """Iterate on the targets of `links` until, after `body`, their sources agree with them."""
    memory, count = parts.memory, len(links)
    names = listing(dict.fromkeys(link.target.node.name for link in links))
    signals = listing(f"{link.source} → {link.target}" for link in links)
    return memory.op(
        "algebraic.solve",
        layout.SOLVE,
        site=memory.site(names, f"the algebraic loop {signals}"),
        links=memory.links(memory.moves(links)),
        body=memory.program(body),
        scales=memory.floats([parts.nominal(link.target) for link in links]),
        jacobian=memory.allocate(None, [0.0] * count**2),
        pivots=memory.allocate(None, [0.0] * count),
        known=memory.allocate(None, [0.0]),
        work=memory.scratch(5 * count),
    )


@dataclass
class Exchange:
    """Plans the sets of some inputs, and the gets and evaluations that they need first."""

    parts: Parts
    is_live: Callable[[Link], bool]  # whether a link is followed; if not, its target holds
    initially: bool = False
    instead: dict[Port, int] = field(default_factory=dict)  # sources that are already at hand
    _needs: dict[_Task, list[_Task]] = field(default_factory=dict)

    def ops(self, inputs: Mapping[ModelNode, Iterable[Variable]]) -> list[Op]:
        self._sets = {
            node: {variable.name: _Task("set", node, variable) for variable in variables}
            for node, variables in inputs.items()
        }
        pending = [task for tasks in self._sets.values() for task in tasks.values()]
        for task in pending:
            if task not in self._needs:
                self._needs[task] = self._needs_of(task)
                pending += self._needs[task]
        return self._in_order(self._needs, self._tangle)

    def _needs_of(self, task: _Task) -> list[_Task]:
        if task.verb in ("set", "run"):
            return [self._source(link) for link in self._links(task) if self._is_computed(link)]
        assert isinstance(task.node, ModelNode)
        sets = self._sets.get(task.node, {})
        if task.variable is None:
            return list(sets.values())
        names = task.node.needs(task.variable, self.initially)
        return (
            [_Task("all", task.node)]
            if names is None
            else [sets[n] for n in sorted(names) if n in sets]
        )

    def _links(self, task: _Task) -> list[Link]:
        if task.verb not in ("set", "run"):
            return []
        names = task.variable.elements if task.variable else task.node.input_ports
        links = (self.parts.system.links.get(Port(task.node, name, True)) for name in names)
        return [link for link in links if link is not None and self.is_live(link)]

    def _is_computed(self, link: Link) -> bool:
        return not link.source.is_input and link.source not in self.instead

    def _source(self, link: Link) -> _Task:
        node = link.source.node
        if isinstance(node, ModelNode):
            return _Task("get", node, node.variable(link.source))
        return _Task("run", node)

    def _in_order(
        self, needs: Mapping[_Task, list[_Task]], cycle: Callable[[list[_Task]], list[Op]]
    ) -> list[Op]:
        """Order tasks in rounds, so that those of one FMU and round share a call."""
        rounds: dict[_Task, int] = {}
        plain: dict[int, list[_Task]] = defaultdict(list)
        cycles = defaultdict(list)
        for group in strong_components(needs):
            turn = 1 + max((rounds.get(need, -1) for t in group for need in needs[t]), default=-1)
            rounds.update(dict.fromkeys(group, turn))
            if is_cycle(group, needs):
                cycles[turn].append(group)
            else:
                plain[turn] += group
        ops = []
        for turn in sorted({*plain, *cycles}):
            ops += self._calls(plain[turn])
            ops += [op for group in cycles[turn] for op in cycle(group)]
        return ops

    def _tangle(self, group: list[_Task]) -> list[Op]:
        """Real links in a cycle are solved for; discrete ones are passed round a few times."""
        members = set(group)
        needs, discrete = {}, 0
        for task in group:
            needs[task] = self._needs[task]
            if task.verb == "set":
                inner = self._inner_links(task, members)
                needs[task] = [self._source(link) for link in inner if is_real(link)]
                discrete += sum(not is_real(link) for link in inner)
        return self._in_order(needs, self._loop) * (1 + min(discrete, _MOST_DISCRETE_PASSES))

    def _inner_links(self, task: _Task, members: set[_Task]) -> list[Link]:
        links = filter(self._is_computed, self._links(task))
        return [link for link in links if self._source(link) in members]

    def _loop(self, group: list[_Task]) -> list[Op]:
        members = set(group)
        unknown = [
            link for task in group for link in self._inner_links(task, members) if is_real(link)
        ]
        sets = [task for task in group if task.verb == "set"]
        gets = self._calls([task for task in group if task.verb == "get"])
        solved = set(unknown)
        known = [link for task in sets for link in self._links(task) if link not in solved]
        before = self.parts.memory.gather(self.parts.memory.moves(known, self.instead))
        body = [*self._calls(sets, gather=False), *gets]
        if self.initially and self.parts.system.scenario.coupling.algebraic_loops == "delay":
            return [*before, *body, *self._calls(sets)]
        return [*before, solve_op(self.parts, unknown, body)]

    def _calls(self, tasks: list[_Task], gather: bool = True) -> list[Op]:
        parts, memory = self.parts, self.parts.memory
        links = [link for task in tasks for link in self._links(task)] if gather else []
        ops = memory.gather(memory.moves(links, self.instead))
        batches = defaultdict(list)
        for verb, node, variable in tasks:
            if verb == "run":
                ops += parts.evaluate(node, commit=False)
            elif variable is not None and isinstance(node, ModelNode):
                batches[verb, node].append(variable)
        for (verb, model), variables in batches.items():
            driver = parts.drivers[model]
            ops += driver.set(variables) if verb == "set" else driver.get(variables)
        return ops
