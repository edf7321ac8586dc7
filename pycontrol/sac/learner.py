"""The actors, critics and temperatures of all seeds, and one update of them all.

Q is the discounted cost to go, so the twin critics' larger answer is the cautious one:

    critics   Q(o, a) → c + γ (max Q'(o', a') + α log π(a' | o')),   a' ~ π
    actor     minimises max Q(o, a) + α log π(a | o),                a = tanh(μ + σ ε)
    α         rises while the entropy −log π is below its target
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from plantloop.control.sac.layers import Adam, Memory, Shapes, Stack, views
from plantloop.control.sac.policy import MEMORY, head
from plantloop.control.sac.replay import Array, Replay
from plantloop.fmu.errors import InputError

if TYPE_CHECKING:
    from plantloop.control.sac.recipe import SAC

_LOG_SIGMA = (-7.0, 1.0)  # its range
_FIRST_SIGMA = 0.5
_FIRST_ALPHA = 0.1
_LOG_ALPHA = (-9.0, 1.5)  # its range; unchecked, it winds up while an actor is saturated
_ENTROPY = -1.0  # its target, for each action
_ALPHA_RATE = 0.01
_TARGET_RATE = 0.03
# Of the learning rate. An actor that outruns its critics chases their errors.
_ACTOR_SHARE, _RECURRENT_ACTOR_SHARE = 0.3, 0.15
_LAST_SHARE = 0.1  # of the first learning rate
_MOST_NUMBERS = 10**8


class Network:
    """Dense layers, on some inputs and on what an LSTM remembers. All weights lie in `flat`."""

    def __init__(self, shapes: Shapes, heads: int) -> None:
        self.flat, self.gradients = torch.zeros(2, sum(map(math.prod, shapes.values())))
        self.weights, gradients = views(self.flat, shapes), views(self.gradients, shapes)
        self.stack = Stack(self.weights, gradients, heads)
        self.memory = Memory(self.weights, gradients) if "recurrent" in shapes else None
        self.remembers = self.memory.size if self.memory else 0

    def draw(self, rng: np.random.Generator) -> None:
        """Draw the weights as torch does, but let the last layer start from zero."""
        layers = self.stack.layers[:-1]
        fans = [(tensor, W.shape[2]) for W, b in layers for tensor in (W, b)]
        if memory := self.memory:
            fans += [(memory.input, memory.input.shape[2]), (memory.recurrent, memory.size)]
        for tensor, fan in fans:
            tensor.copy_(torch.from_numpy(rng.uniform(-1, 1, tensor.shape) / math.sqrt(fan)))

    def rescale(self, shift: Tensor, stretch: Tensor, seen: int, *, reads_actions: bool) -> None:
        """Answer inputs x' as before x = stretch × x' + shift, for `seen` signals, then actions."""
        W, b = self.stack.layers[0]
        parts = [(W[:, :, :seen], b, slice(seen))]
        if reads_actions:
            parts.append((W[:, :, seen + self.remembers :], b, slice(seen, None)))
        if self.memory:
            parts.append((self.memory.input, self.memory.bias, slice(None)))
        for columns, bias, inputs in parts:
            bias += columns @ shift[:, inputs, None]
            columns *= stretch[:, None, inputs]


def _check_size(networks: Sequence[Shapes], samples: int) -> None:
    shapes = [shape for network in networks for shape in network.values()]
    if sum(seeds * rows * (columns + samples) for seeds, rows, columns in shapes) > _MOST_NUMBERS:
        raise InputError(
            f"An update would hold more than {_MOST_NUMBERS:,} weights and activations. "
            "Use smaller networks, a smaller 'batch' or fewer 'seeds'."
        )


class Learner:
    """The actor reads the first `observed` of the `width` observations; the critics read all."""

    def __init__(self, keys: SAC, observed: int, replay: Replay, rng: np.random.Generator) -> None:
        self._keys, self._replay, self._rng = keys, replay, rng
        width, actions = replay.width, replay.actions
        self._observed, self._width, self._actions = observed, width, actions

        def shapes(form: Any, seen: int, more: int, outputs: int, heads: int) -> Shapes:
            sizes = [seen + form.lstm + more, *form.layers, outputs]
            lstm = Memory.shapes(keys.seeds, seen + actions, form.lstm) if form.lstm else {}
            return Stack.shapes(keys.seeds, sizes, heads) | lstm

        recurrent = keys.actor.lstm or keys.critic.lstm
        self._steps, self._burn_in = (keys.sequence, keys.burn_in) if recurrent else (1, 0)
        self._runs = max(keys.batch // self._steps, 1)
        actor = shapes(keys.actor, observed, 0, 2 * actions, 1)
        critic = shapes(keys.critic, width, actions, 1, 2)
        _check_size([actor, critic], self._runs * (self._burn_in + self._steps + 1))
        self.actor = Network(actor, 1)
        self.critic, self.target = Network(critic, 2), Network(critic, 2)
        self.actor.draw(rng)
        self.critic.draw(rng)
        self.target.flat.copy_(self.critic.flat)
        low, high = _LOG_SIGMA
        spread = (math.log(_FIRST_SIGMA) - low) / (high - math.log(_FIRST_SIGMA))
        self.actor.stack.layers[-1][1][:, actions:] = math.log(spread)
        self.log_alpha = torch.full((keys.seeds, 1, 1), math.log(_FIRST_ALPHA))
        self._optimisers = [Adam(net.flat, net.gradients) for net in (self.actor, self.critic)]
        self.updates = np.zeros(1, np.int64)
        self._action_offset, self._action_scale = (
            torch.from_numpy(each[:, width:-1, None]) for each in (replay.offset, replay.scale)
        )
        self._head, self._arrays = head(keys.actor, "linear"), self._actor_arrays()

    def kept(self) -> dict[str, Any]:
        """What a checkpoint must hold."""
        networks = {name: getattr(self, name).flat for name in ("actor", "critic", "target")}
        moments = {f"moments {at}": adam.moments for at, adam in enumerate(self._optimisers)}
        return {**networks, **moments, "log alpha": self.log_alpha, "updates": self.updates}

    def act(self, seen: Array, state: Array | None, explore: bool) -> tuple[Array, Array | None]:
        """Answer observations (seed, episode, feature) with actions in [−1, 1].

        `state` is None or zero at the start of an episode, and then what this returned last.
        """
        arrays, size, actions = self._arrays, self.actor.remembers, self._actions
        x = (seen - arrays["offset"][:, None]) / arrays["scale"][:, None]
        if size:
            state = np.zeros((*x.shape[:2], 2 * size + actions)) if state is None else state
            h, c, last = state[..., :size], state[..., size:-actions], state[..., -actions:]
            last = (last - arrays["action_offset"][:, None]) / arrays["action_scale"][:, None]
            h, c = MEMORY(arrays, np.concatenate([x, last], 2), h, c)
            x = np.concatenate([x, h], 2)
        answer = self._head(arrays, x)
        unbounded = answer[..., :actions]
        if explore:
            low, high = _LOG_SIGMA
            log_sigma = (high + low) / 2 + (high - low) / 2 * np.tanh(answer[..., actions:] / 2)
            unbounded = unbounded + np.exp(log_sigma) * self._rng.standard_normal(log_sigma.shape)
        action = np.tanh(unbounded)
        return action, np.concatenate([h, c, action], 2) if size else None

    def policy(self, seed: int) -> dict[str, Array]:
        """Return a seed's actor without its noise, as the compiled block takes it."""
        arrays = {name: values[seed].astype(float) for name, values in self._arrays.items()}
        *hidden, (W, b) = self._head.layers(arrays)
        return arrays | self._head.named([*hidden, (W[: self._actions], b[: self._actions])])

    def adopt(self, seed: int, policy: Mapping[str, Array]) -> None:
        """Make a seed act as it did when `policy` was taken. It cannot go on learning then."""
        for name, values in policy.items():
            self._arrays[name][seed, : len(values)] = values

    def update(self, progress: float) -> None:
        """Take one step of all that learns. `progress` runs from 0 to 1 over the training."""
        rows = self._replay.sample(self._rng, self._runs, self._burn_in + self._steps + 1)
        entropy = self.gradients(rows)
        self.updates += 1
        rate = self._keys.learning_rate * (1 - (1 - _LAST_SHARE) * progress)
        shares = (_RECURRENT_ACTOR_SHARE if self.actor.memory else _ACTOR_SHARE, 1)
        for optimiser, share in zip(self._optimisers, shares, strict=True):
            optimiser.step(rate * share, int(self.updates[0]))
        self.target.flat.lerp_(self.critic.flat, _TARGET_RATE)
        excess = entropy.sub_(self._actions * _ENTROPY).clamp_(-1, 1)
        self.log_alpha.sub_(excess, alpha=_ALPHA_RATE).clamp_(*_LOG_ALPHA)

    def gradients(self, rows: NDArray[np.float32]) -> Tensor:
        """Store the gradients of both losses on a sample of the replay. Return the entropies."""
        actor, critic, runs, actions = self.actor, self.critic, self._runs, self._actions
        whole = torch.from_numpy(rows).mT.contiguous()
        table, now = whole[:, :, self._burn_in * runs :], self._steps * runs
        taken, cost, discount, valid = table[:, self._width :, runs:].split([actions, 1, 1, 1], 1)
        share, alpha = valid / now, self.log_alpha.exp()

        answer, actor_inputs = actor.stack.forward(self._inputs(actor, whole, self._observed))
        action, log_density, noise, slope_of_log_sigma = self._draw(answer)
        scaled = (action - self._action_offset.float()).div_(self._action_scale)

        following = self._inputs(self.target, whole, self._width)
        Q, _ = self.target.stack.forward(torch.cat([following, scaled], 1)[:, :, runs:])
        to_go = torch.addcmul(Q.amax(1, keepdim=True), alpha, log_density[:, :, runs:])
        present = self._inputs(critic, whole, self._width)[:, :, :now]
        Q, inputs = critic.stack.forward(torch.cat([present, taken], 1))
        error = Q.sub_(torch.addcmul(cost, discount, to_go)).mul_(share)
        wanted = critic.remembers and critic.remembers + actions
        slope = critic.stack.backward(inputs, error, learn=True, of_last=wanted)
        if critic.memory:
            critic.memory.backward(slope[:, : critic.remembers])

        action = action[:, :, :now]
        Q, inputs = critic.stack.forward(torch.cat([present, scaled[:, :, :now]], 1))
        larger = (Q - Q.flip(1)).sign_().add_(1).mul_(0.5)
        by_action = critic.stack.backward(inputs, larger, learn=False, of_last=actions)
        by_action /= self._action_scale
        by_mean = torch.addcmul(by_action, action, 2 * alpha - by_action * action)
        by_sigma = (by_mean * noise[:, :, :now]).sub_(alpha).mul_(slope_of_log_sigma[:, :, :now])
        slope = actor.stack.backward(
            [x[:, :, :now] for x in actor_inputs],
            torch.cat([by_mean, by_sigma], 1).mul_(share),
            learn=True,
            of_last=actor.remembers,
        )
        if actor.memory:
            actor.memory.backward(slope)
        return -log_density.mean(2, keepdim=True)

    def rescale(self) -> None:
        """Normalise the replay anew. The actors go on answering as before.

        The critics keep their weights, and so resolve finer detail as the signals grow calmer.
        """
        replay = self._replay
        offset, scale = replay.offset.copy(), replay.scale.copy()
        replay.rescale()
        if not self.updates[0]:
            return
        shift, stretch = (
            torch.from_numpy(each / scale).float()[:, :-1]
            for each in (replay.offset - offset, replay.scale)
        )
        own = [*range(self._observed), *range(self._width, self._width + self._actions)]
        self.actor.rescale(shift[:, own], stretch[:, own], self._observed, reads_actions=False)
        for network in (self.critic, self.target):
            network.rescale(shift, torch.ones_like(shift), self._width, reads_actions=True)

    def _actor_arrays(self) -> dict[str, NDArray[Any]]:
        """Return NumPy's views of the actors and their scales, by the block's names."""
        replay, names = self._replay, {"input": "W", "recurrent": "U", "bias": "b"}
        arrays = {
            "offset": replay.offset[:, : self._observed],
            "scale": replay.scale[:, : self._observed],
        }
        if self.actor.memory:
            arrays["action_offset"] = replay.offset[:, self._width : -1]
            arrays["action_scale"] = replay.scale[:, self._width : -1]
        for key, tensor in self.actor.weights.items():
            name = f"{MEMORY.name}_{names[key]}" if key in names else f"actor_{key}"
            arrays[name] = (tensor[:, :, 0] if key.startswith("b") else tensor).numpy()
        return arrays

    def _inputs(self, network: Network, whole: Tensor, seen: int) -> Tensor:
        """Return what a network's dense layers read at each step after the burn-in."""
        x = whole[:, :seen, self._burn_in * self._runs :]
        if not network.memory:
            return x
        history = torch.cat([whole[:, :seen], whole[:, self._width : -3]], 1)
        h = network.memory.forward(history, whole[:, -1:], self._runs, self._burn_in)
        return torch.cat([x, h], 1)

    def _draw(self, answer: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return a, log π(a), σ ε, and the slope of log σ by the actor's output."""
        low, high = _LOG_SIGMA
        mean, share = answer[:, : self._actions], answer[:, self._actions :].sigmoid()
        log_sigma = share.mul(high - low).add_(low)
        epsilon = torch.from_numpy(self._rng.standard_normal(mean.shape, np.float32))
        noise = log_sigma.exp().mul_(epsilon)
        unbounded = mean + noise
        # −log(1 − tanh² u) = 2 (u + softplus(−2u) − log 2), which cannot overflow.
        squeeze = unbounded - torch.nn.functional.softplus(unbounded, beta=-2, threshold=40) * 2
        terms = torch.addcmul(squeeze.mul_(2).sub_(log_sigma), epsilon, epsilon, value=-0.5)
        log_density = terms.sum(1, keepdim=True).sub_(self._actions * math.log(32 * math.pi) / 2)
        return unbounded.tanh_(), log_density, noise, (1 - share).mul_(log_sigma - low)
