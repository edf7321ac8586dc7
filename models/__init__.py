"""Modelica plants that ship with plantloop."""
