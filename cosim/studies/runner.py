"""Running case after case in one process, on the same machine wherever that gives the same run."""

import contextlib
import copy
import os
import random
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantloop.components import PythonComponent
from plantloop.fmu.errors import InputError, PlantloopError
from plantloop.kernel.board import Board
from plantloop.master.machine import Machine
from plantloop.master.outline import Outline
from plantloop.names import Names
from plantloop.results.metrics import Metrics
from plantloop.results.recording import Recording
from plantloop.results.result import Result
from plantloop.scenario import Scenario
from plantloop.studies.batch import OK, Case, Outcome, Study
from plantloop.studies.files import INSTALLED
from plantloop.system import resolve
from plantloop.system.nodes import ModelNode, PythonNode, TableNode
from plantloop.system.user_code import user_file, user_object

# Told of each new plan, as `Listener.planned` is, and with None while there is none.
Announce = Callable[[Outline | None, list[tuple[str, str]]], None]


class Runner:
    """Keeps the machine of the last case, and plans a new one only when a case needs that."""

    def __init__(self, study: Study, board: Board, workplace: Path, announce: Announce) -> None:
        self._study, self._board, self._workplace = study, board, workplace
        self._announce = announce
        self._rig: _Rig | None = None

    def run(self, case: Case, only_plan: bool = False) -> Outcome:
        try:
            if self._rig is None or not self._rig.take(case):
                self._discard()
                self._rig = _Rig(self._study, case, self._board, self._workplace)
                self._announce(self._rig.outline, self._rig.sites)
            return self._rig.preview() if only_plan else self._rig.run()
        except PlantloopError as error:
            self._discard()
            cause = str(error).removeprefix(f"{self._study.scenario.title}: ")
            return Outcome(cause, {}, {}, refused=isinstance(error, InputError))

    def _discard(self) -> None:
        if self._rig is not None:
            with contextlib.suppress(PlantloopError):
                self._rig.resources.close()
            self._rig = None
            self._announce(None, [])


class _Rig:
    """A machine planned for one case, which also takes others that differ only in free names."""

    def __init__(self, study: Study, case: Case, board: Board, workplace: Path) -> None:
        self._study, self._case, self._workplace = study, case, str(workplace)
        scenario = study.scenario_of(case)
        self._originals = {
            name: given
            for name, given in scenario.components.items()
            if isinstance(given, PythonComponent)
        }
        self._clear_up(scenario.seed)
        with contextlib.ExitStack() as resources:
            system = resources.enter_context(resolve(self._with_copies(scenario), board.watch))
            machine = Machine(system, board.cleared(), workplace=workplace)
            self._machine = resources.enter_context(machine)
            self.outline = Outline.of(system)
            self.sites = [(component, call) for component, call in machine.memory.sites]
            self.resources = resources.pop_all()
        names = [column.name for column in self.outline.columns]
        self._shown = names[: self.outline.shown] if study.signals else []
        self._metrics = Metrics(self.outline.metrics, Names(names, "a signal"))
        self._free: dict[str, bool] = {}
        self._controllers = [
            node for node in machine.parts.controllers if node.name in self._originals
        ]
        self._attributes: dict[str, tuple[PythonNode, str]] = {}

    def take(self, case: Case) -> bool:
        """Make ready for a case; return False if it needs a plan of its own."""
        if list(case) != list(self._case):
            return False
        try:
            changed = {k: v for k, v in case.items() if not _same(v, self._case[k])}
            if not all(map(self._is_free, changed)):
                return False
            seed = changed.pop("seed", None) if self._means_seed("seed") else None
            if seed is not None and (type(seed) is not int or seed < 0):
                return False
            self._clear_up(self._machine.system.scenario.seed if seed is None else seed)
            if not all(self._renew(node, case) for node in self._controllers):
                return False
            values = {k: v for k, v in changed.items() if k not in self._attributes}
            self._machine.restart(self._machine.variations.prepare(values, seed))
        except InputError:  # planning says what is wrong, in the words of a lone run
            return False
        return True

    def preview(self) -> Outcome:
        return Outcome(OK, {}, {}, notes=self.outline.info.notes)

    def run(self) -> Outcome:
        machine, outline, keep = self._machine, self.outline, self._study.signals
        recording = Recording(
            outline.columns,
            shown=self._shown,
            metrics=self._metrics,
            stride=outline.stride,
            expected_rows=outline.steps + 1,
            keep=keep,
            spool=False,
        )
        machine.initialise()
        machine.begin()
        with machine.running():
            while not machine.finished:
                machine.advance(outline.steps)
                recording.append(machine.board.take_rows())
        recording.append(machine.row()[None])
        recording.texts += machine.memory.texts
        notes = machine.notes()
        machine.terminate()
        result = recording.finish(outline.info)
        return Outcome(OK, result.metrics, _arrays(result) if keep else {}, notes=notes)

    def _means_seed(self, name: str) -> bool:
        scenario = self._machine.system.scenario
        return name == "seed" and not scenario.lone

    def _is_free(self, name: str) -> bool:
        if name not in self._free:
            seed = self._means_seed(name)
            self._free[name] = not self._has_random_table() if seed else self._is_parameter(name)
        return self._free[name]

    def _has_random_table(self) -> bool:
        nodes = self._machine.system.nodes.values()
        return any(isinstance(node, TableNode) and node.given.synthetic for node in nodes)

    def _is_parameter(self, name: str) -> bool:
        """Whether a name is a parameter on which neither the plan nor any design depends."""
        machine, value = self._machine, self._case[name]
        system = machine.system
        node, rest = system.owner(name)
        if rest not in getattr(system.scenario.components[node.name], "parameters", {}):
            return False
        if isinstance(node, PythonNode) and node in self._controllers:
            self._attributes[name] = (node, rest)
            return True
        if not isinstance(node, ModelNode) or node in machine.methods.probed:
            return False
        frozen = system.scenario.frozen
        for controller, plants in system.designed_on.items():
            if node.name in plants and node.name not in frozen.get(controller, {}):
                return False
        return not self._overlaps(node, rest) and not machine.variations.needs_new_build(
            node, rest, value
        )

    def _overlaps(self, node: ModelNode, name: str) -> bool:
        """Whether an array is set both whole and by element, so that the order matters."""
        arrays = {key.rpartition("[")[0] for key in node.given.parameters}
        return name in arrays or name.rpartition("[")[0] in node.given.parameters

    def _renew(self, node: PythonNode, case: Case) -> bool:
        """Make the user's controller anew, since it may have kept something of the last run."""
        given = self._originals[node.name]
        varied = {key: case[name] for name, (of, key) in self._attributes.items() if of is node}
        target, parameters = _copy(given.python), _copy({**given.parameters, **varied})
        old, new = node.controller, user_object(target, parameters, self._study.scenario.folder)
        node.controller = new
        ports = ("inputs", "outputs")
        return all(getattr(new, side, None) == getattr(old, side) for side in ports)

    def _with_copies(self, scenario: Scenario) -> Scenario:
        if not self._originals:
            return scenario
        copies = {
            name: given.replace(python=_copy(given.python), parameters=_copy(given.parameters))
            for name, given in self._originals.items()
        }
        return scenario.replace(components={**scenario.components, **copies})

    def _clear_up(self, seed: int) -> None:
        """Forget the modules beside the user's files, and the files that FMUs wrote."""
        if self._originals:  # what the user's code draws must not depend on the cases before
            random.seed(seed)
            np.random.seed(seed % 2**32)
        for given in self._originals.values():
            if file := user_file(given.python, self._study.scenario.folder):
                _forget_modules(file.parent)
        with contextlib.suppress(FileNotFoundError):
            _empty(self._workplace, keep_folders=True)


def _empty(folder: str, keep_folders: bool = False) -> None:
    for entry in list(os.scandir(folder)):
        if not entry.is_dir(follow_symlinks=False):
            Path(entry).unlink()
        elif keep_folders:
            _empty(entry.path)
        else:
            shutil.rmtree(entry, ignore_errors=True)


def _forget_modules(folder: Path) -> None:
    """Another project's module of the same name goes too, as it would be taken for this one's."""
    beside = {name.removesuffix(".py") for name in os.listdir(folder)}  # noqa: PTH208 (speed)
    for top in (beside & sys.modules.keys()) - {"plantloop", "__main__"}:
        module = sys.modules[top]
        places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
        if any(place and not place.startswith(INSTALLED) for place in places):
            for name in [name for name in sys.modules if name.partition(".")[0] == top]:
                del sys.modules[name]


def _copy(thing: Any) -> Any:
    try:
        return copy.deepcopy(thing)
    except Exception as error:
        raise InputError(
            f"Each case needs a controller of its own, and this one cannot be copied ({error}). "
            "Give its class and 'parameters' in place of the object."
        ) from None


def _same(one: Any, other: Any) -> bool:
    """Whether two values are certainly the same; 1 and 1.0, or 0.0 and −0.0, are not."""
    if type(one) is not type(other):
        return False
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other, strict=True))
    if isinstance(one, float):
        return one.hex() == float.hex(other)
    return isinstance(one, str | int | Path) and bool(one == other)


def _arrays(result: Result) -> dict[str, NDArray[Any]]:
    layout, rows = result.layout, np.concatenate(list(result.blocks()))
    arrays = {"time": rows[:, 0].copy()}
    for name, signal in layout.signals.items():
        values = layout.values(rows, signal)
        texts = signal.kind == "text"
        arrays[name] = np.array(layout.texts, dtype=object)[values] if texts else values.copy()
    return arrays
