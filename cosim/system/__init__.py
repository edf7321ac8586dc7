"""From a scenario to a system: every component opened or designed, and every name resolved."""

from plantloop.system.resolve import design_context, resolve
from plantloop.system.system import System

__all__ = ["System", "design_context", "resolve"]
