"""What the benchmarks share: fair timing, tables, and peers that may be missing."""

import contextlib
import importlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parents[1]


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    """How long one call takes. Pass `time.process_time` to count the CPU's time alone."""
    began = clock()
    work()
    return clock() - began


def best_of(trials: Mapping[str, Callable[[], float]], repeats: int = 5) -> dict[str, float]:
    """The least figure that each trial returns, for trials that time themselves.

    The trials take turns, so that a busy spell of the machine falls on all of them alike.
    """
    best = dict.fromkeys(trials, float("inf"))
    for _ in range(repeats):
        for name, trial in trials.items():
            best[name] = min(best[name], trial())
    return best


def best_seconds(
    works: Mapping[str, Callable[[], object]],
    repeats: int = 5,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """The shortest time of each whole call, in seconds, with the calls taking turns."""
    return best_of(
        {name: lambda w=work: seconds(w, clock) for name, work in works.items()}, repeats
    )


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table. Floats keep three digits, and None leaves its cell empty."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for first, *others in lines:
        cells = [first.ljust(widths[0]), *map(str.rjust, others, widths[1:], strict=True)]
        print(f"| {' | '.join(cells)} |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
    return "" if value is None else str(value)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Keep what FMUs print out of the tables."""
    sys.stdout.flush()
    terminal = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(terminal, 1)
        os.close(terminal)


def skip(peer: str, reason: str) -> None:
    print(f"Skipped {peer}: {reason}.", flush=True)


def peer_module(name: str, install: str) -> ModuleType | None:
    """Import a peer, or say that it is skipped and which command would install it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        skip(name, f"{error}; install it with `{install}`")
        return None


def peer_program(name: str, variable: str | None = None) -> str | None:
    """Find a peer's program, named by an environment variable or else on PATH, or skip it."""
    found = shutil.which(os.environ.get(variable, "") if variable else name)
    if not found:
        skip(name, f"set {variable} to its program" if variable else "it is not on PATH")
    return found


def use_test_support() -> None:
    """Make the tests' FMUs and models importable, as `support`."""
    sys.path.insert(0, str(ROOT / "tests"))
