"""The public CasADi functions, from source and from an FMU."""

import gc
import subprocess
import sys

import casadi as ca
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from plantloop.fmu.errors import InputError, SimulationError
from support.plants import PENDULUM, TANK, load, write_model

LEVELS = ["symbolic", "derivatives"]


@pytest.mark.parametrize("level", LEVELS)
def test_named_arguments_and_derivatives_by_parameters(tmp_path, level):
    with load(tmp_path, TANK, level) as tank:
        assert float(tank.casadi.rhs(t=0, x=4, u=2)["xdot"]) == pytest.approx(0.5)
        assert float(tank.casadi.output(t=0, x=4, u=2)["y"]) == pytest.approx(1)
        functions = tank.casadi.varying("k", "area")
        assert functions.p0.tolist() == [0.5, 2]
        z = ca.MX.sym("z", 4)
        slopes = ca.Function("slopes", [z], [ca.jacobian(functions.rhs(0, z[0], z[1], z[2:]), z)])
        assert slopes([4, 2, 0.25, 5]).full().ravel() == pytest.approx([-1 / 80, 0.2, -0.4, -0.06])


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("method", ["rk4", "cvodes"])
def test_a_step_matches_scipy(tmp_path, level, method):
    def rates(t, x):
        return [x[1], 0.3 - 9 * np.sin(x[0]) - 0.4 * x[1]]

    expected = solve_ivp(rates, (0, 0.5), [0.2, 0], rtol=1e-11, atol=1e-12).y[:, -1]
    with load(tmp_path, PENDULUM, level) as plant:
        step = plant.casadi.step(0.5, method=method)
        assert step(t=0, x=[0.2, 0], u=0.3)["x_next"].full().ravel() == pytest.approx(
            expected, abs=5e-6
        )


@pytest.mark.parametrize("level", LEVELS)
def test_an_opti_study_outlives_its_plant(tmp_path, level):
    opti = ca.Opti()
    inflow = opti.variable()
    with load(tmp_path, TANK, level) as tank:
        opti.minimize((tank.casadi.step(1.0, 2)(0, 4, inflow) - 4) ** 2)
    del tank
    gc.collect()
    opti.solver("ipopt", {"print_time": False}, {"print_level": 0, "sb": "yes"})
    assert opti.solve().value(inflow) == pytest.approx(1)


def test_symbolic_functions_generate_c(tmp_path):
    with load(tmp_path, PENDULUM) as plant:
        step = plant.casadi.varying().step(0.1, 2)
    assert step.is_a("SXFunction")
    generator = ca.CodeGenerator("step")
    generator.add(step)
    assert "sin(" in generator.dump()


def test_smoothing_rounds_corners_and_keeps_a_root_defined(tmp_path):
    body = """
  input Real u;
  output Real y[4] = {sign(u), abs(u), sqrt(max(u, 0)), min(u, 1e60)};
"""
    with load(tmp_path, body) as plant:
        y = plant.casadi.smoothed(0.4).output(0, [], -0.3).full().ravel()
    assert y == pytest.approx([np.tanh(-0.75), 0.5, np.sqrt(0.1), -0.3])


def test_smoothing_spares_constants_and_subscripts(tmp_path):
    body = """
  parameter Real k = -0.1, table[3] = {10, 20, 30};
  input Real u;
  output Real y[2] = {abs(k)*u, table[max(1, min(3, integer(u) + 1))]};
"""
    with load(tmp_path, body) as plant:
        y = plant.casadi.smoothed(0.4).output(0, [], 1.5).full().ravel()
    assert y == pytest.approx([0.15, 20])


def test_bad_requests_are_refused(tmp_path):
    with load(tmp_path, PENDULUM, damping=1e6) as plant:
        with pytest.raises(SimulationError, match="stiff"):
            plant.casadi.step(1.0)
        for request, message in [
            (lambda: plant.casadi.step(1.0, 0), "substeps"),
            (lambda: plant.casadi.step(1.0, method="euler"), "rk4, cvodes"),
            (lambda: plant.casadi.smoothed(0), "positive"),
            (lambda: plant.casadi.varying("dampng"), "Did you mean 'damping'"),
        ]:
            with pytest.raises(InputError, match=message):
                request()


def test_a_cached_design_imports_neither_rumoca_nor_an_optimiser(tmp_path):
    script = (
        "import sys; from plantloop.dynamics import Dynamics\n"
        "plant = Dynamics.load(sys.argv[1]); plant.sampled(0.1, plant.trim({'level': 2}))\n"
        "print(plant.level, {'rumoca', 'scipy.optimize'} & set(sys.modules))"
    )
    with load(tmp_path, TANK) as plant:
        assert plant.level == "symbolic"
    command = [sys.executable, "-c", script, write_model(tmp_path, TANK)]
    assert subprocess.check_output(command, text=True).strip() == "symbolic set()"
