"""What both kinds of calibration return."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.control.calibration.log import Log, counted
from plantloop.control.calibration.matrix import Array
from plantloop.control.calibration.posterior import Posterior
from plantloop.control.calibration.scores import Scores, score
from plantloop.fmu.errors import listing
from plantloop.settings import Settings
from plantloop.studies.table import check_outputs, write_table


@dataclass(frozen=True, eq=False)
class Prediction:
    """A signal as measured and as predicted, with the 90 % interval of a measurement."""

    name: str
    unit: str | None
    time: Array
    measured: Array
    predicted: Array
    lower: Array
    upper: Array
    held_out: NDArray[np.bool_]

    @property
    def scores(self) -> Scores:
        """Of the rows that were held out."""
        return score(self.measured[self.held_out], self.predicted[self.held_out])

    @property
    def fitted_scores(self) -> Scores:
        return score(self.measured[~self.held_out], self.predicted[~self.held_out])

    @property
    def coverage(self) -> float:
        """The share of the held-out rows that lie in the interval."""
        inside = (self.lower <= self.measured) & (self.measured <= self.upper)
        return float(inside[self.held_out].mean())


@dataclass(frozen=True, eq=False)
class Calibration:
    """`log` has the rows that were used."""

    title: str
    log: Log
    posterior: Posterior
    predictions: list[Prediction]

    @property
    def converged(self) -> bool:
        return self.failure is None

    @property
    def failure(self) -> str | None:
        """Why the posterior cannot be used, if so."""
        return self.posterior.failure

    @property
    def notes(self) -> list[str]:
        """What became of the log."""
        log = self.log
        lost = "".join(f" Left out {counted(n, 'row')} with {why}." for why, n in log.lost.items())
        read = f"Read {counted(log.rows_read, 'row')}, and used {len(log.time):,}."
        return [read + lost, *log.notes]

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the results, short of `failure`."""
        loose = [name for name, each in self.posterior.estimates.items() if not each.identified]
        if not loose:
            return []
        return [
            f"Not identified: {listing(loose)}. The data say little about such a value, or others "
            "can undo its effect, so its prior shapes the result. Fix it, or measure more."
        ]

    def figures(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            "posterior": {name: asdict(each) for name, each in self.posterior.estimates.items()},
            "converged": self.converged,
            "divergent": self.posterior.divergent,
            "warnings": self.warnings,
            "rows_read": self.log.rows_read,
            "rows_used": len(self.log.time),
            "rows_left_out": self.log.lost,
        }

    def write(self, path: str | Path) -> None:
        """Write the predictions as `.csv` or `.parquet`, one signal after the other."""
        check_outputs((path, (".csv", ".parquet")))
        write_table(Path(path), map(self._columns, self.predictions))

    def _columns(self, each: Prediction) -> dict[str, Any]:
        columns = {"time": each.time.tolist()}
        if self.log.origin is not None:
            zone: Any = "UTC" if self.log.zoned else "naive"
            columns["date"] = np.datetime_as_string(self.log.dates(each.time), "s", zone).tolist()
        names = ("measured", "predicted", "lower", "upper", "held_out")
        numbers = {name: getattr(each, name).tolist() for name in names}
        return {**columns, "signal": [each.name] * len(each.time), **numbers}


def part(settings: Settings, kind: type[Settings]) -> dict[str, Any]:
    """Return the keys that one of the settings' bases takes."""
    return {key: getattr(settings, key) for key in kind.model_fields}
