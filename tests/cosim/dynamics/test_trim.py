"""Steady states against closed forms."""

import numpy as np
import pytest

from plantloop.dynamics import Dynamics
from plantloop.fmu.errors import InputError
from support.plants import PENDULUM, TANK, load, write_model

CHAIN = """
  parameter Integer n = 4;
  input Real source, demand;
  Real angle[n](start = 0.1*(1:n), each fixed = true);
  output Real speed[n](each start = 0, each fixed = true);
  Real flows[n + 1];
equation
  flows[1] = source;
  flows[n + 1] = demand;
  for i in 2:n loop flows[i] = sin(angle[i - 1] - angle[i]); end for;
  der(angle) = speed;
  der(speed) = flows[1:n] - flows[2:n + 1];
"""
LEVELS = ["symbolic", "derivatives"]


@pytest.mark.parametrize("level", LEVELS)
def test_fixing_a_state_an_output_or_an_input(tmp_path, level):
    with load(tmp_path, TANK, level) as tank:
        for fixed in ({"level": 9}, {"outflow": 1.5}, {"inflow": 1.5}):
            point = tank.trim(fixed)
            assert point.as_dict() == pytest.approx({"level": 9, "inflow": 1.5, "outflow": 1.5})


@pytest.mark.parametrize("level", LEVELS)
def test_a_singular_start_is_left(tmp_path, level):
    with load(tmp_path, TANK.replace("start = 1,", "start = 0,"), level) as tank:
        assert tank.trim({"inflow": 0.25})["level"] == pytest.approx(0.25, rel=1e-10)


@pytest.mark.parametrize("level", LEVELS)
def test_of_many_steady_states_the_nearest_is_chosen(tmp_path, level):
    with load(tmp_path, CHAIN, level) as chain:
        point = chain.trim({"demand": 0.5, "speed": 0}, free=["source"])
    assert point["source"] == pytest.approx(0.5)
    assert point["angle"] == pytest.approx(0.25 + np.pi / 6 * np.array([1.5, 0.5, -0.5, -1.5]))


def test_an_unstable_steady_state_is_found(tmp_path):
    with load(tmp_path, PENDULUM, start=3.0) as pendulum:
        assert pendulum.trim()["angle"] == pytest.approx(np.pi, abs=1e-12)


def test_sizes_far_from_one(tmp_path):
    body = """
  input Real heat(start = 0);
  Real T(start = 290, fixed = true), c(start = 1e-7, fixed = true, nominal = 1e-7);
equation
  1e9*der(T) = heat - 2e4*(T - 280);
  der(c) = 1e-9 - 1e12*exp(-9000/T)*c;
"""
    with load(tmp_path, body) as plant:
        point = plant.trim({"T": 330})
    assert point["heat"] == pytest.approx(1e6, rel=1e-10)
    assert point["c"] == pytest.approx(1e-21 * np.exp(9000 / 330), rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("body", "fixed", "free", "message"),
    [
        (
            CHAIN,
            {"demand": 0.5},
            None,
            r"No steady state.*demand = 0.5.*Let an input move \(source",
        ),
        (CHAIN, {"demand": 1.5}, ["source"], "No steady state"),
        (TANK, {"level": 25}, None, "min and max of inflow"),
        (TANK, {"inflow": 3}, None, r"limits it to \[0, 2\]"),
        (TANK, {"levle": 1}, None, "Did you mean 'level'"),
        (TANK, {"level": 1}, ["level"], "not a real input"),
        (TANK, {"inflow": 1}, ["inflow"], "both fixed and free"),
        (TANK, {"level": "high"}, None, "must be numbers"),
        (TANK, {"level": np.nan}, None, "must be finite"),
        (CHAIN, {"speed": [0, 0]}, None, "4 elements, but 2"),
    ],
    ids=lambda value: "" if isinstance(value, str) else str(value),
)
def test_what_cannot_be_met_is_refused(tmp_path, body, fixed, free, message):
    with (
        Dynamics.load(write_model(tmp_path, body)) as plant,
        pytest.raises(InputError, match=message),
    ):
        plant.trim(fixed, free)
