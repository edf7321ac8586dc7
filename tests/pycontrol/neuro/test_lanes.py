"""The vector code gives what CasADi gives."""

import casadi
import numpy as np
import pytest

from plantloop.control.neuro.folding import Constants, Fold, by_groups
from plantloop.control.neuro.lanes import LANES
from plantloop.fmu.errors import InputError

X, D = casadi.SX.sym("x"), casadi.SX.sym("d")


def test_every_operation_agrees_with_casadi():
    one = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp expm1 log log1p erf"
    two = "fmin fmax atan2 hypot fmod remainder copysign power logic_and logic_or lt le eq ne"
    results = casadi.vertcat(
        *(getattr(casadi, f)(X) for f in f"{one} sqrt fabs floor ceil sign logic_not".split()),
        *(getattr(casadi, f)(X, D) for f in two.split()),
        *(-X, X * X, X + X, 1 / X, X**2.5, X - D, X / D, casadi.if_else(X > D, X, 3)),
    )
    carry = casadi.vertcat(X, casadi.SX.sym("rest", results.numel() - 1))
    values = np.array([-30, -2.5, -0.3, 0, 1e-9, 0.7, 1.5, 4, 19, 400.0, 0.01])
    fold = Fold(carry, D, Constants(), results)
    found = by_groups(lambda group: fold(group, np.array([[0.7]])), values[None])
    expected = casadi.Function("f", [X, D], [results])(values[None], 0.7).full()
    np.testing.assert_allclose(found, expected, rtol=1e-14)


def test_a_fold_repeats_its_step_and_leaves_a_trail():
    constant, samples = Constants(), np.arange(5.0)[:, None]
    fold = Fold(X, D, constant, constant(0.5) * X + D, writes=X)
    trail, first = np.empty((5, 1, LANES)), np.arange(LANES)[None]
    assert fold(first, samples, trail) == pytest.approx(first / 32 + 6.125)
    assert trail[:, 0, 0].tolist() == [0, 0, 1, 2.5, 4.25]
    assert fold(first, samples[::-1], trail)[0, 0] == 1.625
    with pytest.raises(ValueError, match="shape"):
        fold(first, samples, trail[1:])


def test_an_unknown_operation_is_refused():
    with pytest.raises(InputError, match="cannot compute 'erfinv'"):
        Fold(X, D, Constants(), casadi.erfinv(X))
