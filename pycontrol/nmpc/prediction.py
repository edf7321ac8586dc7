"""What the optimisers need of a model that predicts one period ahead."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import casadi
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True, kw_only=True, eq=False)
class Predictor:
    """A sampled model x[k+1] = step(t, x, u, w), z = output(t, x, u, w).

    All arguments and results are columns in the plant's own units. The functions may be SX or MX;
    each is compiled once, however long the horizon.

    Attributes
    ----------
    inputs
        The plant's inputs in u. The controller drives some, and reads or holds the others.
    variables
        The plant's states and outputs in z: all that `Q`, `track`, `bounds` and `measure` may name.
    reads
        The plant's signals from which x is formed at each sample.
    x0, scales
        The state at the start, and the typical size of each of its elements.
    step
        (t, x, u, w) → the state one period later, with u held.
    output
        (t, x, u, w) → z.
    linearised
        (t, x, u, w) → (next state, ∂/∂x, ∂/∂u), where that is cheaper than CasADi's own
        differentiation of `step`. The compiled controller spends most of its time here.
    rates
        (t, x, u, w) → dx/dt, where `step` integrates that in `substeps` pieces.
    observe
        (y, x before, u before, first) → x, where y holds `reads`, "before" is the last sample, and
        `first` is 1 at the first sample, when there was none. Without it, x = y. A model of a black
        box shifts its history of inputs and outputs here.
    weights
        The argument w. It becomes the block's weight `model`, so new values need no compilation.
    doubts, doubted
        Names of conditions under which the model is not to be trusted, each with words that go on
        "In 3 of 100 samples, …"; and (t, x, u, w) → 1 or 0 for each. They are tested at each
        sample's state and input. An output of each name counts them, and a note tells of any.
    facts
        Shown in the report.
    """

    inputs: tuple[str, ...]
    variables: tuple[str, ...]
    reads: tuple[str, ...]
    x0: Array
    scales: Array
    step: casadi.Function
    output: casadi.Function
    linearised: casadi.Function | None = None
    rates: casadi.Function | None = None
    substeps: int = 1
    observe: casadi.Function | None = None
    weights: Array = field(default_factory=lambda: np.empty(0))
    doubts: Mapping[str, str] = field(default_factory=dict)
    doubted: casadi.Function | None = None
    facts: Mapping[str, str] = field(default_factory=dict)
