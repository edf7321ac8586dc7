"""A CVODE solver (BDF with a dense Jacobian) that compiled code drives by address."""

import ctypes
import os
from ctypes import byref, c_double, c_int, c_int64, c_long, c_void_p
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.errors import SimulationError

_BDF = 2
_ErrorHandler = ctypes.CFUNCTYPE(
    None, c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p, c_int, c_void_p, c_void_p
)


class Cvode:
    """The memory of one solver from FMPy's SUNDIALS, as a context manager.

    Before stepping, fill `states` and `absolute_tolerances`, then call CVodeReInit and
    CVodeSVtolerances. There is no root finding. The two arrays are views that end with `close`.

    Parameters
    ----------
    size
        The number of states, at least 1.
    rhs_address
        The C function `int f(double t, N_Vector x, N_Vector derivatives, void *user_data)`.
    user_data
        What that function gets as its last argument.
    """

    def __init__(self, size: int, rhs_address: int, user_data: int) -> None:
        self.last_error = ""
        self._frees: list[tuple[str, object]] = []
        self._handler = _ErrorHandler(self._note_error)
        context = c_void_p()
        _call("SUNContext_Create", c_int(0), byref(context))
        self._frees.append(("SUNContext_Free", byref(context)))
        _call("SUNContext_ClearErrHandlers", context)
        _call("SUNContext_PushErrHandler", context, self._handler, None)
        _silence_warnings(context)

        length = c_int64(size)
        vector = self._create("N_VNew_Serial", "N_VDestroy", length, context)
        tolerances = self._create("N_VNew_Serial", "N_VDestroy", length, context)
        matrix = self._create("SUNDenseMatrix", "SUNMatDestroy", length, length, context)
        solver = self._create("SUNLinSol_Dense", "SUNLinSolFree", vector, matrix, context)
        memory = self._create("CVodeCreate", "CVodeFree", c_int(_BDF), context)
        self.vector, self.tolerances_vector = vector.value or 0, tolerances.value or 0
        self.memory = memory.value or 0
        self.states, self.absolute_tolerances = _view(vector, size), _view(tolerances, size)
        self.states[:], self.absolute_tolerances[:] = 0.0, 1e-6

        _call("CVodeInit", memory, c_void_p(rhs_address), c_double(0.0), vector)
        _call("CVodeSVtolerances", memory, c_double(1e-6), tolerances)
        _call("CVodeSetUserData", memory, c_void_p(user_data))
        _call("CVodeSetLinearSolver", memory, solver, matrix)
        _call("CVodeSetMaxNumSteps", memory, c_long(100_000))
        if self.last_error:
            self._fail()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @staticmethod
    def address(name: str) -> int:
        """Return the address of a SUNDIALS function, such as "CVodeGetDky"."""
        return ctypes.cast(_function(name), c_void_p).value or 0

    def close(self) -> None:
        """Free all that the solver holds."""
        self.states = self.absolute_tolerances = np.empty(0)
        self.memory = self.vector = self.tolerances_vector = 0
        while self._frees:
            _call(*self._frees.pop())

    def _create(self, constructor: str, destructor: str, *arguments: object) -> c_void_p:
        made = c_void_p(_call(constructor, *arguments))
        if not made:
            self._fail()
        self._frees.append((destructor, byref(made) if destructor == "CVodeFree" else made))
        return made

    def _fail(self) -> None:
        self.close()
        raise SimulationError(f"CVODE could not be set up: {self.last_error or 'out of memory'}")

    def _note_error(self, _line: int, _function: bytes, _file: bytes, text: bytes, *_: int) -> None:
        self.last_error = (text or b"").decode(errors="replace")


def _function(name: str) -> Any:
    from fmpy.sundials import libraries

    parts = ("core", "cvode", "nvecserial", "sunmatrixdense", "sunlinsoldense")
    loaded = (getattr(libraries, f"sundials_{part}") for part in parts)
    # Indexing makes a function object of our own, free of the argument types that FMPy sets.
    return next(library[name] for library in loaded if hasattr(library, name))


def _call(name: str, *arguments: object) -> Any:
    function = _function(name)
    function.restype = c_void_p
    return function(*arguments)


def _view(vector: c_void_p, size: int) -> NDArray[np.float64]:
    return np.ctypeslib.as_array(
        (c_double * size).from_address(_call("N_VGetArrayPointer", vector))
    )


def _silence_warnings(context: c_void_p) -> None:
    """Warnings bypass the error handler, and would be printed."""
    logger = c_void_p()
    _call("SUNContext_GetLogger", context, byref(logger))
    _call("SUNLogger_SetWarningFilename", logger, os.devnull.encode())
