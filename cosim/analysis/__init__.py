"""The poles, loop gains and margins of a scenario's feedback loops."""

from plantloop.analysis.loops import linear_loop, loop_of_run

__all__ = ["linear_loop", "loop_of_run"]
