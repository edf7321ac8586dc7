"""The values that one name takes in a study: a list, a range, or a distribution."""

import glob
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.errors import InputError, suggestion
from plantloop.overrides import value_of

MOST_CASES = 10_000_000
_NUMBER = r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?\s*"
_FORMS = {
    "linspace": "FIRST, LAST, COUNT",
    "geomspace": "FIRST, LAST, COUNT",
    "uniform": "LOW, HIGH",
    "loguniform": "LOW, HIGH",
    "normal": "MEAN, DEVIATION",
}


@dataclass(frozen=True)
class Distribution:
    """Like SciPy's frozen distributions, which serve as well."""

    kind: str
    first: float
    second: float

    def __post_init__(self) -> None:
        if self.kind == "normal":
            if self.second <= 0:
                raise InputError("The standard deviation must be positive.")
        elif self.first >= self.second:
            raise InputError(f"The range from {self.first:g} to {self.second:g} is empty.")
        elif self.kind == "loguniform" and self.first <= 0:
            raise InputError("A logarithmic range must lie above zero.")

    def ppf(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the values below which lie the given shares of the distribution."""
        first, second = self.first, self.second
        if self.kind == "normal":
            from scipy.special import ndtri

            return first + second * ndtri(np.clip(shares, 1e-12, 1 - 1e-12))
        if self.kind == "loguniform":
            return np.clip(first * (second / first) ** shares, first, second)
        return np.clip(first + (second - first) * shares, first, second)


class Steps(Sequence[Any]):
    """Evenly spaced numbers, each the float nearest to its exact value: 0.1 + 2 × 0.1 is 0.3."""

    def __init__(self, first: Fraction, step: Fraction, count: int, whole: bool) -> None:
        refuse_too_many(count)
        self.whole, self._count = whole, count
        self._scale = math.lcm(first.denominator, step.denominator)
        self._first, self._step = int(first * self._scale), int(step * self._scale)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        scaled = self._first + range(self._count)[place] * self._step
        return scaled if self.whole else scaled / self._scale

    def __repr__(self) -> str:
        return f"Steps({self[0]!r}, {self[-1]!r}, {self._count})"


def refuse_too_many(count: int) -> None:
    if count > MOST_CASES:
        spelt = f"{count:,}" if count < 10**30 else f"about 1e{math.log10(count):.0f}"
        raise InputError(
            f"That makes {spelt} cases, and a sweep has at most {MOST_CASES:,}. "
            "Take fewer values, or draw samples in place of a grid."
        )


def is_distribution(values: object) -> bool:
    return hasattr(values, "ppf")


def values_of(given: Any, folder: Path, *, intervals: bool) -> Any:
    """Return a sequence or a distribution. With `intervals`, "1:3" is all that lies between."""
    if is_distribution(given):
        return given
    if isinstance(given, str):
        values = _parsed(given.strip(), folder, intervals)
    elif isinstance(given, range):
        count = max(0, -((given.start - given.stop) // given.step))
        values = Steps(Fraction(given.start), Fraction(given.step), count, whole=True)
    elif isinstance(given, Iterable) and not isinstance(given, Mapping | set | frozenset):
        values = [plain(value) for value in given]
    else:
        raise InputError(f"Give its values as a list, not {given!r:.60}.")
    if not is_distribution(values) and not len(values):
        raise InputError(f"{given!r} holds no value.")
    return values


def plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return str(value) if isinstance(value, Path) else value


def _parsed(text: str, folder: Path, intervals: bool) -> Any:
    if re.fullmatch(rf"{_NUMBER}(:{_NUMBER}){{1,2}}", text):
        return _range(text, intervals)
    if re.fullmatch(r"[-+\d.eE\s]*(:[-+\d.eE\s]*)+|[-+\d.]+\.\.[-+\d.]+", text):
        raise InputError(f"{text!r} is no range. Write FIRST:STEP:LAST, as 1:0.5:3.")
    call = re.fullmatch(rf"(\w{{4,}})\(({_NUMBER}(?:,{_NUMBER})+)\)", text)
    if call and call[1] in _FORMS:
        return _called(call[1], [Fraction(part.strip()) for part in call[2].split(",")])
    if call and (hint := suggestion(call[1], _FORMS)).startswith("Did"):
        raise InputError(f"There is no {call[1]}(). {hint}")
    if (name := text.partition("(")[0]) in _FORMS and "(" in text:
        raise InputError(f"Write {name}({_FORMS[name]}), with numbers.")
    listed = value_of(f"[{text}]")
    if isinstance(listed, list):
        return listed
    items = [item.strip() for item in text.split(",")]
    if not all(items):
        raise InputError(f"{text!r} has an empty item.")
    return [value for item in items for value in _item(item, folder)]


def _item(text: str, folder: Path) -> list[Any]:
    if "*" in text and re.search(r"\*$|\.[A-Za-z]\w*$", text):
        for root in (Path.cwd(), folder):
            if found := glob.glob(text, root_dir=root, recursive=True):  # noqa: PTH207 (absolute too)
                return sorted(found)
        raise InputError(f"No file matches {text!r}.")
    if re.fullmatch(_NUMBER, text):  # TOML has no .5 and no 1.
        return [int(text) if text.lstrip("+-").isdecimal() else float(text)]
    return [value_of(text)]


def _range(text: str, intervals: bool) -> Steps | Distribution:
    first, *steps, last = (Fraction(part.strip()) for part in text.split(":"))
    _check_size(first, last)
    whole = not re.search(r"[.eE]", text)
    if not steps and intervals:
        return Distribution("uniform", float(first), float(last))
    if not steps and not whole and first < last:
        raise InputError(f"{text!r} needs a step, as FIRST:STEP:LAST, or a number of samples.")
    step = steps[0] if steps else Fraction(1)
    if not step or (last - first) / step < 0:
        raise InputError(f"The range {text!r} is empty. It reads FIRST:STEP:LAST.")
    if last != first and abs(step) > abs(last - first):
        raise InputError(
            f"The step of {text!r} goes past its end. It reads FIRST:STEP:LAST; "
            "for a number of values, write linspace(FIRST, LAST, COUNT)."
        )
    return Steps(first, step, (last - first) // step + 1, whole)


def _called(name: str, numbers: list[Fraction]) -> Any:
    if len(numbers) != _FORMS[name].count(",") + 1:
        raise InputError(f"Write {name}({_FORMS[name]}).")
    first, last = numbers[:2]
    _check_size(first, last)
    if len(numbers) == 2:
        return Distribution(name, float(first), float(last))
    if numbers[2].denominator != 1 or (count := int(numbers[2])) < 1:
        raise InputError("The range is empty: its COUNT must be a whole number from 1 up.")
    if name == "linspace":
        return Steps(first, (last - first) / max(count - 1, 1), count, whole=False)
    if float(first) * float(last) <= 0:
        raise InputError("A geometric range cannot touch or cross zero.")
    refuse_too_many(count)
    return [float(f"{value:.14g}") for value in np.geomspace(float(first), float(last), count)]


def _check_size(*numbers: Fraction) -> None:
    if any(abs(number) > 1e300 for number in numbers):
        raise InputError("Its ends must lie within ±1e300.")
