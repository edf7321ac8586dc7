"""One period of the closed loop, as CasADi expressions of the network's weights."""

from collections.abc import Sequence

import casadi
import numpy as np

from plantloop.blocks.block import Symbol
from plantloop.control.neuro.folding import Constants
from plantloop.control.neuro.law import NETWORK, law, state_size
from plantloop.control.neuro.problem import Problem
from plantloop.control.objective import Array

_FIRST_WEIGHTS = 0.5  # they are uniform within this of zero
_GENTLE = 0.01  # a factor on those of the last layer


class Loop:
    """The plant under `law`, for one set of sensors.

    Attributes
    ----------
    w, state, sample : symbols
        The learned weights; the loop's state, zero at rest; the excitation.
    after, u : expressions
        The next state, and the deviation of the actuated inputs.
    cost : expression
        J = ½ (e'Qe + o'Ro), with e after the step, and o = u / (half the span of its bounds).
    slope : expression
        ∂J/∂w through this step alone, with ∂z⁺/∂u = H of the linear model.
    judged : expression
        The largest deviation within each judged signal, then that of o.
    """

    def __init__(self, problem: Problem, measured: Sequence[str]) -> None:
        emulator, self.problem, self.measured = problem.emulator, problem, measured
        self.constant = constant = Constants()
        self.fixed = problem.fixed_weights(measured)
        hidden, inputs = problem.keys.hidden, len(self.fixed["net_in_scale"])
        self._shapes = [(hidden, inputs), (emulator.actuated, hidden)]
        size = sum(rows * (columns + problem.biases) for rows, columns in self._shapes)
        self.w = casadi.SX.sym("w", size)
        weights = {name: constant(values) for name, values in self.fixed.items()}
        weights |= dict(zip(self._names, self._split(self.w), strict=True))

        z = casadi.SX.sym("z", emulator.size)
        held = casadi.SX.sym("held", len(emulator.linear.point.u))
        memory = casadi.SX.sym("memory", state_size(self.fixed))
        self.state = casadi.vertcat(z, held, memory)
        self.sample = d = casadi.SX.sym("d", len(emulator.d0))

        # Dense rows let all sets of sensors share their code.
        sparse = not problem.keys.search
        y = weights["y0"] + emulator.read(measured, z, held, constant, sparse)
        known = constant(emulator.d0) + d if problem.keys.feedforward else casadi.SX(0, 1)
        output, memory = law(weights, y, known, memory)
        self.u = output - constant(emulator.u0)
        v = casadi.vertcat(self.u, d)
        next_z = emulator.step(z, v, constant)
        self.after = casadi.vertcat(next_z, v, memory)
        self.cost, self.slope = self._cost(next_z, d)
        self.judged = casadi.vertcat(
            *(
                casadi.mmax(casadi.fabs(emulator.read(names, next_z, v, constant)))
                for names in problem.judged.values()
            ),
            casadi.mmax(casadi.fabs(self.u * constant(1 / problem.reach))),
        )

    def _cost(self, next_z: Symbol, d: Symbol) -> tuple[Symbol, Symbol]:
        problem, emulator, constant = self.problem, self.problem.emulator, self.constant
        z, u = casadi.SX.sym("next", emulator.size), casadi.SX.sym("u", emulator.actuated)
        if problem.cost.rows is None:
            e = emulator.read(problem.cost.names, z, casadi.vertcat(u, d), constant)
        else:
            e = constant(problem.cost.rows) @ z
        Q = constant(problem.cost.matrix, sparse=True)
        R = constant(problem.R / np.outer(problem.reach, problem.reach), sparse=True)
        H = constant(emulator.linear.B[:, : emulator.actuated])
        by_input = casadi.jtimes(e, u, Q @ e, True) + H.T @ casadi.jtimes(e, z, Q @ e, True) + R @ u
        cost = (casadi.dot(e, Q @ e) + casadi.dot(u, R @ u)) / 2
        cost, by_input = casadi.substitute([cost, by_input], [z, u], [next_z, self.u])
        return cost, casadi.jtimes(self.u, self.w, by_input, True)

    @property
    def _names(self) -> list[str]:
        return list(NETWORK.named([(0, 0)] * len(self._shapes)))

    def _split(self, w: Symbol) -> list[Symbol]:
        parts, at = [], 0
        for rows, columns in self._shapes:
            width = columns + self.problem.biases
            layer = casadi.reshape(w[at : at + rows * width], rows, width)
            parts += [layer[:, :columns], layer[:, -1] * self.problem.biases]
            at += layer.numel()
        return parts

    def first_weights(self, starts: int, seed: int) -> Array:
        """Return a column for each start. Networks of one size get the same ones."""
        draws = np.random.default_rng(seed).uniform(-1, 1, (starts, self.w.numel()))
        if self.problem.keys.method == "whole-run":  # an unstable loop has no useful gradient
            draws[:, self._shapes[0][0] * (self._shapes[0][1] + self.problem.biases) :] *= _GENTLE
        return _FIRST_WEIGHTS * draws.T

    def weights(self, w: Array) -> dict[str, Array]:
        """Return all the weights of `law`, for one column of learned ones."""
        parts = [part.full() for part in self._split(casadi.DM(w))]
        layers = [(W, b[:, 0]) for W, b in zip(parts[::2], parts[1::2], strict=True)]
        return {**self.fixed, **NETWORK.named(layers)}
