"""Plotly figures of signals and of a linear loop, built as plain dictionaries."""
