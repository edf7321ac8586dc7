"""Finds the displacement and the force among the columns of a table."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plantloop.control.hysteresis.record import CyclicTest, cleaned, loop_height, scaled
from plantloop.fmu.errors import InputError, listing
from plantloop.fmu.units import parse_unit
from plantloop.tables import Column, Grid, read_grid
from plantloop.tables.grid import Source

_WORDS = {
    "displacement": r"dis[pt]\w*|d[eé](?:form|fl|pl)\w*|drift|strain|slip|rot\w*|curvature|stroke"
    r"|elong\w*|extension|position|delta|eps\w*|theta|[δΔεθ]|^[udxe]$",
    "force": r"forces?|load|stress|sigma|moment|torque|resistance|σ|shear$|^[fpvm]$",
}
_UNITS = {"displacement": ("m",), "force": ("N", "N.m", "Pa")}
_ACROSS = re.compile("axial|vertical|normal", re.IGNORECASE)  # the load that a column carries


def read_test(
    source: Source,
    displacement: str | None = None,
    force: str | None = None,
    *,
    units: Sequence[str] | None = None,
    decimal: str | None = None,
) -> CyclicTest:
    """Read a cyclic test from a file, a data frame or lists by name.

    Parameters
    ----------
    displacement, force
        A column's name, or its number from 1. By default they are found by name or unit. Two
        columns that have neither are taken in the order in which the loops dissipate energy.
    units
        Those of displacement and force, in place of any in the file.
    """
    if units is not None and len(units) != 2:
        raise InputError("Give two units, that of the displacement first, as in mm,kN.")
    grid = read_grid(source, decimal=decimal)
    given = {"displacement": displacement, "force": force}
    found = {role: _named(grid, name) for role, name in given.items() if name is not None}
    numeric = [c for c in grid.columns if (c.kind == "real" or c.fault) and not c.missing.all()]
    for role in [role for role in given if role not in found]:
        fitting = [c for c in numeric if c not in found.values() and _role(c) == role]
        fitting = [c for c in fitting if not _ACROSS.search(c.name)] or fitting
        if len(fitting) > 1:
            raise _cannot_tell(grid, [role], fitting)
        if fitting:
            found[role] = fitting[0]
    missing = [role for role in given if role not in found]
    rest = [c for c in numeric if c not in found.values() and not _is_time(c)]
    if len(rest) > len(missing) > 0:
        rest = [c for c in rest if _goes_both_ways(c)]
    if missing and len(rest) != len(missing):
        raise _cannot_tell(grid, missing, [c for c in numeric if not _is_time(c)])
    found.update(zip(missing, rest, strict=False))
    u, f = found["displacement"], found["force"]
    test = _test(grid, u, f)
    if len(missing) == 2 and loop_height(scaled(cleaned(test))) < 0:
        u, f = f, u
        test = _test(grid, u, f)
    if len(missing) == 2 or (len(numeric) > 2 and None in given.values()):
        test = replace(test, notes=(f"Took {u.name!r} as displacement and {f.name!r} as force.",))
    return replace(test, displacement_unit=units[0], force_unit=units[1]) if units else test


def _test(grid: Grid, u: Column, f: Column) -> CyclicTest:
    if u is f:
        raise InputError(f"{grid.label}: {u.name!r} cannot be both displacement and force.")
    for column in (u, f):
        grid.check(column)
        if column.kind != "real":
            raise InputError(f"{grid.label}: the column {column.name!r} does not hold numbers.")
    return CyclicTest(u.values, f.values, grid.label, u.unit, f.unit)


def _named(grid: Grid, name: str) -> Column:
    """Take a name as it is, with its unit, or without its JSON path; or else a number."""
    for column in grid.columns:
        with_unit = (f"{column.name}{a}{column.unit}{b}" for a, b in ("[]", "()"))
        if name == column.name or name.replace(" ", "") in (n.replace(" ", "") for n in with_unit):
            return column
    if len(last := [c for c in grid.columns if c.name.endswith(f".{name}")]) == 1:
        return last[0]
    numbered = {str(number): column for number, column in enumerate(grid.columns, 1)}
    return numbered.get(name) or grid.column(name)


def _role(column: Column) -> str | None:
    """A unit says more than a name: "load point [mm]" is a displacement."""
    if column.unit and (exponents := parse_unit(column.unit).exponents):
        for role, units in _UNITS.items():
            if exponents in (parse_unit(unit).exponents for unit in units):
                return role
        if any(exponents):
            return None
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name.rpartition(".")[2] or column.name)
    words = " ".join(re.findall(r"[^\W\d_]+", spaced))
    roles = [r for r, any_of in _WORDS.items() if re.search(rf"\b(?:{any_of})\b", words, re.I)]
    return roles[0] if len(roles) == 1 else None


def _is_time(column: Column) -> bool:
    return column.name.lower() in ("t", "time") and not _goes_both_ways(column)


def _goes_both_ways(column: Column) -> bool:
    """Time, counters and constants do not."""
    moves = np.diff(column.values[~column.missing])
    return bool((moves > 0).any() and (moves < 0).any())


def _cannot_tell(grid: Grid, roles: list[str], among: list[Column]) -> InputError:
    if len(among) < 2:
        return InputError(
            f"{grid.label} needs two columns of numbers, displacement and force. Its columns are: "
            f"{listing(repr(c.name) for c in grid.columns)}."
        )
    return InputError(
        f"{grid.label}: cannot tell which column is the {' and which the '.join(roles)}, among "
        f"{listing(repr(c.name) for c in among)}. Name them with --displacement and --force."
    )
