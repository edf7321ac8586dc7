import casadi
import numpy as np
import pytest

from plantloop.control.training import LSTM, Dense


def in_casadi(weights):
    return {name: casadi.DM(values) for name, values in weights.items()}


def test_a_dense_network_equals_torchs_own_in_every_library():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    nn = torch.nn
    own = nn.Sequential(nn.Linear(3, 5), nn.ReLU(), nn.Linear(5, 1), nn.Tanh(), nn.Linear(1, 2))
    network = Dense("net", ("relu", "tanh", "linear"))
    weights = {
        **network.named([(layer.weight, layer.bias) for layer in own.double()[::2]]),
        **network.scaling("in", [1, 2, 3], 2),
        **network.scaling("out", 5, [10, 20]),
    }
    x = np.random.default_rng(0).normal(size=(7, 3))
    expected = 5 + own(torch.tensor((x - [1, 2, 3]) / 2)).detach().numpy() * [10, 20]
    tensors = {name: torch.tensor(values) for name, values in weights.items()}
    np.testing.assert_allclose(network(weights, x), expected)
    np.testing.assert_allclose(network(weights, x[0]), expected[0])
    np.testing.assert_allclose(network(tensors, torch.tensor(x)), expected)
    np.testing.assert_allclose(network(in_casadi(weights), casadi.DM(x.T)).T, expected)


def test_several_networks_run_as_one_batch():
    network, rng = Dense("net", ("tanh", "linear")), np.random.default_rng(0)
    each = [
        {name: rng.normal(size=w.shape) for name, w in network.initial([2, 4, 3], rng).items()}
        for _ in range(5)
    ]
    stacked = {name: np.stack([weights[name] for weights in each]) for name in each[0]}
    x = rng.normal(size=(6, 2))
    np.testing.assert_allclose(network(stacked, x), [network(weights, x) for weights in each])


def test_the_lstm_equals_torchs_own():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    own, cell = torch.nn.LSTMCell(2, 3).double(), LSTM("memory")
    weights, rng = cell.named(*own.parameters()), np.random.default_rng(0)
    x, h, c = (rng.normal(size=(4, size)) for size in (2, 3, 3))
    expected = torch.stack(own(torch.tensor(x), (torch.tensor(h), torch.tensor(c)))).detach()
    np.testing.assert_allclose(cell(weights, x, h, c), expected)
    columns = cell(in_casadi(weights), *(casadi.DM(values.T) for values in (x, h, c)))
    np.testing.assert_allclose([np.array(values).T for values in columns], expected)


def test_relu_does_not_hide_nan():
    network = Dense("net", ("relu",))
    weights = network.named([([[1.0]], [0.0])])
    assert np.isnan(float(network(in_casadi(weights), casadi.DM(np.nan))))
