"""Prior distributions, each as a map from a standard normal z to the value.

All fitting and sampling is done in z. There every prior is N(0, 1) and nothing has a bound.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, Literal

import casadi as ca
import numpy as np
from pydantic import TypeAdapter

from plantloop.control.calibration.matrix import Array
from plantloop.fmu.errors import InputError, suggestion
from plantloop.settings import Number

_KEYS = {
    "uniform": ("low", "high"),
    "loguniform": ("low", "high"),
    "normal": ("mean", "sd"),
    "lognormal": ("median", "sigma"),
}
_UNIT = NormalDist()


@dataclass(frozen=True)
class Prior:
    """`a` and `b` are the distribution's two keys; for "halfcauchy", its start and its scale."""

    kind: Literal["uniform", "loguniform", "normal", "lognormal", "halfcauchy"]
    a: float
    b: float
    limits: tuple[float, float] = (-math.inf, math.inf)  # at which a normal or lognormal is cut

    def __str__(self) -> str:
        if self.kind == "halfcauchy":
            return f"halfcauchy({self.b:.4g})"
        return f"{self.kind}({self.a:.4g}, {self.b:.4g})"

    @property
    def is_range(self) -> bool:
        return self.kind.endswith("uniform")

    @property
    def positive(self) -> bool:
        return self.kind.startswith("log") or (self.kind == "uniform" and self.a > 0)

    def within(self, low: float, high: float) -> Prior:
        """Keep to a parameter's own `min` and `max`."""
        ends = (self.a, self.b) if self.is_range else (self.a, self.a)
        if ends[0] < low or ends[1] > high:
            raise InputError(f"{self} leaves the model's limits, {low:g} to {high:g}.")
        return replace(self, limits=(low, high))

    def value(self, z: Any) -> Any:
        """Return the value for a CasADi symbol z."""
        a, b, (low, high) = self.a, self.b, self.limits
        share = (1 + ca.erf(z / math.sqrt(2))) / 2
        if self.kind == "uniform":
            return a + (b - a) * share
        if self.kind == "loguniform":
            return a * ca.exp(math.log(b / a) * share)
        if self.kind == "halfcauchy":
            return a + b * ca.tan(math.pi / 2 * share)
        if self.kind == "lognormal":
            a, low, high = (math.log(end) if end > 0 else -math.inf for end in (a, low, high))
        first, last = _UNIT.cdf((low - a) / b), _UNIT.cdf((high - a) / b)
        if first > 1e-15 or last < 1:
            z = math.sqrt(2) * ca.erfinv(2 * (first + (last - first) * share) - 1)
        return ca.exp(a + b * z) if self.kind == "lognormal" else a + b * z


def prior_of(given: Any) -> Prior:
    """Read `[low, high]`, or a table such as `{ distribution = "normal", mean = 2, sd = 1 }`."""
    if isinstance(given, Prior):
        return given
    if isinstance(given, list | tuple) and len(given) == 2:
        given = {"distribution": "uniform", "low": given[0], "high": given[1]}
    if not isinstance(given, Mapping):
        raise InputError(
            'Expected [low, high] or { distribution = "normal", mean = 2, sd = 1 }, '
            f"not {given!r:.60}."
        )
    kind: Any = str(given.get("distribution")).lower()
    if kind not in _KEYS:
        raise InputError(f"There is no distribution {kind!r}. {suggestion(kind, _KEYS)}")
    first, second = _KEYS[kind]
    if set(given) != {"distribution", first, second}:
        raise InputError(f"A {kind} distribution takes the keys {first!r} and {second!r}.")
    try:
        a, b = TypeAdapter(list[Number]).validate_python([given[first], given[second]])
    except ValueError:
        raise InputError(f"{first!r} and {second!r} must be finite numbers.") from None
    if first == "low" and not a < b:
        raise InputError(f"The range {a:g} to {b:g} must have the lower bound first.")
    if (first != "low" and b <= 0) or (kind.startswith("log") and a <= 0):
        raise InputError(f"{(second if b <= 0 else first)!r} must be positive.")
    return Prior(kind, a, b)


class Priors:
    """Independent priors by name."""

    def __init__(self, priors: Mapping[str, Prior]) -> None:
        self.by_name, self.names = dict(priors), list(priors)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def function(self) -> ca.Function:
        """z → values."""
        z = ca.SX.sym("z", len(self))
        values = [prior.value(z[i]) for i, prior in enumerate(self.by_name.values())]
        return ca.Function("priors", [z], [ca.vertcat(*values)])

    def values(self, z: Array | Sequence[Array]) -> Array:
        """Map an array whose last axis is z."""
        rows = np.reshape(z, (-1, len(self)))
        return np.asarray(self.function.map(len(rows))(rows.T).full().T).reshape(np.shape(z))

    def z_of(self, values: Sequence[float]) -> Array:
        """Return about the z of some values; 0 for one that its prior all but rules out."""
        grid = np.linspace(-3, 3, 601)
        table = self.values(np.repeat(grid[:, None], len(self), axis=1)).T
        pairs = zip(values, table, strict=True)
        return np.array([np.interp(value, own, grid, 0.0, 0.0) for value, own in pairs])
