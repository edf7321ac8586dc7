"""`use = "sac"`: a policy that Soft Actor-Critic learns on the scenario itself."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool, StrictInt

from plantloop.components import ModelComponent
from plantloop.control.keys import NameList
from plantloop.control.rl.task import Cost, Task
from plantloop.control.sac.circumstances import circumstances
from plantloop.control.sac.policy import policy
from plantloop.control.training.purpose import Purpose
from plantloop.control.training.recipe import Learned, Trainable
from plantloop.recipe import Context, Design
from plantloop.settings import Interval, Number, Settings

if TYPE_CHECKING:
    from plantloop.control.training.session import Session

_Width = Annotated[StrictInt, Field(ge=1, le=2048)]
_Episodes = Annotated[StrictInt, Field(ge=1, le=256)]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, int) else value


class Form(Settings):
    """A network: an LSTM of `lstm` cells, if any, and then hidden ReLU `layers`."""

    layers: Annotated[tuple[_Width, ...], Field(max_length=16), BeforeValidator(_listed)] = (64, 64)
    lstm: Annotated[StrictInt, Field(ge=0, le=1024)] = 0


class SAC(Task, Trainable):
    """Soft Actor-Critic, with twin critics and an automatic temperature. See `Task` for more keys.

    Parameters
    ----------
    actor, critic
        Their `Form`s.
    critic_observe
        More signals for the critics alone, which are not deployed and so may know more.
    symmetric
        That the task stays the same when all that is observed changes its sign, and the actions
        are mirrored in the middle of their bounds. Each step then also teaches its mirror image.
    episodes
        For each seed. By default they add up to 10,000 steps, and are at least 16.
    seeds
        How many learners train side by side. The best on the validation episodes is kept.
    update
        Whether to update after each "step" or each "episode"; `updates` times for each step taken.
    batch
        The steps in one update. With an LSTM they come in runs of `sequence` steps, each after
        `burn_in` steps that only warm up its state.
    discount
        Of the cost, for each step. The agent looks about 1 / (1 − discount) steps ahead.
    score
        What policies are chosen by and reported in, given like `cost`. By default it is the cost.
    validation_episodes, test_episodes
        The first choose the policy; the second score it.
    baseline
        The keys of a controller that wires itself, to compare with. By default each action
        rests at zero, or at the bound nearest to that.

    Examples
    --------
    >>> SAC(observe=["x", "y", "w"], actuate="plant.tau", cost="1 - plant.y")
    """

    actor: Form = Field(default_factory=Form)
    critic: Form = Field(default_factory=Form)
    critic_observe: NameList | None = None
    symmetric: StrictBool = False
    episodes: Annotated[StrictInt, Field(ge=1, le=10**7)] | None = None
    seeds: Annotated[StrictInt, Field(ge=1, le=64)] = 5
    update: Literal["step", "episode"] = "step"
    updates: Annotated[Interval, Field(le=1000)] = 1.0
    batch: Annotated[StrictInt, Field(ge=1, le=65536)] = 128
    sequence: Annotated[StrictInt, Field(ge=1, le=1024)] = 8
    burn_in: Annotated[StrictInt, Field(ge=0, le=1024)] = 8
    discount: Annotated[Number, Field(ge=0, lt=1)] = 0.98
    learning_rate: Annotated[Interval, Field(le=1)] = 0.01
    score: Cost | None = None
    validation_episodes: _Episodes = 8
    test_episodes: _Episodes = 20
    baseline: dict[str, Any] | None = None

    def purpose(self, context: Context) -> Purpose:
        ports, components = self.ports(context), context.scenario.components
        keys = {key: getattr(self, key) for key in type(self).model_fields}
        fixed = ("observe", "actuate", "design_on", "bounds", "actor", "period", "weights")
        return Purpose(
            plants=[name for name, each in components.items() if isinstance(each, ModelComponent)],
            signals={"observe": list(ports.inputs), "actuate": list(ports.outputs)},
            settings={"bounds": [ports.low, ports.high], "actor": self.actor.model_dump()},
            training=circumstances(context, {k: v for k, v in keys.items() if k not in fixed}),
        )

    def design(self, context: Context) -> Design:
        return policy(context, self.ports(context), self.actor, self.learned(context))

    def train(self, context: Context, session: Session) -> Learned:
        session.torch()
        from plantloop.control.sac.outcome import train

        return train(self, context, session)
