import math
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError
from plantloop.fmu.units import conversion, parse_unit


@pytest.mark.parametrize(
    ("text", "exponents", "factor"),
    [
        ("N.m", (1, 2, -2, 0, 0), 1),
        ("Nm", (1, 2, -2, 0, 0), 1),
        ("kg.m2", (1, 2, 0, 0, 0), 1),
        ("m/s2", (0, 1, -2, 0, 0), 1),
        ("m/s^2", (0, 1, -2, 0, 0), 1),
        ("m s⁻²", (0, 1, -2, 0, 0), 1),
        ("J/(kg.K)", (0, 2, -2, 0, -1), 1),
        ("W/degC", (1, 2, -3, 0, -1), 1),
        ("m³/h", (0, 3, -1, 0, 0), 1 / 3600),
        ("rev/min", (0, 0, -1, 0, 0), math.pi / 30),
        ("rpm", (0, 0, -1, 0, 0), math.pi / 30),
        ("1/s", (0, 0, -1, 0, 0), 1),
        ("km/h", (0, 1, -1, 0, 0), 1 / 3.6),
        ("kW", (1, 2, -3, 0, 0), 1000),
        ("µm", (0, 1, 0, 0, 0), 1e-6),
        ("Ohm", (1, 2, -3, -2, 0), 1),
        ("bar", (1, -1, -2, 0, 0), 1e5),
        ("deg", (0, 0, 0, 0, 0), math.pi / 180),
        ("%", (0, 0, 0, 0, 0), 0.01),
        ("pu", (0, 0, 0, 0, 0), 1),
        ("1", (0, 0, 0, 0, 0), 1),
    ],
)
def test_spellings(text, exponents, factor):
    assert parse_unit(text) == Unit(text, (*exponents, 0, 0), pytest.approx(factor), 0.0)


@pytest.mark.parametrize(
    "text", ["", "widgets", "dB", "9**9**9", "m^9^9^9", "((km99)99)99", "(m", "(" * 500, "nan"]
)
def test_unknown_names_have_no_exponents(text):
    assert parse_unit(text) == Unit(text)


@given(st.text("mskgNK1209.*/^()-°% _e", max_size=12) | st.text(max_size=6))
def test_any_text_keeps_its_name(text):
    assert parse_unit(text).name == text


@pytest.mark.parametrize(
    ("source", "target", "relative", "value", "expected"),
    [
        ("°C", "K", False, 20, 293.15),
        ("℃", "K", True, 20, 20),
        ("degF", "degC", False, 212, 100),
        ("rpm", "rad/s", False, 60, 2 * math.pi),
        ("Widgets", "widgets", False, 3, 3),
        ("-", "m", False, 3, 3),
        ("gpm", "l/min", False, 1, 3.785411784),
        ("L/S", "m3/s", False, 1, 0.001),
        ("KW", "W", False, 2, 2000),
        ("MW", "W", False, 2, 2e6),
        ("DEGC", "K", False, 20, 293.15),
        ("m", "MM", False, 2, 2000),
        ("MS", "s", False, 20, 0.02),
    ],
)
def test_conversion_looks_names_up(source, target, relative, value, expected):
    factor, offset = conversion(Unit(source), Unit(target), relative)
    assert factor * value + offset == pytest.approx(expected)


def test_unlike_dimensions_are_refused():
    with pytest.raises(InputError, match=r"'kW'.*'degC'"):
        conversion(Unit("kW"), Unit("degC"), False)


@pytest.mark.parametrize(("source", "target"), [("Hz", "rad/s"), ("rpm", "kHz")])
def test_cycles_are_not_taken_for_radians(source, target):
    with pytest.raises(InputError, match="2π"):
        conversion(Unit(source), Unit(target), False)


def test_an_unknown_unit_is_not_passed_on_as_another():
    with pytest.raises(InputError, match="'widgets' is unknown"):
        conversion(Unit("widgets"), Unit("m"), False)


def test_defined_units_need_no_pint():
    script = """
import sys
from plantloop.fmu.units import Unit, conversion
length = (0, 1, 0, 0, 0, 0, 0)
assert conversion(Unit("km", length, 1000.0), Unit("m", length), False) == (1000, 0)
assert conversion(Unit("m"), Unit("m"), False) == conversion(None, Unit("m"), False) == (1, 0)
assert "pint" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
