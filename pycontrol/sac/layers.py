"""Layers for many seeds at once, with their gradients written out.

In networks this small the time goes to calling operations, not to arithmetic. So each layer of all
seeds is one matrix product, and no graph is recorded. A tensor's axes are (seed, feature, sample).
"""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

Shapes = dict[str, tuple[int, int, int]]
Named = Mapping[str, Tensor]

# Each multiplies a gradient by an activation's slope, which it finds from the activation's output.
_through_relu = torch.ops.aten.threshold_backward.grad_input
_through_sigmoid = torch.ops.aten.sigmoid_backward.default
_through_tanh = torch.ops.aten.tanh_backward.default


def views(flat: Tensor, shapes: Shapes) -> dict[str, Tensor]:
    parts = flat.split([math.prod(shape) for shape in shapes.values()])
    return {name: part.view(shapes[name]) for name, part in zip(shapes, parts, strict=True)}


class Stack:
    """Dense layers with ReLU between them. `heads` such stacks share one input."""

    def __init__(self, weights: Named, gradients: Named, heads: int) -> None:
        names = [name for name in weights if name.startswith("W")]
        self.layers = [(weights[name], weights[f"b{name[1:]}"]) for name in names]
        self._gradients = [(gradients[name], gradients[f"b{name[1:]}"]) for name in names]
        self._transposed = [W.mT for W, _ in self.layers]
        self._seeds = len(self.layers[0][0])
        self._groups = self._seeds * heads
        # Memory that is used again costs no page faults, which would take a third of the time.
        self._room = functools.cache(self._make_room)

    @staticmethod
    def shapes(seeds: int, sizes: Sequence[int], heads: int) -> Shapes:
        shapes: Shapes = {}
        for number, (columns, rows) in enumerate(itertools.pairwise(sizes), 1):
            leading = (seeds, heads * rows) if number == 1 else (seeds * heads, rows)
            shapes |= {f"W{number}": (*leading, columns), f"b{number}": (*leading, 1)}
        return shapes

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the heads' outputs one after another, and each layer's input.

        The next call overwrites them.
        """
        inputs: list[Tensor] = []
        for (W, b), (out, by_head) in zip(self.layers, self._room(x.shape[2]), strict=True):
            inputs.append(x.relu_() if inputs else x)
            torch.baddbmm(b, W, x, out=out)
            x = by_head
        return x.view(self._seeds, -1, x.shape[2]), inputs

    def backward(
        self, inputs: Sequence[Tensor], slope: Tensor, *, learn: bool, of_last: int = 0
    ) -> Tensor:
        """Turn the loss's gradient by the outputs into that by the last `of_last` inputs.

        With `learn`, store the gradients by the weights.
        """
        samples = slope.shape[2]
        for at in reversed(range(len(self.layers))):
            slope = slope.view(self._groups if at else self._seeds, -1, samples)
            if learn:
                by_W, by_b = self._gradients[at]
                torch.bmm(slope, inputs[at].mT, out=by_W)
                torch.sum(slope, 2, keepdim=True, out=by_b)
            if at:
                back, out = self._transposed[at], self._room(samples, "slopes")[at - 1][1]
                (torch.mul if back.shape[2] == 1 else torch.bmm)(back, slope, out=out)
                slope = _through_relu(out, inputs[at], 0, grad_input=out)
        return torch.bmm(self._transposed[0][:, -of_last:], slope) if of_last else slope

    def _make_room(self, samples: int, _use: str = "") -> list[tuple[Tensor, Tensor]]:
        """Return a tensor like each layer's output, and its view by head."""
        outputs = [W.new_empty(*W.shape[:2], samples) for W, _ in self.layers]
        return [(out, out.view(self._groups, -1, samples)) for out in outputs]


class Memory:
    """An LSTM, with the weights `input`, `recurrent` and `bias` and gates in the order i, f, g, o.

    Sequences lie along the samples: first all of them at their first step, then at their second.
    """

    def __init__(self, weights: Named, gradients: Named) -> None:
        self.input, self.recurrent, self.bias = (weights[key] for key in self.shapes(0, 0, 0))
        self._gradients = [gradients[key] for key in self.shapes(0, 0, 0)]
        self.size = self.recurrent.shape[2]
        self._tape: list[tuple[Tensor, ...]] = []

    @staticmethod
    def shapes(seeds: int, inputs: int, size: int) -> Shapes:
        columns = {"input": inputs, "recurrent": size, "bias": 1}
        return {name: (seeds, 4 * size, count) for name, count in columns.items()}

    def forward(self, x: Tensor, keep: Tensor, count: int, burn_in: int) -> Tensor:
        """Run `count` sequences from a zero state, and return h after the first `burn_in` steps.

        Where `keep` is 0 an episode begins, and the state is zero again.
        """
        h = c = x.new_zeros(len(x), self.size, count)
        outputs, self._tape = [], []
        driven = torch.baddbmm(self.bias, self.input, x).split(count, 2)
        unbroken = keep.view(len(x), -1, count).amin((0, 2)).tolist()
        for step, kept in enumerate(keep.split(count, 2)):
            before = (h, c) if unbroken[step] else (h * kept, c * kept)
            h, c, gates, squashed = self._cell(driven[step], *before)
            if step >= burn_in:
                outputs.append(h)
                self._tape.append((kept, *before, gates, squashed))
        self._x = x[:, :, burn_in * count :]
        return torch.cat(outputs, 2)

    def backward(self, slope: Tensor) -> None:
        """Store the gradients, from that by h at the first steps that `forward` returned."""
        samples, size, count = slope.shape[2], self.size, self._tape[0][0].shape[2]
        taped = zip(*self._tape[: samples // count], strict=True)
        kept, h, c, gates, squashed = (torch.stack(each) for each in taped)
        i, f, g, o = gates.split(size, 2)
        # All that does not depend on later steps is worked out for all steps together.
        to_c, carried = _through_tanh(o, squashed), f * kept
        by_gates = _through_sigmoid(torch.cat([g, c, i, squashed], 2), gates)
        by_gates[:, :, 2 * size : 3 * size] = _through_tanh(i, g)
        back, by_h = self.recurrent.mT, torch.zeros_like(c[0])
        by_c = by_h
        steps = zip(slope.split(count, 2), to_c, by_gates, carried, kept, strict=True)
        for given, h_to_c, by_gate, carry, keep in reversed(list(steps)):
            by_h = by_h + given
            by_c = torch.addcmul(by_c, by_h, h_to_c)
            by_gate *= torch.cat([by_c, by_c, by_c, by_h], 1)
            by_h, by_c = torch.bmm(back, by_gate).mul_(keep), by_c.mul_(carry)
        by_gates = by_gates.permute(1, 2, 0, 3).flatten(2)
        by_input, by_recurrent, by_bias = self._gradients
        torch.bmm(by_gates, self._x[:, :, :samples].mT, out=by_input)
        torch.bmm(by_gates, h.permute(1, 0, 3, 2).flatten(1, 2), out=by_recurrent)
        torch.sum(by_gates, 2, keepdim=True, out=by_bias)

    def _cell(self, driven: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        gates = torch.baddbmm(driven, self.recurrent, h)
        i, f, g, o = gates.split_with_sizes([self.size] * 4, 1)
        candidate = g.tanh()
        gates.sigmoid_()
        c = torch.addcmul(f * c, i, g.copy_(candidate))
        squashed = c.tanh()
        return o * squashed, c, gates, squashed


class Adam:
    """Adam on one flat tensor. torch's own spends longer on bookkeeping than an update takes."""

    def __init__(self, weights: Tensor, gradients: Tensor) -> None:
        self._weights, self._gradients = weights, gradients
        self.moments = torch.zeros(2, len(weights), dtype=weights.dtype)
        self._mean, self._square = self.moments

    def step(self, rate: float, number: int) -> None:
        """Take the step with this number, counted from 1."""
        self._mean.lerp_(self._gradients, 0.1)
        self._square.lerp_(self._gradients.square(), 0.001)
        size = rate * math.sqrt(1 - 0.999**number) / (1 - 0.9**number)
        self._weights.addcdiv_(self._mean, self._square.sqrt().add_(1e-9), value=-size)
