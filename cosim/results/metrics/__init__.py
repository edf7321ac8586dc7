"""Metrics: formulas that reduce a run's signals to one number each."""

from plantloop.results.metrics.definitions import Metrics
from plantloop.results.metrics.meter import Meter

__all__ = ["Meter", "Metrics"]
