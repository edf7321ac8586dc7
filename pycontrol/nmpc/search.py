"""Gauss-Newton from several guesses, where one would end in a poor local minimum.

A pendulum whose motor is too weak to lift it has such a minimum: push one way for ever. Scouts
that care only for where they are after some part of the horizon swing instead. Each scout's plan
is continued at the set point, and the solver goes on from the cheapest.
"""

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.nmpc.gauss_newton import GaussNewton, Task
from plantloop.control.nmpc.problem import Outcome, Plan, Problem
from plantloop.control.nmpc.symbols import function, repeat

_SCOUTS = 6
_SHORTER = 0.7  # each scout's part of the horizon, as a share of the next one's
_CARELESS = 1e-4  # the share of their weights that a scout's periods keep
_NUDGE = 0.2  # of a scout's first inputs, in scales: at a saddle there is no slope to follow
_BRIEF = 30  # iterations
_BETTER = 0.99
_LAST_PASS = 2 * _SCOUTS + 1


class Search:
    """The solves are passes of one loop, so that the solver's code is there once.

    Pass 0 is the plain solve, and mostly the only one. Then each scout has a pass for its own cost
    and one for the true cost, and the last pass finishes the best plan.
    """

    def __init__(
        self, problem: Problem, iterations: int, tolerance: float, budget: int | None
    ) -> None:
        self._problem, self._budget = problem, budget
        self._solver = GaussNewton(problem, iterations, tolerance)

    def solve(
        self, guess: Plan, cold: Symbol, stuck: Symbol, *task: Symbol
    ) -> tuple[Plan, Outcome]:
        values = [*guess, *guess, *(casadi.MX(0) for _ in range(len(Outcome._fields) + 1))]
        body = function("search", self._pass, *values, cold, stuck, *task)
        found = repeat(body, values, cold, stuck, *task, most=_LAST_PASS + 1)
        return Plan(*found[3:6]), Outcome(*found[6:11])

    def _pass(self, *given: Symbol) -> list[Symbol]:
        guess, kept, record = Plan(*given[:3]), Plan(*given[3:6]), Outcome(*given[6:11])
        number, cold, stuck, start, data, c, w = given[11:]
        problem, N = self._problem, self._problem.horizon
        due = cold if self._budget else casadi.logic_or(cold, stuck)
        first, last = number == 0, number == _LAST_PASS
        scouting = casadi.fmod(number, 2) * (1 - last)
        judging = 1 - first - last - scouting
        reach = casadi.ceil(N * _SHORTER ** (_SCOUTS - casadi.ceil(number / 2)))
        tuning = problem.tuning.unpack(c)
        for name in ("Q", "R", "rate"):
            tuning[name] *= casadi.if_else(scouting, _CARELESS, 1)
        task = Task(start, data, problem.tuning.pack(tuning), w, casadi.if_else(scouting, reach, N))
        turns = casadi.cos(number * casadi.DM(range(1, problem.model.m + 1)))
        nudged = start + casadi.vertcat(casadi.DM.zeros(problem.model.n), scouting * _NUDGE * turns)
        aim = problem.data.unpack(data[:, -1])
        plan, outcome = self._solver.solve(
            Plan(*(casadi.if_else(last, *both) for both in zip(kept, guess, strict=True))),
            casadi.if_else(judging, reach, N * (last + first * (1 - cold))),
            casadi.if_else(judging, casadi.vertcat(aim["x"], aim["u"]), nudged),
            casadi.if_else(last, np.inf, casadi.if_else(due, _BRIEF, self._budget or np.inf)),
            task,
        )
        if self._budget:
            spent = outcome.usable * (1 - due) * (outcome.iterations >= self._budget)
            outcome = outcome._replace(solved=casadi.logic_or(outcome.solved, spent))
        cheaper = 1 - record.usable * (1 - (outcome.cost < _BETTER * record.cost))
        wins = first + outcome.usable * (last + judging * cheaper)
        pairs = zip((*plan, *outcome), (*kept, *record), strict=True)
        best = [casadi.if_else(wins, new, old) for new, old in pairs]
        record = Outcome(*best[3:])._replace(iterations=record.iterations + outcome.iterations)
        doubtful = casadi.logic_or(1 - outcome.solved, problem.suspect(plan, outcome.cost, c))
        again = casadi.if_else(first, due * doubtful * outcome.usable, 1 - last)
        return [*plan, *best[:3], *record, number + 1, again]
