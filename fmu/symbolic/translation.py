"""From rumoca's DAE to explicit derivatives and outputs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import casadi as ca

from plantloop.fmu.symbolic import blocks
from plantloop.fmu.symbolic.blocks import column
from plantloop.fmu.symbolic.constraints import differentiate_constraints
from plantloop.fmu.symbolic.graph import Graph, Unsupported
from plantloop.fmu.symbolic.system import Equation, System


@dataclass(frozen=True)
class Request:
    """The element names of the function's vectors, as the model's FMU has them."""

    states: Sequence[str]
    inputs: Sequence[str]
    outputs: Sequence[str]
    parameters: Mapping[str, float]  # with typical values, which guide the choice of pivots
    held: Mapping[str, float]  # Integer, Boolean and enumeration inputs and parameters


@dataclass(frozen=True)
class Translation:
    """`function` maps (t, x, u, p, width) to (dx/dt, y); a positive width rounds off corners."""

    function: ca.Function
    declared: Sequence[str]  # `file:line` of each state, then of each output
    iterated: Sequence[str]  # `file:line` of the equations that are solved by iteration


def translate(graph: Graph, request: Request) -> Translation:
    """Solve a model's equations for its derivatives and outputs, or raise `Unsupported`."""
    u, p = ([ca.SX.sym(name) for name in names] for names in (request.inputs, request.parameters))
    given = dict(zip([*request.inputs, *request.parameters], u + p, strict=True))
    system = System(graph, {**request.held, **given})
    chains = system.chains()
    equations = list(system.equations())
    if len(equations) != len(chains):
        raise Unsupported(f"{len(equations)} equations for {len(chains)} continuous variables")
    residuals = [residual for residual, _ in equations]
    origins = differentiate_constraints(
        residuals, list(chains.values()), system.t, column(u), _locator(system, equations)
    )
    equations = [(r, equations[i][1]) for r, i in zip(residuals, origins, strict=True)]

    states = set(request.states)
    unknowns = [s for name, chain in chains.items() for s in chain[name in states :]]
    if len(unknowns) != len(equations) or any(len(chains.get(name, ())) < 2 for name in states):
        constraint = graph.where(equations[-1][1]) if len(equations) > len(chains) else None
        raise Unsupported("states that the compiler has replaced by others", constraint)
    x = [chains[name][0] for name in request.states]
    if calculated := system.calculated_at_start():
        defining = _parameter_equations(system, calculated, [*x, *u, *unknowns, system.t])
        equations += defining
        unknowns += calculated if defining else []

    solution, iterated = _solve(system, equations, unknowns, request.parameters)
    rates = [chains[name][1] for name in request.states]
    outputs = [system.element(name) for name in request.outputs]
    results = ca.substitute([column(rates), column(outputs)], [column(unknowns)], [solution])
    _refuse_memory(system, ca.vertcat(*results))
    function = ca.Function(
        "equations",
        [system.t, column(x), column(u), column(p), system.width],
        [ca.densify(result) for result in results],
        ["t", "x", "u", "p", "width"],
        ["xdot", "y"],
    )
    declared = [system.declared(name) for name in [*request.states, *request.outputs]]
    return Translation(function, declared, iterated)


def _solve(
    system: System,
    equations: list[Equation],
    unknowns: list[ca.SX],
    typical: Mapping[str, float],
) -> tuple[ca.SX, list[str]]:
    def estimate(coefficient: ca.SX) -> float:
        symbols = ca.symvar(coefficient)
        values = [typical.get(str(symbol), math.nan) for symbol in symbols]
        if any(map(math.isnan, values)):
            return math.nan
        return float(ca.substitute(coefficient, column(symbols), column(values)))

    residuals = [residual for residual, _ in equations]
    if ca.sprank(blocks.incidence(residuals, unknowns)) < len(unknowns):
        raise Unsupported("equations that do not determine their unknowns")
    return blocks.solve(residuals, unknowns, system.guess, estimate, _locator(system, equations))


def _locator(system: System, equations: list[Equation]) -> Callable[[int], str]:
    return lambda row: system.graph.where(equations[row][1])


def _parameter_equations(
    system: System, calculated: list[ca.SX], varying: list[ca.SX]
) -> list[Equation]:
    """Return the initial equations that give parameters in terms of other parameters.

    If they do not give all, return none: the parameters are then beyond the equations' reach.
    """
    parameters, variables = column(calculated), column(varying)
    concerned = [e for e in system.initial_equations() if ca.depends_on(e[0], parameters)]
    found = [e for e in concerned if not ca.depends_on(e[0], variables)]
    if len(found) != len(calculated):
        places = [system.graph.where(e[1]) for e in concerned if ca.depends_on(e[0], variables)]
        reason = Unsupported("a parameter that depends on the start", next(iter(places), None))
        system.remembered += [(symbol, reason) for symbol in calculated]
        return []
    return found


def _refuse_memory(system: System, results: ca.SX) -> None:
    """Discrete states do no harm unless a derivative or a real output depends on them."""
    used = {symbol.element_hash() for symbol in ca.symvar(results)} if system.remembered else ()
    for symbol, reason in system.remembered:
        if symbol.element_hash() in used:
            raise reason
