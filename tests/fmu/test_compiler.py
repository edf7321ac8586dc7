import ctypes
import time

import pytest

from plantloop.fmu.compiler import CompilerError, binary_folder, compile_library, library_suffix
from plantloop.fmu.errors import InputError


def load(folder, code, **options):
    (folder / "code.c").write_text(code)
    library = folder / f"code{library_suffix()}"
    compile_library([folder / "code.c"], library, **options)
    function = ctypes.CDLL(str(library)).f
    function.argtypes, function.restype = [ctypes.c_double], ctypes.c_double
    return function


def test_arithmetic_is_strict_and_nothing_is_left_behind(tmp_path):
    folder = tmp_path / "my módels"
    folder.mkdir()
    code = '#include "fmi3Functions.h"\nfmi3Float64 f(double x) { return (x + BIG) - BIG; }'
    assert load(folder, code, defines=["BIG=1e17"])(1.0) == 0.0
    assert len(list(folder.iterdir())) == 2


def test_long_functions_do_not_stall_the_optimiser(tmp_path):
    (tmp_path / "start.h").write_text("#define START 1.0\n")
    loops = "".join(
        f"for (int k=0; k<6; ++k) r[{6 * i + 6}+k] = r[{6 * i}+5-k] + x;\n" for i in range(2000)
    )
    start = "double r[12006]; for (int k=0; k<6; ++k) r[k] = START;"
    code = f'#include "start.h"\ndouble f(double x) {{\n{start}\n{loops}return r[12005];\n}}\n'
    began = time.monotonic()
    assert load(tmp_path, code)(0.5) == 1001.0
    assert time.monotonic() - began < 30


def test_failure_gives_the_first_error(tmp_path):
    with pytest.raises(CompilerError, match=r"code\.c:2:.*'first'"):
        load(tmp_path, "double f(double x) {\nreturn first\n+ second; }")


def test_platform_names():
    assert library_suffix("x86_64-windows") == ".dll"
    assert binary_folder(2, "x86_64-linux") == "linux64"
    assert binary_folder(3, "aarch64-darwin") == "aarch64-darwin"
    with pytest.raises(InputError, match="x86_64-windows"):
        library_suffix("x86_64-window")
