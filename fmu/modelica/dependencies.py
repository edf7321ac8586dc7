"""What each of a model's variables depends on directly, in a run and at its start."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from graphlib import TopologicalSorter
from itertools import cycle
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from plantloop.fmu.modelica.dae import Dae
from plantloop.fmu.modelica.incidence import Atom, Incidence, Row, atoms
from plantloop.fmu.symbolic.graph import Unsupported

ALL_STATES = Atom("all states")
MADE_UP_STATES = Atom("made-up states")  # coordinates that rumoca chose in reducing the index
_CONSTRAINED = Atom("constrained")  # whatever differentiated constraints determine
_INITIAL_EQUATIONS = Atom("initial equations")

Edges = defaultdict[Atom, set[Atom]]


class Reach:
    """Follows edges down to the atoms that have none. Sets are bit masks until asked for."""

    def __init__(self, edges: Mapping[Atom, Set[Atom]]) -> None:
        nodes = list({*edges}.union(*edges.values()))
        place = {atom: index for index, atom in enumerate(nodes)}
        pairs = [(place[a], place[b]) for a, targets in edges.items() for b in targets]
        matrix = _pattern(pairs, (len(nodes), len(nodes)))
        loops = csgraph.connected_components(matrix, connection="strong")[1].tolist()
        self._loop = dict(zip(nodes, loops, strict=True))
        self._ends = [atom for atom in nodes if atom not in edges]
        self._masks = dict.fromkeys(loops, 0)
        self._masks |= {self._loop[atom]: 1 << bit for bit, atom in enumerate(self._ends)}
        needs = defaultdict(set)
        for a, b in pairs:
            if loops[a] != loops[b]:
                needs[loops[a]].add(loops[b])
        for loop in TopologicalSorter(needs).static_order():
            for other in needs.get(loop, ()):
                self._masks[loop] |= self._masks[other]

    def __call__(self, starts: Iterable[Atom]) -> set[Atom]:
        found, mask = set(), 0
        for atom in starts:
            if atom in self._loop:
                mask |= self._masks[self._loop[atom]]
            else:
                found.add(atom)
        while mask:
            found.add(self._ends[bit := mask.bit_length() - 1])
            mask ^= 1 << bit
        return found


def dependencies(
    dae: Dae, free: Set[str], states: Set[Atom], exact: Set[Atom]
) -> tuple[Reach, Reach]:
    """Return the dependencies during a run and during initialisation.

    `free` names the parameters that can be set, `states` are those of the FMU, and `exact` are
    the variables whose start value an importer gives. Raises `Unsupported` if they are unknown.
    """
    incidence = Incidence(dae, free)
    continuous = [v for v in dae.variables if v.role in ("state", "algebraic", "output")]
    edges = _solved(incidence.equations, [a for v in continuous for a in atoms(v)], states)
    for atom, row in incidence.assignments:
        edges[atom] |= row
    running = Reach(edges)
    _add_initialisation(edges, dae, incidence, running, states, exact)
    return running, Reach(edges)


def _solved(equations: Sequence[Row], unknowns: Sequence[Atom], states: Set[Atom]) -> Edges:
    """Give each unknown the atoms of the equation that determines it.

    Equation i is differentiated c[i] times to determine derivative d[j] of unknown j. Lower
    derivatives are integrals, and so do not follow an input at once.
    """
    column = {atom[1:]: index for index, atom in enumerate(unknowns)}
    orders = [_orders(row, column) for row in equations]
    determined, c, d = _offsets(orders, len(unknowns))
    edges: Edges = defaultdict(set)

    def highest(j: int) -> Atom:
        return unknowns[j]._replace(kind={0: "value", 1: "derivative"}.get(d[j], "higher"))

    for i, row in enumerate(equations):
        solved_with = {highest(j) for j, order in orders[i].items() if order + c[i] == d[j]}
        edges[highest(determined[i])] |= solved_with | row
        if c[i]:
            edges[highest(determined[i])].add(_CONSTRAINED)
            edges[_CONSTRAINED] |= {ALL_STATES, *(a for a in row if a[1:] not in column)}
    for atom, order in zip(unknowns, d, strict=True):
        lower = {atom._replace(kind=kind) for kind in ("value", "derivative")[:order]}
        for integral in lower - states:
            edges[integral] |= {_CONSTRAINED, ALL_STATES}
    return edges


def _orders(row: Row, column: Mapping[Any, int]) -> dict[int, int]:
    """Return the highest derivative of each unknown in an equation."""
    values = {column[a[1:]]: 0 for a in row if a.kind == "value" and a[1:] in column}
    return values | {column[a[1:]]: 1 for a in row if a.kind == "derivative"}


def _offsets(orders: Sequence[Mapping[int, int]], size: int) -> tuple[list[int], ...]:
    """Apply Pryce's structural analysis. Return each equation's unknown, then c and d."""
    if len(orders) != size or not all(orders):
        raise Unsupported("equations that do not match the unknowns")
    if not size:
        return [], [], []
    entries = [(i, j, order) for i, row in enumerate(orders) for j, order in row.items()]
    rows, columns, sigma = np.array(entries, np.int32).T
    cost = sparse.csr_array((2.0 - sigma, (rows, columns)), (size, size))
    try:
        determined = csgraph.min_weight_full_bipartite_matching(cost)[1]
    except ValueError:
        raise Unsupported("structurally singular equations") from None
    matched = np.array([row[j] for row, j in zip(orders, determined.tolist(), strict=True)])
    c, d = np.zeros(size, int), np.zeros(size, int)
    while True:
        np.maximum.at(d, columns, sigma + c[rows])
        if np.array_equal(c, updated := d[determined] - matched):
            return determined.tolist(), c.tolist(), d.tolist()
        c = updated


def _add_initialisation(
    edges: Edges,
    dae: Dae,
    incidence: Incidence,
    running: Reach,
    states: Set[Atom],
    exact: Set[Atom],
) -> None:
    """Trace what a run takes as known back to start values and initial equations."""
    fixed = {
        atom
        for variable in dae.variables
        for atom, flag in zip(atoms(variable), cycle(variable.fixed or [False]), strict=False)
        if flag
    }
    equations, sought = list(incidence.initial_equations), set(states - fixed - exact)
    for atom, start in incidence.starts:
        role = dae.variables[atom.variable].role
        if role.startswith("discrete"):
            before = atom._replace(kind="pre")
            edges[atom].add(before)
            if atom not in exact:
                edges[before] |= start
                sought.add(before)
        elif role == "parameter" or (atom in states and atom not in exact):
            edges[atom] |= start
        elif atom in fixed and atom not in states:
            equations.append(start | {atom})
    sought |= {a for v in dae.variables if v.is_solved_for for a in atoms(v)}
    edges[ALL_STATES] |= states

    reached = [running(row) | row for row in equations]
    involved = [sought & (found | states if ALL_STATES in found else found) for found in reached]
    touched = list(set().union(*involved))
    place = {atom: index for index, atom in enumerate(touched)}
    pairs = [(i, place[atom]) for i, found in enumerate(involved) for atom in found]
    matching = csgraph.maximum_bipartite_matching(_pattern(pairs, (len(equations), len(touched))))
    unique = len(equations) == len(touched) and all(matching >= 0) and MADE_UP_STATES not in place
    edges[_INITIAL_EQUATIONS].update(*equations)
    for atom, equation in zip(touched, matching, strict=True):
        edges[atom] |= equations[equation] if unique else {_INITIAL_EQUATIONS}


def _pattern(pairs: Sequence[tuple[int, int]], shape: tuple[int, int]) -> Any:
    rows, columns = np.array(pairs, np.int32).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(pairs)), (rows, columns)), shape)
