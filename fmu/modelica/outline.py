"""Skim Modelica text for its classes and names. Broken text gives a partial answer, no error."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from plantloop.fmu.errors import InputError

LARGEST_FILE = 64 * 2**20
# The arguments of the experiment annotation, with their names in FMI.
EXPERIMENT_SETTINGS = {
    "StartTime": "startTime",
    "StopTime": "stopTime",
    "Tolerance": "tolerance",
    "Interval": "stepSize",
}

_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
IDENTIFIER = r"[A-Za-z_]\w*|'(?:[^'\\\n]|\\.)++'"
_NUMBER = r"\d+\.?\d*(?:[eE][-+]?\d+)?"
_WORDS = re.compile(rf"{_COMMENT}|({_STRING}|{IDENTIFIER})", re.DOTALL | re.ASCII)
_TOKENS = re.compile(rf"{_COMMENT}|({_STRING}|{IDENTIFIER}|{_NUMBER}|\S)", re.DOTALL | re.ASCII)
_KINDS = {"model", "block", "class", "package", "record", "type", "connector", "function"}
BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


@dataclass
class Class:
    """A class definition."""

    name: str  # in full, with its packages
    kind: str
    buildable: bool  # a model that is neither partial nor local to another
    description: str
    start: int  # where its text lies, with the comments before it
    end: int
    experiment: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Outline:
    """The classes of a file, each before those nested in it."""

    within: str
    classes: Sequence[Class]

    @property
    def outermost(self) -> dict[str, Class]:
        """The classes that no other in the file encloses, by their short names."""
        prefix = f"{self.within}." if self.within else ""
        named = ((found.name.removeprefix(prefix), found) for found in self.classes)
        return {name: found for name, found in named if "." not in name}


def read_text(path: Path) -> str:
    """Read a Modelica file, without its byte order mark and carriage returns."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is larger than {LARGEST_FILE >> 20} MB. Split it up.")
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def words(text: str) -> set[str]:
    """Return the identifiers of a text, and its strings with their quotes."""
    return set(_WORDS.findall(text))


def tokens(text: str) -> Iterator[tuple[str, int]]:
    """Yield each token outside comments, with its position."""
    return ((match[1], match.start()) for match in _TOKENS.finditer(text) if match[1])


def outline(text: str) -> Outline:
    """Find the classes that a text defines."""
    scanned = list(tokens(text))
    token = [word for word, _ in scanned] + [";"] * 4
    within = "".join(token[1 : token.index(";")]) if token[0] == "within" else ""
    classes: list[Class] = []
    enclosing: list[Class] = []
    depth, statement, closing = 0, 0, False
    for index, (word, position) in enumerate(scanned):
        depth += BRACKETS.get(word, 0)
        if word == "experiment" and depth == 1 and enclosing and token[index + 1] == "(":
            enclosing[-1].experiment = _numbers(token, index + 2)
        elif depth:
            continue
        elif word in _KINDS or (word == "operator" and token[index + 1] not in _KINDS):
            at = index + 1 + (token[index + 1] == "extends")
            scope = enclosing[-1].name if enclosing else within
            model = word in ("model", "block", "class") and token[index - 1] != "partial"
            found = Class(
                name=f"{scope}.{token[at]}" if scope else token[at],
                kind=word,
                buildable=model and all(outer.kind == "package" for outer in enclosing),
                description=_unquoted(token[at + 1]),
                start=statement,
                end=len(text),
            )
            classes.append(found)
            enclosing.append(found)
            closing = token[at + 1] == "="
        elif word == "end":
            closing = token[index + 1] not in ("if", "for", "when", "while")
        elif word == ";":
            statement = position + 1
            if closing and enclosing:
                enclosing.pop().end = statement
            closing = False
    return Outline(within, classes)


def _unquoted(token: str) -> str:
    return re.sub(r"""\\(["'\\])""", r"\1", token[1:-1]) if token.startswith('"') else ""


def _numbers(token: Sequence[str], start: int) -> dict[str, float]:
    """Read the arguments `Name = number` of a call whose first token is at `start`."""
    end, depth = start, 1
    while token[end] != ";" and (depth := depth + BRACKETS.get(token[end], 0)):
        end += 1
    numbers = {}
    for argument in "".join(token[start:end]).split(","):
        name, _, value = argument.partition("=")
        if name in EXPERIMENT_SETTINGS and re.fullmatch(f"[-+]?{_NUMBER}", value):
            numbers[name] = float(value)
    return numbers
