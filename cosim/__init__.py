"""Close the loop around a Modelica or FMU plant."""
