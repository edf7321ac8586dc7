"""Inputs that follow the line through their source's last two values, instead of holding."""

import ctypes
from collections import defaultdict
from collections.abc import Iterable, Sequence

from plantloop.kernel import layout
from plantloop.kernel.library import routine
from plantloop.plan.driver import Driver
from plantloop.plan.memory import Op
from plantloop.plan.methods import has_feedthrough
from plantloop.plan.parts import Parts
from plantloop.system.nodes import Link, Node, Port


class Extrapolation:
    """An FMU that takes slopes gets them. Any other gets the line's mean over the step.

    Either way the coupling error falls with the square of the step.
    """

    def __init__(self, parts: Parts, links: Iterable[Link]) -> None:
        self._memory = parts.memory
        self._into: dict[Node, list[Link]] = defaultdict(list)
        self._histories: dict[Node, dict[Port, int]] = defaultdict(dict)
        self._slopes: dict[Node, list[Op]] = {}
        self.links: set[Link] = set()
        for link in links:
            source, target = link.source, link.target
            smooth = not (source.signal.held or target.signal.held)
            if smooth and source.node.every >= target.node.every:
                self.links.add(link)
                self._into[target.node].append(link)
                if source not in self._histories[source.node]:
                    self._histories[source.node][source] = self._memory.allocate(
                        source.node, [0] * 3
                    )

    def remember(self, drivers: Sequence[Driver]) -> list[Op]:
        memory = self._memory
        histories = {p: at for driver in drivers for p, at in self._histories[driver.node].items()}
        if not histories:
            return []
        record = {
            "count": len(histories),
            "sources": memory.integers(memory.slots(histories)),
            "histories": memory.integers(list(histories.values())),
        }
        return [memory.op("coupling.remember", layout.HISTORY, **record)]

    def predict(self, drivers: Sequence[Driver]) -> list[Op]:
        return [self._predict(driver) for driver in drivers if self._into[driver.node]]

    def set_slopes(self, driver: Driver) -> list[Op]:
        return self._slopes.get(driver.node, [])

    def _predict(self, driver: Driver) -> Op:
        memory, node, links = self._memory, driver.node, self._into[driver.node]
        slopes = driver.abilities.interpolates_inputs and driver.description.fmi == 2
        # An output that depends on the input at once must see its value at the end of the step.
        reaches = [
            0.0 if slopes else 1.0 if has_feedthrough(node, k.target) else 0.5 for k in links
        ]
        references = [node.variable(link.target).reference for link in links]
        op = memory.op(
            "coupling.predict",
            layout.PREDICT,
            count=len(links),
            histories=memory.integers([self._histories[k.source.node][k.source] for k in links]),
            targets=memory.integers(memory.slots(link.target for link in links)),
            factors=memory.floats([link.factor for link in links]),
            offsets=memory.floats([link.offset for link in links]),
            reaches=memory.floats(reaches),
            clock=driver.clock,
            function=slopes and driver.function("SetRealInputDerivatives"),
            references=memory.integers(references, ctypes.c_uint),
            orders=memory.integers([1] * len(links), ctypes.c_int),
            slopes=memory.scratch(len(links)),
        )
        if slopes:
            self._slopes[node] = [Op(routine("coupling.set_slopes"), op.record)]
        return op
