import math
import sys
from ctypes import CFUNCTYPE, POINTER, byref, c_double, c_int, c_void_p
from pathlib import Path

import pytest

from plantloop.fmu.cvode import Cvode

Rhs = CFUNCTYPE(c_int, c_double, c_void_p, c_void_p, c_void_p)


def function(name, *signature):
    return CFUNCTYPE(*signature)(Cvode.address(name))


def solve(derivatives, start, stop):
    data = function("N_VGetArrayPointer", POINTER(c_double), c_void_p)

    @Rhs
    def rhs(t, x, dx, user_data):
        for index, value in enumerate(derivatives(data(x), user_data)):
            data(dx)[index] = value
        return 0

    with Cvode(len(start), c_void_p.from_buffer(rhs).value, 4) as solver:
        solver.states[:], solver.absolute_tolerances[:] = start, 1e-10
        takes_vector = (c_int, c_void_p, c_double, c_void_p)
        function("CVodeReInit", *takes_vector)(solver.memory, 0.0, solver.vector)
        function("CVodeSVtolerances", *takes_vector)(solver.memory, 1e-10, solver.tolerances_vector)
        advance = function("CVode", *takes_vector, c_void_p, c_int)
        flag = advance(solver.memory, stop, solver.vector, byref(c_double()), 1)
        return flag, solver.states.tolist(), solver.last_error


def test_an_oscillator_matches_the_closed_form():
    flag, states, error = solve(lambda x, stiffness: (x[1], -stiffness * x[0]), [1, 0], 3.0)
    assert (flag, error) == (0, "")
    assert states == pytest.approx([math.cos(6), -2 * math.sin(6)], abs=1e-7)


def test_errors_and_warnings_are_not_printed(capfd):
    flag, _, error = solve(lambda x, _: [x[0] * x[0]], [1], 2.0)
    assert flag < 0
    assert "At t = " in error
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_solvers_leave_no_memory_or_files_behind():
    def usage(solvers):
        for _ in range(solvers):
            solver = Cvode(50, 1, 0)
            solver.close()
            solver.close()
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        return pages, len(list(Path("/proc/self/fd").iterdir()))

    pages, files = usage(100)
    later_pages, later_files = usage(1000)
    assert later_pages - pages < 500
    assert later_files == files
