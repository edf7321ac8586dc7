"""The `plantloop` command. Each command imports what it needs when it runs, so help is instant."""

import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from plantloop.cli import compare, models, scenarios, setup, sweep, tune
from plantloop.fmu.errors import InputError, PlantloopError

_COMMANDS: dict[str, Callable[..., None]] = {
    "example": setup.example,
    "build": models.build,
    "inspect": models.inspect,
    "check": scenarios.check,
    "run": scenarios.run,
    "sweep": sweep.sweep,
    "compare": compare.compare,
    "tune": tune.tune,
    "export": scenarios.export,
    "install-msl": setup.install_msl,
}


def main() -> None:
    """Exit with 0 when done, 1 if a simulation failed, and 2 for bad input."""
    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]
    debug = len(arguments) < len(sys.argv) - 1
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        application(arguments[0] if arguments else "")(arguments, prog_name="plantloop")
    except Exception as error:
        if debug:
            import traceback

            traceback.print_exc()
        elif isinstance(error, PlantloopError):
            print(f"Error: {error}", file=sys.stderr)
        else:
            print(f"Error: unexpected {error!r}. Add --debug to see where.", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def application(wanted: str = "") -> typer.Typer:
    """Return the commands. Other packages' are looked up only if `wanted` is not built in."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name, command in _COMMANDS.items():
        app.command(name)(command)
    if wanted not in _COMMANDS:
        from importlib.metadata import entry_points

        for entry in entry_points(group="plantloop.commands"):
            app.command(entry.name)(entry.load())
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"plantloop {version('plantloop')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Show the traceback of an error; it may stand anywhere.")
    ] = False,
) -> None:
    """Build a plant, close the loop, design the controller and export it.

    To begin: plantloop example quickstart
    """
