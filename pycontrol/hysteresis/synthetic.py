"""Synthetic tests: random protocols, random parameters, and noise."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from plantloop.control.hysteresis.base import BaseModel, Floats
from plantloop.control.hysteresis.history import BANDS, History
from plantloop.control.hysteresis.running import forces

_POINTS = 200
_POINTS_A_HALF_CYCLE = 4  # more, as a rig logs small cycles more densely
_MOST_TRAVEL = 60  # in peak displacements
_NUDGE = 0.02
_MOST_DRAWS = 50


def protocol(rng: np.random.Generator) -> History:
    """Draw a history with peak |u| = 1 that sets out upwards, as every test is made to."""
    while True:
        peaks = np.r_[0, _peaks(rng)]
        peaks /= np.abs(peaks).max()
        travel = np.r_[0, np.cumsum(np.abs(np.diff(peaks)))]
        turns = np.arange(len(peaks))
        within = np.arange(_POINTS_A_HALF_CYCLE * turns[-1] + 1) / _POINTS_A_HALF_CYCLE
        at = np.union1d(np.interp(within, turns, travel), np.linspace(0, travel[-1], _POINTS))
        history = History.of(np.interp(at, travel, peaks), BANDS[0])
        if travel[-1] < _MOST_TRAVEL and len(history.ends) > 2:
            return history


def _peaks(rng: np.random.Generator) -> Floats:
    kind, count = rng.random(), int(rng.integers(2, 13))
    levels = (np.arange(1, count + 1) / count) ** rng.uniform(0.8, 2.2)
    if kind < 0.78:  # steps of growing amplitude, each repeated
        amplitudes = np.repeat(levels, rng.choice([1, 2, 2, 3]))
        if kind < 0.1:  # with a small cycle after each
            amplitudes = np.c_[amplitudes, amplitudes * rng.uniform(0.2, 0.8)].ravel()
    elif kind < 0.88:  # one or two amplitudes, many times
        amplitudes = np.repeat(levels[-int(rng.integers(1, 3)) :], rng.integers(1, 7))
    else:  # like an earthquake, or dying away
        amplitudes = rng.uniform(0.1, 1, count) if kind < 0.97 else levels[::-1]
    down = rng.uniform(-0.2, 1) if rng.random() < 0.15 else np.exp(rng.normal(0, 0.05))
    peaks = np.c_[amplitudes, -down * amplitudes].ravel()
    peaks *= np.exp(rng.normal(0, rng.uniform(0, 0.08), len(peaks)))
    endings = ([0.0], [0.0], [rng.uniform(0, 1)], [rng.uniform(1, 1.7)], [rng.uniform(1, 1.4), 0.2])
    return np.append(peaks, endings[rng.integers(len(endings))])


def specimen(
    model: BaseModel, history: History, rng: np.random.Generator, yield_at: float | None = None
) -> tuple[Floats, Floats]:
    """Draw parameters, as places in their ranges, whose curve has peak |f| = 1; give both.

    Its displacements lie near `yield_at`, if that is given.
    """
    for _ in range(_MOST_DRAWS):
        places = rng.random(len(model.parameters))
        for j, p in enumerate(model.parameters):
            if p.scale == "displacement" and yield_at:
                places[j] = np.clip(p.place(yield_at * rng.lognormal(0, 0.3)), 0, 1)
        values = model.values(places)
        f = forces(model, history.u, values)
        peak = np.abs(f).max()
        for j, p in enumerate(model.parameters):
            if p.scale == "force":
                places[j] = p.place(values[j] / peak)
        if ((places >= 0) & (places <= 1)).all():
            break
    return np.clip(places, 0, 1), f / peak


def sensitivities(model: BaseModel, history: History, places: Floats) -> Floats:
    """Return the RMS of the central difference of the force, for each parameter."""
    nudges = _NUDGE * np.eye(len(places))
    both = np.clip(places + np.stack([nudges, -nudges]), 0, 1)
    up, down = forces(model, history.u, model.values(both))
    return np.asarray(np.sqrt(np.mean((up - down) ** 2, axis=-1)) / np.diag(both[0] - both[1]))


def blend(models: Sequence[BaseModel], history: History, rng: np.random.Generator) -> Floats:
    """Draw a curve that no single model gives: a mix of `_rounded` and one specimen of each.

    It may fade as the test goes on, and lean under an axial load.
    """
    yield_at = rng.lognormal(np.log(0.16), 0.6)
    parts = [specimen(model, history, rng, yield_at)[1] for model in models]
    foreign = rng.uniform(0.4, 1) * (rng.random() < 0.6)
    f = (1 - foreign) * rng.dirichlet(np.ones(len(models))) @ np.array(parts)
    f += foreign * _rounded(history, yield_at, rng)
    fading, leaning = rng.random(2) ** 2 * (0.8, 0.4) * (rng.random(2) < (0.6, 0.4))
    f *= 1 - fading * (history.travel / history.travel[-1]) ** rng.uniform(0.7, 4)
    f -= leaning * np.polyfit(history.u, f, 1)[0] * history.u
    return np.asarray(f / np.abs(f).max())


def _rounded(history: History, yield_at: float, rng: np.random.Generator) -> Floats:
    """Draw loops that bow smoothly from each turning point to the furthest point of the other side.

    They grow fuller, and perhaps more pinched, with the ductility. No base model has this shape.
    """
    sharpness, slope = rng.uniform(1.3, 4), rng.uniform(-0.5, 0.3)
    fullness, bow, pinching = rng.uniform(0.3, 1), rng.uniform(2, 7), rng.uniform(-0.15, 0.25)
    strengths, reaches = {1: 1.0, -1: rng.lognormal(0, 0.08)}, {1: yield_at / 20, -1: yield_at / 20}

    def backbone(x: Floats | float, side: int) -> Floats:
        x = np.maximum(x, 0)
        bent = x / (yield_at**sharpness + x**sharpness) ** (1 / sharpness)
        return np.asarray(strengths[side] * bent * (1 + slope * x**1.5))

    f = np.zeros(len(history.u))
    for (first, last), direction in zip(pairwise(history.ends), history.directions, strict=True):
        d = int(direction)
        x, g = d * history.u[first : last + 1], d * f[first]
        reach = max(reaches[d], x[0] + 1e-3, -x[0])
        s = np.clip((x - x[0]) / (reach - x[0]), 0, 1)
        yielded = 1 - np.exp(-(((reach - x[0]) / (5 * yield_at)) ** 1.5))
        bowed = np.expm1(-bow * s) / np.expm1(-bow) - s
        pinched = max(pinching, 0) * np.sin(np.pi * s) ** 2
        shape = s + (0.08 + 0.92 * yielded) * (fullness * bowed - pinched)
        g = np.where(x < reach, g + (backbone(reach, d) - g) * shape, backbone(x, d))
        f[first + 1 : last + 1], reaches[d] = d * g[1:], max(reaches[d], x[-1])
    return np.asarray(f / np.abs(f).max())


def measured(history: History, f: Floats, rng: np.random.Generator) -> Floats:
    """Add a gauge's noise, and the slow misfit that any real specimen has to any model.

    The misfit is a random smooth function of displacement, force, direction and travel.
    """
    d = np.r_[1, np.sign(np.diff(history.u))]
    reach = np.maximum(np.maximum.accumulate(np.abs(history.u)), 0.05)
    where = np.c_[2 * history.u / reach, 2 * f, 0.7 * d, 3 * history.travel / history.travel[-1]]
    slopes, phases = rng.normal(size=(4, 12)), rng.uniform(0, 2 * np.pi, 12)
    mirror = where * [-1, -1, -1, 1]
    one, other = (np.cos(x @ slopes + phases).sum(axis=1) / 6**0.5 for x in (where, mirror))
    misfit = (one - rng.uniform(0.3, 1) * other) * np.minimum(0.3 + 3 * reach, 1)
    size = rng.uniform(0, 0.06) / max(misfit.std(), 0.3)
    reading = f + size * misfit + rng.normal(0, rng.uniform(0, 0.02), len(f))
    return np.asarray(reading / np.abs(reading).max())
