"""The keys of each kind of component in a scenario."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictInt

from plantloop.controller import Controller
from plantloop.fmu.errors import InputError, suggestion
from plantloop.motion import Motion
from plantloop.recipe import Recipe
from plantloop.settings import Interval, Number, Settings

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

    from plantloop.tables import Table


def dotted(keys: Any, leaf: str | None = None) -> Any:
    """Join nested tables' keys: TOML reads an unquoted `body.m = 2` as `body = { m = 2 }`.

    A table that holds the key `leaf` is a value, and stays whole.
    """
    if not isinstance(keys, Mapping):
        return keys
    flat = {}
    for key, value in keys.items():
        if isinstance(value, Mapping) and leaf not in value:
            flat.update({f"{key}.{inner}": v for inner, v in dotted(value, leaf).items()})
        else:
            flat[key] = value
    return flat


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_lower)
Values = Annotated[dict[str, Any], BeforeValidator(lambda keys: dotted(keys))]


class ModelComponent(Settings):
    """A Modelica model or an FMU."""

    model: str | Path
    parameters: Values = Field(default_factory=dict)
    parameter_set: str | Path | None = None  # a file whose values override `parameters`
    class_name: str | None = Field(default=None, alias="class")
    libraries: tuple[str | Path, ...] = ()
    compiler: Annotated[Literal["auto", "rumoca", "omc"], AnyCase] = "auto"
    names: Annotated[dict[str, str | list[str]], BeforeValidator(lambda keys: dotted(keys))] = (
        Field(default_factory=dict)
    )
    interface: Annotated[Literal["cs", "me"] | None, AnyCase] = None
    solver: Annotated[Literal["cvode", "rk4"] | None, AnyCase] = None
    solver_step: Interval | None = None
    tolerance: Annotated[Interval, Field(lt=1)] | None = None
    event_mode: bool | None = None
    period: Interval | None = None


class TableComponent(Settings):
    """Values over time, from a file, a DataFrame or a mapping of columns."""

    table: Any
    interpolate: Annotated[Literal["linear", "hold"], AnyCase] = "linear"
    after_end: Annotated[Literal["refuse", "hold"], AnyCase] = "refuse"
    missing: Annotated[Literal["refuse", "fill"], AnyCase] = "refuse"
    time: str | None = None
    dt: Interval | None = None
    units: dict[str, str] = Field(default_factory=dict)
    decimal: Literal[".", ","] | None = None
    zone: str | None = None
    unit: str | None = None
    column: StrictInt | str | None = None
    scale: Number = 1.0
    time_scale: Interval = 1.0
    record: bool = False
    motion: Motion = Field(default_factory=Motion)  # of table = "synthetic"
    period: Interval | None = None

    @property
    def synthetic(self) -> bool:
        return isinstance(self.table, str) and self.table == "synthetic"

    def file(self, folder: Path) -> Path | None:
        is_file = isinstance(self.table, str | Path) and not self.synthetic
        return folder / Path(self.table).expanduser() if is_file else None

    def read(self, folder: Path, seed: int = 0, name: str = "") -> Table:
        """A synthetic motion depends on the scenario's `seed` and the component's `name`."""
        from plantloop.tables import read_table

        keys = ("time", "units", "decimal", "dt", "zone", "unit", "column", "scale", "time_scale")
        options = {key: getattr(self, key) for key in keys}
        options["fill"] = self.interpolate if self.missing == "fill" else None
        if self.synthetic:
            source = self.motion.columns([seed, *name.encode()])
            return read_table(source, record=True, **options)
        return read_table(self.file(folder) or self.table, record=self.record, **options)


class PythonComponent(Settings):
    """A `Controller` or `Block`: the object, its class, or "file.py:Class"."""

    python: Any
    parameters: dict[str, Any] = Field(default_factory=dict)
    period: Interval | None = None


Component = ModelComponent | TableComponent | PythonComponent | Recipe

_KINDS: dict[str, type[Component]] = {
    "model": ModelComponent,
    "table": TableComponent,
    "python": PythonComponent,
}


@cache
def recipes() -> EntryPoints:
    from importlib.metadata import entry_points

    return entry_points(group="plantloop.recipes")


def component(given: Any) -> Component:
    """Check one entry of a scenario's `components`."""
    if isinstance(given, Component):
        return given
    if isinstance(given, Controller) or hasattr(given, "step"):
        return PythonComponent(python=given)
    if not isinstance(given, Mapping):
        raise InputError(f'Expected its keys, such as {{ model = "Tank.mo" }}, not {given!r:.60}.')
    kinds = [kind for kind in (*_KINDS, "use") if kind in given]
    if len(kinds) != 1:
        raise InputError(
            "It needs exactly one of the keys 'model', 'table', 'use' and 'python', "
            f"and has {', '.join(map(repr, given)) or 'none'}."
        )
    if kinds != ["use"]:
        return _KINDS[kinds[0]](**given)
    use = str(given["use"]).lower()
    if use not in recipes().names:
        raise InputError(
            f"There is nothing to use named {use!r}. {suggestion(use, recipes().names)}"
        )
    recipe: type[Recipe] = recipes()[use].load()
    return recipe(**{key: value for key, value in given.items() if key != "use"})


def recipe_name(recipe: Recipe) -> str:
    """Return what `use` calls a recipe, or its class's name if it is not registered."""
    kind = type(recipe)
    target = f"{kind.__module__}:{kind.__qualname__}"
    return next((entry.name for entry in recipes() if entry.value == target), kind.__qualname__)
