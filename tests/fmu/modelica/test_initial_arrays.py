import numpy as np
import pytest

import plantloop


@pytest.mark.parametrize(
    ("equations", "start"),
    [
        ("x = zeros(n);", [0, 0]),
        ('x = {1, 2} "with a description";', [1, 2]),
        ("for i in 1:n loop x[i] = 3*i - 1; end for;", [2, 5]),
        ("for i in 1:n loop x[i] = x0[i]; end for;", [7, 8]),
        ("x[1:n] = -ones(n);", [-1, -1]),
    ],
)
def test_constant_initial_equations_of_arrays_build_and_stay_symbolic(tmp_path, equations, start):
    (tmp_path / "M.mo").write_text(
        f"""model M
          parameter Integer n = 2;
          parameter Real x0[2] = {{7, 8}};
          input Real u[n];
          output Real x[n], z;
        initial equation
          {equations}
          z = 4;
        equation
          der(x) = u - x;
          der(z) = -z;
        end M;"""
    )
    with plantloop.Dynamics.load(tmp_path / "M.mo") as plant:
        assert plant.level == "symbolic"
        assert plant.states.elements == ("x[1]", "x[2]", "z")
        np.testing.assert_allclose(plant.x0, [*start, 4], atol=1e-9)
        np.testing.assert_allclose(plant.linearise(plant.start()).A, -np.eye(3))
