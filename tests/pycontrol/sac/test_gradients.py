"""The written-out gradients against torch's automatic ones, on torch's own layers."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from plantloop.control import SAC  # noqa: E402
from plantloop.control.sac.layers import Adam, views  # noqa: E402
from plantloop.control.sac.learner import Learner  # noqa: E402
from plantloop.control.sac.replay import Replay  # noqa: E402

SEEDS, OBSERVED, WIDTH, ACTIONS, RUNS = 2, 2, 3, 2, 5
FORMS = [
    ({"layers": []}, {"layers": [8]}),
    ({"layers": [6, 5]}, {"layers": [8, 7]}),
    ({"layers": [], "lstm": 4}, {"layers": [8], "lstm": 3}),
    ({"layers": [5], "lstm": 4}, {"layers": []}),
]


def random_learner(actor, critic):
    steps, burn_in = (4, 2) if "lstm" in actor else (1, 0)
    keys = SAC(
        observe="p.y", actuate="p.u", cost="0", actor=actor, critic=critic, seeds=SEEDS,
        batch=RUNS * steps, sequence=4, burn_in=2,
    )  # fmt: skip
    replay, rng = Replay(keys, 50, WIDTH, ACTIONS), np.random.default_rng(0)
    replay.offset[:], replay.scale[:] = rng.uniform(0.5, 2, (2, *replay.scale.shape))
    learner = Learner(keys, OBSERVED, replay, rng)
    torch.manual_seed(0)
    for network in (learner.actor, learner.critic, learner.target):
        network.flat.normal_(0, 0.3)
    return learner, replay, steps, burn_in


def leaves(network):
    flat = network.flat.double().requires_grad_()
    return flat, views(flat, {name: w.shape for name, w in network.weights.items()})


def features(weights, seed, rows, seen, burn_in):
    """Rows are (step, run, column)."""
    x = rows[..., :seen]
    if "recurrent" not in weights:
        return x[burn_in:]
    W, U, b = (weights[name][seed] for name in ("input", "recurrent", "bias"))
    h = c = torch.zeros(RUNS, U.shape[1]).double()
    states = []
    for step, row in enumerate(rows):
        h, c = (each.detach() if step == burn_in else each for each in (h, c))
        history, keep = torch.cat([row[:, :seen], row[:, WIDTH:-3]], 1), row[:, -1:]
        h, c = torch.lstm_cell(history, (h * keep, c * keep), W, U, b[:, 0], 0 * b[:, 0])
        states.append(h)
    return torch.cat([x, torch.stack(states)], 2)[burn_in:]


def dense(weights, seed, x, head=0, heads=1):
    count = sum(name.startswith("W") for name in weights)
    for number in range(1, count + 1):
        W, b = weights[f"W{number}"], weights[f"b{number}"]
        W, b = (each.view(SEEDS, heads, -1, each.shape[2])[seed, head] for each in (W, b))
        x = torch.nn.functional.linear(x.relu() if number > 1 else x, W, b[:, 0])
    return x


def twins(weights, seed, x, action):
    return torch.cat([dense(weights, seed, torch.cat([x, action], 2), k, 2) for k in (0, 1)], 2)


@pytest.mark.parametrize(("actor", "critic"), FORMS)
def test_gradients_are_those_of_the_sac_losses(actor, critic):
    learner, replay, steps, burn_in = random_learner(actor, critic)
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(SEEDS, burn_in + steps + 1, RUNS, WIDTH + ACTIONS + 3))
    rows[..., -2:] = (rng.random((*rows.shape[:3], 2)) > 0.2) * [0.9, 1]
    learner._rng = np.random.default_rng(2)
    entropy = learner.gradients(rows.reshape(SEEDS, -1, rows.shape[3]).astype(np.float32))
    noise = np.random.default_rng(2).standard_normal((SEEDS, ACTIONS, steps + 1, RUNS), np.float32)

    (pi_flat, pi), (q_flat, q), (_, old) = map(
        leaves, (learner.actor, learner.critic, learner.target)
    )
    actor_loss = critic_loss = 0
    for seed, table in enumerate(torch.tensor(rows)):
        alpha = learner.log_alpha[seed].exp().item()
        mean, raw = dense(pi, seed, features(pi, seed, table, OBSERVED, burn_in)).chunk(2, 2)
        normal = torch.distributions.Normal(mean, (8 * raw.sigmoid() - 7).exp())
        unbounded = mean + normal.scale * torch.tensor(noise[seed]).permute(1, 2, 0)
        action = unbounded.tanh()
        log_pi = (normal.log_prob(unbounded) - (1 - action**2).log()).sum(2)
        action = (action - torch.tensor(replay.offset[seed, WIDTH:-1])) / torch.tensor(
            replay.scale[seed, WIDTH:-1]
        )
        later = table[burn_in + 1 :]
        cost, discount, valid = later[..., -3:].unbind(2)
        to_go = twins(old, seed, features(old, seed, table, WIDTH, burn_in), action).amax(2)
        target = (cost + discount * (to_go + alpha * log_pi)[1:]).detach()
        x = features(q, seed, table, WIDTH, burn_in)[:-1]
        errors = twins(q, seed, x, later[..., WIDTH:-3]) - target[..., None]
        critic_loss += (valid * errors.square().sum(2) / 2).mean()
        actor_loss += (
            valid * (twins(q, seed, x, action[:-1]).amax(2) + alpha * log_pi[:-1])
        ).mean()
        assert entropy[seed].item() == pytest.approx(-log_pi.mean().item(), rel=1e-4)

    for network, loss, flat in (
        (learner.actor, actor_loss, pi_flat),
        (learner.critic, critic_loss, q_flat),
    ):
        (exact,) = torch.autograd.grad(loss, flat, retain_graph=True)
        assert exact.abs().max() > 0.01
        assert network.gradients.numpy() == pytest.approx(exact.numpy(), abs=1e-5)


def test_adam_is_torchs():
    torch.manual_seed(0)
    ours, gradients = torch.randn(2, 50)
    theirs = ours.clone().requires_grad_()
    adam, reference = Adam(ours, gradients), torch.optim.Adam([theirs], 0.01)
    for number in range(1, 20):
        theirs.grad = gradients.normal_().clone()
        adam.step(0.01, number)
        reference.step()
    assert ours.numpy() == pytest.approx(theirs.detach().numpy(), abs=1e-5)


@pytest.mark.parametrize(("actor", "critic"), FORMS[1:3])
def test_new_scales_leave_the_policy_as_it_was(actor, critic):
    learner, replay, _, _ = random_learner(actor, critic)
    rng = np.random.default_rng(3)
    seen = rng.normal(size=(3, SEEDS, 4, OBSERVED))

    def actions():
        state = None
        for y in seen:
            action, state = learner.act(y, state, explore=False)
        return action

    for row in rng.uniform(-3, 5, (20, SEEDS, WIDTH + ACTIONS + 3)):
        replay.add(row, np.ones(SEEDS, bool))
    before, scale, learner.updates[0] = actions(), replay.scale.copy(), 1
    learner.rescale()
    assert (replay.scale != scale).all()
    assert actions() == pytest.approx(before, abs=1e-5)
