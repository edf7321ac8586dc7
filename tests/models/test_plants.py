"""Validation of the bundled plants against exact solutions."""

from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from plantloop.fmu.modelica import ModelicaSource, build, locate
from support.modelica import simulate


def bundled(name, **parameters):
    return build(ModelicaSource(locate(name, Path())), fmi=2, parameters=parameters)


def test_tank_drains_by_torricellis_law():
    result = simulate(bundled("Tank", area=2.0, level_start=4.0), stop=50, step=1)
    exact = (2 - 0.1 * result["time"] / (2 * 2.0)) ** 2
    assert result["level"] == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize(("inflow", "outflow", "level"), [(0.25, 0.05, 4.0), (0.0, 0.5, 0.0)])
def test_tank_settles_where_the_flows_balance(inflow, outflow, level):
    result = simulate(bundled("Tank", inflow=inflow, outflow=outflow), stop=800, step=1)
    assert result["level"][-1] == pytest.approx(level, abs=1e-5)
    assert result["level"].min() > -1e-6


@pytest.mark.parametrize("n", [2, 5])
def test_swing_chain_follows_its_equations(n):
    def slopes(t, x):
        flows = np.concatenate([[0.3 + 0.1], np.sin(-np.diff(x[:n])), [0.3]])
        return np.concatenate([x[n:], -np.diff(flows) / 2.0])

    result = simulate(bundled("SwingChain", n=n, J=2.0, u=0.1, P_load=0.3), stop=20, step=0.5)
    exact = solve_ivp(slopes, (0, 20), np.zeros(2 * n), rtol=1e-11, atol=1e-12).y[:, -1]
    final = [result[f"{name}[{i + 1}]"][-1] for name in ("theta", "omega") for i in range(n)]
    assert final == pytest.approx(exact, abs=1e-6)
    assert 2.0 * sum(final[n:]) == pytest.approx(0.1 * 20)  # momentum grows only by u
