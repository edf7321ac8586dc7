"""What `sweep`, `compare` and `tune` share."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from plantloop.cli import options
from plantloop.cli.terminal import print_table, progress_bar, say
from plantloop.fmu.errors import InputError, SimulationError

MOST_ROWS_SHOWN = 30

Vary = Annotated[
    list[str] | None,
    typer.Option(
        "--vary",
        metavar="NAME=VALUES",
        help="A list (1,2,3 or 'records/*.csv'), FIRST:STEP:LAST, linspace(FIRST,LAST,COUNT) or "
        "geomspace(…). A component's name swaps its model. All combinations are run.",
    ),
]
TableFile = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write the table, as .csv or .parquet."),
]
Send = Annotated[
    list[Path] | None,
    typer.Option(metavar="PATH", help="A file or folder that your own code reads on a worker."),
]


def varied(texts: list[str] | None) -> dict[str, str]:
    found = options.pairs("--vary", texts)
    if len(found) < len(texts or ()):
        raise InputError("--vary has one name twice. Give all its values in one list.")
    return found


@contextlib.contextmanager
def working(json: bool) -> Iterator[Callable[[str, float], None]]:
    """Show progress, keep a controller's printing out of the JSON, and say what a stop leaves."""
    try:
        with (
            progress_bar() as progress,
            contextlib.redirect_stdout(sys.stderr if json else sys.stdout),
        ):
            yield progress
    except (KeyboardInterrupt, SimulationError) as stop:
        kept = [note for note in getattr(stop, "__notes__", ()) if "\n" not in note]
        raise SimulationError(" ".join([str(stop) or "Interrupted.", *kept])) from stop


def show_table(headers: list[str], rows: Any) -> None:
    print()
    print_table(headers, rows)
    print()


def finish(notes: Any, json: bool, *files: Path | None) -> None:
    for note in notes:
        (say if json else print)(note)
    for path in () if json else filter(None, files):
        print(f"Wrote {path}")
    sys.stdout.flush()
