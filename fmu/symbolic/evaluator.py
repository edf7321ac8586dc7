"""Evaluating rumoca's expressions and functions to CasADi expressions."""

import itertools
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np

from plantloop.fmu.symbolic import arrays, scalars
from plantloop.fmu.symbolic.arrays import Record, Value, each, merge, pack, scalar
from plantloop.fmu.symbolic.graph import Graph, Json, Node, Unsupported, tagged
from plantloop.fmu.symbolic.scalars import Scalar, is_number

_REDUCTIONS = {
    "sum": ("add", 0.0),
    "product": ("multiply", 1.0),
    "min": ("min", np.inf),
    "max": ("max", -np.inf),
}
_DEEPEST_CALL = 50
_MOST_ITERATIONS = 100_000


@dataclass(frozen=True)
class Scope:
    """Where an expression is evaluated: in which loop iteration, function call and branch."""

    known: ChainMap[int, Value] = field(default_factory=ChainMap)
    indices: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # by domain
    arguments: Sequence[Value] = ()
    variables: list[Value] = field(default_factory=list)  # a function's outputs, then its locals
    active: Scalar = 1.0  # the condition under which this branch is taken
    depth: int = 0

    def branch(self, condition: Scalar) -> Scope:
        active = scalars.choose(self.active, condition, 0.0)
        variables = list(self.variables)
        return replace(self, known=self.known.new_child(), active=active, variables=variables)


class Evaluator:
    """Turns nodes into arrays of expressions. Loops are unrolled and functions inlined.

    `coordinate(kind, data, node)` gives the value of time or of a model's variable. Corners are
    rounded over `width`, but not between operands for which `constant(*operands)` holds.
    """

    def __init__(
        self,
        graph: Graph,
        coordinate: Callable[[str, Json, Node], Value],
        width: Scalar,
        constant: Callable[..., bool] = lambda *_: False,
    ) -> None:
        self.graph = graph
        self._coordinate = coordinate
        self._width = lambda *operands: 0.0 if constant(*operands) else width
        self._shared: dict[int, Value] = {}
        self._iterations = 0

    def value(self, root: int, scope: Scope | None = None) -> Value:
        """Evaluate a node. A stack stands in for recursion, since sums can be very long."""
        scope = scope or Scope()
        known = ChainMap(*scope.known.maps, self._shared)
        pending = [root]
        while pending:
            number = pending[-1]
            node = self.graph.nodes[number]
            eager = () if node.kind in ("conditional", "comprehension") else node.children
            if number in known:
                pending.pop()
            elif missing := [child for child in eager if child not in known]:
                pending += missing
            else:
                home = known if node.local or not is_number(scope.active) else self._shared
                home[number] = self._located(number, [known[child] for child in eager], scope)
        return self._result(root, known[root])

    def iterations(self, domain: int, scope: Scope) -> Iterator[Scope]:
        """Yield a scope for each combination of a domain's loop indices."""
        for indices in itertools.product(*self.ranges(domain)):
            bound = {**scope.indices, domain: indices}
            yield replace(scope, known=scope.known.new_child(), indices=bound)

    def ranges(self, domain: int) -> list[range]:
        binders = self.graph.storage["domains"][domain]["domain"]["binders"]
        return [range(b["lower"], b["upper"] + np.sign(b["step"]), b["step"]) for b in binders]

    def _result(self, number: int, stored: Value) -> Value:
        """A call is stored as the record of all its outputs, which later nodes may share."""
        node = self.graph.nodes[number]
        if node.kind != "call":
            return stored
        outputs: Record = stored.item()
        return outputs.fields[int(node.data["output"])]

    def _located(self, number: int, stored: list[Value], scope: Scope) -> Value:
        node = self.graph.nodes[number]
        if node.kind == "call" and node.data["owner"] != number:
            return stored[0]
        try:
            return self._compute(
                node, list(map(self._result, node.children, stored, strict=False)), scope
            )
        except Unsupported as error:
            if error.where:
                raise
            raise Unsupported(str(error), self.graph.where(node.provenance)) from None

    def _compute(self, node: Node, operands: list[Value], scope: Scope) -> Value:
        data = node.data
        match node.kind:
            case "literal":
                kind, literal = tagged(data)
                return scalar(literal if kind == "string" else float(literal))
            case "coordinate":
                return self._variable(node, scope)
            case "function_value":
                return scope.variables[int(data["value"])]
            case "unary" | "binary":
                return self._operator(data["operator"], operands, scope)
            case "builtin" | "runtime_quotient_owner":
                return self._builtin(data["builtin"], operands, scope)
            case "conditional":
                return self._conditional(node.children, scope)
            case "array":
                return arrays.stack(operands, (len(operands),))
            case "record":
                return scalar(Record(tuple(operands)))
            case "field":
                fields = [record.fields[data["field"]] for record in operands[0].flat]
                return arrays.stack(fields, operands[0].shape)
            case "range":
                return _range(operands)
            case "comprehension":
                items = [
                    self.value(data["body"], s) for s in self.iterations(data["domain"], scope)
                ]
                return arrays.stack(items, tuple(map(len, self.ranges(data["domain"]))))
            case "index":
                return arrays.take(operands[0], _subscripts(node, operands[1:]))
            case "array_update":
                return arrays.update(operands[0], operands[1], _subscripts(node, operands[2:]))
            case "call":
                return self._call(
                    self.graph.storage["functions"][data["function"]], operands, scope
                )
        raise Unsupported(f"a {node.kind.replace('_', ' ')}")

    def _variable(self, node: Node, scope: Scope) -> Value:
        kind, data = tagged(node.data)
        if kind == "binder":
            return scalar(float(scope.indices[data["domain"]][data["ordinal"]]))
        if kind == "function_parameter":
            return scope.arguments[int(data["ordinal"])]
        return self._coordinate(kind, data, node)

    def _apply(self, name: str, scope: Scope, *operands: Scalar) -> Scalar:
        if any(isinstance(operand, str) for operand in operands):
            raise Unsupported("an operation on strings")
        return scalars.apply(name, operands, scope.active, self._width)

    def _operator(self, name: str, operands: list[Value], scope: Scope) -> Value:
        if name == "multiply" and all(operand.ndim for operand in operands):
            return arrays.product(*operands)
        if name == "power" and operands[0].ndim:
            matrix, exponent = operands
            identity = np.eye(len(matrix)).astype(object)
            return reduce(arrays.product, [matrix] * arrays.whole_number(exponent), identity)
        return self._elementwise(name.removeprefix("elementwise_"), operands, scope)

    def _builtin(self, name: str, operands: list[Value], scope: Scope) -> Value:
        if name in arrays.BUILTINS:
            return arrays.BUILTINS[name](*operands)
        if name in _REDUCTIONS and len(operands) == 1:
            operation, empty = _REDUCTIONS[name]
            elements = list(operands[0].flat) or [empty]
            return scalar(reduce(partial(self._apply, operation, scope), elements))
        return self._elementwise(name, operands, scope)

    def _elementwise(self, name: str, operands: list[Value], scope: Scope) -> Value:
        if name not in scalars.OPERATIONS:
            raise Unsupported(f"the operation {name}")
        return each(partial(self._apply, name, scope), *operands)

    def _conditional(self, parts: Sequence[int], scope: Scope) -> Value:
        """Evaluate (condition, value, …, fallback), skipping what a constant condition excludes."""
        undecided: list[tuple[Scalar, Value]] = []
        while len(parts) > 1:
            condition = self.value(parts[0], scope).item()
            if not is_number(condition):
                undecided.append((condition, self.value(parts[1], scope.branch(condition))))
                scope = scope.branch(scalars.OPERATIONS["not"](condition))
            parts = parts[1:2] if is_number(condition) and condition else parts[2:]
        result = self.value(parts[0], scope)
        for condition, value in reversed(undecided):
            result = merge(condition, value, result)
        return result

    def _call(self, function: Json, arguments: list[Value], caller: Scope) -> Value:
        if function["external"]:
            raise Unsupported(f"the external function {function['name']}")
        if caller.depth > _DEEPEST_CALL:
            raise Unsupported(f"the recursive function {function['name']}")
        declared = function["outputs"] + function["locals"]
        variables = [np.full(self.graph.shape(item), 0.0, object) for item in declared]
        scope = Scope(
            arguments=arguments, variables=variables, active=caller.active, depth=caller.depth + 1
        )
        self._run(function["statements"], scope)
        return scalar(Record(tuple(variables[: len(function["outputs"])])))

    def _run(self, statements: Json, scope: Scope) -> None:
        for kind, data in map(tagged, statements):
            if kind in ("assignment", "assignment_group"):
                group = data.get("assignments", [data])
                for target, value in [(a["target"], self.value(a["rhs"], scope)) for a in group]:
                    scope.variables[target] = value
            elif kind == "for":
                self._loop(data, scope)
            elif kind == "conditional":
                self._branches(data["conditions"], [*data["branches"], data["fallback"]], scope)
            elif kind != "assertion":
                raise Unsupported(f"a function with a statement of the kind {kind}")

    def _loop(self, loop: Json, scope: Scope) -> None:
        for inner in self.iterations(loop["domain"], scope):
            self._iterations += 1
            if self._iterations > _MOST_ITERATIONS:
                raise Unsupported(f"functions that loop more than {_MOST_ITERATIONS:,} times")
            body = [{"statements": loop["statements"]}, {"statements": []}]
            if loop["continuation"] is None:
                self._run(loop["statements"], inner)
            elif not self._branches([loop["continuation"]], body, inner):
                return

    def _branches(self, conditions: Sequence[int], bodies: Json, scope: Scope) -> bool:
        """Run an if statement. Return False if its first branch is certainly not taken."""
        condition = self.value(conditions[0], scope).item() if conditions else 1.0
        if is_number(condition):
            if condition:
                self._run(bodies[0]["statements"], scope)
            else:
                self._branches(conditions[1:], bodies[1:], scope)
            return bool(condition)
        taken, other = scope.branch(condition), scope.branch(scalars.OPERATIONS["not"](condition))
        self._run(bodies[0]["statements"], taken)
        self._branches(conditions[1:], bodies[1:], other)
        scope.variables[:] = map(
            partial(merge, condition), taken.variables, other.variables, strict=True
        )
        return True


def _subscripts(node: Node, values: list[Value]) -> list[Value | None]:
    given = iter(values)
    return [None if form == "whole" else next(given) for form in node.subscripts]


def _range(operands: list[Value]) -> Value:
    start, *between, stop = (operand.item() for operand in operands)
    step = between[0] if between else 1.0
    count = arrays.whole_number(scalar(scalars.OPERATIONS["floor"]((stop - start) / step + 1e-12)))
    return pack(start + k * step for k in range(count + 1))
