import os
import shutil
import signal
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

import plantloop
import plantloop.models
from plantloop import InputError, Scenario, SimulationError
from plantloop.control import train
from plantloop.control.parts import Parts
from plantloop.control.training import Dense, Learned, Purpose, Trainable, curves, require
from plantloop.dynamics import Dynamics

NETWORK = Dense("law", ("tanh", "linear"))
TANK = Path(plantloop.models.__file__).with_name("Tank.mo")


class Imitator(Trainable):
    """Learns inflow = 1 − level."""

    steps: int = 30
    read: str = "level"
    width: int = 4
    rate: float = 0.05
    stop_at: ClassVar[tuple] = ()

    def purpose(self, context):
        return Purpose(
            plants=["plant"],
            signals={"read": [self.read]},
            settings={"width": self.width},
            training={"steps": self.steps},
        )

    def train(self, context, session):
        torch, rng = session.torch(), context.rng()
        first = NETWORK.initial([1, self.width, 1], rng)
        weights = {name: torch.tensor(values, requires_grad=True) for name, values in first.items()}
        optimiser, noise = (
            torch.optim.Adam(weights.values(), 0.05),
            torch.Generator().manual_seed(1),
        )
        losses = []
        keep = {**weights, "adam": optimiser, "rng": rng, "noise": noise, "losses": losses}
        for stage in ("Rough", "Fine"):
            for step in session.steps(stage, self.steps, keep):
                x = torch.tensor(rng.uniform(size=(16, 1))) + torch.rand(1, generator=noise)
                if (stage, step) == self.stop_at:
                    os.kill(os.getpid(), signal.SIGINT)
                loss = (NETWORK(weights, x) - (1 - x)).square().mean() * self.rate
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                losses.append(loss.item())
        chart = curves({"loss": (range(len(losses)), losses)}, "step", "loss", log=True)
        figures = {"<b>Loss": losses[-1], "Steps": len(losses)}
        return Learned(NETWORK.named(NETWORK.layers(weights)), {}, figures, charts={"Loss": chart})

    def design(self, context):
        parts = Parts(context)
        parts.weights.update(self.learned(context).arrays)
        parts.read("level", f"plant.{self.read}")
        return parts.design(
            lambda t, v, state: (NETWORK(v, v["level"]), state),
            [plantloop.Signal("inflow")],
            drives=["plant.inflow"],
        )


@pytest.fixture
def scenario(tmp_path):
    pytest.importorskip("torch")
    folder = tmp_path / "é x"
    folder.mkdir()
    shutil.copy(TANK, folder)
    components = {"plant": {"model": "Tank.mo"}, "control": Imitator()}
    return Scenario(step=0.1, stop=1, components=components, folder=folder, file=folder / "s.toml")


@pytest.fixture
def trained(scenario):
    return train(scenario)["control"]


def test_a_run_uses_the_stored_weights_and_needs_no_torch(scenario, trained, monkeypatch):
    assert trained.path == scenario.folder / "s.control.safetensors"
    monkeypatch.setitem(sys.modules, "torch", None)
    frame = plantloop.run(scenario).frame
    expected = NETWORK(trained.learned.arrays, frame[["plant.level"]].to_numpy())
    np.testing.assert_allclose(frame["control.inflow"], expected[:, 0])
    with pytest.raises(InputError, match=r"needs torch.*plantloop\[train\]"):
        require()


def test_an_untrained_component_names_the_command(scenario, monkeypatch):
    monkeypatch.chdir(scenario.folder.parent)
    with pytest.raises(InputError, match=r"(?s)not trained yet.*plantloop train 'é x/s.toml'"):
        plantloop.run(scenario)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"plant.area": 7}, "another plant.*--freeze control"),
        ({"control.period": 0.2}, "period of 0.1 s, not 0.2 s"),
        ({"control.read": "outflow"}, r"\(level\) as 'read', not \(outflow\)"),
        ({"control.width": 5}, "width = 4, not 5"),
    ],
)
def test_weights_for_something_else_are_refused(scenario, trained, change, message):
    before = trained.path.read_bytes()
    with pytest.raises(InputError, match=message):
        plantloop.run(scenario.override(change))
    assert trained.path.read_bytes() == before


def test_freezing_allows_another_plant_but_not_another_period(scenario, trained):
    assert len(plantloop.run(scenario.override({"plant.area": 7}, freeze="control")).frame) == 11
    with pytest.raises(InputError, match="period"):
        plantloop.run(scenario.override({"control.period": 0.2}, freeze="control"))


def test_training_again_says_why_and_keeps_the_old_weights(scenario, trained):
    assert train(scenario)["control"].seconds is None
    before, told = trained.path.read_bytes(), []
    reseeded = scenario.override({"seed": 1})
    plantloop.run(reseeded)
    again = train(reseeded, tell=told.append)["control"]
    assert "seed = 0, not 1" in told[0]
    assert again.learned.figures != trained.learned.figures
    assert Path(f"{trained.path}.old").read_bytes() == before
    assert train(scenario, force=True)["control"].learned.figures == trained.learned.figures


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-9],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b"level", b"lever"),
    ],
)
def test_damage_is_found_and_training_mends_it(scenario, trained, damage):
    trained.path.write_bytes(damage(trained.path.read_bytes()))
    with pytest.raises(InputError, match=r"(?s)is damaged.*plantloop train"):
        plantloop.run(scenario)
    assert train(scenario)["control"].learned.figures == trained.learned.figures


def test_a_later_format_is_refused_and_left_alone(scenario, trained):
    trained.path.write_bytes(trained.path.read_bytes().replace(b'"version":"1"', b'"version":"2"'))
    with pytest.raises(InputError, match=r"format version '2'.*upgrade"):
        train(scenario)


@pytest.mark.parametrize("stop_at", [("Rough", 7), ("Rough", 29), ("Fine", 3)])
def test_an_interrupted_training_resumes_to_the_same_bits(scenario, trained, stop_at, monkeypatch):
    monkeypatch.setattr(Imitator, "stop_at", stop_at)
    with pytest.raises(KeyboardInterrupt, match=r"go on from s\.control\.safetensors\.checkpoint"):
        train(scenario, force=True)
    resumed = train(scenario)["control"].learned  # from the start, it would be stopped again
    assert resumed.figures == trained.learned.figures
    np.testing.assert_equal(resumed.arrays, trained.learned.arrays)
    assert not list(scenario.folder.glob("*.checkpoint"))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_diverged_weights_are_not_stored(scenario):
    with pytest.raises(SimulationError, match="diverged"):
        train(scenario.override({"control.rate": float("nan")}))
    assert [path.name for path in scenario.folder.iterdir()] == ["Tank.mo"]


def test_the_report_shows_figures_as_text(scenario):
    train(scenario, report=scenario.folder / "r.html")
    page = (scenario.folder / "r.html").read_text("utf-8")
    assert "&lt;b&gt;Loss" in page
    assert page.count('class="chart"') == 1


def test_what_does_not_learn_is_refused(scenario):
    with pytest.raises(InputError, match="Did you mean 'control'"):
        train(scenario, ["contrl"])
    with pytest.raises(InputError, match="nothing to train"):
        train(scenario.replace(components={"plant": {"model": "Tank.mo"}}))


def test_the_fingerprint_is_that_of_earlier_releases_wherever_the_model_lies(tmp_path):
    text = "model Lag input Real u; output Real y; parameter Real k = 1;"
    text += "\nequation der(y) = k*u - y; end Lag;"
    (tmp_path / "Lag.mo").write_bytes(f"// a note\n{text}".replace("\n", "\r\n  ").encode())
    with Dynamics.load(tmp_path / "Lag.mo", {"k": 2}) as plant:
        assert plant.fingerprint == "63ecef120f222412223ce0553951552a"
