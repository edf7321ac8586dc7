"""The operations of tables, blocks and sensors."""

import ctypes
import math
import time
from collections.abc import Mapping

import numpy as np

from plantloop.faults import blaming
from plantloop.kernel import layout
from plantloop.plan.memory import Memory, Op
from plantloop.system import System
from plantloop.system.nodes import BlockNode, Port, SensorNode, TableNode

_CLOCK = ctypes.CFUNCTYPE(ctypes.c_int64)(time.perf_counter_ns)


class TableReader:
    def __init__(self, node: TableNode, memory: Memory) -> None:
        self.node, self._memory = node, memory
        widths = [1 + signal.wide for signal in node.outputs]
        firsts = np.cumsum([0, *widths]).tolist()
        self.columns: dict[Port, int] = dict(zip(node.output_ports.values(), firsts, strict=False))
        self._data = node.table.values
        if node.table.texts:
            numbers = np.array([memory.text_number(text) for text in node.table.texts])
            texts = [column for port, column in self.columns.items() if port.signal.kind == "text"]
            self._data = self._data.copy()
            self._data[:, texts] = numbers[self._data[:, texts].astype(int)]

    def op(self, slots: Mapping[Port, int]) -> Op:
        """Evaluate some columns into the given slots."""
        memory, times = self._memory, self.node.table.time
        halves = [(port, half) for port in slots for half in range(1 + port.signal.wide)]
        return memory.op(
            "sampled.table",
            layout.TABLE,
            times=memory.keep(np.ascontiguousarray(times)),
            rows=len(times),
            data=memory.keep(np.ascontiguousarray(self._data)),
            width=self._data.shape[1],
            count=len(halves),
            columns=memory.integers([self.columns[port] + half for port, half in halves]),
            linear=memory.integers([not port.signal.held for port, _ in halves]),
            slots=memory.integers([slots[port] + half for port, half in halves]),
        )


class BlockCall:
    """A compiled block, with the slots of its state and of its weights."""

    def __init__(self, node: BlockNode, memory: Memory) -> None:
        from plantloop.blocks.compile import compile_block

        self.node, self._memory = node, memory
        with blaming(f"Component {node.name!r}"):
            self._native = compile_block(node.traced).native
        self._inputs = memory.block(node.input_ports.values())
        self._outputs = memory.block(node.output_ports.values())
        self.state = memory.allocate(node, node.traced.state.tolist())
        self._weights = memory.allocate(node, [])  # they follow the state
        self.weights = {
            name: memory.allocate(node, values.ravel().tolist())
            for name, values in node.traced.weights.items()
        }
        self._site = memory.site(node.name, "its compiled step")

    def op(self, commit: bool) -> Op:
        memory, native, traced = self._memory, self._native, self.node.traced
        timed = self.node.output_ports.get(self.node.stopwatch or "")
        return memory.op(
            "sampled.block",
            layout.BLOCK,
            address=native.address,
            site=self._site,
            memory=native.memory,
            arguments=memory.scratch(native.arguments),
            results=memory.scratch(native.results),
            integers=memory.scratch(native.integers),
            reals=memory.scratch(native.reals),
            inputs=self._inputs,
            outputs=self._outputs,
            count=len(traced.outputs),
            state=self.state,
            size=traced.state.size,
            weights=self._weights,
            scratch=memory.scratch(1 + 2 * traced.state.size),
            repeats=traced.most_repeats,
            commit=commit,
            clock=(ctypes.cast(_CLOCK, ctypes.c_void_p).value or 0) if timed else 0,
            seconds=memory.slot(timed) if timed else 0,
        )


def random_key(system: System, node: SensorNode) -> float:
    return float(system.rng(node.name).integers(2**53))


class SensorCall:
    def __init__(self, node: SensorNode, memory: Memory, system: System) -> None:
        faults = node.faults
        begin, end = faults.during or (-math.inf, math.inf)
        self._memory = memory
        self.key = memory.allocate(node, [random_key(system, node)])
        self._fields = {
            "source": memory.slot(node.input_ports["true"]),
            "output": memory.slot(node.output_ports["measured"]),
            "last": memory.allocate(node, [0.0]),
            "ring": memory.allocate(node, [0.0] * node.delay),
            "delay": node.delay,
            "key": self.key,
            "begin": begin,
            "end": end,
            **{key: getattr(faults, key) for key in ("noise", "bias", "dropout", "stuck")},
        }

    def op(self, commit: bool) -> Op:
        return self._memory.op("sampled.sensor", layout.SENSOR, commit=commit, **self._fields)
