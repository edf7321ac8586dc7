"""A table as a block, so that it can be exported as an FMU."""

import casadi
import numpy as np

from plantloop.blocks.block import Block, Symbol, Weights
from plantloop.fmu.errors import InputError
from plantloop.system.nodes import TableNode

MOST_VALUES = 1_000_000


class TableBlock(Block):
    """y = v[i] + slope[i] (t − time[i]), for the last row i whose time has come.

    The first and last rows hold beyond the ends. Times within `slack` are the same instant.
    """

    def __init__(self, node: TableNode, slack: float) -> None:
        for signal in node.outputs:
            if signal.kind == "text" or signal.wide:
                raise InputError(
                    f"Its column {signal.name!r} holds {signal.kind} values, which an exported "
                    "table cannot give. Remove the column."
                )
        if node.table.values.size > MOST_VALUES:
            raise InputError(f"A table of more than {MOST_VALUES:,} values cannot be exported.")
        self.inputs, self.outputs = (), node.outputs
        self._table, self._slack = node.table, slack
        self._moving = np.array([not signal.held for signal in node.outputs])

    def step(self, t: Symbol, y: Symbol, state: Symbol, weights: Weights) -> tuple[Symbol, ...]:
        time, values = self._table.time, self._table.values
        spans = np.diff(time, append=np.inf)
        rises = np.diff(values, axis=0, append=values[-1:]) * self._moving
        last = spans > 0  # of the rows that share a time
        rows = np.column_stack([time[last], values[last], rises[last] / spans[last, None]])
        rows = np.vstack([rows, rows[-1]])  # an interpolant needs two points
        rows[-1, 0] += 1 + abs(time[-1])

        # Unlike a constant matrix, an interpolant is not copied at each call.
        places = np.arange(len(rows), dtype=float)
        place_of = casadi.interpolant("place_of", "linear", [rows[:, 0]], places)
        row_at = casadi.interpolant("row_at", "linear", [places], rows.ravel())
        now = casadi.fmin(casadi.fmax(t + self._slack, time[0]), time[-1])
        row = row_at(casadi.floor(place_of(now)))
        width = len(self.outputs)
        return row[1 : 1 + width] + row[1 + width :] * casadi.fmax(t - row[0], 0), state
