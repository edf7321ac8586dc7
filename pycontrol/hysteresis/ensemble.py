"""A fitted model: base models side by side, with their weights, in the test's units."""

import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from plantloop.control.hysteresis.base import BaseModel, Floats
from plantloop.control.hysteresis.files import writing
from plantloop.control.hysteresis.library import library
from plantloop.control.hysteresis.record import Frame
from plantloop.control.hysteresis.running import forces
from plantloop.fmu.errors import InputError
from plantloop.settings import Number, Settings

FORMAT, VERSION = "plantloop hysteresis", 1
_MOST_BYTES = 1_000_000
_SLACK = 0.002  # of the tested range


@dataclass(frozen=True, eq=False)
class Member:
    """A base model, with its parameters in the test's units."""

    model: BaseModel
    parameters: Mapping[str, float]
    weight: float

    @classmethod
    def at(cls, model: BaseModel, places: Floats, frame: Frame, weight: float) -> Member:
        values = model.values(places) * frame.scales(model)
        names = [p.name for p in model.parameters]
        return cls(model, dict(zip(names, values.tolist(), strict=True)), float(weight))


@dataclass(frozen=True, eq=False)
class Ensemble:
    """force = Σ weight × the force of each member.

    Attributes
    ----------
    band
        The retreat that is taken for noise, as a share of the peak displacement.
    tested
        The least and the greatest displacement that it was fitted on.
    """

    members: Mapping[str, Member]
    frame: Frame
    band: float
    tested: tuple[float, float]
    displacement_unit: str | None = None
    force_unit: str | None = None

    def force(self, displacement: ArrayLike) -> Floats:
        """Return the force along a history that starts from rest. Warn if it leaves `tested`."""
        history = np.asarray(displacement, dtype=np.float64)
        if history.ndim != 1 or not history.size or not np.isfinite(history).all():
            raise InputError("The displacement must be a list of finite numbers.")
        for text in self.beyond(history.min(), history.max()):
            warnings.warn(text, stacklevel=2)
        return self.columns(history)["ensemble"]

    def columns(self, displacement: Floats) -> dict[str, Floats]:
        """Return the force of the ensemble and of each member. A NaN is passed over."""
        frame, known = self.frame, ~np.isnan(displacement)
        u = (displacement[known] - frame.origin) / frame.reach
        found = np.full((len(self.members), len(displacement)), np.nan)
        for row, member in zip(found, self.members.values(), strict=True):
            values = [*member.parameters.values()] / frame.scales(member.model)
            row[known] = frame.strength * forces(member.model, u, values, self.band)
        weights = np.array([member.weight for member in self.members.values()])
        return {"ensemble": weights @ found, **dict(zip(self.members, found, strict=True))}

    def beyond(self, least: float, most: float) -> list[str]:
        """Say so if these displacements lie outside the test."""
        low, high = self.tested
        slack, unit = _SLACK * (high - low), f" {self.displacement_unit or ''}".rstrip()
        passed = [least] * bool(least < low - slack) + [most] * bool(most > high + slack)
        if not passed:
            return []
        return [
            f"The displacement reached {' and '.join(f'{x:.4g}' for x in passed)}{unit}, beyond "
            f"the tested {low:.4g} to {high:.4g}{unit}. The force there is an extrapolation."
        ]

    def save(self, path: str | Path) -> None:
        """Write it as JSON, for `use = "hysteresis"`."""
        content = {
            "format": FORMAT,
            "version": VERSION,
            "displacement_unit": self.displacement_unit,
            "force_unit": self.force_unit,
            "tested": self.tested,
            **vars(self.frame),
            "band": self.band,
            "members": {
                name: {"weight": member.weight, **member.parameters}
                for name, member in self.members.items()
            },
        }
        with writing(Path(path)) as draft:
            draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(
        cls, path: str | Path, models: Iterable[BaseModel | str] = (), folder: Path = Path()
    ) -> Ensemble:
        """Read a saved model. The file names no code, so give your own base `models` again."""
        path, known = folder / Path(path).expanduser(), library(models, folder)
        content = _content(path)
        try:
            saved = _Saved(**content)
            members = {n: _member(n, given, known) for n, given in saved.members.items()}
            if not (saved.reach and saved.strength):
                raise InputError("'reach' and 'strength' cannot be zero.")
            if saved.tested[0] >= saved.tested[1]:
                raise InputError("'tested' must be the least and then the greatest displacement.")
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        frame = Frame(saved.origin, saved.reach, saved.strength)
        units = saved.displacement_unit, saved.force_unit
        return cls(members, frame, saved.band, saved.tested, *units)


class _Saved(Settings):
    format: str
    version: int
    displacement_unit: str | None
    force_unit: str | None
    tested: tuple[Number, Number]
    origin: Number
    reach: Number
    strength: Number
    band: Annotated[Number, Field(ge=0)]
    members: Annotated[dict[str, dict[str, Number]], Field(min_length=1)]


def _content(path: Path) -> dict[str, Any]:
    remedy = "Make one with: plantloop hysteresis TEST --save model.json"
    try:
        content = json.loads(path.read_bytes()) if path.stat().st_size < _MOST_BYTES else None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {remedy}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}). {remedy}") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} is not a fitted hysteresis model. {remedy}")
    if content.get("version") != VERSION:
        raise InputError(
            f"{path} has the format version {content.get('version')!r:.20}, and this plantloop "
            f"reads version {VERSION}. Type: pip install --upgrade plantloop"
        )
    return content


def _member(name: str, given: Mapping[str, float], known: Iterable[BaseModel]) -> Member:
    model = next((each for each in known if each.name == name), None)
    if model is None:
        raise InputError(
            f"it needs the base model {name!r}, which is not built in. "
            'Name its class, as in models = ["mine.py:Slider"].'
        )
    names = [p.name for p in model.parameters]
    if set(given) != {"weight", *names}:
        raise InputError(f"{name!r} must have exactly these: weight, {', '.join(names)}.")
    for p in model.parameters:
        if p.scale and given[p.name] <= 0 < min(p.low, p.high):
            raise InputError(f"{name}.{p.name} must be above zero.")
    return Member(model, {each: given[each] for each in names}, given["weight"])
