"""The virtual sensor: a fitted surrogate as a block, with an interval and fault flags."""

from pathlib import Path

import casadi

from plantloop.blocks.block import Symbol, Weights
from plantloop.control.calibration.monitor import CLIP, MEMORY, scale_at
from plantloop.control.calibration.surrogate import Surrogate
from plantloop.control.parts import Parts, saturate
from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError
from plantloop.recipe import Context, Design, Recipe
from plantloop.signals import Signal

_ABOUT = {
    "estimate": "What the target should read",
    "lower": "Lower end of the 90 % interval",
    "upper": "Upper end of the 90 % interval",
    "residual": "Measured less estimated",
    "drift": "Running mean of the scaled residual, as a share of its threshold",
    "fault": "1 while the residual lasts",
    "outside": "1 while an input is outside its training range",
    "flag": "1 while either holds",
}


class VirtualSensor(Recipe):
    """Estimates a column from the others, as `plantloop calibrate DATA.csv --save` learnt it.

    With r the residual over its usual size at this estimate, limited to ±4, the running mean is
    m ← m + (1 − exp(−period/τ)) (r − m), where τ is 12 rows of the log. `fault` is 1 while |m| is
    above its threshold. While an input is `outside`, m holds: the estimate is no evidence then.

    Parameters
    ----------
    weights
        The file that the calibration saved.
    source
        A component whose signals have the log's column names. `[connect]` may wire any instead.
    compare
        Whether the target is measured too. If not, there is no `residual`, `drift` or `fault`.
    """

    weights: str | Path
    source: str | None = None
    compare: bool = True

    def design(self, context: Context) -> Design:
        surrogate = self._load(context.folder / Path(self.weights).expanduser())
        ensemble, parts = surrogate.ensemble, Parts(context)
        self._wire(parts, surrogate)
        parts.weights.update(ensemble.weights)
        parts.weights["memory"] = MEMORY * (surrogate.step or context.period)
        names = [n for n in _ABOUT if self.compare or n not in ("residual", "drift", "fault")]

        def law(t: Symbol, v: Weights, state: Symbol) -> tuple[Symbol, Symbol]:
            x, limits = v["columns"][: len(surrogate.inputs)], casadi.vertsplit(v["limits"])
            estimate = saturate(sum(ensemble.outputs(v, x)) / ensemble.members, *limits)
            scale = scale_at(v, estimate, saturate)
            lower, upper = (saturate(estimate + scale * v["interval"][k], *limits) for k in (0, 1))
            outside = 1 - casadi.mmin(casadi.logic_and(x >= v["lowest"], x <= v["highest"]))
            residual = v["columns"][-1] - estimate if self.compare else 0 * estimate
            # A reading that is not a number counts as far off, and cannot spoil the mean.
            evidence = casadi.fmax(casadi.fmin(residual / scale, CLIP), -CLIP)
            share = (1 - casadi.exp(-context.period / v["memory"])) * (1 - outside)
            state = state + share * (evidence - state)
            drift = state / v["threshold"]
            fault = casadi.fabs(drift) > 1
            flag = casadi.logic_or(fault, outside)
            results = (estimate, lower, upper, residual, drift, fault, outside, flag)
            found = dict(zip(_ABOUT, results, strict=True))
            return casadi.vertcat(*(found[name] for name in names)), state

        unit = _unit(surrogate, surrogate.target)
        outputs = [
            Signal(
                name,
                unit=unit if name in ("estimate", "lower", "upper", "residual") else None,
                description=_ABOUT[name],
                relative=name == "residual",
            )
            for name in names
        ]
        facts = {"estimates": surrogate.target, "weights": Path(self.weights).name}
        return parts.design(law, outputs, state=[0.0], facts=facts)

    def _load(self, path: Path) -> Surrogate:
        if not path.exists():
            raise InputError(
                f"There is no file {path}. Make it with: "
                f"plantloop calibrate DATA.csv --target COLUMN --save {self.weights}"
            )
        return Surrogate.load(path)

    def _wire(self, parts: Parts, surrogate: Surrogate) -> None:
        columns = [*surrogate.inputs, *[surrogate.target] * self.compare]
        # A column may be called as an output is.
        ports = [f"measured_{column}" if column in _ABOUT else column for column in columns]
        sources = []
        for column, port in zip(columns, ports, strict=True):
            if not (source := parts.connected(port) or (self.source and f"{self.source}.{column}")):
                otherwise = ", or set compare = false" * (column == surrogate.target)
                raise InputError(f"Nothing gives {port!r}. Name a 'source', connect it{otherwise}.")
            sources.append(source)
        signals = [Signal(p, unit=_unit(surrogate, c)) for p, c in zip(ports, columns, strict=True)]
        parts.add("columns", signals, sources)


def _unit(surrogate: Surrogate, column: str) -> Unit | None:
    return Unit(surrogate.units[column]) if column in surrogate.units else None
