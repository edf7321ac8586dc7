"""Nonlinear plants from the textbooks, for the tests of optimal control."""

# An exothermic reaction A → B, in minutes. It has an unstable steady state at 350 K, and once it
# ignites, its fastest mode is a thousand times faster than the flow through it.
REACTOR = """
  parameter Real k0 = 7.2e10;
  parameter Real heat = 209.2;
  parameter Real first[2] = {0.877, 324.5};
  input Real coolant(start = 300, min = 250, max = 350, unit = "K");
  input Real feed(start = 350, unit = "K");
  output Real c(start = first[1], fixed = true);
  output Real T(start = first[2], fixed = true, unit = "K");
  Real rate;
equation
  rate = k0*exp(-8750/T)*c;
  der(c) = 1 - c - rate;
  der(T) = feed - T + heat*rate + 2.092*(coolant - T);
"""

# The angle is zero when the pole hangs.
CART = """
  input Real force(min = -15, max = 15);
  output Real x(start = 0, fixed = true);
  output Real angle(start = 0, fixed = true);
  Real v(start = 0, fixed = true);
  Real w(start = 0, fixed = true);
equation
  der(x) = v;
  der(angle) = w;
  1.2*der(v) + 0.1*cos(angle)*der(w) = force + 0.1*sin(angle)*w^2;
  cos(angle)*der(v) + 0.5*der(w) = -9.81*sin(angle);
"""

# Most of each pump's flow reaches the other's tank first, so the response starts the wrong way.
FOUR_TANKS = """
  input Real pump[2](each start = 3, each min = 0, each max = 10);
  output Real h[4](start = {12.6, 13, 4.8, 4.9}, each fixed = true);
  Real q[4];
equation
  q = {3.145*sqrt(h[1]), 2.525*sqrt(h[2]), 3.145*sqrt(h[3]), 2.525*sqrt(h[4])};
  28*der(h[1]) = q[3] - q[1] + 1.35*pump[1];
  32*der(h[2]) = q[4] - q[2] + 1.12*pump[2];
  28*der(h[3]) = 2.17*pump[2] - q[3];
  32*der(h[4]) = 1.79*pump[1] - q[4];
"""
