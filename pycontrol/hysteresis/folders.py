"""Fitting every test in a folder."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plantloop.control.hysteresis.fitting import Fit
from plantloop.fmu.errors import InputError, PlantloopError

if TYPE_CHECKING:
    import pandas

_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".out", ".json", ".parquet", ".xlsx", ".xls", ".ods")
ROWS, MODEL = ".fit.csv", ".model.json"  # how the names of results end


def files_in(folder: Path) -> dict[Path, str]:
    """Return the tests, each with the name of its results. Earlier results are no tests."""
    try:
        found = sorted(path for path in folder.iterdir() if path.is_file())
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
    tests = [
        path
        for path in found
        if path.suffix.lower() in _SUFFIXES
        and not path.name.startswith((".", "~$"))
        and not path.name.endswith((ROWS, MODEL))
    ]
    if not tests:
        raise InputError(f"{folder} holds no file that ends in {', '.join(_SUFFIXES)}.")
    stems = Counter(path.stem.lower() for path in tests)
    return {path: path.stem if stems[path.stem.lower()] == 1 else path.name for path in tests}


def fitted(paths: list[Path], fit: Callable[[Path], Fit], jobs: int) -> Iterator[Fit | str]:
    """Yield each test's fit, or why it has none. The models run outside Python's lock."""

    def attempt(path: Path) -> Fit | str:
        try:
            return fit(path)
        except PlantloopError as error:
            return str(error)

    threads = ThreadPoolExecutor(jobs)
    try:
        yield from threads.map(attempt, paths)
    finally:
        threads.shutdown(cancel_futures=True)


def summary_table(results: Mapping[str, Fit | str]) -> pandas.DataFrame:
    """One row a test: its errors, its status, and each member's weight and parameters."""
    import pandas

    rows = []
    for name, each in results.items():
        row: dict[str, Any] = {"test": name, "status": each if isinstance(each, str) else "ok"}
        if isinstance(each, Fit):
            row["error"] = each.error
            if each.held_out_error is not None:
                row["held_out_error"] = each.held_out_error
            for model, member in each.ensemble.members.items():
                values = {"weight": member.weight, **member.parameters}
                row |= {f"{model}.{key}": value for key, value in values.items()}
            row |= {"opensees": each.opensees, "notes": " ".join(each.notes)}
        rows.append(row)
    return pandas.DataFrame(rows)
