"""Scenarios whose NMPC predicts with a small network."""

import plantloop
from plantloop.control import train
from plantloop.control.pinn import Surrogate
from support.plants import PENDULUM, write_model

PERIOD = 0.1
SMALL = {"layers": [16, 16], "steps": 500, "batch": 128}


def scenario(folder, model, pinn, **keys):
    control = {"use": "nmpc", "design_on": "plant", "horizon": 5, "predict": "pinn", **keys}
    components = {"plant": {"model": model}, "control": {**control, "pinn": {**SMALL, **pinn}}}
    return plantloop.Scenario(step=PERIOD, stop=4, folder=folder, components=components)


def pendulum(folder, **pinn):
    return scenario(
        folder,
        write_model(folder, PENDULUM),
        {"box": {"angle": [-2, 2], "speed": [-4, 4]}, **pinn},
        track={"angle": 0.8},
        Q={"angle": 1, "speed": 0.02},
        R=1e-3,
        bounds={"torque": [-10, 10]},
    )


def trained(scenario):
    """Return the network, and what training says of it."""
    outcome = train(scenario)["control"]
    return Surrogate.load(outcome.path), outcome.learned
