"""`use = "neuro"`: its keys, and the block that it becomes."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import casadi
import numpy as np
from pydantic import BeforeValidator, Field, StrictBool, model_validator

from plantloop.blocks.block import Symbol, Weights
from plantloop.control.keys import NameList
from plantloop.control.neuro.excitation import Excitation
from plantloop.control.neuro.law import law, state_size
from plantloop.control.objective import Objective, Regulator, distinct
from plantloop.control.parts import Parts
from plantloop.control.training.purpose import Purpose
from plantloop.control.training.recipe import Learned, Trainable
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, listing
from plantloop.recipe import Context, Design
from plantloop.settings import Interval, Number

if TYPE_CHECKING:
    from plantloop.control.training.session import Session


def _as_tables(given: Any) -> Any:
    entries = [given] if isinstance(given, str | Path | Mapping) else given
    if not isinstance(entries, list | tuple):
        return entries
    return [{"table": entry} if isinstance(entry, str | Path) else entry for entry in entries]


Records = Annotated[tuple[dict[str, Any], ...], BeforeValidator(_as_tables)]

_USUAL_EPOCHS = {"one-step": 100, "whole-run": 200}
_TRAINING_KEYS = (
    *("mode_weights", "noise", "method", "starts", "epoch_count", "rate"),
    *("biases", "window", "judge", "aim", "effort"),
)


class Neuro(Regulator, Trainable):
    """A network of two tanh layers that learns to calm a plant under its excitation.

    The excitation d is what tables or sources feed into the plant. With p for the network's inputs
    and e for the weighted signals, each divided by its peak without control:

        o = tanh(W2 tanh(W1 p + b1) + b2)        u = middle of the bounds + o × half their span
        J[k] = ½ (e[k+1]' Q e[k+1] + o[k]' R o[k])

    See `Regulator` for `design_on`, `actuate`, `bounds` (needed) and `track` (numbers only).

    Parameters
    ----------
    modes, measure
        What p holds. `measure` alone: these states or outputs, by default all outputs. `modes`
        alone: the slowest modes' coordinates and rates, from the plant's state. Both, or `modes`
        on a black box: those of a Kalman filter's estimate.
    search, pick
        Sets of signals to try as `measure`. The best runs, or the one numbered `pick`.
    feedforward
        Whether p also holds d.
    biases
        Whether b1 and b2 are learned, or zero. By default they are zero if the bounds are centred
        on the operating point, so that a plant at rest is left alone.
    noise
        What the filter assumes, as a share of each sensor's peak.
    Q, mode_weights
        e is the signals that `Q` weighs, or else the modal states, with a weight for each mode:
        by default 1 for the slowest, 0.007 for the next, and a tenth of that for each further one.
        With neither, "whole-run" weighs all that is judged.
    R
        By default, "one-step" takes the R with which the best o is about 3 e, and "whole-run" 0.1.
        If no start succeeds with that, twice and four times as much are tried.
    method
        "one-step" descends J[k] after each sample, through H = ∂x[k+1]/∂u[k]. "whole-run"
        descends Σ J through time.
    hidden, starts, epochs, rate
        The size of the hidden layer, the number of random starts, and their schedule.
    window
        The seconds of each record to train on, from its start; by default all. A window that
        would hold only a quiet lead-in begins shortly before the shaking instead.
    train_on, validate_on
        Further records to train on, and those on which the kept start is chosen: files, or the
        keys of tables. By default, validation makes random records like the training ones.
    judge
        The signals or arrays whose peaks must fall; by default all outputs.
    aim, effort
        Wishes for the ratios of those peaks to the uncontrolled ones, and for the peak of |o|.
        Starts that meet them in training go first.

    Examples
    --------
    >>> Neuro(design_on="plant", modes=2, bounds={"u": [-20, 20]}, window=8, period=0.01)
    """

    modes: Annotated[int, Field(ge=1)] | None = None
    measure: NameList | None = None
    search: Annotated[tuple[NameList, ...], Field(max_length=10_000)] = ()
    pick: Annotated[int, Field(ge=1)] | None = None
    feedforward: StrictBool = True
    biases: StrictBool | None = None
    noise: Interval = 0.01
    mode_weights: tuple[Annotated[Number, Field(ge=0)], ...] = ()
    method: Literal["one-step", "whole-run"] = "one-step"
    hidden: Annotated[int, Field(ge=1, le=200)] = 5
    starts: Annotated[int, Field(ge=1, le=10_000)] = 100
    epochs: Annotated[int, Field(ge=1, le=10_000)] | None = None
    rate: Interval | None = None
    window: Interval | None = None
    train_on: Records = ()
    validate_on: Records = ()
    judge: NameList | None = None
    aim: dict[str, Interval] = Field(default_factory=dict)
    effort: Annotated[Interval, Field(le=1)] | None = None

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.search and self.measure:
            raise InputError("'search' tries several values of 'measure'. Give only one of them.")
        if self.mode_weights and "Q" in self.model_fields_set:
            raise InputError("The cost weighs signals or modes. Give 'Q' or 'mode_weights'.")
        if self.pick and self.pick > len(self.search):
            raise InputError(f"'pick' is {self.pick}, but 'search' has {len(self.search)} sets.")
        if any(isinstance(value, str) for value in self.track.values()):
            raise InputError("'track': the network regulates to one point. Give numbers.")
        return self

    @property
    def epoch_count(self) -> int:
        return self.epochs or _USUAL_EPOCHS[self.method]

    def purpose(self, context: Context) -> Purpose:
        excitation, sets = self._checked(context)
        objective = excitation.objective
        return Purpose(
            plants=[self.design_on],
            signals={
                "actuate": objective.actuated,
                "excitation": excitation.inputs,
                "measure": [" ".join(names) for names in sets],
            },
            settings={
                **{key: getattr(self, key) for key in ("modes", "feedforward", "hidden", "track")},
                "bounds": objective.input_bounds,
            },
            training={
                **{key: getattr(self, key) for key in _TRAINING_KEYS},
                **{key: getattr(self, key) for key in "QR" if key in self.model_fields_set},
                "records": excitation.fingerprint(self.train_on),
                "validate_on": excitation.fingerprint(self.validate_on),
            },
        )

    def train(self, context: Context, session: Session) -> Learned:
        from plantloop.control.neuro.trainer import train

        return train(self, *self._checked(context), session)

    def design(self, context: Context) -> Design:
        (excitation, sets), learned = self._checked(context), self.learned(context)
        objective, parts = excitation.objective, Parts(context)
        number = self.pick or learned.details["best"]
        for name, values in learned.arrays.items():
            if name.startswith(f"{number}."):
                parts.weights[name.partition(".")[2]] = values
        if not parts.weights:
            raise InputError(f"'pick': no start succeeded with set {number}. Pick another.")
        objective.read(parts, "read", sets[number - 1])
        links = [excitation.connection(name) for name in excitation.inputs]
        if self.feedforward:
            ports = objective.ports(excitation.inputs)
            parts.add("excitation", ports, list(excitation.sources.values()))

        def step(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            d = casadi.MX(0, 1)
            if self.feedforward:  # as it arrives at the plant
                gains, offsets = np.array([(link.gain, link.offset) for link in links]).T
                d = v["excitation"] * gains + offsets
            return law(v, v["read"], d, state)

        facts = {"reads": listing(sets[number - 1]), "model": str(learned.figures["plant"])}
        if self.modes:
            facts["modes"] = str(learned.figures["modes"])
        return objective.finish(parts, step, np.zeros(state_size(parts.weights)), facts)

    def _checked(self, context: Context) -> tuple[Excitation, list[tuple[str, ...]]]:
        objective = self.objective(context)
        if objective.variable_bounds:
            raise InputError(
                "'bounds': the network can bound only the inputs that it drives, not "
                f"{listing(objective.variable_bounds)}."
            )
        for name, (low, high) in zip(objective.actuated, objective.input_bounds, strict=True):
            if not -np.inf < low < high < np.inf:
                raise InputError(
                    f"The network's output spans the bounds of {name}, which must be finite and "
                    f'apart. Give them, as in bounds = {{ "{name}" = [-10, 10] }}.'
                )
        with blaming("'search'" if self.search else "'measure'"):
            sets = [self._sensors(objective, names) for names in self.search or [self.measure]]
        return Excitation.of(context, objective), sets

    def _sensors(self, objective: Objective, names: NameList | None) -> tuple[str, ...]:
        if names:
            return distinct(objective.variables.expand(names))
        states, outputs = objective.plant.states.elements, objective.plant.outputs.elements
        return (states or outputs) if self.modes else (outputs or states)
