"""Which Modelica model to build."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from plantloop import models
from plantloop.fmu.errors import InputError, suggestion


@dataclass(frozen=True)
class ModelicaSource:
    """A Modelica model, and where its libraries are.

    Attributes
    ----------
    path
        A `.mo` file, which may lie inside a package, or a package's folder.
    class_name
        The model to build; needed only where `path` holds several.
    libraries
        Packages, `.mo` files, or folders that hold them. They come before `MODELICAPATH`.
    compiler
        `auto` tries rumoca, and then OpenModelica if `omc` is on the PATH.
    """

    path: Path
    class_name: str | None = None
    libraries: tuple[Path, ...] = ()
    compiler: Literal["auto", "rumoca", "omc"] = "auto"


class ModelError(InputError):
    """A compiler refused a model."""

    def __init__(self, message: str, mistake: bool = False) -> None:
        super().__init__(message)
        self.mistake = mistake  # the model is wrong, so that another compiler would not help


def locate(name: str, folder: Path) -> Path:
    """Find a model by its path relative to `folder`, or a bundled one by its name."""
    path = folder / Path(name).expanduser()
    bundled = {model.stem: model for model in Path(models.__file__).parent.glob("*.mo")}
    if path.is_file() or (path / "package.mo").is_file():
        return path
    if name in bundled:
        return bundled[name]
    if path.is_dir():
        raise InputError(f"The folder {path} has no package.mo. Name a .mo file in it.")
    nearby = [
        str(Path(name).with_name(other.name))
        for pattern in ("*.mo", "*.fmu")
        for other in sorted(path.parent.glob(pattern))
    ]
    raise InputError(f"There is no model {path}. {suggestion(name, [*nearby, *sorted(bundled)])}")
