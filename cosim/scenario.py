"""A scenario: components, their wiring, the time grid and what to measure."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from plantloop.components import AnyCase, Component, ModelComponent, Values, component, dotted
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError
from plantloop.settings import Interval, Number, Settings

_NotNegative = Annotated[Number, Field(ge=0)]


class Connection(Settings):
    """Where an input comes from, and what happens to the value on its way.

    The value is converted to the input's unit, then multiplied by `gain`, and `offset` is added.
    The other keys make a faulty sensor; `noise` and `bias` are in the input's unit.
    """

    source: str = Field(alias="from")
    gain: Number = 1.0
    offset: Number = 0.0
    convert_units: bool = True
    delay: _NotNegative = 0.0
    noise: _NotNegative = 0.0  # standard deviation
    bias: Number = 0.0
    dropout: Annotated[Number, Field(ge=0, le=1)] = 0.0  # chance that a sample is lost
    stuck: bool = False
    during: tuple[Number, Number] | None = None  # when noise, bias, dropout and stuck apply

    @property
    def faulty(self) -> bool:
        return bool(self.delay or self.noise or self.bias or self.dropout or self.stuck)


class Coupling(Settings):
    """How Co-Simulation FMUs that feed each other are stepped."""

    method: Annotated[Literal["gauss-seidel", "jacobi"], AnyCase] = "gauss-seidel"
    extrapolation: Annotated[Literal["hold", "linear"], AnyCase] = "hold"
    tolerance: Annotated[Interval, Field(lt=1)] | None = None
    algebraic_loops: Annotated[Literal["solve", "delay"], AnyCase] = "solve"
    threads: Annotated[int, Field(ge=1, le=64)] = 1


class Change(Settings):
    """Parameters, weights or unconnected inputs that take new values at a time."""

    at: Number
    set: Values


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class Scenario(Settings):
    """Everything that defines a run. It takes the same keys as a scenario file.

    Examples
    --------
    >>> Scenario(
    ...     step=0.01,
    ...     stop=20,
    ...     components={"plant": {"model": "Motor.mo"}, "control": Damper()},
    ...     connect={"control.speed": "plant.speed", "plant.force": "control.force"},
    ... )
    """

    title: str = "Scenario"
    step: Interval
    start: Number = 0.0
    stop: Number | str
    seed: Annotated[int, Field(ge=0)] = 0
    record: Annotated[tuple[str, ...], BeforeValidator(_one_or_more)] = ("*",)
    record_interval: Interval | None = None
    components: dict[str, Component]
    connect: dict[str, Connection] = Field(default_factory=dict)
    coupling: Coupling = Field(default_factory=Coupling)
    changes: tuple[Change, ...] = ()
    metrics: dict[str, str] = Field(default_factory=dict)
    calibrate: dict[str, Any] = Field(default_factory=dict)  # checked by the command of that name
    # For a frozen controller, the models to design it on in place of those that run.
    frozen: dict[str, dict[str, ModelComponent]] = Field(default_factory=dict)
    lone: str | None = None  # the component whose signals keep their bare names
    file: Path | None = None  # that it was read from
    folder: Path = Field(default_factory=Path.cwd)  # where relative paths start

    if TYPE_CHECKING:  # keys take more forms than the fields that they become

        def __init__(self, **keys: Any) -> None: ...

    @field_validator("stop", mode="before")
    @classmethod
    def _name_or_number(cls, stop: Any) -> Any:
        if isinstance(stop, str):
            from plantloop.expressions import constant

            with contextlib.suppress(InputError):  # then it is a table's name
                return constant(stop)
        return stop

    @field_validator("components", mode="before")
    @classmethod
    def _check_components(cls, components: Any) -> dict[str, Component]:
        if not isinstance(components, Mapping) or not components:
            raise InputError("A scenario needs at least one [components.NAME] table.")
        checked = {}
        for name, given in components.items():
            with blaming(f"Component {name!r}"):
                checked[name] = component(given)
        return checked

    @field_validator("connect", mode="before")
    @classmethod
    def _check_connections(cls, connect: Any) -> Any:
        if not isinstance(connect, Mapping):
            return connect
        checked = {}
        for target, given in dotted(connect, leaf="from").items():
            with blaming(f"Connection to {target!r}"):
                if isinstance(given, str):
                    given = {"from": given}
                if not isinstance(given, Mapping | Connection):
                    raise InputError(f'An input has one source, "component.output", not {given!r}.')
                checked[target] = Connection(**given) if isinstance(given, Mapping) else given
        return checked

    def override(
        self,
        set: Mapping[str, Any] | None = None,
        *,
        swap: Mapping[str, str | Path] | None = None,
        freeze: Iterable[str] = (),
    ) -> Scenario:
        """Return a copy changed as by the command's `--set`, `--swap` and `--freeze`."""
        from plantloop.overrides import overridden

        return overridden(self, set or {}, swap or {}, _one_or_more(freeze))

    def to_toml(self) -> str:
        """Return the scenario as the text of a scenario file in its folder."""
        from plantloop.scenario_file import to_toml

        return to_toml(self)
