"""Training the components of a scenario that need it."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from plantloop.control.training.files import DamagedFile
from plantloop.control.training.purpose import Record, difference
from plantloop.control.training.recipe import Learned, Trainable
from plantloop.control.training.session import Progress, Session
from plantloop.fmu.errors import InputError, suggestion
from plantloop.fmu.storage import atomic
from plantloop.recipe import Context
from plantloop.results.output import check_destination
from plantloop.scenario import Scenario
from plantloop.scenario_file import load
from plantloop.system import design_context


@dataclass(frozen=True)
class Outcome:
    """A component's weights after `train`."""

    path: Path
    learned: Learned
    seconds: float | None  # None if the stored weights were up to date


class Interrupted(KeyboardInterrupt):
    """Training was stopped. The message says what was kept."""


def train(
    scenario: Scenario | str | Path,
    components: Iterable[str] = (),
    *,
    force: bool = False,
    report: str | Path | None = None,
    progress: Progress | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> dict[str, Outcome]:
    """Train what has no up-to-date weights, and store them beside the scenario.

    Parameters
    ----------
    components
        Those to train; by default all that learn.
    force
        Train from the start, whatever weights or checkpoint there are.
    report
        An HTML file for the figures and charts.
    progress
        Called with some words and the share done.
    tell
        Called with a sentence when weights are replaced or a checkpoint is taken up.
    """
    scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
    if report:
        check_destination(Path(report))
    outcomes = {}
    for name, recipe in _chosen(scenario, components).items():
        with design_context(scenario, name) as context:
            if purpose := recipe.purpose(context):
                job = _Job(recipe, context, purpose.record(context), tell)
                outcomes[name] = (None if force else job.stored()) or job.run(force, progress)
    if not outcomes:
        raise InputError(f"{scenario.title}: Nothing here learns, so there is nothing to train.")
    if report:
        from plantloop.control.training.report import write_report

        write_report(Path(report), scenario.title, outcomes)
    return outcomes


def _chosen(scenario: Scenario, components: Iterable[str]) -> dict[str, Trainable]:
    able = {n: given for n, given in scenario.components.items() if isinstance(given, Trainable)}
    names = [components] if isinstance(components, str) else list(components)
    for name in names:
        if name not in able:
            raise InputError(
                f"{scenario.title}: {name!r} is no component that learns. {suggestion(name, able)}"
            )
    return {name: able[name] for name in names or able}


class _Job:
    def __init__(
        self, recipe: Trainable, context: Context, purpose: Record, tell: Callable[[str], None]
    ) -> None:
        self.recipe, self.context, self.purpose, self.tell = recipe, context, purpose, tell
        self.path = recipe.weights_path(context)
        self.checkpoint = self.path.parent / f"{self.path.name}.checkpoint"

    def stored(self) -> Outcome | None:
        """Return the stored weights if they are up to date."""
        if not self.path.exists():
            return None
        try:
            learned, purpose = Learned.load(self.path)
        except DamagedFile as error:
            self.tell(f"{error} Training again.")
            return None
        if reason := difference(purpose, self.purpose):
            self.tell(f"{self.path.name} was trained {reason}. Training again.")
            return None
        # A checkpoint beside good weights is that of a forced training, which is to go on.
        return None if self._session(None).resume() else Outcome(self.path, learned, None)

    def run(self, afresh: bool, progress: Progress | None) -> Outcome:
        check_destination(self.path)
        began = time.perf_counter()
        with self._session(progress) as session:
            if afresh:
                self.checkpoint.unlink(missing_ok=True)
            elif session.resume():
                self.tell(f"Going on from {self.checkpoint.name}.")
            try:
                learned = self.recipe.train(self.context, session)
            except KeyboardInterrupt as stop:
                kept = f" Train again, without --force, to go on from {self.checkpoint.name}."
                raise Interrupted(
                    f"Training of {self.context.name!r} was interrupted."
                    + kept * self.checkpoint.exists()
                ) from stop
        self._store(learned)
        return Outcome(self.path, learned, time.perf_counter() - began)

    def _session(self, progress: Progress | None) -> Session:
        return Session(self.checkpoint, self.purpose, progress)

    def _store(self, learned: Learned) -> None:
        with atomic(self.path) as draft:
            learned.save(draft, self.purpose)
            if self.path.exists():
                old = self.path.replace(self.path.with_name(f"{self.path.name}.old"))
                self.tell(f"The weights from before are in {old.name}.")
        self.checkpoint.unlink(missing_ok=True)
