"""The slots, records and programs of one plan."""

import ctypes
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from plantloop.kernel import layout
from plantloop.kernel.library import SIGNATURE, routine
from plantloop.system.nodes import Link, ModelNode, Node, Port

Record = NDArray[np.void]  # of one element
_Hook = ctypes.CFUNCTYPE(*SIGNATURE)


class Op(NamedTuple):
    routine: int
    record: int


class Site(NamedTuple):
    """Something that can fail, as messages name it."""

    component: str
    call: str


class Memory:
    """Hands out slots, and keeps alive all that the kernel holds the address of."""

    values: NDArray[np.float64]  # there once the plan is sealed

    def __init__(self) -> None:
        self.sites: list[Site] = []
        self.texts: list[str] = []
        self.new_text: Callable[[str], object] = lambda _: None
        self.owned: dict[Node, list[int]] = defaultdict(list)  # what a rollback restores
        self.when_sealed: list[Callable[[], None]] = []
        self.raised: BaseException | None = None  # by a hook
        self._initial: list[float] = []
        self._ports: dict[Port, int] = {}
        self._outside: dict[Port, int] = {}
        self._text_numbers: dict[str, int] = {}
        self._kept: list[object] = []

    def allocate(self, owner: Node | None, initial: Iterable[float]) -> int:
        """Return the first of some new slots in a row."""
        first = len(self._initial)
        self._initial.extend(initial)
        if isinstance(owner, ModelNode):
            self.owned[owner] += range(first, len(self._initial))
        return first

    def slot(self, port: Port) -> int:
        if port not in self._ports:
            self._ports[port] = self.allocate(port.node, self._start(port))
        return self._ports[port]

    def slots(self, ports: Iterable[Port]) -> list[int]:
        """Return the slots of ports, with both of each wide one."""
        return [self.slot(port) + half for port in ports for half in range(1 + port.signal.wide)]

    def block(self, ports: Iterable[Port]) -> int:
        """Give ports that have no slots yet one each, in a row, and return the first."""
        first = len(self._initial)
        for port in ports:
            assert self.slot(port) >= first
        return first

    def outside(self, port: Port) -> int:
        """Return where a value given to an unconnected input waits for that input's instant."""
        if isinstance(port.node, ModelNode) and port.node.every == 1:
            return self.slot(port)
        if port not in self._outside:
            self._outside[port] = self.allocate(port.node, self._start(port))
        return self._outside[port]

    def known_slot(self, port: Port) -> int | None:
        return self._ports.get(port)

    def port_at(self, slot: int) -> Port:
        return next(port for port, own in self._ports.items() if own == slot)

    def encode(self, port: Port, value: Any) -> list[float]:
        """Turn a value into the floats in which it travels."""
        if port.signal.kind == "text":
            return [self.text_number(value.hex() if isinstance(value, bytes) else value)]
        return (
            [float(value), int(value) - int(float(value))] if port.signal.wide else [float(value)]
        )

    def decode(self, port: Port, slot: int) -> Any:
        value, kind = self.values.item(slot), port.signal.kind
        if kind == "text":
            return self.texts[int(value)]
        if port.signal.wide:
            return int(value) + int(self.values[slot + 1])
        return {"real": float, "integer": int, "boolean": bool}[kind](value)

    def text_number(self, text: str) -> int:
        if text not in self._text_numbers:
            self._text_numbers[text] = len(self.texts)
            self.texts.append(text)
            self.new_text(text)
        return self._text_numbers[text]

    def site(self, component: str, call: str) -> int:
        self.sites.append(Site(component, call))
        return len(self.sites) - 1

    def keep(self, array: NDArray[Any]) -> int:
        """Return the address of an array, which now lives as long as the plan."""
        self._kept.append(array)
        return array.ctypes.data

    def integers(self, values: ArrayLike, dtype: DTypeLike = np.int64) -> int:
        return self.keep(np.array(values, dtype=dtype))

    def floats(self, values: ArrayLike) -> int:
        return self.keep(np.array(values, dtype=np.float64))

    def scratch(self, words: int) -> int:
        return self.keep(np.zeros(max(words, 1)))

    def record(self, kind: np.dtype[np.void], **fields: float) -> Record:
        record = np.zeros(1, kind)
        for name, value in fields.items():
            record[name] = value
        self.keep(record)
        return record

    def op(self, name: str, kind: np.dtype[np.void], **fields: float) -> Op:
        return Op(routine(name), self.record(kind, **fields).ctypes.data)

    def program(self, ops: Sequence[Op]) -> int:
        return self.integers([len(ops), *(word for op in ops for word in op)])

    def hook(self, component: str, call: str, action: Callable[[], int | None]) -> Op:
        """Call Python from a program, for what is rare. `action` may return a status."""
        site = self.site(component, call)

        def guarded(frame: int, _: int) -> int:
            ctypes.c_int64.from_address(frame + layout.FRAME.fields["site"][1]).value = site  # type: ignore[index]
            try:
                return action() or layout.OK
            except BaseException as error:  # ctypes would print it and go on
                self.raised = error
                return layout.PYTHON_FAILED

        callback = _Hook(guarded)
        self._kept.append(callback)
        return Op(ctypes.cast(callback, ctypes.c_void_p).value or 0, 0)

    def every(self, ticks: int, ops: Sequence[Op]) -> list[Op]:
        """Run some operations only at the instants of a period."""
        if ticks == 1 or not ops:
            return list(ops)
        return [self.op("loop.every", layout.EVERY, ticks=ticks, program=self.program(ops))]

    def moves(self, links: Iterable[Link], instead: dict[Port, int] | None = None) -> list[Move]:
        """Turn links into moves between slots; `instead` has other slots for some sources."""
        moves = []
        for source, target, factor, offset in links:
            slot = instead[source] if instead and source in instead else self._source(source)
            moves.append(Move(slot, self.slot(target), factor, offset))
            if source.signal.wide and target.signal.wide and (factor, offset) == (1, 0):
                moves.append(Move(slot + 1, self.slot(target) + 1))
        return moves

    def links(self, moves: Sequence[Move]) -> int:
        sources, targets, factors, offsets = zip(*moves, strict=True)
        return self.record(
            layout.LINKS,
            count=len(moves),
            sources=self.integers(sources),
            targets=self.integers(targets),
            factors=self.floats(factors),
            offsets=self.floats(offsets),
        ).ctypes.data

    def gather(self, moves: Sequence[Move]) -> list[Op]:
        return [Op(routine("loop.gather"), self.links(moves))] if moves else []

    def seal(self) -> None:
        self.values = np.array(self._initial or [0.0], dtype=np.float64)
        for finish in self.when_sealed:
            finish()

    def _source(self, port: Port) -> int:
        return self.outside(port) if port.is_input else self.slot(port)

    def _start(self, port: Port) -> list[float]:
        if isinstance(port.node, ModelNode):
            variable, index = port.node.model.description.elements[port.name]
            if port.is_input or port.signal.kind == "text":
                return self.encode(port, port.node.model.start_of(variable)[index])
        return [port.signal.start or 0.0] + [0.0] * port.signal.wide


class Move(NamedTuple):
    source: int
    target: int
    factor: float = 1.0
    offset: float = 0.0
