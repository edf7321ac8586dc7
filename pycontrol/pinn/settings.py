"""The keys under `pinn = {…}`."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, StrictInt

from plantloop.components import dotted
from plantloop.control.keys import Bounds
from plantloop.settings import Interval, Settings

_Dotted = BeforeValidator(lambda keys: dotted(keys))
_Width = Annotated[StrictInt, Field(ge=1, le=512)]


class PINN(Settings):
    """How the network is built and trained. An array's name covers all its elements.

    Parameters
    ----------
    box
        [low, high] of the states and inputs to train for. By default an input has its bounds, and a
        state its `min` and `max`, or else the range that random inputs take it over.
    layers
        The widths of the hidden tanh layers.
    steps, batch, rate
        The optimiser's steps, the points in each, and its highest learning rate.
    pairs
        The velocity of each position, as `{ angle = "speed" }`. By default they are found.
    time_constants
        Of the states, in seconds. By default −1/(∂fᵢ/∂xᵢ), at its median over the box.
    scales
        The error of a state that counts as 1 in the loss. By default, its change in one period.
    data, data_weight
        A table of measured inputs and states (for a black box, outputs), and its weight.
    history
        Learn from this many past samples of the inputs and outputs, without the states or the
        equations. That is the only way for a black box, where it is 3 by default.
    run_length
        The periods that a simulation with random inputs lasts. It should outlast the plant's
        slowest response.
    """

    box: Annotated[dict[str, Bounds], _Dotted] = Field(default_factory=dict)
    layers: Annotated[tuple[_Width, ...], Field(min_length=1, max_length=12)] = (32, 32, 32)
    steps: Annotated[StrictInt, Field(ge=10, le=10**8)] = 10_000
    batch: Annotated[StrictInt, Field(ge=16, le=2**16)] = 512
    rate: Annotated[Interval, Field(le=1)] = 0.02
    pairs: Annotated[dict[str, str] | None, _Dotted] = None
    time_constants: Annotated[dict[str, Interval], _Dotted] = Field(default_factory=dict)
    scales: Annotated[dict[str, Interval], _Dotted] = Field(default_factory=dict)
    data: str | Path | None = None
    data_weight: Interval = 1.0
    history: Annotated[StrictInt, Field(ge=1, le=64)] | None = None
    run_length: Annotated[StrictInt, Field(ge=30, le=10**5)] = 200
