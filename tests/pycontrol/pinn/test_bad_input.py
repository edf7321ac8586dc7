import sys

import pytest

from plantloop import InputError
from plantloop.control import train
from plantloop.control.pinn import Surrogate
from plantloop.control.training import Learned
from support.plants import write_model
from support.surrogates import pendulum, scenario


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"box": {"angel": [0, 1]}}, "'box'.*angel.*angle"),
        ({"box": {"angle": [1, -1]}}, "box.*lower bound first"),
        ({"box": {"angle": [0, float("inf")]}}, "'angle' needs a finite range"),
        ({"layers": []}, "layers"),
        ({"layers": [10**6]}, "layers"),
        ({"step": 100}, "step.*steps"),
        ({"pairs": {"speed": "angle"}}, "derivative of speed is not angle"),
        ({"time_constants": {"sped": 1}}, "'time_constants'.*speed"),
        ({"scales": {"angle": -1}}, "scales"),
        ({"history": 2, "box": {}, "scales": {"angle": 1}}, "'scales' is of no use"),
        ({"history": 2}, "'box'.*speed"),
        ({"data": "none.csv"}, r"'data'.*none\.csv"),
    ],
)
def test_bad_keys_are_named(tmp_path, keys, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        train(pendulum(tmp_path, **keys))
    assert not list(tmp_path.glob("*.safetensors*"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,angle,torque\n0,0,0\n0.1,0,0\n", "no column 'speed'"),
        ("time,angle,speed,torque\n0,0,0,0\n", "must span a period"),
        ("time,angle,speed,torque\n0,0,0,0\n1,0,0,0\n", "gap of 1 s"),
        ("time,angle,speed,torque\n0,0,0,0\n0.1,nan,0,0\n", "angle"),
    ],
)
def test_bad_data_are_named(tmp_path, text, message):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=f"'data'.*{message}"):
        train(pendulum(tmp_path, data="log.csv"))


def test_an_input_needs_a_range(tmp_path):
    with pytest.raises(InputError, match=r'pinn.box = \{ "torque" = \[low, high\] \}'):
        train(pendulum(tmp_path).override({"control.bounds": {}}))


def test_a_plant_that_cannot_be_learned_says_why(tmp_path):
    body = """
      input Real u(min = -1, max = 1);
      output Real x(start = 1, fixed = true);
    equation
      der(x) = u - x + sin(time);
    """
    with pytest.raises(InputError, match=r"depend on time.*Make what varies an input"):
        train(scenario(tmp_path, write_model(tmp_path, body), {"box": {"x": [0, 2]}}))
    with pytest.raises(InputError, match="not defined, or fails, in most of the 'box'"):
        model = write_model(tmp_path, body.replace("sin(time)", "sqrt(x)"))
        train(scenario(tmp_path, model, {"box": {"x": [-9, 1]}}))


@pytest.mark.parametrize("missing", ["torch", "pytorch_optimizer"])
def test_a_missing_library_names_the_extra(tmp_path, monkeypatch, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(InputError, match=rf"needs {missing}.*pip install 'plantloop\[train\]'"):
        train(pendulum(tmp_path))


def test_other_weights_are_no_surrogate(tmp_path):
    Learned({}).save(tmp_path / "other.safetensors", {})
    with pytest.raises(InputError, match='not trained for predict = "pinn"'):
        Surrogate.load(tmp_path / "other.safetensors")
