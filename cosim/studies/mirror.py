"""A copy of the user's files on another machine, at the same paths below one folder."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from plantloop.studies.batch import Case, Outcome, Study
from plantloop.studies.files import split_target, with_leaves


@dataclass(frozen=True)
class Mirror:
    root: Path
    working_folder: Path  # this and the rest are the user's paths
    libraries: Sequence[Path] = ()
    import_roots: Sequence[Path] = ()

    def of(self, path: PurePath) -> Path:
        return self.root.joinpath(*path.parts[1:])

    def enter(self) -> None:
        """Make this process see the copies as the user's process sees the originals."""
        self.of(self.working_folder).mkdir(parents=True, exist_ok=True)
        os.chdir(self.of(self.working_folder))
        sys.path[:0] = [str(self.of(root)) for root in self.import_roots]
        os.environ["MODELICAPATH"] = os.pathsep.join(str(self.of(each)) for each in self.libraries)

    def study(self, study: Study) -> Study:
        scenario = study.scenario
        places = {"folder": self.of(scenario.folder)}
        places["folder"].mkdir(parents=True, exist_ok=True)
        if scenario.file:
            places["file"] = self.of(scenario.file)
        moved = with_leaves(scenario, self._moved).model_copy(update=places)
        return replace(study, scenario=moved)

    def case(self, case: Case) -> Case:
        return {name: with_leaves(value, self._moved) for name, value in case.items()}

    def outcome(self, outcome: Outcome) -> Outcome:
        """Let a failure name the user's own files."""
        if outcome.ok:
            return outcome
        return outcome._replace(status=outcome.status.replace(str(self.root), ""))

    def _moved(self, leaf: Any) -> Any:
        if not isinstance(leaf, str | Path):
            return leaf
        file, rest = split_target(leaf)
        path = Path(file)
        if path.is_absolute() and path.name and os.path.exists(self.of(path)):  # noqa: PTH110
            return type(leaf)(f"{self.of(path)}{rest}")
        return leaf


def without_home(value: Any) -> Any:
    """Spell out each "~/", which means another folder on another machine."""

    def spelt(leaf: Any) -> Any:
        at_home = isinstance(leaf, str | Path) and str(leaf).startswith("~/")
        return "".join(split_target(leaf)) if at_home else leaf

    return with_leaves(value, spelt)
