"""Plants and independent answers for the tests of linear regulators."""

import numpy as np
from scipy import linalg

from support.blocks import FakeContext

# Two states whose equations are set by parameters, so that many plants share one build.
LINEAR = """
  parameter Real A[2,2] = {{0, 1}, {-2, -0.3}};
  parameter Real b[2] = {0, 1};
  parameter Real e[2] = {0, 1};
  parameter Real first[2] = {1, -0.5};
  input Real force(start = 0, unit = "N");
  input Real load(start = 0);
  Real x[2](start = first, each fixed = true);
  output Real position(unit = "m");
  output Real acceleration;
equation
  der(x) = A*x + b*force + e*load;
  position = x[1];
  acceleration = A[2,1]*x[1] + A[2,2]*x[2] + b[2]*force + e[2]*load;
"""
A, B = np.array([[0, 1], [-2, -0.3]]), np.array([[0.0], [1.0]])


def held(A, B, period=0.1):
    """The zero-order-hold model."""
    n = len(A)
    step = linalg.expm(np.pad(np.hstack([A, B]), ((0, np.shape(B)[1]), (0, 0))) * period)
    return step[:n, :n], step[:n, n:]


def gain(A, B, Q, R, S=None):
    P = linalg.solve_discrete_are(A, B, Q, np.atleast_2d(R), s=S)
    return np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A + (0 if S is None else S.T))


def designed(kind, plant, period=0.1, connect=None, **keys):
    """Design on a `Dynamics` whose input `load` is taken."""
    connect = {"plant.load": "table.load"} if connect is None else connect
    context = FakeContext(["table.goal"], period, plant, connect)
    return kind(design_on="plant", **keys).design(context)


def weights(kind, plant, **keys):
    return designed(kind, plant, **keys).component.weights()
