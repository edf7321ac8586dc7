"""Modelica as people write it reaches the symbolic level, and gives the equations written here."""

import casadi as ca
import numpy as np
import pytest
from numpy import cos, sin, tanh

from plantloop.dynamics import symbolic
from plantloop.fmu.symbolic import scalars
from support.plants import TANK, load

MANIPULATOR = """
  constant Real g = 9.80665;
  parameter Real h = 0.3107549862;
  input Real u[2](each min = -0.5, each max = 0.5);
  output Real alpha(start = 0, fixed = true), beta(start = 0, fixed = true);
  Real w[2](each start = 0, each fixed = true);
  Real M[2, 2], F[2], r[2];
equation
  M = [2.3212965868565 + 2*h*cos(beta), 0.6693697768565 + h*cos(beta);
       0.6693697768565 + h*cos(beta), 2.0261489768565];
  F[1] = 76.556*w[1] + 3.924*tanh(5*w[1]) + 10.838*tanh(10*w[1]) + 2.236*tanh(20*w[1]);
  F[2] = 56.231*w[2] + 0.368*tanh(5*w[2]) + 0.368*tanh(10*w[2]) + 8.342*tanh(100*w[2])
    + 0.492*sign(w[2]);
  r[1] = 161*u[1] + h*sin(beta)*(2*w[1]*w[2] + w[2]^2)
    + g*(1.626138*sin(alpha) + 1.72641659*sin(alpha + beta)) - F[1];
  r[2] = 161*u[2] - h*sin(beta)*w[1]^2 + g*1.72641659*sin(alpha + beta) - F[2];
  der(alpha) = w[1];
  der(beta) = w[2];
  M*der(w) = r;
"""

FLANGES = """
  connector Flange Real phi; flow Real tau; end Flange;
  model Inertia
    parameter Real J = 1;
    Flange a, b;
    Real phi, w;
  equation
    a.phi = phi; b.phi = phi; der(phi) = w; J*der(w) = a.tau + b.tau;
  end Inertia;
  model Drive
    input Real tau;
    Flange b;
  equation
    b.tau = -tau;
  end Drive;
  input Real u;
  Drive drive(tau = u);
  Inertia motor(J = 2), load(J = 5);
"""


def saturating(x, limit):
    return min(max(x, -limit), limit)


# name: (model, function from the variables by name to the expected derivatives and outputs)
CASES = {
    "array input, for-loop, dependent parameter, initial equation, assert": (
        """
  parameter Integer n = 3;
  parameter Real k = 2;
  parameter Real c = k/4;
  parameter Real gain = 12*c;
  parameter Real first[n] = {1, 2, 3};
  input Real u[n];
  Real x[n];
  output Real y[2];
initial equation
  x = first;
equation
  der(x[1]) = u[1] - c*x[1];
  for i in 2:n loop
    der(x[i]) = k*(x[i - 1] - x[i]) + i*u[i];
  end for;
  y = {gain*sum(x), x[end]*u[2]};
  assert(x[1] < 100, "too large");
""",
        lambda t, x, u: (
            [u[0] - x[0] / 2, 2 * (x[0] - x[1]) + 2 * u[1], 2 * (x[1] - x[2]) + 3 * u[2]],
            [6 * x.sum(), x[2] * u[1]],
        ),
    ),
    "if, Boolean, time, min, max, abs, sign, noEvent, smooth, mod": (
        """
  parameter Boolean leaky = true;
  input Real u;
  Real x(start = 0.2, fixed = true);
  Boolean high;
  output Real y[5];
equation
  high = x > 0.5;
  if high then
    der(x) = (u - x)/2;
  elseif leaky then
    der(x) = u - 3*x;
  else
    der(x) = u;
  end if;
  y[1] = max(min(x, u), -0.3) + abs(u)*sign(x);
  y[2] = smooth(0, noEvent(if x > 0 then sqrt(x) else 0));
  y[3] = if time > 1 and not u < 0 then sin(time) else x;
  y[4] = mod(x, 0.4) + floor(u);
  y[5] = atan2(x, u + 5) + exp(-x^2);
""",
        lambda t, x, u: (
            [(u[0] - x[0]) / 2 if x[0] > 0.5 else u[0] - 3 * x[0]],
            [
                max(min(x[0], u[0]), -0.3) + abs(u[0]) * np.sign(x[0]),
                np.sqrt(max(x[0], 0)),
                sin(t) if t > 1 and u[0] >= 0 else x[0],
                x[0] % 0.4 + np.floor(u[0]),
                np.arctan2(x[0], u[0] + 5) + np.exp(-(x[0] ** 2)),
            ],
        ),
    ),
    "functions, records and an algorithm": (
        """
  record Limits Real low; Real high; end Limits;
  function clip
    input Real x; input Limits limits; output Real y;
  algorithm
    if x > limits.high then y := limits.high;
    elseif x < limits.low then y := limits.low;
    else y := x;
    end if;
  end clip;
  function moments
    input Real v[:]; input Real weight = 2; output Real first; output Real squares[size(v, 1)];
  algorithm
    first := 0;
    for i in 1:size(v, 1) loop
      squares[i] := weight*v[i]^2;
      for j in 1:i loop first := first + v[j]; end for;
    end for;
  end moments;
  input Real u;
  Real x[2](each start = 1, each fixed = true), squares[2];
  output Real first, horner;
equation
  (first, squares) = moments(x);
  der(x) = {clip(u, Limits(-0.5, 0.5)), 1} - squares;
algorithm
  horner := 0;
  for i in 1:3 loop horner := horner*u + i; end for;
""",
        lambda t, x, u: (
            [saturating(u[0], 0.5) - 2 * x[0] ** 2, 1 - 2 * x[1] ** 2],
            [2 * x[0] + x[1], np.polyval([1, 2, 3], u[0])],
        ),
    ),
    "matrices and a constant mass matrix": (
        """
  parameter Real M[2, 2] = [0, 2; 3, 1];
  parameter Real K[2, 2] = [4, -1; -2, 5];
  input Real u[2];
  Real x[2](each start = 1, each fixed = true);
  output Real y[3], q;
equation
  M*der(x) + transpose(K)*x = u;
  y = cross(cat(1, x, {1}), {u[1], u[2], 2});
  q = x*(K*diagonal(u))*x + K[:, 2]*(x .* u);
""",
        lambda t, x, u: (
            np.linalg.solve([[0, 2], [3, 1]], u - np.array([[4, -2], [-1, 5]]) @ x),
            [
                *np.cross([*x, 1], [*u, 2]),
                x @ np.array([[4, -1], [-2, 5]]) @ (u * x) + np.array([-1, 5]) @ (x * u),
            ],
        ),
    ),
    "a table look-up with a while-loop, and a parameter from an initial equation": (
        """
  function lookup
    input Real x; input Real a[:]; input Real b[:]; output Real y;
  protected
    Integer i;
  algorithm
    i := 1;
    while i < size(a, 1) - 1 and x > a[i + 1] loop i := i + 1; end while;
    y := b[i] + (b[i + 1] - b[i])*(x - a[i])/(a[i + 1] - a[i]);
  end lookup;
  parameter Real a[4] = {-2, -1, 1, 2}, b[4] = {0, 1, 4, 9}, k = 2;
  parameter Real gain(fixed = false);
  input Real u;
  Real x(start = 0, fixed = true);
initial equation
  gain = 3*k;
equation
  der(x) = gain*u - lookup(x, a, b);
""",
        lambda t, x, u: (6 * u - np.interp(x, [-2, -1, 1, 2], [0, 1, 4, 9]), []),
    ),
    "a linear algebraic loop": (
        """
  parameter Real R1 = 1, R2 = 2, R3 = 3;
  input Real u;
  Real v(start = 1, fixed = true), i1, i2, i3;
  output Real node;
equation
  u - node = R1*i1;
  node = R2*i2;
  node - v = R3*i3;
  i1 = i2 + i3;
  der(v) = i3;
""",
        lambda t, x, u: ([((6 * u[0] + 2 * x[0]) / 11 - x[0]) / 3], [(6 * u[0] + 2 * x[0]) / 11]),
    ),
    "a nonlinear algebraic equation": (
        """
  input Real u;
  Real x(start = 1, fixed = true);
  output Real z;
equation
  z + z^3 = (x + u) + (x + u)^3;
  der(x) = -z;
""",
        lambda t, x, u: (-x - u, x + u),
    ),
    "connectors": (
        FLANGES
        + """
  model Spring
    Flange a, b;
  equation
    b.tau = 10*(b.phi - a.phi); a.tau + b.tau = 0;
  end Spring;
  Spring spring;
  output Real twist = motor.phi - load.phi;
equation
  connect(drive.b, motor.a); connect(motor.b, spring.a); connect(spring.b, load.a);
""",
        lambda t, x, u: (
            [x[1], (u[0] - 10 * (x[0] - x[2])) / 2, x[3], 10 * (x[0] - x[2]) / 5],
            [x[0] - x[2]],
        ),
    ),
    "an event counter that the equations do not use": (
        """
  input Real u;
  Real x(start = 0, fixed = true);
  output Integer crossings(start = 0, fixed = true);
equation
  der(x) = u - tanh(x);
  when x > 0.5 then crossings = pre(crossings) + 1; end when;
""",
        lambda t, x, u: (u - tanh(x), []),
    ),
}


@pytest.mark.parametrize("level", ["symbolic", "derivatives"])
@pytest.mark.parametrize("case", CASES)
def test_equations_are_those_written(tmp_path, case, level):
    body, expected = CASES[case]
    random = np.random.default_rng(1)
    with load(tmp_path, body, level) as plant:
        assert plant.level == level, plant.limit
        for _ in range(20):
            t, x, u = (random.uniform(-2, 2, size) for size in (None, len(plant.x0), len(plant.u0)))
            rates, outputs = expected(abs(t), x, u)
            assert plant.derivative(abs(t), x, u) == pytest.approx(rates, rel=1e-7, abs=1e-9)
            assert plant.output(abs(t), x, u) == pytest.approx(outputs, rel=1e-7, abs=1e-9)


def test_start_follows_the_initial_equations(tmp_path):
    with load(tmp_path, next(iter(CASES.values()))[0]) as plant:
        assert plant.x0.tolist() == [1, 2, 3]
        assert plant.inputs.elements == ("u[1]", "u[2]", "u[3]")


def test_dependent_parameters_follow_the_independent_one(tmp_path):
    with load(tmp_path, next(iter(CASES.values()))[0], k=8) as plant:
        assert plant.derivative(0, [1, 1, 1], [0, 0, 0])[0] == pytest.approx(-2)
        y = plant.casadi.varying("k").output(0, [1, 1, 1], [0, 0, 0], 5)
        assert float(y[0]) == pytest.approx(45)


def test_a_rigid_gear_is_reduced_to_one_inertia(tmp_path):
    body = """
  model Gear
    Flange a, b;
  equation
    a.phi = 3*b.phi; 3*a.tau + b.tau = 0;
  end Gear;
  Gear gear;
  output Real speed = motor.w;
equation
  connect(drive.b, motor.a); connect(motor.b, gear.a); connect(gear.b, load.a);
"""
    with load(tmp_path, FLANGES + body) as plant:
        assert plant.level == "symbolic", plant.limit
        linear = plant.linearise()
        assert linear.A.shape == (2, 2)
        assert (linear.C @ linear.B).item() == pytest.approx(1 / (2 + 5 / 9))


def test_the_manipulator_gives_its_published_check_values(tmp_path):
    x, u = [0.400174, -0.639594, 0.826404, -1.282893], [0.498292, -0.498292]
    with load(tmp_path, MANIPULATOR) as plant:
        assert plant.level == "symbolic", plant.limit
        assert plant.states.elements == ("alpha", "beta", "w[1]", "w[2]")
        assert plant.derivative(0, x, u)[2:] == pytest.approx([1.389292, -1.816836], abs=1e-6)
        end = plant.casadi.step(0.2, 200)(0, x, u).full().ravel()
        assert end == pytest.approx([0.571853, -0.905643, 0.867386, -1.347965], abs=1e-6)

        slow = [0, 0.3, 0, 0.004]
        change = plant.casadi.smoothed(0.01).rhs(0, slow, u) - plant.casadi.rhs(0, slow, u)
        coupling = 0.6693697768565 + 0.3107549862 * cos(0.3)
        M = [[2.3212965868565 + 2 * 0.3107549862 * cos(0.3), coupling], [coupling, 2.0261489768565]]
        assert M @ change.full().ravel()[2:] == pytest.approx([0, 0.492 * (1 - tanh(0.4))])


def test_a_branch_that_is_not_taken_leaves_gradients_finite(tmp_path):
    with load(tmp_path, list(CASES.values())[1][0]) as plant:
        x = ca.SX.sym("x")
        root = plant.casadi.output(0, x, 1.0)[1]
        gradient = ca.Function("gradient", [x], [ca.jtimes(root, x, ca.SX(1), True)])
        assert [float(gradient(-1)), float(gradient(4))] == [0, 0.25]


@pytest.mark.parametrize(
    ("equations", "cause"),
    [
        ("when x > 1 then on = 0; elsewhen x < -1 then on = 1; end when;", "kept between events"),
        ("when x > 1 then reinit(x, 0); on = 1; end when;", "jumps"),
    ],
)
def test_events_drop_a_level_and_name_the_line(tmp_path, equations, cause):
    body = f"""
  Real x(start = 0, fixed = true);
  discrete Real on(start = 1, fixed = true);
equation
  der(x) = 3*on - 2*x;
  {equations}
"""
    with load(tmp_path, body) as plant:
        assert plant.level == "derivatives"
        assert plant.limit.startswith("Plant.mo:6: ")
        assert cause in plant.limit
        plant.derivative(0, [2], [])  # an event, which must leave no trace
        assert plant.derivative(0, [0.5], []) == pytest.approx([2])
        assert plant.linearise().A.item() == pytest.approx(-2)


def test_a_wrong_translation_does_not_reach_the_user(tmp_path, monkeypatch):
    monkeypatch.setitem(scalars.OPERATIONS, "sqrt", lambda v: v)  # right at the start only
    monkeypatch.setattr(symbolic, "_translator_sources", lambda: [b"wrong"])
    with load(tmp_path, TANK) as plant:
        assert plant.level == "derivatives"
        assert plant.limit.startswith("Plant.mo:5: ")
        assert "disagree on der(level)" in plant.limit
        assert plant.output(0, [4], [0]) == pytest.approx([1])


def test_other_parameter_values_need_no_new_translation(tmp_path, monkeypatch):
    with load(tmp_path, TANK, area=3) as plant:
        assert plant.level == "symbolic"
    monkeypatch.delattr(symbolic, "_translate")
    with load(tmp_path, TANK, area=5) as plant:
        assert plant.level == "symbolic"
        assert plant.derivative(0, [4], [2]) == pytest.approx([0.2])
