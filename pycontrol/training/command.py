"""The command `plantloop train`."""

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from plantloop.cli import options
from plantloop.cli.terminal import number, print_json, print_table, say, working_quietly
from plantloop.fmu.errors import SimulationError

if TYPE_CHECKING:
    from plantloop.control.training.trainer import Outcome

_LOG_SECONDS = 10.0


def train(
    file: options.File,
    components: Annotated[
        list[str] | None,
        typer.Argument(metavar="[COMPONENT]...", help="By default, all that learn."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Train from the start, even if the weights are good.")
    ] = False,
    report: options.Report = None,
    json: options.Json = False,
    stop: options.Stop = None,
    step: options.Step = None,
    set: options.Set = None,
    swap: options.Swap = None,
) -> None:
    """Train what needs it, and store the weights beside the scenario."""
    from plantloop.control.training import trainer

    scenario = options.scenario_from(file, set, swap, None, stop, step)
    try:
        with working_quietly() as bar:
            progress = bar if sys.stderr.isatty() else _log()
            outcomes = trainer.train(
                scenario, components or (), force=force, report=report, progress=progress, tell=say
            )
    except trainer.Interrupted as stopped:
        raise SimulationError(str(stopped)) from stopped
    if json:
        _print_json(outcomes)
        return
    for name, outcome in outcomes.items():
        _summarise(name, outcome)
    if report:
        print(f"Wrote {report}")


def _log() -> Callable[[str, float], None]:
    """Where there is no terminal for a bar, a line now and then shows the progress."""
    last = time.monotonic()

    def show(doing: str, share: float) -> None:
        nonlocal last
        if time.monotonic() - last > _LOG_SECONDS:
            say(f"{share:4.0%} {doing}")
            last = time.monotonic()

    return show


def _print_json(outcomes: dict[str, Outcome]) -> None:
    print_json({name: dict(outcome.learned.figures) for name, outcome in outcomes.items()})
    for outcome in outcomes.values():
        for note in outcome.learned.notes:
            say(note)


def _summarise(name: str, outcome: Outcome) -> None:
    if outcome.seconds is None:
        print(f"{name} is up to date in {outcome.path.name}. To train it again, add --force.")
    else:
        print(f"Trained {name} in {outcome.seconds:.1f} s.")
    if figures := outcome.learned.figures:
        rows = [(key, v if isinstance(v, str) else number(v)) for key, v in figures.items()]
        print()
        print_table(["Figure", "Value"], rows)
        print()
    for note in outcome.learned.notes:
        say(note)
    if outcome.seconds is not None:
        print(f"Wrote {outcome.path}")
