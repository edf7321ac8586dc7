"""What the stages of planning share: each node's means of being called."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack

from plantloop.fmu.description import Variable
from plantloop.fmu.instance import Instance
from plantloop.kernel.library import routine
from plantloop.plan.driver import Driver
from plantloop.plan.folders import Folders
from plantloop.plan.memory import Memory, Move, Op
from plantloop.plan.python_call import PythonCall
from plantloop.plan.sampled import BlockCall, SensorCall, TableReader
from plantloop.system import System
from plantloop.system.nodes import (
    BlockNode,
    ModelNode,
    Node,
    Port,
    PythonNode,
    SensorNode,
    TableNode,
)


class Parts:
    def __init__(
        self,
        system: System,
        instances: Mapping[ModelNode, Instance],
        folders: Folders,
        resources: ExitStack,
    ) -> None:
        self.system, self.folders, self.resources = system, folders, resources
        memory = self.memory = Memory()
        nodes = system.nodes.values()
        self.controllers = {n: PythonCall(n, memory) for n in nodes if isinstance(n, PythonNode)}
        self.blocks = {n: BlockCall(n, memory) for n in nodes if isinstance(n, BlockNode)}
        self.sensors = {
            n: SensorCall(n, memory, system) for n in nodes if isinstance(n, SensorNode)
        }
        self.tables = {n: TableReader(n, memory) for n in nodes if isinstance(n, TableNode)}
        self.drivers = {n: Driver(n, instances[n], memory, system.grid) for n in system.models}
        for node in nodes:
            memory.slots(node.input_ports.values())
        self.used = dict.fromkeys(
            [*system.columns, *(link.source for link in system.links.values())]
        )
        for port in self.used:
            if isinstance(port.node, ModelNode) and not port.is_input:
                self.drivers[port.node].needed[port.node.variable(port)] = None
        memory.slots(self.used)

    def latch(self, nodes: Iterable[Node]) -> list[Op]:
        """Let some nodes' inputs take the values of their sources."""
        memory, moves = self.memory, []
        for node in nodes:
            moves += memory.moves(self.system.links_into(node))
            for port in node.input_ports.values():
                if port not in self.system.links and memory.outside(port) != memory.slot(port):
                    halves = range(1 + port.signal.wide)
                    moves += [Move(memory.outside(port) + i, memory.slot(port) + i) for i in halves]
        return memory.gather(moves)

    def evaluate(self, node: Node, commit: bool = True) -> list[Op]:
        """Work out a sampled node's outputs; without `commit` it keeps its state."""
        if isinstance(node, TableNode):
            slots = {port: self.memory.slot(port) for port in node.output_ports.values()}
            return [self.tables[node].op(slots)]
        if isinstance(node, BlockNode):
            return [self.blocks[node].op(commit)]
        if isinstance(node, SensorNode):
            return [self.sensors[node].op(commit)]
        if isinstance(node, PythonNode):
            call = Op(routine("python.controller"), self.controllers[node].record.ctypes.data)
            return self.folders.at_home(self.memory, [call])
        assert isinstance(node, ModelNode)
        driver = self.drivers[node]
        return [*driver.set(driver.inputs), *driver.get(driver.outputs)]

    def stepped_inputs(self, driver: Driver) -> list[Variable]:
        """The inputs to set at each step. Unconnected text would call Python for nothing."""
        links = self.system.links
        return [
            variable
            for variable in driver.inputs
            if any(port.signal.kind != "text" or port in links for port in driver.ports(variable))
        ]

    def nominal(self, port: Port) -> float:
        variable = port.node.variable(port) if isinstance(port.node, ModelNode) else None
        return abs(variable.nominal or 1.0) if variable else 1.0
