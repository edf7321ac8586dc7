import runpy

import numpy as np
import pytest

from plantloop.control import hysteresis
from plantloop.control.hysteresis import synthetic
from plantloop.control.hysteresis.history import History
from plantloop.control.hysteresis.learning import PROTOCOLS
from plantloop.control.hysteresis.library import BUILT_IN
from plantloop.control.hysteresis.networks import SHIPPED, Networks, curves
from support.cyclic import SLIDER, path


def test_sensitivity_is_the_size_of_the_derivative():
    history, model = History.of(path() / 30, 0.01), hysteresis.LuQu()
    places = np.array([0.5, 0.5, 0.1, 1, 0.5, 0.5, 0.9, 0.5, 0.5, 0.5])  # it never softens
    found = synthetic.sensitivities(model, history, places)
    f = hysteresis.forces(model, history.u, model.values(places))
    assert found[1] == pytest.approx(np.sqrt(np.mean(f**2)) * 0.9 / 0.75)  # f is proportional to fy
    assert found[5] == 0


def test_the_shipped_networks_are_small_and_beat_a_fixed_guess_on_new_curves():
    assert SHIPPED.stat().st_size < 300_000
    networks, rng, errors = Networks.load(), np.random.default_rng(12345), []
    assert networks.training == {"seed": 0, "protocols": PROTOCOLS, "sensitivity": True}
    for _ in range(30):
        history = synthetic.protocol(rng)
        f = synthetic.blend(BUILT_IN, history, rng)
        guesses = networks.places(BUILT_IN, history, f), [model.middle() for model in BUILT_IN]
        errors.append([np.linalg.norm(curves(BUILT_IN, history, g) - f, axis=1) for g in guesses])
    learned, fixed = np.median(errors, axis=0)
    assert (learned < 0.6 * fixed).all()


def test_training_is_seeded_and_takes_a_fourth_model(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "mine.py").write_text(SLIDER)
    slider = runpy.run_path(tmp_path / "mine.py")["Slider"]()
    first, second = (hysteresis.train_networks([slider], protocols=10, seed=3) for _ in range(2))
    for name, values in first.arrays.items():
        np.testing.assert_array_equal(values, second.arrays[name])
    first.save(tmp_path / "n.safetensors")
    u = path()
    test = hysteresis.CyclicTest(u, hysteresis.forces(slider, u, [2, 40, 60, 30]))
    networks = Networks.load(tmp_path / "n.safetensors")
    found = hysteresis.fit(test, models=[slider], refine=False, networks=networks)
    assert found.ensemble.members["slider"].weight > 0
