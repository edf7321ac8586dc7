"""The variables and equations of a model, as scalar CasADi expressions."""

from collections.abc import Iterator, Mapping

import casadi as ca
import numpy as np

from plantloop.fmu.description import element_names
from plantloop.fmu.symbolic.arrays import Value, pack, scalar
from plantloop.fmu.symbolic.evaluator import Evaluator, Scope
from plantloop.fmu.symbolic.graph import Graph, Json, Node, Unsupported, tagged
from plantloop.fmu.symbolic.scalars import Scalar

Equation = tuple[ca.SX, Json]  # a residual, and its provenance

_CURRENT = ("parameter", "input", "state", "algebraic", "discrete_real", "discrete_value")
_FIXED = ("parameter", "constant", "input")
_MEMORY = "a value that is kept between events (when, pre, sample or delay)"


class System:
    """Gives every variable a value: a given one, that of its binding, or a new symbol.

    `given` holds the inputs and independent parameters, by element name.
    """

    def __init__(self, graph: Graph, given: Mapping[str, Scalar]) -> None:
        self.graph = graph
        self.t, self.width = ca.SX.sym("t"), ca.SX.sym("width")
        # Symbols for what only the start or events set, each with the reason it has no equation.
        self.remembered: list[tuple[ca.SX, Unsupported]] = []
        self.variables = graph.storage["variables"]
        self.evaluator = Evaluator(graph, self._coordinate, self.width, self._are_constant)
        self._given = given
        self._values: dict[int, Value] = {}
        self._rates: dict[int, Value] = {}
        self._event_driven = dict(self._assigned_at_events())
        self.elements = {
            name: (number, place)
            for number in range(len(self.variables))
            for place, name in enumerate(self.names(number))
        }

    def names(self, number: int) -> list[str]:
        variable = self.variables[number]
        return element_names(variable["name"], self.graph.shape(variable))

    def value(self, number: int) -> Value:
        if number not in self._values:
            self._values[number] = self._define(number)
        return self._values[number]

    def attribute(self, number: int, name: str) -> Value:
        """Return a variable's `binding` or `start` for each element; 0 where it has none."""
        variable = self.variables[number]
        node = variable["attributes"][name]
        found = scalar(0.0) if node is None else self.evaluator.value(node)
        return np.broadcast_to(found, self.graph.shape(variable))

    def element(self, name: str) -> Scalar:
        number, place = self.elements[name]
        return self.value(number).flat[place]

    def guess(self, symbol: ca.SX) -> Scalar:
        """Return a variable's start value, or 0 for a derivative."""
        if str(symbol) not in self.elements:
            return 0.0
        number, place = self.elements[str(symbol)]
        return self.attribute(number, "start").flat[place]

    def declared(self, name: str) -> str:
        """Return the `file:line` at which an element is declared."""
        return self.graph.where(self.variables[self.elements[name][0]]["declaration"])

    def chains(self) -> dict[str, list[ca.SX]]:
        """Return each variable that the equations must determine, followed by its derivative."""
        found: dict[str, list[ca.SX]] = {}
        for number, variable in enumerate(self.variables):
            if variable["role"] not in _FIXED and number not in self._event_driven:
                rates = [self._rate(number).flat] if variable["role"] == "state" else []
                symbols = zip(self.value(number).flat, *rates, strict=True)
                found.update(zip(self.names(number), map(list, symbols), strict=True))
        return found

    def calculated_at_start(self) -> list[ca.SX]:
        """Return the parameters with `fixed = false`, which the initial equations determine."""
        numbers = [number for number in range(len(self.variables)) if self._is_calculated(number)]
        return [symbol for number in numbers for symbol in self.value(number).flat]

    def equations(self) -> Iterator[Equation]:
        """Yield the equations that hold at all times."""
        storage = self.graph.storage
        for action in storage["event_actions"]:
            if tagged(action["kind"])[0] not in ("assert", "warning", "terminate"):
                raise Unsupported("a state that jumps (reinit)", self._where(action))
        yield from self._operations(storage["continuous_equation_operations"])
        for equation in storage["discrete_real_equations"]:
            if equation["activation"] == "always":
                yield from _scalars(self.evaluator.value(equation["residual"]), equation)
        for owner in filter(_always_holds, storage["discrete_value_owners"]):
            for target, item in zip(owner["targets"], owner["branches"][0]["values"], strict=True):
                yield from self._definition(owner, target, item["value"])

    def initial_equations(self) -> Iterator[Equation]:
        storage = self.graph.storage
        yield from self._operations(storage["initialization_equation_operations"])
        for item in storage["initial_parameter_values"]:
            yield from _scalars(
                self.value(item["target"]) - self.evaluator.value(item["value"]), item
            )

    def _operations(self, operations: Json) -> Iterator[Equation]:
        for kind, data in map(tagged, operations):
            if kind == "residual":
                yield from _scalars(self.evaluator.value(data["residual"]), data)
                continue
            for body in data["bodies"]:
                for value in self._family(data["domain"], data["scalar_view"], body):
                    yield from _scalars(value, data)

    def _family(self, domain: int, view: Json, body: int) -> Iterator[Value]:
        """Unroll a for-equation. The trailing indices may count the elements of an array body."""
        kind, data = tagged(view)
        if kind == "RowMajorProjection":
            yield self.evaluator.value(body)
            return
        ranges = self.evaluator.ranges(domain)
        loops = len(ranges) if kind == "BinderSubstitution" else data["binder_count"]
        first = tuple(indices.start for indices in ranges[loops:])
        for scope in self.evaluator.iterations(domain, Scope()):
            if scope.indices[domain][loops:] == first:
                yield self.evaluator.value(body, scope)

    def _definition(self, owner: Json, target: Json, body: int) -> Iterator[Equation]:
        """Yield the equations of an Integer or Boolean that follows the other variables."""
        left, structure = self.value(target["variable"]).reshape(-1), owner["structure"]
        if target["scalar_selection"] is not None:
            raise Unsupported("a discrete array that is defined in parts", self._where(owner))
        if structure is None:
            parts = [self.evaluator.value(body)]
        else:
            parts = list(self._family(structure["domain"], structure["scalar_view"], body))
        right = [element for part in parts for element in part.flat]
        yield from _scalars(pack(a - b for a, b in zip(left, right, strict=True)), owner)

    def _assigned_at_events(self) -> Iterator[tuple[int, Json]]:
        """Yield each discrete variable that has no equation between events, and its provenance."""
        storage = self.graph.storage
        for owner in storage["discrete_value_owners"]:
            if not _always_holds(owner):
                yield from (
                    (target["variable"], owner["provenance"]) for target in owner["targets"]
                )
        timed = [e for e in storage["discrete_real_equations"] if e["activation"] != "always"]
        for equation in timed:
            nodes = self.graph.nodes
            left = nodes[nodes[equation["residual"]].children[0]]
            while left.kind == "index":
                left = nodes[left.children[0]]
            if left.kind != "coordinate":
                raise Unsupported(_MEMORY, self._where(equation))
            yield tagged(left.data)[1], equation["provenance"]

    def _is_calculated(self, number: int) -> bool:
        variable = self.variables[number]
        attributes = variable["attributes"]
        unbound = variable["role"] == "parameter" and attributes["binding"] is None
        return unbound and not all(attributes["fixed"] or [True])

    def _define(self, number: int) -> Value:
        variable, names = self.variables[number], self.names(number)
        shape = self.graph.shape(variable)
        if number in self._event_driven:
            return self._remember(names, shape, self._event_driven[number])
        if variable["role"] not in _FIXED or self._is_calculated(number):
            return pack(map(ca.SX.sym, names), shape)
        if all(name in self._given for name in names):
            return pack((self._given[name] for name in names), shape)
        bound = variable["attributes"]["binding"] is not None
        return self.attribute(number, "binding" if bound else "start")

    def _rate(self, number: int) -> Value:
        if number not in self._rates:
            symbols = (ca.SX.sym(f"der({name})") for name in self.names(number))
            self._rates[number] = pack(symbols, self.value(number).shape)
        return self._rates[number]

    def _coordinate(self, kind: str, data: Json, node: Node) -> Value:
        if kind == "time":
            return scalar(self.t)
        if kind == "derivative":
            return self._rate(data)
        if kind in _CURRENT:
            return self.value(data)
        if kind.startswith("pre_"):
            return self._remember(self.names(data), self.value(data).shape, node.provenance)
        raise Unsupported(_MEMORY)

    def _are_constant(self, *operands: Scalar) -> bool:
        symbols = ca.symvar(ca.vertcat(*map(ca.SX, operands)))
        owners = (self.elements.get(str(symbol)) for symbol in symbols)
        return all(owner and self.variables[owner[0]]["role"] == "parameter" for owner in owners)

    def _remember(self, names: list[str], shape: tuple[int, ...], provenance: Json) -> Value:
        symbols = [ca.SX.sym(name) for name in names]
        reason = Unsupported(_MEMORY, self.graph.where(provenance))
        self.remembered += [(symbol, reason) for symbol in symbols]
        return pack(symbols, shape)

    def _where(self, item: Json) -> str:
        return self.graph.where(item["provenance"])


def _always_holds(owner: Json) -> bool:
    return [branch["activation"] for branch in owner["branches"]] == ["always"]


def _scalars(residuals: Value, item: Json) -> Iterator[Equation]:
    return ((ca.SX(residual), item["provenance"]) for residual in residuals.flat)
