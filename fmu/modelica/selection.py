"""Decide which class of a file or package is to be built."""

from collections.abc import Iterator
from pathlib import Path

from plantloop.fmu.errors import InputError, listing, suggestion
from plantloop.fmu.modelica.libraries import members, stored_name
from plantloop.fmu.modelica.outline import Class, outline, read_text, words
from plantloop.fmu.modelica.source import ModelError

_HOW = 'Name one with --class, or with class = "…" in a scenario.'


def select(main: Path, wanted: str | None) -> Class:
    """Return the model whose name is or ends with `wanted`, or else the evident one."""
    hints = wanted.split(".") if wanted else None
    found = list(_classes(main, hints))
    if wanted is None:
        return _evident(main, [pair for pair in found if pair[0].buildable])
    if not (matches := _matching(found, wanted)):
        found = list(_classes(main, None))
        matches = _matching(found, wanted)
    if not matches:
        names = [model.name for model, _ in found if model.buildable]
        short = [name.rpartition(".")[2] for name in names]
        nearest = suggestion(wanted, names if "." in wanted else short)
        raise ModelError(f"{main} has no model {wanted!r}. {nearest}", mistake=True)
    if len(matches) > 1:
        names = [match.name for match in matches]
        raise InputError(f"{main} has several models {wanted!r}: {listing(names)}. {_HOW}")
    if not matches[0].buildable:
        raise InputError(
            f"{main}: {matches[0].name} is partial, local to another class or no model, "
            f"so it cannot be built. {_HOW}"
        )
    return matches[0]


def _classes(file: Path, hints: list[str] | None) -> Iterator[tuple[Class, str]]:
    """Yield classes with their text; with `hints`, enter only the members named there."""
    text = read_text(file)
    for found in outline(text).classes:
        yield found, text[found.start : found.end]
    if file.name == "package.mo":
        for member in members(file.parent):
            if hints is None or stored_name(member) in hints:
                stored = list(_classes(member, hints))
                # A copy under another file name is no part of the package.
                if stored and stored[0][0].name.endswith(f".{stored_name(member)}"):
                    yield from stored


def _matching(found: list[tuple[Class, str]], wanted: str) -> list[Class]:
    exact = [model for model, _ in found if model.name == wanted]
    return exact[:1] or [model for model, _ in found if model.name.endswith(f".{wanted}")]


def _evident(main: Path, models: list[tuple[Class, str]]) -> Class:
    """Choose the model named like the file, or else the only one that no other uses."""
    if not models:
        raise ModelError(f"{main} defines no model or block that can be built.", mistake=True)
    short = [model.name.rpartition(".")[2] for model, _ in models]
    used = set().union(*(words(text) - {n} for n, (_, text) in zip(short, models, strict=True)))
    for fits in ([name == main.stem for name in short], [name not in used for name in short]):
        if sum(fits) == 1:
            return models[fits.index(True)][0]
    names = listing(model.name for model, _ in models)
    raise InputError(f"{main} holds several models: {names}. {_HOW}")
