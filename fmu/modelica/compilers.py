"""The two Modelica compilers behind the cache. Neither is imported until it has work to do."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from plantloop.fmu.compiler import PLATFORM
from plantloop.fmu.modelica.modifiers import Parameter
from plantloop.fmu.modelica.project import Project
from plantloop.fmu.modelica.source import ModelError
from plantloop.fmu.storage import cache_folder, cached, digest


class Compiler(ABC):
    """Builds a model that has `modifiers`, Modelica text by parameter name, compiled in."""

    def __init__(self, name: str, fmi: Literal[2, 3], version: str = "") -> None:
        self.name = name
        self.fmi = fmi
        self._identity = f"{name} {version} {fmi} {PLATFORM}"

    def key(self, project: Project, modifiers: Mapping[str, str]) -> str:
        return digest(project.variant(modifiers), self._identity)

    def fmu(self, project: Project, modifiers: Mapping[str, str]) -> Path:
        """Return the cached FMU."""
        name = f"{self.key(project, modifiers)}.fmu"
        return cached("modelica", name, lambda path: self._write(project, modifiers, path))

    @abstractmethod
    def survey(self, project: Project, modifiers: Mapping[str, str]) -> Mapping[str, Parameter]:
        """Describe the model's parameters."""

    @abstractmethod
    def _write(self, project: Project, modifiers: Mapping[str, str], path: Path) -> None: ...


class Rumoca(Compiler):
    def __init__(self, fmi: Literal[2, 3] = 3) -> None:
        super().__init__("rumoca", fmi)

    def survey(self, project: Project, modifiers: Mapping[str, str]) -> Mapping[str, Parameter]:
        with self._refusing_once(project, modifiers):
            from plantloop.fmu.modelica.rumoca_fmu import survey

            return survey(project, modifiers)

    def _write(self, project: Project, modifiers: Mapping[str, str], path: Path) -> None:
        with self._refusing_once(project, modifiers):
            from plantloop.fmu.modelica.rumoca_fmu import write_fmu

            write_fmu(project, modifiers, self.fmi, self.key(project, modifiers), path)

    @contextmanager
    def _refusing_once(self, project: Project, modifiers: Mapping[str, str]) -> Iterator[None]:
        """Spare a model that goes on to OpenModelica the same refusal on every run."""
        falls_back = project.source.compiler == "auto" and shutil.which("omc")
        name = f"{digest(self.key(project, modifiers), bytes(project.main))}.refused.txt"
        note = cache_folder() / "modelica" / name
        if falls_back and note.exists():
            mistake, _, message = note.read_text(encoding="utf-8").partition("\n")
            raise ModelError(message, mistake == "True")
        try:
            yield
        except ModelError as refusal:
            text = f"{refusal.mistake}\n{refusal}"
            if falls_back:
                cached("modelica", name, lambda path: path.write_text(text, encoding="utf-8"))
            raise


class OpenModelica(Compiler):
    def __init__(self, program: str) -> None:
        self._program = Path(program).absolute()
        super().__init__("omc", 2, f"{self._program} {self._program.stat().st_mtime_ns}")

    def survey(self, project: Project, modifiers: Mapping[str, str]) -> Mapping[str, Parameter]:
        from plantloop.fmu.modelica.openmodelica import read_parameters

        return read_parameters(self.fmu(project, modifiers))

    def _write(self, project: Project, modifiers: Mapping[str, str], path: Path) -> None:
        from plantloop.fmu.modelica.openmodelica import write_fmu

        write_fmu(self._program, project, modifiers, path)
