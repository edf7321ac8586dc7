"""From the text of a formula to a tree of numbers, names and calls."""

import ast
import itertools
import math
import re
from dataclasses import dataclass, field

from plantloop.fmu.errors import InputError

MOST_CHARACTERS = 10_000
MOST_LEVELS = 200
MOST_SLICE_ELEMENTS = 100_000


@dataclass(frozen=True)
class Name:
    text: str


@dataclass(frozen=True)
class Call:
    """A function or an operator, applied. Operators have the names of NumPy's functions."""

    function: str
    arguments: tuple[Node, ...]
    keywords: dict[str, Node] = field(default_factory=dict)


Node = float | Name | Call

_INDEX = r"\s*\d{1,9}\s*(?::\s*\d{1,9}\s*)?"
_PART = rf"[^\W\d]\w*(?:\[{_INDEX}(?:,{_INDEX})*\])?"
_TOKEN = re.compile(
    r"(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"""|(?P<quoted>'[^']+'|"[^"]+"|`[^`]+`)"""
    rf"|(?P<name>{_PART}(?:\.{_PART})*)"
    r"|(?P<operator>\*\*|[<>=!]=|<>|[-+*/^%<>=(),])"
    r"|(?P<other>\S)"
)
_SLICE = re.compile(r"(\d+):(\d+)")
_KEYWORDS = {"and", "or", "not", "if", "else"}
_PYTHON_SPELLING = {"^": "**", "<>": "!="}
_CONSTANTS = {"pi": math.pi, "true": 1.0, "false": 0.0, "True": 1.0, "False": 0.0}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.Mod: "mod",
    ast.USub: "negative",
    ast.Not: "logical_not",
    ast.And: "logical_and",
    ast.Or: "logical_or",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
OPERATORS = frozenset(_OPERATORS.values()) | {"array"}
_HINTS = {
    "[]:": "Indices are whole numbers from 1, as in x[2], x[1,2] or x[2:5].",
    "&|!~": "Write and, or, not.",
    "'\"`": "A quoted name needs its closing quote.",
}
_QUOTING = "Put a name with unusual characters in quotes, as in 'plant.der(x)'."
_TOO_DEEP = f"It nests more than {MOST_LEVELS} operations; split it, or use sum() on an array."


def parse(text: str) -> Node:
    """Return the tree of a formula, or raise an `InputError` that says what is wrong with it."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"It is longer than {MOST_CHARACTERS} characters.")
    source, words = _as_python(text)
    try:
        tree = ast.parse(source, mode="eval")
    except RecursionError, MemoryError:
        raise InputError(_TOO_DEEP) from None
    except SyntaxError as error:
        raise InputError(_explain(error, source, words)) from None
    return _Reader(words).read(tree.body, 0)


def _as_python(text: str) -> tuple[str, dict[str, str]]:
    """Replace each name and number by a placeholder, so that Python sees only the grammar."""
    pieces, words = [], dict[str, str]()
    for token in _TOKEN.finditer(text):
        word = token.group()
        if token.lastgroup == "other":
            hint = next((hint for marks, hint in _HINTS.items() if word in marks), _QUOTING)
            raise InputError(f"{word!r} cannot stand at position {token.start() + 1}. {hint}")
        if token.lastgroup == "operator" or word in _KEYWORDS:
            pieces.append(_PYTHON_SPELLING.get(word, word))
        else:
            pieces.append(f"{token.lastgroup}_{len(words)}")
            words[pieces[-1]] = word
    return " ".join(pieces), words


def _explain(error: SyntaxError, source: str, words: dict[str, str]) -> str:
    if not source:
        return "It is empty."
    if "nested" in error.msg:
        return _TOO_DEEP
    if source.count("(") != source.count(")"):
        return "Its parentheses do not match."
    if "if" in source.split() or "then" in words.values():
        return "Write a conditional as: a if condition else b."
    if " = " in source:
        return "Compare with ==, and put named arguments last."
    return "An operator or an operand is missing."


@dataclass
class _Reader:
    words: dict[str, str]
    slice_elements: int = 0

    def read(self, node: ast.expr, level: int) -> Node:
        if level > MOST_LEVELS:
            raise InputError(_TOO_DEEP)

        def call(function: str, *operands: ast.expr) -> Call:
            return Call(function, tuple(self.read(each, level + 1) for each in operands))

        match node:
            case ast.Name(placeholder):
                return self._word(placeholder)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.read(operand, level + 1)
            case ast.UnaryOp(operator, operand):
                return call(_OPERATORS[type(operator)], operand)
            case ast.BinOp(left, operator, right):
                return call(_OPERATORS[type(operator)], left, right)
            case ast.BoolOp(operator, [first, *rest]):
                others = rest[0] if len(rest) == 1 else ast.BoolOp(operator, rest)
                return call(_OPERATORS[type(operator)], first, others)
            case ast.Compare(left, [operator], [right]):
                return call(_OPERATORS[type(operator)], left, right)
            case ast.Compare(left, [first, second], [middle, right]) if not _has_chain(middle):
                lower = ast.Compare(left, [first], [middle])
                return call("logical_and", lower, ast.Compare(middle, [second], [right]))
            case ast.Compare():
                raise InputError("Chain at most two comparisons; join others with and.")
            case ast.IfExp(condition, then, otherwise):
                return call("where", condition, then, otherwise)
            case ast.Call(ast.Name(placeholder), arguments, keywords):
                return self._call(call(self.words[placeholder], *arguments), keywords, level)
        raise InputError("It is not one formula; check its commas and operators.")

    def _call(self, call: Call, keywords: list[ast.keyword], level: int) -> Call:
        for keyword in keywords:
            name = self.words.get(keyword.arg or "")
            if name is None or name in call.keywords:
                raise InputError(f"Name each argument of {call.function}() once, as in start=5.")
            call.keywords[name] = self.read(keyword.value, level + 1)
        return call

    def _word(self, placeholder: str) -> Node:
        word = self.words[placeholder]
        if placeholder.startswith("number"):
            return _number(word)
        if placeholder.startswith("quoted"):
            return Name(word[1:-1])
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        name = "".join(word.split())
        return self._slice(name) if ":" in name else Name(name)

    def _slice(self, name: str) -> Call:
        ranges = [range(int(first), int(last) + 1) for first, last in _SLICE.findall(name)]
        if not all(ranges):
            raise InputError(f"{name} is empty; a slice runs from its first index up to its last.")
        self.slice_elements += math.prod(map(len, ranges))
        if self.slice_elements > MOST_SLICE_ELEMENTS:
            raise InputError(f"Its slices hold more than {MOST_SLICE_ELEMENTS} elements.")
        pattern = _SLICE.sub("{}", name)
        return Call("array", tuple(Name(pattern.format(*at)) for at in itertools.product(*ranges)))


def _has_chain(node: ast.expr) -> bool:
    """The middle of a < b < c is read twice, so chains within it would double at each level."""
    return any(isinstance(each, ast.Compare) and len(each.ops) > 1 for each in ast.walk(node))


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise InputError(f"{word!r} is not a number.") from None
