"""The shear building against its matrices, and the MR damper against its published equations."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.signal import lsim

import plantloop
from support.frames import frame
from support.loops import scenario, table


def test_the_six_storeys_have_the_known_frequencies_and_damping():
    with plantloop.Dynamics.load("ShearBuilding") as building:
        poles = np.linalg.eigvals(building.linearise().A)
    hertz = np.sort(np.abs(poles))[::2] / (2 * np.pi)
    assert hertz == pytest.approx([1.388, 4.083, 6.541, 8.618, 10.195, 11.179], abs=6e-4)
    assert -poles.real / np.abs(poles) == pytest.approx(0.005, rel=1e-7)


def test_an_uneven_frame_follows_its_matrices():
    m, k = [4e5, 3e5, 3e5, 1e5], [5e7, 6e8, 4e8, 2e8]
    keys = {"n": 4, "m": m, "k": k, "zeta": 0.03, "storey": [4, 2]}
    time = np.arange(201) / 100
    inputs = np.random.default_rng(0).normal(size=(201, 3)) * [1e5, 1e5, 1]
    shaking = table(time, "hold", **dict(zip(("u[1]", "u[2]", "ag"), inputs.T, strict=True)))
    components = {"plant": {"model": "ShearBuilding", "parameters": keys}, "in": shaking}
    wires = {"plant.u": "in.u", "plant.ag": "in.ag"}
    result = plantloop.run(scenario(components, wires, step=0.01, stop=2))
    A, B, _ = frame(m, k, 0.03, (4, 2))
    states = lsim((A, B, np.eye(8), 0 * B), inputs, time, interp=False)[2]
    absolute = states[1:] @ A[4:].T + inputs[:-1, :2] @ B[4:, :2].T
    assert result["plant.x"].to_numpy() == pytest.approx(states[:, :4], abs=1e-6)
    drifts = np.diff(states[:, :4], prepend=0)
    assert result["plant.drift"].to_numpy() == pytest.approx(drifts, abs=1e-6)
    assert result["plant.a"].to_numpy()[1:] == pytest.approx(absolute, abs=2e-3)


def test_a_device_above_the_roof_is_refused():
    plant = {"model": "ShearBuilding", "parameters": {"storey": [1, 7]}}
    with pytest.raises(plantloop.PlantloopError, match="storey must be from 1 to n"):
        plantloop.run(scenario({"plant": plant}))


@pytest.mark.parametrize(("volts", "peak"), [(0.0, 550.6), (2.25, 1619.7)])
def test_the_damper_follows_the_equations_in_centimetres(volts, peak):
    time, omega = np.arange(20001) / 1e4, 5 * np.pi

    def rates(t, state):
        (y, w, e), s, speed = state, 1.5 * np.sin(omega * t), 1.5 * omega * np.cos(omega * t)
        c0, c1 = 21 + 3.5 * e, 283 + 2.95 * e
        creep = ((140 + 695 * e) * w + c0 * speed + 46.9 * (s - y)) / (c0 + c1)
        slip = speed - creep
        hysteresis = 301 * slip - 363 * np.abs(slip) * w * np.abs(w) - 363 * slip * w**2
        return creep, hysteresis, 190 * (volts - e), c1 * creep + 5 * s

    solved = solve_ivp(lambda *a: rates(*a)[:3], (0, 2), [0, 0, 0], "LSODA", time, rtol=1e-7)
    stroke = table(time, s=0.015 * np.sin(omega * time), v=0.015 * omega * np.cos(omega * time))
    components = {"damper": {"model": "MRDamper", "parameters": {"voltage": volts}}, "rig": stroke}
    wires = {"damper.stroke": "rig.s", "damper.velocity": "rig.v"}
    force = plantloop.run(scenario(components, wires, step=1e-4, stop=2))["damper.force"]
    assert force.to_numpy()[1:] == pytest.approx(rates(time, solved.y)[3][1:], abs=0.01 * peak)
    assert force[1.6:].abs().max() == pytest.approx(peak, rel=1e-3)
