"""A heated room under a PI controller: one Modelica file and one scenario.

plantloop run scenario.toml --report report.html
"""
