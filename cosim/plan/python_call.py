"""The operation that calls a Python controller."""

import ctypes
from typing import Any

import numpy as np

from plantloop.controller import Controller
from plantloop.fmu.errors import SimulationError, listing
from plantloop.kernel import layout
from plantloop.plan.memory import Memory
from plantloop.system.nodes import PythonNode

_C_API = {
    "call": "PyObject_Vectorcall",
    "call_alone": "PyObject_CallNoArgs",
    "new_float": "PyFloat_FromDouble",
    "float_value": "PyFloat_AsDouble",
    "release": "Py_DecRef",
    "retain": "Py_IncRef",
    "list_item": "PyList_GetItem",
    "list_store": "PyList_SetItem",
    "list_size": "PyList_Size",
    "tuple_item": "PyTuple_GetItem",
    "tuple_size": "PyTuple_Size",
}


class PythonCall:
    """Holds a controller's state, and every object that the kernel has the address of."""

    def __init__(self, node: PythonNode, memory: Memory) -> None:
        self.node, self._memory = node, memory
        self.box: list[Any] = [None]  # the state
        self._inputs = memory.block(node.input_ports.values())
        self._outputs = memory.block(node.output_ports.values())
        self._objects = {
            "box": self.box,
            "accept": self._accept,
            "tuple_type": tuple,
            "list_type": list,
            "float_type": float,
            "scalar_type": np.float64,
            "array_type": np.ndarray,
            "float64": np.dtype(np.float64),
        }
        self.record = memory.record(
            layout.PYTHON,
            site=memory.site(node.name, "step"),
            outputs=self._outputs,
            count=len(node.outputs),
            arguments=memory.scratch(3),
            header=object.__basicsize__,
            **{field: _address(function) for field, function in _C_API.items()},
            **{field: id(thing) for field, thing in self._objects.items()},
        )
        self.use(node.controller)
        memory.when_sealed.append(self._show_inputs)

    def use(self, controller: Controller) -> None:
        self.controller, self._step = controller, controller.step
        self.record["step"] = id(self._step)

    def _show_inputs(self) -> None:
        inputs = self._memory.values[self._inputs : self._inputs + len(self.node.inputs)]
        self._copy_inputs = inputs.copy
        self.record["copy_inputs"] = id(self._copy_inputs)

    def _accept(self, answer: Any) -> None:
        """Take an answer whose form the kernel does not know by itself."""
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise SimulationError(
                f"step must return a pair (u, state), but returned {answer!r:.80}."
            )
        names = [signal.name for signal in self.node.outputs]
        try:
            u = np.ravel(answer[0])
        except ValueError:  # numbers mixed with arrays
            u = np.hstack(answer[0])
        if u.size != len(names) or u.dtype.kind not in "fiub":
            raise SimulationError(
                f"step must return {len(names)} real number(s) as u, for the outputs "
                f"({listing(names)}), but returned {answer[0]!r:.80}."
            )
        self._memory.values[self._outputs : self._outputs + len(names)] = u
        self.box[0] = answer[1]


def _address(function: str) -> int:
    return ctypes.cast(ctypes.pythonapi[function], ctypes.c_void_p).value or 0
