"""Commands that put things in place: examples and the Modelica Standard Library."""

from pathlib import Path
from typing import Annotated

import typer

from plantloop.cli.terminal import print_table
from plantloop.fmu.errors import InputError, listing, suggestion


def example(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", show_default=False)] = None,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="By default, NAME.", show_default=False)
    ] = None,
) -> None:
    """List the examples, or copy one to a folder."""
    import ast
    import shlex
    import shutil
    from importlib.resources import files

    found = sorted(Path(str(files("plantloop.examples"))).glob("*/__init__.py"))
    examples = {init.parent.name: init for init in found}
    # An example's docstring is one line about it, and then the command to try first.
    about = {n: ast.get_docstring(ast.parse(i.read_bytes())) or "" for n, i in examples.items()}
    if name is None:
        print_table(["Example", "Shows"], [(n, text.split("\n")[0]) for n, text in about.items()])
        print("\nCopy one with: plantloop example NAME [DIR]")
        return
    if name not in examples:
        raise InputError(f"There is no example {name!r}. {suggestion(name, examples)}")
    folder = folder or Path(name)
    sources = [p for p in examples[name].parent.iterdir() if not p.name.startswith(("_", "."))]
    if taken := [source.name for source in sources if (folder / source.name).exists()]:
        raise InputError(f"{folder} already has {listing(taken)}. Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for source in sources:
            shutil.copyfile(source, folder / source.name)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    here, copied = folder.samefile("."), listing(sorted(source.name for source in sources))
    print(f"Copied {copied} to {'this folder' if here else folder}. Next:\n")
    going_there = [] if here else [f"cd {shlex.quote(str(folder))}"]
    for command in [*going_there, *about[name].split("\n")[2:]]:
        print(f"    {command}")


def install_msl(
    archive: Annotated[
        Path | None,
        typer.Argument(metavar="[ZIP]", help="A copy of the release; by default it is downloaded."),
    ] = None,
) -> None:
    """Install the Modelica Standard Library."""
    from plantloop.fmu.modelica.standard_library import install_standard_library

    print(f"The Modelica Standard Library is in {install_standard_library(archive)}")
