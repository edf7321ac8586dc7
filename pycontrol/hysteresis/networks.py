"""The trained networks: one for each model's parameters, and the LSTM that weighs the models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from plantloop.control.hysteresis.base import BaseModel, Floats
from plantloop.control.hysteresis.features import curve_features, sequence
from plantloop.control.hysteresis.history import History
from plantloop.control.hysteresis.running import forces
from plantloop.control.training.files import read_file, write_file
from plantloop.control.training.networks import LSTM, Dense

SHIPPED = Path(__file__).with_name("networks.safetensors")
FUSER, FUSER_HEAD = LSTM("fuser"), Dense("fuser_head", ("linear",))
_KIND = "hysteresis networks"


def parameter_network(model: BaseModel) -> Dense:
    return Dense(f"model_{model.name}", ("relu", "relu", "linear"))


def signature(model: BaseModel) -> list[Any]:
    """What a network's answer means. A model whose ranges changed needs a new network."""
    return [model.name, [[p.name, p.low, p.high, p.log] for p in model.parameters]]


@dataclass(frozen=True, eq=False)
class Networks:
    """The weights of all networks.

    Attributes
    ----------
    models
        The `signature` of each model that they were trained on.
    training
        The arguments of `train_networks` that remake them.
    """

    arrays: Mapping[str, Any]
    models: list[Any]
    training: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, path: str | Path | None = None) -> Networks:
        """Read trained networks; by default, those that ship."""
        if path is None:
            return _shipped()
        arrays, header = read_file(Path(path), _KIND)
        weights = {name: each.astype(float) for name, each in arrays.items()}
        return cls(weights, header["models"], header.get("training", {}))

    def save(self, path: str | Path) -> None:
        """Write them in half precision, which is far finer than their errors."""
        halves = {name: values.astype(np.float16) for name, values in self.arrays.items()}
        write_file(Path(path), _KIND, halves, {"models": self.models, "training": self.training})

    def knows(self, model: BaseModel) -> bool:
        return signature(model) in self.models

    def fuses(self, models: Sequence[BaseModel]) -> bool:
        """Whether the LSTM was trained on just these models, in this order."""
        return [signature(model) for model in models] == self.models

    def places(self, models: Sequence[BaseModel], history: History, f: Floats) -> list[Floats]:
        """Return each model's parameters for a scaled curve, as places in their ranges."""
        features = curve_features(history, f)
        return [np.clip(parameter_network(m)(self.arrays, features), 0, 1) for m in models]

    def shares(self, history: History, curves: Floats) -> Floats:
        """Return the models' weights, which sum to one. The measured force plays no part."""
        h = c = np.zeros(self.arrays["fuser_U"].shape[1])
        for point in sequence(history, curves):
            h, c = FUSER(self.arrays, point, h, c)
        scores = FUSER_HEAD(self.arrays, h)
        odds = np.exp(scores - scores.max())
        return np.asarray(odds / odds.sum())


def curves(models: Sequence[BaseModel], history: History, places: Sequence[Floats]) -> Floats:
    """Return the force of each model [model, row] for places in its ranges."""
    pairs = zip(models, places, strict=True)
    return np.array([forces(m, history.u, m.values(at), history.band) for m, at in pairs])


@cache
def _shipped() -> Networks:
    return Networks.load(SHIPPED)
