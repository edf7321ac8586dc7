"""Tables and progress bars. Names and descriptions are shown as they are, never as markup."""

import contextlib
import math
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

_PATIENCE_SECONDS = 0.7  # what is over sooner needs no progress bar


def number(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.6g}"


def say(text: str) -> None:
    """Print a remark. Results go to standard output; remarks stay out of a pipe's way."""
    print(_printable(text), file=sys.stderr)


def print_json(figures: object) -> None:
    """What is not finite becomes null."""
    import orjson

    print(orjson.dumps(figures, option=orjson.OPT_SERIALIZE_NUMPY).decode())


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headers))
    for header in headers:
        table.add_column(Text(header), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_printable(str(cell))) for cell in row))
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 1000
    console = Console(width=width, highlight=False)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yield a function of some words and the share done. The bar appears only on long work."""
    began = time.monotonic()
    with contextlib.ExitStack() as stack:
        shown: list[Any] = []

        def show(doing: str, share: float) -> None:
            if not shown and sys.stderr.isatty() and time.monotonic() - began > _PATIENCE_SECONDS:
                bar = stack.enter_context(_bar())
                shown.extend([bar, bar.add_task(doing, total=1.0)])
            if shown:
                shown[0].update(shown[1], description=_printable(doing), completed=share)

        yield show


@contextlib.contextmanager
def working_quietly() -> Iterator[Callable[[str, float], None]]:
    """A progress bar for work in this process: FMUs print nowhere, and Python to standard error."""
    from plantloop.master.child import flush_streams

    flush_streams()
    with open(os.devnull, "wb") as nowhere, open(os.dup(1), "wb") as terminal:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)
        try:
            with contextlib.redirect_stdout(sys.stderr), progress_bar() as progress:
                yield progress
        finally:
            flush_streams()
            os.dup2(terminal.fileno(), 1)


def _bar() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    )


def _printable(text: str) -> str:
    """Control characters in a file's text must not reach the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)
