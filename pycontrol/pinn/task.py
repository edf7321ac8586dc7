"""What is to be learned: the `pinn` keys, checked against a plant and its controller."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from plantloop.control.objective import Objective
from plantloop.control.pinn.box import Box
from plantloop.control.pinn.settings import PINN
from plantloop.control.training import Learned, Purpose, Session, require
from plantloop.dynamics import Dynamics
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError
from plantloop.fmu.storage import file_digest
from plantloop.names import Names
from plantloop.recipe import Context

_DEFAULT_HISTORY = 3
_RUNAWAY = 1e3  # nominal values
_NETWORK_KEYS = ("box", "layers", "history")  # the others only sway the training
_PHYSICS_KEYS = ("pairs", "time_constants", "scales")


@dataclass(frozen=True, eq=False)
class Task:
    settings: PINN
    context: Context
    objective: Objective
    history: int | None  # None where the network is trained on the equations
    predicted: Names  # the states, or with a history the outputs
    inputs: Box
    ranges: Mapping[str, tuple[float, float]]  # of `box`, by element

    @classmethod
    def of(cls, settings: PINN, objective: Objective, context: Context) -> Task:
        plant = objective.plant
        history = settings.history or (None if plant.states.elements else _DEFAULT_HISTORY)
        predicted = plant.outputs if history else plant.states
        with blaming("'pinn'"):
            if not predicted.elements:
                raise InputError(f"{plant.name} has no real output, so nothing can be learned.")
            for key in _PHYSICS_KEYS if history else ():
                if getattr(settings, key):
                    raise InputError(f"{key!r} is of no use in learning from histories. Remove it.")
            with blaming("'box'"):
                ranges = _ranges(settings, plant, predicted)
            inputs = {
                name: ranges.get(name) or _input_range(name, objective, context)
                for name in plant.inputs.elements
            }
        box = Box.of(inputs, plant.inputs.elements)
        return cls(settings, context, objective, history, predicted, box, ranges)

    @property
    def plant(self) -> Dynamics:
        return self.objective.plant

    @property
    def data(self) -> Path | None:
        data = self.settings.data
        return None if data is None else self.context.folder / Path(data).expanduser()

    def refuse_runaway(self, reached: Box) -> None:
        """Refuse to spread the network over the range of a plant that is unstable."""
        for name, half in zip(self.predicted.elements, reached.half, strict=True):
            if name not in self.ranges and half > _RUNAWAY * self.plant.nominal(name):
                raise InputError(
                    f"Under random inputs {name} runs away, over a range of {2 * half:.3g}. "
                    f'Give the range that matters as pinn.box = {{ "{name}" = [low, high] }}.'
                )

    def purpose(self) -> Purpose:
        keys = {f"pinn.{key}": value for key, value in self.settings.keys_given().items()}
        network = {f"pinn.{key}": keys.pop(f"pinn.{key}", None) for key in _NETWORK_KEYS}
        # A run needs no data, so it must not miss them.
        keys["pinn.data"] = file_digest(self.data) if self.data and self.data.is_file() else None
        return Purpose(
            plants=[self.objective.component],
            signals={"inputs": self.plant.inputs.elements, "predicted": self.predicted.elements},
            settings=network,
            training={**keys, "the inputs' bounds": [self.inputs.low, self.inputs.high]},
        )

    def train(self, session: Session) -> Learned:
        session.torch()
        require("pytorch_optimizer")
        from plantloop.control.pinn import histories, physics

        with blaming("'pinn'"):
            return (histories if self.history else physics).learn(self, session)  # type: ignore[no-any-return]


def _ranges(settings: PINN, plant: Dynamics, predicted: Names) -> dict[str, tuple[float, float]]:
    what = f"an input or {predicted.what}"
    names = Names([*predicted.elements, *plant.inputs.elements], what)
    ranges = {}
    for name in sorted(settings.box, key=lambda name: -len(names.positions(name))):
        low, high = settings.box[name]
        if not 0 < high - low < math.inf:
            raise InputError(f"{name!r} needs a finite range, with low below high.")
        ranges.update(dict.fromkeys(names.expand([name]), (low, high)))
    return ranges


def _input_range(name: str, objective: Objective, context: Context) -> tuple[float, float]:
    plant = objective.plant
    if name in objective.actuated:
        low, high = objective.input_bounds[objective.actuated.index(name)]
    elif context.source_of(f"{objective.component}.{name}"):
        low, high = plant.bounds(name)
    else:
        low = high = plant.u0[plant.inputs.positions(name)[0]]
    if not math.isfinite(high - low):
        raise InputError(
            f"Training needs the range of the input {name}. "
            f'Give it as pinn.box = {{ "{name}" = [low, high] }}.'
        )
    return float(low), float(high)
