"""Networks, each defined once for CasADi, NumPy and torch.

A network holds no numbers. It takes them by name from a mapping: the `weights` of a block's `step`,
the `arrays` of `Learned`, or torch parameters. In CasADi a sample is a column. In NumPy and torch
it lies along the last axis, and weights may have leading axes, to run several networks at once.
"""

import itertools
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from plantloop.control.training.files import Arrays

Activation = Literal["tanh", "relu", "linear"]


@dataclass(frozen=True)
class Dense:
    """Layers h ← activation(W h + b), with the weights `NAME_W1`, `NAME_b1`, `NAME_W2`, ….

    W has a row for each output, as in torch. Where the weights hold them, the input is first
    turned into (x − `NAME_in_offset`) / `NAME_in_scale`, and the result into
    `NAME_out_offset` + `NAME_out_scale` × h.

    Examples
    --------
    >>> actor = Dense("actor", ("tanh", "linear"))
    >>> weights = actor.initial([2, 16, 1], np.random.default_rng(0))
    >>> actor(weights, np.zeros((5, 2))).shape
    (5, 1)
    """

    name: str
    activations: Sequence[Activation]  # one for each layer, the last included

    def __call__(self, weights: Mapping[str, Any], x: Any) -> Any:
        def scaling(key: str) -> Any:
            return _along(weights[f"{self.name}_{key}"], x)

        if f"{self.name}_in_scale" in weights:
            x = (x - scaling("in_offset")) / scaling("in_scale")
        for (W, b), activation in zip(self.layers(weights), self.activations, strict=True):
            x = _activate(activation, _times(W, x) + _along(b, x))
        if f"{self.name}_out_scale" in weights:
            x = scaling("out_offset") + scaling("out_scale") * x
        return x

    def layers(self, weights: Mapping[str, Any]) -> list[tuple[Any, Any]]:
        """Return each layer's W and b."""
        return [(weights[W], weights[b]) for W, b in self._keys()]

    def named(self, layers: Sequence[Sequence[Any]]) -> Arrays:
        """Name the (W, b) of each layer, which may be tensors."""
        pairs = zip(itertools.chain(*self._keys()), itertools.chain(*layers), strict=True)
        return {key: _array(values) for key, values in pairs}

    def initial(self, sizes: Sequence[int], rng: np.random.Generator) -> Arrays:
        """Draw Glorot normal weights and zero biases. `sizes` run from the input to the output."""
        shapes = [(rows, columns) for columns, rows in itertools.pairwise(sizes)]
        return self.named([(rng.normal(0, (2 / sum(s)) ** 0.5, s), np.zeros(s[0])) for s in shapes])

    def scaling(self, side: Literal["in", "out"], offset: Any, scale: Any) -> Arrays:
        """Name the vectors that scale the input or the output."""
        offset, scale = map(np.array, np.broadcast_arrays(_array(offset), _array(scale)))
        return {f"{self.name}_{side}_offset": offset, f"{self.name}_{side}_scale": scale}

    def _keys(self) -> list[tuple[str, str]]:
        numbers = range(1, len(self.activations) + 1)
        return [(f"{self.name}_W{number}", f"{self.name}_b{number}") for number in numbers]


@dataclass(frozen=True)
class LSTM:
    """One cell, with the weights `NAME_W`, `NAME_U` and `NAME_b` and torch's order of gates.

    (i, f, g, o) = W x + U h + b
    c ← σ(f) c + σ(i) tanh(g)
    h ← σ(o) tanh(c)
    """

    name: str

    def __call__(self, weights: Mapping[str, Any], x: Any, h: Any, c: Any) -> tuple[Any, Any]:
        """Return the next h and c."""
        W, U, b = (weights[f"{self.name}_{key}"] for key in "WUb")
        gates, tanh = _times(W, x) + _times(U, h) + _along(b, x), _library(x).tanh
        size = U.shape[-1]
        parts = [slice(at * size, (at + 1) * size) for at in range(4)]
        i, f, g, o = (gates[part, :] if _in_casadi(x) else gates[..., part] for part in parts)

        def sigmoid(z: Any) -> Any:  # this form cannot overflow
            return 0.5 + 0.5 * tanh(0.5 * z)

        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        return sigmoid(o) * tanh(c), c

    def named(self, weight_ih: Any, weight_hh: Any, bias_ih: Any, bias_hh: Any = 0.0) -> Arrays:
        """Name the weights of a cell, as in `named(*torch_cell.parameters())`."""
        values = (_array(weight_ih), _array(weight_hh), _array(bias_ih) + _array(bias_hh))
        return {f"{self.name}_{key}": value for key, value in zip("WUb", values, strict=True)}


def _library(x: Any) -> Any:
    return sys.modules["casadi"] if _in_casadi(x) else sys.modules["torch"] if _in_torch(x) else np


def _in_casadi(x: Any) -> bool:
    return type(x).__module__.startswith("casadi")


def _in_torch(x: Any) -> bool:
    return hasattr(x, "detach")


def _array(values: Any) -> Any:
    return np.array(values.detach().numpy() if _in_torch(values) else values, dtype=float)


def _times(W: Any, x: Any) -> Any:
    return _library(x).mtimes(W, x) if _in_casadi(x) else x @ W.mT


def _along(vector: Any, x: Any) -> Any:
    """Shape a vector so that it applies to every sample of x."""
    if _in_casadi(x):
        return _library(x).repmat(vector, 1, x.shape[1])
    return vector[..., None, :] if vector.ndim > 1 else vector


def _activate(activation: Activation, z: Any) -> Any:
    if activation == "tanh":
        return _library(z).tanh(z)
    # Unlike fmax, this does not turn NaN into zero.
    return {"relu": lambda: z * (z > 0), "linear": lambda: z}[activation]()
