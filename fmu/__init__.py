"""One FMU: compile Modelica, package C, open, inspect, instantiate."""
