"""Load a model with rumoca."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import rumoca

from plantloop.fmu.modelica.baking import choose_modifiers
from plantloop.fmu.modelica.compilers import Rumoca
from plantloop.fmu.modelica.gathering import Piece
from plantloop.fmu.modelica.homotopy import without_homotopy
from plantloop.fmu.modelica.modifiers import WRAPPER, wrapper
from plantloop.fmu.modelica.project import Project
from plantloop.fmu.modelica.rumoca_errors import check_nesting, explain, syntax_error
from plantloop.fmu.modelica.source import ModelicaSource

_PROCESS = threading.Lock()


class Refusal(Exception):
    """rumoca failed; the message is its own."""


class Loaded(NamedTuple):
    """A rumoca model.

    rumoca reads copies of the files. `files` maps their paths, which its source map and its
    messages give, to the user's own; line numbers agree.
    """

    model: Any
    files: Mapping[str, Path]


def load_model(source: ModelicaSource, parameters: Mapping[str, Any] = {}) -> Loaded:
    """Load a model with the same parameters compiled in as `build` would choose."""
    project = Project(source)
    return translate(project, choose_modifiers(project, parameters, Rumoca(), everything=False))


def translate(
    project: Project, modifiers: Mapping[str, str], rewrite: Callable[[str], str] = str
) -> Loaded:
    """Load a model with some parameter values, given as Modelica text, compiled in.

    `rewrite` changes the text of the user's own files.
    """
    pieces = [
        replace(piece, text=rewrite(piece.text)) if piece.path in project.files else piece
        for piece in project.contents.gathered.pieces.values()
    ]
    # A name in the model may match a broken file by chance. That file's error matters only
    # if the model cannot do without it.
    broken = {}
    for piece in pieces:
        if piece.path in project.files:
            check_nesting(piece)
            if error := syntax_error(piece.text, piece.path):
                if piece is pieces[0]:
                    raise error
                broken[piece.name] = error
    with tempfile.TemporaryDirectory(prefix="plantloop-") as folder:
        copies = _copy([piece for piece in pieces if piece.name not in broken], Path(folder))
        files = {path: piece.path for path, piece in copies.items()}
        entry = Path(folder) / f"{WRAPPER}.mo"
        entry.write_text(wrapper(project.contents.model, modifiers), encoding="utf-8")
        try:
            with guarded():
                return Loaded(rumoca.Session().load(entry, model=WRAPPER), files)
        except Refusal as error:
            raise explain(str(error), project, modifiers, files, broken) from None


def _copy(pieces: list[Piece], folder: Path) -> dict[str, Piece]:
    """Lay all pieces side by side: rumoca reads a whole folder, and nests them by `within`."""
    copies = {}
    taken = {"package.mo", f"{WRAPPER}.mo"}
    for index, piece in enumerate(sorted(pieces, key=lambda piece: piece.name)):
        # The name ends up in the C code of assertions' messages.
        name = re.sub(r"\W", "_", piece.path.stem) + ".mo"
        path = folder / (f"{index}-{name}" if name.lower() in taken else name)
        taken.add(name.lower())
        path.write_text(without_homotopy(piece.text), encoding="utf-8", newline="")
        copies[str(path)] = piece
    return copies


@contextmanager
def guarded() -> Iterator[None]:
    """Call rumoca so that each way in which it fails raises a `Refusal`, and prints nothing.

    `MODELICAPATH` is hidden, or rumoca would load the libraries on it a second time.
    """
    with _PROCESS, Path(os.devnull).open("wb") as silence:
        hidden, errors = os.environ.pop("MODELICAPATH", None), os.dup(2)
        os.dup2(silence.fileno(), 2)
        try:
            yield
        except BaseException as error:
            panic = type(error).__name__ == "PanicException"  # which cannot be imported
            if panic or isinstance(error, rumoca.RumocaError | RuntimeError):
                raise Refusal(str(error)) from None
            raise
        finally:
            os.dup2(errors, 2)
            os.close(errors)
            if hidden is not None:
                os.environ["MODELICAPATH"] = hidden
