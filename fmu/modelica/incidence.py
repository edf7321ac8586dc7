"""Which scalars occur in which of a model's equations."""

import itertools
from collections.abc import Iterator, Sequence, Set
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from plantloop.fmu.modelica.dae import Dae, Declared
from plantloop.fmu.symbolic.arrays import Record, Value, each, pack, scalar
from plantloop.fmu.symbolic.evaluator import Evaluator, Scope
from plantloop.fmu.symbolic.graph import Json, Node, Unsupported, tagged


class Atom(NamedTuple):
    """One element of a variable: its `value`, its `derivative`, or its value before an event."""

    kind: str  # value, derivative, pre; or time, with no variable
    variable: int = -1
    element: int = 0


TIME = Atom("time")
Row = frozenset[Atom]


def atoms(variable: Declared, kind: str = "value") -> list[Atom]:
    return [Atom(kind, variable.index, element) for element in range(variable.size)]


class Incidence:
    """The atoms of each equation. Terms that a constant makes zero do not count.

    Attributes
    ----------
    equations, initial_equations
        One row for each scalar equation.
    assignments
        What each discrete variable and dependent parameter is computed from.
    starts
        What each start value is computed from.
    """

    def __init__(self, dae: Dae, free: Set[str]) -> None:
        self._dae = dae
        self._free = free
        self._symbols: dict[Atom, ca.SX] = {}
        self._values: dict[tuple[str, int], Value] = {}
        self._evaluator = _Structural(dae.graph, self._coordinate, 0.0)
        equations = list(self._residuals("continuous_equation_operations"))
        initial = list(self._residuals("initialization_equation_operations"))
        assignments = [*self._bindings(), *self._discrete_reals(), *self._discrete_values()]
        starts = list(self._starts())
        terms = [*equations, *initial, *(term for _, term in [*assignments, *starts])]
        rows = iter(self._rows(terms))
        self.equations = [next(rows) for _ in equations]
        self.initial_equations = [next(rows) for _ in initial]
        self.assignments = [(atom, next(rows)) for atom, _ in assignments]
        self.starts = [(atom, next(rows)) for atom, _ in starts]

    def _rows(self, terms: Sequence[Any]) -> list[Row]:
        order = list(self._symbols)
        found: list[list[Atom]] = [[] for _ in terms]
        if order and terms:
            column = ca.vertcat(*(ca.SX(_total([term])) for term in terms))
            pattern = ca.jacobian_sparsity(column, ca.vertcat(*self._symbols.values()))
            for row, place in zip(*pattern.get_triplet(), strict=True):
                found[row].append(order[place])
        return list(map(frozenset, found))

    def _symbol(self, atom: Atom) -> ca.SX:
        if atom not in self._symbols:
            self._symbols[atom] = ca.SX.sym("atom")
        return self._symbols[atom]

    def _coordinate(self, kind: str, data: Json, node: Node | None = None) -> Value:
        if kind == "time":
            return scalar(self._symbol(TIME))
        if kind == "condition":
            return scalar(self._condition(data))
        if not isinstance(data, int) or kind in ("previous", "delay", "terminal", "clock_interval"):
            raise Unsupported(kind)
        kind = "pre" if kind.startswith("pre_") else kind if kind == "derivative" else "value"
        if (kind, data) not in self._values:
            self._values[kind, data] = self._variable(self._dae.variables[data], kind)
        return self._values[kind, data]

    def _variable(self, variable: Declared, kind: str) -> Value:
        if self._is_bound(variable):
            source = variable.start if variable.binding is None else variable.binding
            return np.broadcast_to(self._evaluate(source), variable.shape)
        return pack(map(self._symbol, atoms(variable, kind)), variable.shape)

    def _is_bound(self, variable: Declared) -> bool:
        fixed = variable.role in ("parameter", "constant") and variable.name not in self._free
        return fixed and not (variable.is_solved_for and variable.binding is None)

    def _evaluate(self, expression: int | None) -> Value:
        """Evaluate an expression; one from inside a loop gives the sum of all that it reads."""
        if expression is None:
            return scalar(0.0)
        if not self._dae.graph.nodes[expression].local:
            return self._evaluator.value(expression)
        leaves = self._dae.leaves(expression)
        read = [self._coordinate(k, v and v.index) for k, v in leaves if k != "binder"]
        return scalar(_total(read))

    def _condition(self, index: int) -> Any:
        kind, data = tagged(self._dae.storage["conditions"][index]["node"])
        if kind == "relation":
            relation = self._dae.storage["relations"][data]["relation"]
            parts = [self._evaluate(relation["expression"])]
        elif kind == "discrete":
            parts = [self._evaluate(data)]
        elif kind in ("not", "and", "or", "any_rise"):
            parts = list(map(self._condition, [data] if kind == "not" else data.values()))
        elif kind in ("always", "clock", "initial"):
            parts = []
        else:
            raise Unsupported(kind)
        return _total([*parts, self._symbol(TIME)])  # with time, it is never taken for a constant

    def _trigger(self, activation: Json) -> Any:
        _, conditions = tagged(activation)
        return _total([self._condition(index) for index in (conditions or {}).values()])

    def _residuals(self, table: str) -> Iterator[Any]:
        for kind, data in map(tagged, self._dae.storage[table]):
            if kind == "residual":
                yield from self._evaluator.value(data["residual"]).flat
                continue
            looped = data["scalar_view"] == "BinderSubstitution"
            scopes = self._evaluator.iterations(data["domain"], Scope()) if looped else [Scope()]
            for scope, body in itertools.product(scopes, data["bodies"]):
                yield from self._evaluator.value(body, scope).flat

    def _bindings(self) -> Iterator[tuple[Atom, Any]]:
        for variable in filter(self._is_bound, self._dae.variables):
            yield from _spread(atoms(variable), self._coordinate("value", variable.index))

    def _discrete_reals(self) -> Iterator[tuple[Atom, Any]]:
        """These are residuals `target - value`."""
        for equation in self._dae.storage["discrete_real_equations"]:
            node = self._dae.graph.nodes[equation["residual"]]
            if node.kind != "binary":
                raise Unsupported("a discrete equation")
            targets, values = map(self._evaluate, node.children)
            trigger = self._trigger(equation["activation"])
            for row, value in _spread(self._rows(list(targets.flat)), values):
                if {self._dae.variables[atom.variable].role for atom in row} != {"discrete_real"}:
                    raise Unsupported("a discrete equation")
                yield from ((atom, _total([value, trigger])) for atom in row)

    def _discrete_values(self) -> Iterator[tuple[Atom, Any]]:
        for owner in self._dae.storage["discrete_value_owners"]:
            for branch in owner["branches"]:
                trigger = self._trigger(branch["activation"])
                for target, given in zip(owner["targets"], branch["values"], strict=True):
                    elements = atoms(self._dae.variables[target["variable"]])
                    for atom, value in _spread(elements, self._evaluate(given["value"])):
                        yield atom, _total([value, trigger])

    def _starts(self) -> Iterator[tuple[Atom, Any]]:
        variables, storage = self._dae.variables, self._dae.storage
        given = [
            (v, v.start) for v in variables if v.role not in ("parameter", "constant", "input")
        ]
        for entry in [*storage["initial_discrete_values"], *storage["initial_parameter_values"]]:
            given.append((variables[entry["target"]], entry["value"]))
        for variable, expression in given:
            yield from _spread(atoms(variable), self._evaluate(expression))


class _Structural(Evaluator):
    """Takes what has no symbolic form to depend on all its arguments."""

    unknown = ca.SX.sym("unknown")  # keeps such a result from being taken for a constant
    _statements_left = 2_000  # of functions; those that iterate could take minutes to unroll

    def _run(self, statements: Json, scope: Scope) -> None:
        self._statements_left -= 1 + len(statements)
        if self._statements_left < 0:
            raise Unsupported("long functions")
        super()._run(statements, scope)

    def _elementwise(self, name: str, operands: list[Value], scope: Scope) -> Value:
        try:
            return super()._elementwise(name, operands, scope)
        except Unsupported:
            return each(lambda *elements: _total([*elements, self.unknown]), *operands)

    def _call(self, function: Json, arguments: list[Value], caller: Scope) -> Value:
        try:
            return super()._call(function, arguments, caller)
        except Unsupported:
            result = scalar(_total([*arguments, self.unknown]))
            shapes = map(self.graph.shape, function["outputs"])
            return scalar(Record(tuple(np.broadcast_to(result, shape) for shape in shapes)))


def _total(items: Sequence[Any]) -> Any:
    """Return an expression that holds every symbol of some elements, arrays and records."""
    total: Any = 0.0
    for item in items:
        if isinstance(item, Record | np.ndarray):
            item = _total(item.fields if isinstance(item, Record) else list(item.flat))
        if isinstance(item, ca.SX) and not item.is_constant():
            total = ca.atan2(total, item) if isinstance(total, ca.SX) else item  # nothing cancels
    return total


def _spread(targets: Sequence[Any], value: Value) -> Iterator[tuple[Any, Any]]:
    """Pair targets with the elements of a value, or each with all of it if the sizes differ."""
    whole = value.size != len(targets)
    elements = [_total([value])] * len(targets) if whole else value.flat
    return zip(targets, elements, strict=True)
