"""The files on which a study depends: to send them to workers, and to notice when they change."""

import contextlib
import importlib.metadata
import importlib.util
import modulefinder
import os
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from plantloop.components import ModelComponent, PythonComponent
from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica import ModelicaSource, locate
from plantloop.fmu.modelica.libraries import STAND_IN, search_path
from plantloop.fmu.modelica.project import Project
from plantloop.fmu.storage import digest, file_digest
from plantloop.recipe import Recipe
from plantloop.scenario import Scenario
from plantloop.settings import Settings
from plantloop.studies.batch import Case, Study

INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Needs:
    """What the cases of a study read, as far as that can be known without running them.

    Attributes
    ----------
    files
        By absolute path, in the order found.
    libraries, import_roots
        The places in which Modelica classes and the user's Python modules among them were found.
    models
        Each Modelica model, with the parameters that it was first given.
    """

    def __init__(self, study: Study, send: Iterable[str | Path] = ()) -> None:
        self._study = study
        self.files: dict[Path, None] = {}
        self.libraries: dict[Path, None] = {}
        self.import_roots: dict[Path, None] = {}
        self.models: dict[ModelicaSource, Mapping[str, Any]] = {}
        self._texts: set[tuple[str, str | Path]] = set()
        self._scripts: set[Path] = set()
        for path in map(Path, send):
            if not path.exists():
                raise InputError(f"Cannot send {path}: there is no such file or folder.")
            self._add(path)
        self._add_scenario(study.scenario)

    def add_cases(self, cases: Iterable[Case]) -> None:
        for case in cases:
            texts = {
                (name, leaf)
                for name, value in case.items()
                if not isinstance(value, int | float)
                for leaf in leaves(value)
                if isinstance(leaf, str | Path)
            }
            if not texts <= self._texts:
                self._texts |= texts
                with contextlib.suppress(InputError):  # that case will say so itself
                    self._add_scenario(self._study.scenario_of(case))

    def _add_scenario(self, scenario: Scenario) -> None:
        frozen = [each for models in scenario.frozen.values() for each in models.items()]
        for name, given in [*scenario.components.items(), *frozen]:
            for leaf in leaves(given):
                if isinstance(leaf, str | Path):
                    self._add_named(leaf, scenario.folder)
            if isinstance(given, ModelComponent):
                with contextlib.suppress(InputError):
                    self._add_modelica(given, scenario.folder)
            elif isinstance(given, PythonComponent):
                self._add_module(given.python)
            elif isinstance(given, Recipe):
                self._add_module(given)
            if locator := getattr(given, "weights_path", None):
                context = SimpleNamespace(name=name, folder=scenario.folder, scenario=scenario)
                self._add(locator(context))

    def _add_named(self, text: str | Path, folder: Path) -> None:
        name = split_target(text)[0]
        for path in (folder / name, Path(name)):
            if os.path.isfile(path) or os.path.isfile(path / "modelDescription.xml"):  # noqa: PTH113
                self._add(path)
                if path.suffix == ".py":
                    self._add_imports(path, path.parent)
                return

    def _add(self, path: Path) -> None:
        inside = sorted(path.rglob("*")) if path.is_dir() else [path]
        files = (each for each in inside if each.is_file() and "__pycache__" not in each.parts)
        self.files.update(dict.fromkeys(map(absolute, files)))

    def _add_modelica(self, given: ModelComponent, folder: Path) -> None:
        path = folder / Path(given.model).expanduser()
        if path.suffix.lower() == ".fmu" or (path / "modelDescription.xml").exists():
            return
        roots = tuple(folder / Path(library).expanduser() for library in given.libraries)
        main = locate(str(given.model), folder)
        source = ModelicaSource(main, given.class_name, roots, given.compiler)
        if source in self.models:
            return
        self.models[source] = given.parameters
        gathered = Project(source).contents.gathered
        used = [*(piece.path for piece in gathered.pieces.values()), *gathered.resources.values()]
        self.files.update(
            dict.fromkeys(absolute(f) for f in used if not f.is_relative_to(STAND_IN))
        )
        for place in search_path(roots)[:-1]:
            if place in roots or any(file.is_relative_to(place) for file in used):
                self.libraries[absolute(place)] = None
                self._add(place if place.is_file() else place / "package.mo")

    def _add_module(self, target: Any) -> None:
        """Add the module of "module:Class" or of an object, unless it is an installed one."""
        if isinstance(target, str):
            name = target.rpartition(":")[0]
        else:
            name = getattr(target, "__module__", None) or ""
        top = name.partition(".")[0]
        if name.endswith(".py") or top in ("", "plantloop"):
            return
        if top == "__main__":  # its own classes travel by value, but not what it imports
            origin = getattr(sys.modules[top], "__file__", None)
        else:
            origin = spec.origin if (spec := importlib.util.find_spec(top)) else None
        if origin and Path(origin).is_file() and not origin.startswith(INSTALLED):
            file = absolute(Path(origin))
            package = file.name == "__init__.py"
            root = file.parents[package]
            self.import_roots[root] = None
            for script in sorted(file.parent.rglob("*.py")) if package else [file]:
                self._add_imports(script, root)

    def _add_imports(self, script: Path, root: Path) -> None:
        if script in self._scripts:
            return
        self._scripts.add(script)
        self._add(script)
        finder = modulefinder.ModuleFinder([str(root)])
        # A file that does not compile says so when it is run.
        with contextlib.suppress(SyntaxError, ImportError, AttributeError, ValueError):
            finder.run_script(str(script))
        for module in finder.modules.values():
            if file := getattr(module, "__file__", None):
                self._add(Path(file))
        # The finder does not know packages that have no __init__.py.
        for name in finder.badmodules:
            if (file := root / f"{name.replace('.', '/')}.py").is_file():
                self._add_imports(file, root)


class Watch:
    """Notices when the content of one of some files changes."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._known = {file: (_stamp(file), _file_content(file)) for file in files}

    def changed(self) -> Path | None:
        for file, (stamp, content) in self._known.items():
            if (now := _stamp(file)) != stamp:
                if _file_content(file) != content:
                    return file
                self._known[file] = now, content
        return None


def _stamp(file: Path) -> object:
    with contextlib.suppress(OSError):
        status = file.stat()
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None


def _file_content(file: Path) -> str:
    return file_digest(file) if file.is_file() else ""


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links stay as they are named)


def split_target(text: str | Path) -> tuple[str, str]:
    """Split "mine.py:Damper" into the file and ":Damper"; any other text is all file."""
    file, colon, rest = str(text).partition(".py:")
    return os.path.expanduser(file + ".py" * bool(colon)), ":" * bool(colon) + rest  # noqa: PTH111


def leaves(value: Any) -> Iterator[Any]:
    """Yield what settings, mappings and lists hold, however deep."""
    value = value.keys_given() if isinstance(value, Settings) else value
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    else:
        yield value


def with_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """Return a copy with each leaf changed."""
    if isinstance(value, Settings):
        fields = {
            name: with_leaves(getattr(value, name), change) for name in value.model_fields_set
        }
        return value.model_copy(update=fields)
    if type(value) is dict:
        return {key: with_leaves(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(with_leaves(item, change) for item in value)
    return change(value)


def fingerprint(study: Study, needs: Needs, values: Mapping[str, Any]) -> str:
    """Digest all on which the rows of a sweep depend."""
    cases = (
        part
        for name, each in values.items()
        for part in (name, bytes(each) if isinstance(each, memoryview) else _spelt(each))
    )
    return digest(
        importlib.metadata.version("plantloop"),
        with_leaves(study.scenario, _content).to_toml(),
        repr(study.signals),
        *cases,
        *map(_file_content, needs.files),
    )


def _spelt(values: Any) -> str:
    return repr(with_leaves(values, _content) if isinstance(values, list) else values)


def _content(leaf: Any) -> Any:
    """Return a value, or for an object whose `repr` may not tell all, a digest of it."""
    if leaf is None or isinstance(leaf, str | int | float | Path):
        return leaf
    import cloudpickle

    try:
        return digest(cloudpickle.dumps(leaf))
    except Exception:  # it cannot be told from another, so no other process may take it for one
        return f"{os.getpid()} {id(leaf)}"
