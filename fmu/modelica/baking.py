"""Decide which of the given parameters are compiled in, and which are set on the FMU."""

import dataclasses
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica.compilers import Compiler
from plantloop.fmu.modelica.modifiers import NAME, Parameter, array_name, is_array, literal
from plantloop.fmu.modelica.project import Project
from plantloop.fmu.modelica.source import ModelError
from plantloop.fmu.storage import cached, digest

LARGEST_SIZE = 100_000


def choose_modifiers(
    project: Project, given: Mapping[str, Any], compiler: Compiler, everything: bool
) -> dict[str, str]:
    """Return, as Modelica text, the values that setting on the FMU would not put into effect.

    A value compiled in can resize arrays or bring in components, so look again after each round.
    """
    modifiers: dict[str, str] = {}
    while len(modifiers) < len(given):
        known = _look_up(project, modifiers, given, compiler)
        due = {
            name: parameter
            for name, parameter in known.items()
            if name not in modifiers and (everything or not parameter.settable)
        }
        if not due:
            break
        # One number can fill an array only once the array's size is final.
        first = {n: p for n, p in due.items() if not p.shape or is_array(given[n])} or due
        try:
            modifiers |= {name: literal(name, given[name], p) for name, p in first.items()}
        except InputError as error:
            raise InputError(f"{project.main}: {error}") from None
        for name in (name for name, parameter in first.items() if parameter.type == "integer"):
            _refuse_huge_size(project, name, given[name])
    return modifiers


def _refuse_huge_size(project: Project, name: str, value: Any) -> None:
    """The compiler would work for hours, and then run out of memory."""
    if is_array(value) or value <= LARGEST_SIZE:
        return
    in_brackets = re.compile(rf"\[[^][]*\b{re.escape(name.rpartition('.')[2])}\b")
    if any(in_brackets.search(piece.text) for piece in project.contents.gathered.pieces.values()):
        raise InputError(
            f"{project.main}: {name} = {value:,} sizes an array, and the limit is {LARGEST_SIZE:,}."
        )


def _look_up(
    project: Project, modifiers: Mapping[str, str], given: Mapping[str, Any], compiler: Compiler
) -> dict[str, Parameter]:
    """Describe the given parameters. The answer is cached by their names, whatever their values."""

    def write(path: Path) -> None:
        parameters = _survey(project, modifiers, given, compiler)
        found = {name: parameters.get(name) or parameters.get(array_name(name)) for name in given}
        path.write_text(json.dumps({n: dataclasses.asdict(p) for n, p in found.items() if p}))

    key = digest(compiler.key(project, modifiers), *sorted(given))
    entry = cached("modelica", f"{key}.parameters.json", write)
    return {name: Parameter(**fields) for name, fields in json.loads(entry.read_bytes()).items()}


def _survey(
    project: Project, modifiers: Mapping[str, str], given: Mapping[str, Any], compiler: Compiler
) -> Mapping[str, Parameter]:
    try:
        return compiler.survey(project, modifiers)
    except ModelError:
        # The model may need more of the values: a size has no default, or an array's default
        # no longer fits.
        others = {n: v for n, v in given.items() if n not in modifiers and NAME.fullmatch(n)}
        rest = {name: literal(name, value, None) for name, value in _sizing(others).items()}
        if not rest:
            raise
    return {
        name: dataclasses.replace(parameter, settable=False) if name in rest else parameter
        for name, parameter in compiler.survey(project, {**modifiers, **rest}).items()
    }


def _sizing(values: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the values that may set a size. Floats come last: one may be meant to fill an array."""
    floats = {name: value for name, value in values.items() if isinstance(value, float)}
    others = {name: value for name, value in values.items() if name not in floats}
    return others or {name: int(v) if v.is_integer() else v for name, v in floats.items()}
