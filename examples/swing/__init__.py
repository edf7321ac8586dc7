"""A chain of ten machines under random step loads, damped by an LQR or by a Python controller.

plantloop run lqr.toml --report lqr.html
plantloop run python.toml --set plant.n=20
python study.py
"""
