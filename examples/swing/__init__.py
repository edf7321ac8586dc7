"""A chain of ten machines under random step loads, damped by an LQR, by Python or by SAC.

plantloop run lqr.toml --report lqr.html
plantloop run python.toml --set plant.n=20
plantloop train sac.toml --report training.html
plantloop compare sac.toml lqr.toml
python study.py
"""
