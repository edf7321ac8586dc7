"""NMPC heats a steel plate, with a network learned from its inputs and outputs alone.

plantloop train learned.toml --report training.html
plantloop run learned.toml --report learned.html
python study.py
"""
