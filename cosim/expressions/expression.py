"""A formula, and its evaluation with any table of functions."""

import inspect
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from plantloop.expressions.syntax import OPERATORS, Call, Name, Node, parse
from plantloop.fmu.errors import InputError, suggestion

Functions = Mapping[str, Callable[..., Any]]

TIME = "time"
_MOST_CHARACTERS_QUOTED = 80

# Functions of one number that `math` and CasADi know by these names, and NumPy too.
ELEMENTARY = (
    *("sqrt", "exp", "log", "log10", "floor", "ceil"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
)


class Expression:
    """A formula such as `2 * plant.x[1]^2 - abs(demand.flow)`.

    Attributes
    ----------
    text : str
    names : tuple of str
        The signals that it reads, in order of first use, without `time`. An array keeps its
        name (`plant.x`); a slice is listed element by element.

    Examples
    --------
    >>> import casadi
    >>> from plantloop.expressions.symbolic import FUNCTIONS
    >>> values = {"time": casadi.SX.sym("t"), "plant.x": casadi.SX.sym("x", 2)}
    >>> Expression("time * sum(plant.x)").evaluate(values.__getitem__, FUNCTIONS)
    SX((t*(x_0+x_1)))
    """

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            self._tree = parse(text)
        except InputError as error:
            raise self.error(str(error)) from None
        self.names = tuple(name for name in dict.fromkeys(_names(self._tree)) if name != TIME)

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def evaluate(self, lookup: Callable[[str], Any], functions: Functions) -> Any:
        """Compute the formula on any kind of value.

        Parameters
        ----------
        lookup
            Gives the value of each of `names`, and of `"time"`.
        functions
            The functions that may be called, and the operators under NumPy's names (`add`,
            `less`, `logical_and`, `where`, …), with `array(*elements)` for a slice. Numbers
            reach them as floats.

        Raises
        ------
        InputError
            For an unknown function or wrong arguments, and where `lookup` or a function does.
        """
        try:
            return _evaluate(self._tree, lookup, functions)
        except InputError as error:
            raise self.error(str(error)) from None

    def error(self, cause: str) -> InputError:
        """Return an error that quotes the formula."""
        cut = len(self.text) > _MOST_CHARACTERS_QUOTED
        quoted = self.text[:_MOST_CHARACTERS_QUOTED] + "…" * cut
        return InputError(f'In "{quoted}": {cause}')


def _names(node: Node) -> Iterator[str]:
    if isinstance(node, Name):
        yield node.text
    elif isinstance(node, Call):
        for child in (*node.arguments, *node.keywords.values()):
            yield from _names(child)


def _evaluate(node: Node, lookup: Callable[[str], Any], functions: Functions) -> Any:
    if isinstance(node, float):
        return node
    if isinstance(node, Name):
        return lookup(node.text)
    function = _function(node, functions)
    arguments = [_evaluate(each, lookup, functions) for each in node.arguments]
    keywords = {name: _evaluate(each, lookup, functions) for name, each in node.keywords.items()}
    return function(*arguments, **keywords)


def _function(call: Call, functions: Functions) -> Callable[..., Any]:
    """Look a function up, and check that the call fits it."""
    name = call.function
    if name not in functions:
        if "." in name or name == "der":
            hint = "Put a name that holds parentheses in quotes, as in 'plant.der(x)'."
        else:
            hint = suggestion(name, sorted(functions.keys() - OPERATORS))
        raise InputError(f"{name}() is not available here. {hint}")
    signature = inspect.signature(functions[name])
    try:
        signature.bind(*call.arguments, **call.keywords)
    except TypeError as error:
        usage = ", ".join(map(_usage, signature.parameters.values()))
        raise InputError(f"{name}(): {error}. Write {name}({usage}).") from None
    return functions[name]


def _usage(parameter: inspect.Parameter) -> str:
    if parameter.kind is parameter.VAR_POSITIONAL:
        return "…"
    return parameter.name if parameter.default is parameter.empty else f"[{parameter.name}=…]"


def unary(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """Give a library's function the plain signature that calls are checked against."""
    return lambda x: function(x)


def binary(function: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    """As `unary`, for two arguments."""
    return lambda a, b: function(a, b)


_ON_NUMBERS: Functions = {
    **{name: unary(getattr(math, name)) for name in ELEMENTARY},
    "abs": unary(abs),
    "negative": unary(operator.neg),
    "add": binary(operator.add),
    "subtract": binary(operator.sub),
    "multiply": binary(operator.mul),
    "divide": binary(operator.truediv),
    "mod": binary(operator.mod),
    "power": binary(math.pow),
    "atan2": binary(math.atan2),
    "min": lambda a, b, *more: min(a, b, *more),
    "max": lambda a, b, *more: max(a, b, *more),
}


def constant(text: str) -> float:
    """Return the finite value of a formula without signals, such as `1/60` or `2*pi/8`."""

    def refuse(name: str) -> float:
        raise InputError(f"{name!r} is not a number. Use numbers, pi and arithmetic, as in 1/60.")

    expression = Expression(text)
    try:
        value = float(expression.evaluate(refuse, _ON_NUMBERS))
    except ArithmeticError, ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise expression.error("It has no finite value.")
    return value
