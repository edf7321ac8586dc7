"""A two-link arm follows a path under nonlinear model predictive control.

plantloop run exact.toml --report exact.html
"""
