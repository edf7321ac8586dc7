import numpy as np
import pytest

from plantloop.fmu.description import Variable
from plantloop.fmu.errors import InputError
from plantloop.fmu.values import coerce

GEARS = {"items": {"low": 1, "high": 4}}


def variable(kind, **more):
    return Variable("p", 0, kind, "parameter", "fixed", **more)


@pytest.mark.parametrize(
    ("kind", "more", "given", "expected"),
    [
        ("Float64", {}, "1e-3", [0.001]),
        ("Float64", {"shape": (2, 2)}, 3, [3, 3, 3, 3]),
        ("Float64", {"shape": (2, 2)}, [[1, 2], [3, 4]], [1, 2, 3, 4]),
        ("Float64", {"shape": (2, 2)}, np.array([[1, 3], [2, 4]]).T, [1, 2, 3, 4]),
        ("Int32", {}, 2.0, [2]),
        ("UInt64", {}, str(2**64 - 1), [2**64 - 1]),
        ("Boolean", {"shape": (4,)}, ["true", "False", 1, 0.0], [True, False, True, False]),
        ("Enumeration", GEARS, "high", [4]),
        ("String", {"shape": (2,)}, "größe", ["größe", "größe"]),
        ("Binary", {}, "ff00", [b"\xff\0"]),
    ],
)
def test_accepted(kind, more, given, expected):
    assert coerce(variable(kind, **more), given).tolist() == expected


@pytest.mark.parametrize(
    ("kind", "more", "given", "words"),
    [
        ("Float64", {}, "fast", "p must be a number, not 'fast'"),
        ("Float64", {}, float("nan"), "a number"),
        ("Float64", {}, [1, 2], "takes one value"),
        ("Float64", {"shape": (2, 3)}, np.ones((3, 2)), "2×3 values.*given 3×2"),
        ("Float64", {"shape": (2,)}, [1, [2, 3]], "a number"),
        ("Float64", {"minimum": 0.0}, -1, "at least 0,"),
        ("Float32", {}, 1e40, "small enough"),
        ("Int32", {"maximum": 5.0}, 6, "at most 5,"),
        ("Int32", {}, 2.5, "whole number"),
        ("UInt8", {}, 256, "from 0 to 255"),
        ("Int64", {}, 2.0**63, "from -9223372036854775808"),
        ("Boolean", {}, 2, "true or false"),
        ("Enumeration", GEARS, "hihg", "Did you mean 'high'"),
        ("Enumeration", GEARS, 2, r"low \(1\), high \(4\)"),
        ("String", {}, "a\0b", "null"),
        ("Binary", {}, "xyz", "hexadecimal"),
    ],
)
def test_refused(kind, more, given, words):
    with pytest.raises(InputError, match=words):
        coerce(variable(kind, **more), given)
