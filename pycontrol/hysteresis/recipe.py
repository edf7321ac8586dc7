"""`use = "hysteresis"`: a fitted ensemble as a component."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import casadi
from numpy.typing import ArrayLike

from plantloop.blocks.block import Block, Symbol, Weights
from plantloop.components import ModelComponent
from plantloop.control.hysteresis.base import BaseModel
from plantloop.control.hysteresis.ensemble import Ensemble
from plantloop.control.hysteresis.stepping import MOST_PARTS, state_size, stepper
from plantloop.fmu.description import Unit
from plantloop.fmu.units import parse_unit
from plantloop.names import split_owner
from plantloop.recipe import Context, Design, Recipe
from plantloop.signals import Signal

_OWN = (
    "started",
    "repeating",
    "input",
    "stride",
    "goal",
    "force",
    "least",
    "most",
    "work",
    "added",
)
_NOTABLE = 0.02  # of the energy absorbed
_BARELY = 0.01  # of the tested range, as when metres meet a test in millimetres


class Hysteresis(Recipe):
    """The `force` of a fitted model at the `displacement`, in the test's units and signs.

    The output `excess` is the furthest that the displacement has yet gone beyond the test's.

    Parameters
    ----------
    fitted
        The file that `plantloop hysteresis` saved.
    models
        Your own base models in it, as `"mine.py:Slider"`.
    predict
        Give the force for half a period ahead, along the line through the last two samples. The
        force is held for a period, so otherwise it lags, and feeds energy into a structure. By
        default it does so where a model gives the displacement and the force is connected.
    """

    fitted: str | Path
    models: Sequence[str | BaseModel] = ()
    predict: bool | None = None

    def design(self, context: Context) -> Design:
        ensemble = Ensemble.load(self.fitted, self.models, context.folder)
        coupled = _acts_back(context)
        predict = coupled if self.predict is None else self.predict
        low, high = ensemble.tested
        unit = ensemble.displacement_unit or "in the test's unit, which is not converted"
        facts = {
            "Weights": ", ".join(f"{n} {m.weight:.2f}" for n, m in ensemble.members.items()),
            "Tested": f"{low:.4g} to {high:.4g} {unit}",
        }
        return Design(_Restoring(ensemble, predict, coupled), facts=facts)


def _acts_back(context: Context) -> bool:
    """Whether a model gives the displacement, and the force is used."""
    scenario, name = context.scenario, context.name
    owner = split_owner(context.source_of(f"{name}.displacement") or "", scenario.components)[0]
    used = any(link.source == f"{name}.force" for link in scenario.connect.values())
    return used and isinstance(scenario.components.get(owner or ""), ModelComponent)


@dataclass
class _Restoring(Block):
    """Its state is `_OWN`, and then that of each member."""

    ensemble: Ensemble
    predict: bool
    coupled: bool
    most_repeats = MOST_PARTS

    def __post_init__(self) -> None:
        length, force = _unit(self.ensemble.displacement_unit), _unit(self.ensemble.force_unit)
        self.inputs = (Signal("displacement", unit=length, start=self.ensemble.frame.origin),)
        self.outputs = (
            Signal("force", unit=force),
            Signal("excess", unit=length, description="Furthest beyond the tested displacement"),
        )

    def init(self) -> ArrayLike:
        low, high = self.ensemble.tested
        rest = min(max(self.ensemble.frame.origin, low), high)
        own = dict.fromkeys(_OWN, 0.0) | {"least": rest, "most": rest}
        return [*own.values()] + [0.0] * sum(self._sizes())

    def weights(self) -> Mapping[str, ArrayLike]:
        ensemble = self.ensemble
        own = {
            f"{name}_{key}": value
            for name, member in ensemble.members.items()
            for key, value in {"weight": member.weight, **member.parameters}.items()
        }
        return {**own, **vars(ensemble.frame), "band": ensemble.band, "tested": ensemble.tested}

    def step(self, t: Symbol, y: Symbol, state: Symbol, weights: Weights) -> tuple[Symbol, ...]:
        was = {name: state[at] for at, name in enumerate(_OWN)}
        moved = was["started"] * (y - was["input"])  # zero when it is called again
        goal = casadi.if_else(was["repeating"], was["goal"], y + self.predict * moved / 2)
        force, states, again = self._members(goal, state[len(_OWN) :], weights)
        least, most = casadi.fmin(was["least"], y), casadi.fmax(was["most"], y)
        sign = casadi.sign(weights["reach"] * weights["strength"])
        now = {"started": 1, "repeating": again, "input": y, "goal": goal, "force": force}
        now |= {"least": least, "most": most, "work": was["work"] + sign * was["force"] * moved}
        now["stride"] = casadi.if_else(was["repeating"], was["stride"], moved)
        now["added"] = was["added"] + sign * (force - was["force"]) * now["stride"] / 2
        low, high = casadi.vertsplit(weights["tested"])
        excess = casadi.fmax(casadi.fmax(low - least, most - high), 0)
        return [force, excess], [*(now[name] for name in _OWN), *states], again

    def remarks(self, state: Sequence[float]) -> Sequence[str]:
        last = dict(zip(_OWN, state, strict=False))
        remarks = self.ensemble.beyond(last["least"], last["most"])
        low, high = self.ensemble.tested
        used = (last["most"] - last["least"]) / (high - low)
        if not self.ensemble.displacement_unit and 0 < used < _BARELY:
            remarks.append(
                f"The displacement covered only {used:.2%} of the tested range. The test has no "
                "units, so none were converted. To state them, fit it again with --units mm,kN."
            )
        added, absorbed = last["added"], abs(last["work"] + last["added"])
        if self.coupled and not self.predict and added > _NOTABLE * absorbed > 0:
            remarks.append(
                f"Holding the force for a period gave back {added / absorbed:.0%} of the energy "
                "that it should absorb. Set predict = true, or shorten the step."
            )
        return remarks

    def _members(self, goal: Symbol, state: Symbol, w: Weights) -> tuple[Symbol, ...]:
        u, force, states, again = (goal - w["origin"]) / w["reach"], 0, [], 0
        scales = {"displacement": casadi.fabs(w["reach"]), "force": casadi.fabs(w["strength"])}
        for (name, member), size in zip(self.ensemble.members.items(), self._sizes(), strict=True):
            parameters = member.model.parameters
            values = [w[f"{name}_{p.name}"] / scales.get(p.scale or "", 1) for p in parameters]
            own, state = casadi.vertsplit(state, [0, size, state.numel()])
            f, following, more = stepper(member.model)(u, own, casadi.vcat(values), w["band"])
            force += w[f"{name}_weight"] * w["strength"] * f
            states.append(following)
            again = casadi.logic_or(again, more)
        return force, states, again

    def _sizes(self) -> list[int]:
        return [state_size(member.model) for member in self.ensemble.members.values()]


def _unit(name: str | None) -> Unit | None:
    return parse_unit(name) if name else None
