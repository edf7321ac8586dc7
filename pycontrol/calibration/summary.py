"""A calibration's tables, as text, for the terminal and the report alike."""

import math
from typing import TYPE_CHECKING, NamedTuple

from plantloop.control.calibration.outcome import Calibration
from plantloop.control.calibration.scores import Scores, score

if TYPE_CHECKING:
    from plantloop.control.calibration.model import ModelCalibration
    from plantloop.control.calibration.table import TableCalibration

_PAIRS_SHOWN = 5
_LEAST_PAIR = 0.02  # a smaller index is within the estimate's own error
_SCORES = ("R²", "RMSE", "CV(RMSE)", "NMBE")


class Table(NamedTuple):
    """The first `labels` columns hold words, and the others numbers."""

    headings: tuple[str, ...]
    rows: list[tuple[str, ...]]
    labels: int = 1


def _scores(scores: Scores) -> tuple[str, ...]:
    return (
        f"{scores.r2:.3f}",
        f"{scores.rmse:.4g}",
        f"{scores.cv_rmse:.3g} %",
        f"{scores.nmbe:+.2f} %",
    )


def _rounded(value: float, sd: float) -> str:
    """Show as many digits as the SD makes worth reading."""
    digits = 2 + math.log10(abs(value) / sd) if value and sd else 4
    return f"{value:.{min(max(math.ceil(digits), 4), 12)}g}"


def posterior_table(result: Calibration) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            name + " (not identified)" * (not each.identified),
            str(result.posterior.priors.by_name[name]),
            _rounded(each.mean, each.sd),
            f"{each.sd:.3g}",
            f"{_rounded(each.low, each.sd)} to {_rounded(each.high, each.sd)}",
            f"{each.r_hat:.3f}",
            f"{each.ess:,.0f}",
        )
        for name, each in result.posterior.estimates.items()
    ]
    return Table(("Parameter", "Prior", "Mean", "SD", "90 % interval", "R-hat", "ESS"), rows, 2)


def screening_table(result: TableCalibration) -> Table:
    rows = [(name, f"{factor:.3g}") for name, factor in result.screening.dropped.items()]
    return Table(("Dropped, in this order", "VIF"), [*rows])


def surrogate_table(result: TableCalibration) -> Table:
    most, bias = result.limits
    rows = [
        ("Surrogate", *_scores(result.fit.scores)),
        ("Linear baseline", *_scores(result.fit.baseline)),
        *[("… with the dropped inputs", *_scores(result.unscreened))]
        * bool(result.screening.dropped),
        ("Limit of ASHRAE Guideline 14", "", "", f"{most:g} %", f"±{bias:g} %"),
    ]
    return Table((f"Held out, {result.fit.split}", *_SCORES), rows)


def sobol_table(result: TableCalibration, names: list[str]) -> Table:
    sobol = result.sobol
    rows = [
        (
            name,
            f"{result.screening.kept[name]:.3g}",
            f"{sobol.first[name]:.3f}",
            f"{sobol.total[name]:.3f}",
            "{:.3f} to {:.3f}".format(*sobol.spread[name]),
            " to ".join(map(str, dict.fromkeys(sobol.ranks[name]))),
        )
        for name in names
    ]
    return Table(("Input", "VIF", "First order", "Total", "Total, by member", "Rank"), [*rows])


def pairs_table(result: TableCalibration) -> Table:
    pairs = [pair for pair in result.sobol.second.items() if pair[1] >= _LEAST_PAIR][:_PAIRS_SHOWN]
    return Table(("Interaction", "Second order"), [(" × ".join(p), f"{s:.3f}") for p, s in pairs])


def effects_table(result: ModelCalibration) -> Table:
    rows = [
        (name, f"{effect:.3g}", _rounded(result.best[name], result.posterior[name].sd))
        for name, effect in sorted(result.effects.items(), key=lambda pair: -pair[1])
    ]
    return Table(("Parameter", "Effect", "Best fit"), [*rows])


def prediction_table(result: ModelCalibration) -> Table:
    rows = []
    for each in result.predictions:
        name, held_out = each.name + f" [{each.unit}]" * bool(each.unit), each.held_out
        rows.append((name, f"{(~held_out).sum():,} fitted", *_scores(each.fitted_scores), ""))
        if held_out.any():
            inside = f"{100 * each.coverage:.0f} %"
            rows.append(("", f"{held_out.sum():,} held out", *_scores(each.scores), inside))
            constant = score(each.measured[held_out], each.measured[~held_out].mean())
            rows.append(("", "the same, by a constant", *_scores(constant), ""))
    return Table(("Signal", "Rows", *_SCORES, "In the 90 % interval"), rows, 2)
