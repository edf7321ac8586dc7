"""Fit a hysteresis model to a cyclic test, then shake a structure that stands on that model.

python study.py
plantloop hysteresis test.csv -o fit.csv --report fit.html
plantloop run shake.toml --report shake.html
"""
