"""Nonlinear model predictive control. The recipe is `plantloop.control.NMPC`."""
