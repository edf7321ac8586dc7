"""Random systems of plants and controllers follow the rules of time, written out plainly here."""

import math
from typing import NamedTuple

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import plantloop
from support.loops import Law, model, scenario, table

STEP, STEPS = 0.1, 12


class Part(NamedTuple):
    kind: str
    every: int
    source: str
    gain: float
    delay: int


@st.composite
def systems(draw):
    """Plants read anything; a controller reads plants, the ramp or an earlier controller."""
    plants = [f"p{i}" for i in range(draw(st.integers(1, 4)))]
    laws = [f"c{i}" for i in range(draw(st.integers(0, 4)))]
    parts = {}
    for name in plants + laws:
        is_plant = name in plants
        sources = ["ramp", *plants, *(laws if is_plant else laws[: laws.index(name)])]
        parts[name] = Part(
            kind=draw(st.sampled_from(["fmi2", "fmi3"] if is_plant else ["python", "block"])),
            every=draw(st.sampled_from([1, 1, 2, 3, 4])),
            source=draw(st.sampled_from(sources)),
            gain=draw(st.sampled_from([1.0, -0.5, 2.0])),
            delay=0 if is_plant else draw(st.sampled_from([0, 0, 2])),
        )
    return parts, draw(st.permutations([*parts, "ramp"]))


class Shift(plantloop.Block):
    inputs, outputs = ("u",), ("y",)

    def step(self, t, y, state, weights):
        return y + t, state


def as_scenario(parts, order):
    components = {"ramp": table([0, STEPS * STEP], y=[1, 1 + STEPS * STEP])}
    for name, part in parts.items():
        period = {"period": part.every * STEP}
        if part.kind.startswith("fmi"):
            components[name] = model("Lag", int(part.kind[-1]), {"x": 1.0}, period)
        else:
            law = Shift() if part.kind == "block" else Law(lambda t, y: y + t, ("u",), ("y",))
            components[name] = {"python": law, **period}
    connect = {
        f"{name}.u": {"from": f"{part.source}.y", "gain": part.gain, "delay": part.delay * STEP}
        for name, part in parts.items()
    }
    listed = {name: components[name] for name in order}
    return scenario(listed, connect, stop=STEPS * STEP, coupling={"method": "jacobi"})


def by_the_rules(parts):
    plants = {name: part for name, part in parts.items() if part.kind.startswith("fmi")}
    now, held, rows = dict.fromkeys(plants, 1.0), {}, []
    for k in range(STEPS + 1):
        now = {**now, "ramp": 1 + k * STEP}
        rows.append(now)
        for name, part in parts.items():
            if k % part.every:
                continue
            if name not in plants:
                now[name] = part.gain * rows[max(k - part.delay, 0)][part.source] + k * STEP
            elif k:
                decay = math.exp(-part.every * STEP)
                now[name] = decay * now[name] + (1 - decay) * held[name]
        held |= {n: p.gain * now[p.source] for n, p in plants.items() if k % p.every == 0}
    return [[row[name] for name in parts] for row in rows]


@settings(max_examples=60)
@given(systems())
def test_any_wiring_periods_and_listing_order_give_the_rows_that_the_rules_say(system):
    parts, order = system
    frame = plantloop.run(as_scenario(parts, order)).frame
    rows = frame[[f"{name}.y" for name in parts]]
    np.testing.assert_allclose(rows, by_the_rules(parts), atol=1e-9)
