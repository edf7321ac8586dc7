"""The translation alone, on equations whose solution is known."""

import numpy as np
import pytest
import rumoca

from plantloop.fmu.description import element_names
from plantloop.fmu.symbolic import Graph, Request, Unsupported, translate


def outputs_of(body, size, parameters=None, states=()):
    """Return the function from the input `u` to the output `y[size]`."""
    text = f"model M input Real u; output Real y[{size}];{body}end M;"
    dae = rumoca.Session().loads(text, model="M", filename="M.mo").to_dict("dae")
    request = Request(states, ["u"], element_names("y", (size,)), parameters or {}, {})
    function = translate(Graph(dae, {}), request).function
    return lambda u: function(0, [], u, list(request.parameters.values()), 0)[1].full().ravel()


def test_a_long_ladder_is_solved_stably():
    n = 200
    body = f"""
  parameter Real R = 1;
  Real i[{n + 1}];
equation
  u - y[1] = R*i[1];
  for k in 2:{n} loop y[k - 1] - y[k] = R*i[k]; end for;
  y[{n}] - 1 = R*i[{n + 1}];
  for k in 1:{n} loop i[k] - i[k + 1] = y[k]; end for;
"""
    matrix = 4 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
    expected = np.linalg.solve(matrix, [3, *[0] * (n - 2), 1])
    assert outputs_of(body, n, {"R": 2.0})(3) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("angle", [0, np.pi / 2, 1])
def test_no_pivot_vanishes_as_the_input_moves(angle):
    body = """
equation
  [cos(u), -sin(u); sin(u), cos(u)]*y = {1, 0};
"""
    assert outputs_of(body, 2)(angle) == pytest.approx([np.cos(angle), -np.sin(angle)])


def test_an_iteration_that_fails_gives_nan():
    root = outputs_of("\nequation (y[1] + 1)^2 = u;\n", 1)
    assert root(9) == pytest.approx([2])
    assert np.isnan(root(-2)).all()


def test_a_root_at_zero_counts_as_converged():
    root = outputs_of("\nequation 3*y[1] + exp(y[1]) = 1 + u;\n", 1)
    for u in (0, 3e-16, 1e-13, -7e-15):
        assert root(u) == pytest.approx([u / 4], abs=1e-15)


def test_array_equations_in_loops_and_discrete_arrays():
    body = """
  Real A[2, 3];
  Boolean above[2];
equation
  for i in 1:2 loop
    A[i, :] = i*{u, u^2, 1};
    above[i] = u > i;
  end for;
  y[1] = sum(A[2, 2:3]) + product(A[:, 1]) + max(A);
  y[2] = if above[1] and not above[2] then rem(-u, 1) else div(-u, 2);
"""
    y = outputs_of(body, 2)
    assert y(1.5) == pytest.approx([6.5 + 4.5 + 4.5, -0.5])
    assert y(3)[1] == -1


def test_a_sum_of_many_terms_needs_no_deep_recursion():
    body = """
  Real total;
equation
  y[1] = total;
algorithm
  total := 0;
  for i in 1:1200 loop total := total + i*u; end for;
"""
    assert outputs_of(body, 1)(2) == pytest.approx([1200 * 1201])


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        ("y[1] = if y[1] > 0 then u + 1 else u;", "switches on its own result"),
        ("y[1] = delay(u, 0.1);", "kept between events"),
        ("y[1] = twice(u);", "external function"),
    ],
)
def test_what_has_no_closed_form_is_refused_with_its_line(equation, cause):
    body = f"""
  function twice input Real x; output Real y; external "C" y = twice(x); end twice;
equation
  {equation}
"""
    with pytest.raises(Unsupported, match=f"^M.mo:4: .*{cause}"):
        outputs_of(body, 1)
