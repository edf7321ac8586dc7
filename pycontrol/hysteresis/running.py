"""Runs a compiled base model along a whole history, for many sets of parameters at once."""

import threading

import numpy as np
from numpy.typing import ArrayLike

from plantloop.blocks.compile import compile_block, trace
from plantloop.blocks.compiled import CompiledBlock
from plantloop.blocks.replay import replay
from plantloop.control.hysteresis.base import BaseModel, Floats
from plantloop.control.hysteresis.stepping import Alone
from plantloop.fmu.errors import InputError


def forces(model: BaseModel, displacement: ArrayLike, values: ArrayLike, band: float = 0) -> Floats:
    """Return a base model's force at each displacement of a history.

    Parameters
    ----------
    values
        Its parameters in their order, or a row of them for each row of the answer.
    band
        The retreat below which a reversal is taken for noise.
    """
    sets = np.asarray(values, dtype=np.float64)
    if sets.shape[-1:] != (len(model.parameters),):
        raise InputError(f"{model.name} takes: {', '.join(p.name for p in model.parameters)}.")
    weights = np.full((sets.size // sets.shape[-1], len(model.parameters) + 1), float(band))
    weights[:, :-1] = sets.reshape(len(weights), -1)
    history = np.asarray(displacement, dtype=np.float64)
    return replay(_compiled(model), history[:, None], weights).reshape(*sets.shape[:-1], -1)


_COMPILED: dict[int, tuple[BaseModel, CompiledBlock]] = {}  # by identity: a model need not hash
_COMPILING = threading.Lock()  # CasADi's symbols are not thread-safe


def _compiled(model: BaseModel) -> CompiledBlock:
    with _COMPILING:
        if id(model) not in _COMPILED:
            _COMPILED[id(model)] = model, compile_block(trace(Alone(model), 1.0))
    return _COMPILED[id(model)][1]
