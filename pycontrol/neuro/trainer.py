"""A whole training: every start of every sensor set, and what is stored and shown of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from plantloop.control.neuro import learning
from plantloop.control.neuro.emulator import Emulator
from plantloop.control.neuro.excitation import MOST_SAMPLES, Excitation, onset, surrogates
from plantloop.control.neuro.judging import Verdict, judge
from plantloop.control.neuro.loop import Loop
from plantloop.control.neuro.problem import Problem
from plantloop.control.objective import Array
from plantloop.control.training.recipe import Learned
from plantloop.control.training.report import curves
from plantloop.control.training.session import Session
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, listing

if TYPE_CHECKING:
    from plantloop.control.neuro.recipe import Neuro

_METHODS = {"one-step": learning.one_step, "whole-run": learning.whole_run}
_CAUTIONS = (1, 2, 4)  # factors on the usual R, tried in turn until a start succeeds
_AUTHORITIES = (1.0, 0.5, 0.25)  # likewise, those to which weak records are amplified


@dataclass(frozen=True, eq=False)
class Trial:
    """All starts with one set of sensors."""

    loop: Loop
    starts: Array
    costs: Array
    verdict: Verdict

    @property
    def score(self) -> float:
        return float(self.verdict.scores[self.verdict.kept])

    @property
    def rank(self) -> tuple[bool, float, int]:
        """Lower is better. Among sets that all fail, the one that came nearest explains why."""
        return not self.verdict.meeting.any(), self.score, -int(self.verdict.calming.sum())


def pose(keys: Neuro, excitation: Excitation, rng: np.random.Generator) -> Problem:
    """Read the records, and find how the plant answers them without control."""
    period = excitation.context.period
    emulator = Emulator(excitation.objective, excitation.inputs, period)
    onsets = []

    def read(other: Mapping[str, Any] | None, seed: int, seconds: float | None) -> Array:
        record = excitation.record(other, seed)[:-1] - emulator.d0
        if seconds:
            window = max(round(seconds / period), 1)
            onsets.append(onset(record, window))
            record = record[onsets[-1] :][:window]
        if not 1 < len(record) <= MOST_SAMPLES:
            raise InputError(
                f"A record has {len(record):,} periods, and training takes 2 to {MOST_SAMPLES:,}. "
                "Change 'window' or 'period'."
            )
        return np.asarray(record)

    # Synthetic motions differ by their seed, so no two records share one.
    training = [read(None, 0, keys.window)]
    with blaming("'train_on'"):
        training += [read(other, 2 * at + 1, keys.window) for at, other in enumerate(keys.train_on)]
    with blaming("'validate_on'"):
        validation = [read(other, 2 * at + 2, None) for at, other in enumerate(keys.validate_on)]
    validation = validation or surrogates(training, rng)
    problem = Problem(keys, excitation.objective, emulator, training, validation)
    problem.onset = onsets[0] * period if onsets else 0.0
    return problem


def train(
    keys: Neuro, excitation: Excitation, sets: Sequence[Sequence[str]], session: Session
) -> Learned:
    rng = excitation.context.rng()
    seed, cause = int(rng.integers(2**62)), ""
    for problem in _attempts(pose(keys, excitation, rng)):
        trials = _try_all(problem, sets, seed, session)
        best = min(trials, key=lambda trial: trial.rank)
        if best.verdict.succeeded.any():
            break
        if problem.strength == 1:
            cause = best.verdict.why_none(list(problem.judged))
    else:
        among = f" with any of the {len(sets)} sensor sets" * bool(keys.search)
        raise InputError(
            f"None of the {keys.starts} starts succeeded{among}: {cause}. No weights were written."
        )
    arrays = {
        f"{number}.{name}": values
        for number, trial in enumerate(trials, 1)
        if trial.verdict.succeeded.any()
        for name, values in trial.loop.weights(trial.starts[:, trial.verdict.kept]).items()
    }
    details = {"best": trials.index(best) + 1, "sets": [_summary(trial) for trial in trials]}
    return Learned(arrays, details, _figures(best, trials), _notes(best), _charts(best))


def _attempts(problem: Problem) -> Iterator[Problem]:
    """The problem as it is posed, and then forms of it that lead to a lower gain."""
    for caution in (1,) if "R" in problem.keys.model_fields_set else _CAUTIONS:
        problem.caution = caution
        yield problem
    # The network's inputs are scaled by the records and its output by the bounds, so a weak record
    # makes the gain too high. Only a linear plant answers a stronger one in the same way.
    if not problem.emulator.nonlinear:
        authority = problem.authority
        for wanted in _AUTHORITIES:
            if authority > 1.2 * wanted:  # any less has just been tried
                yield problem.amplified(authority / wanted)


def _try_all(
    problem: Problem, sets: Sequence[Sequence[str]], seed: int, session: Session
) -> list[Trial]:
    keys, trials = problem.keys, []
    loops = [Loop(problem, measured) for measured in sets]  # so that a bad set is refused at once
    for number, loop in enumerate(loops, 1):
        doing = f"sensor set {number} of {len(sets)}" if keys.search else f"{keys.starts} starts"
        doing += f", with {problem.caution} times the usual R" * (problem.caution > 1)
        doing += f", on records {problem.strength:.3g} times as strong" * (problem.strength > 1)
        starts = loop.first_weights(keys.starts, seed)
        costs = _METHODS[keys.method](loop, starts, session, doing)
        trials.append(Trial(loop, starts, costs, judge(loop, starts)))
    return trials


def _summary(trial: Trial) -> dict[str, Any]:
    succeeded = int(trial.verdict.succeeded.sum())
    return {
        "measure": list(trial.loop.measured),
        "succeeded": succeeded,
        "score": trial.score if succeeded else None,
    }


def _figures(best: Trial, trials: Sequence[Trial]) -> dict[str, float | str]:
    verdict, problem = best.verdict, best.loop.problem
    figures: dict[str, float | str] = {"plant": problem.emulator.origin}
    if problem.keys.modes:
        figures["modes"] = problem.modes(problem.keys.modes).describe()
    for number, trial in enumerate(trials if problem.keys.search else (), 1):
        count = trial.verdict.succeeded.sum()
        outcome = f"{count} succeed, score {trial.score:.3f}" if count else "none succeeds"
        figures[f"set {number}: {listing(trial.loop.measured)}"] = outcome
    if problem.keys.search:
        figures["kept set"] = trials.index(best) + 1
    figures["R"], figures["rate"] = float(problem.R.max()), problem.rate
    figures["starts"] = problem.keys.starts
    figures["successful starts"] = int(verdict.succeeded.sum())
    if problem.keys.aim or problem.keys.effort:
        figures["of those, meeting the aims"] = int(verdict.meeting.sum())
    training, validation = (
        verdict.training[..., verdict.kept],
        verdict.validation[..., verdict.kept],
    )
    for at, name in enumerate(problem.judged):
        figures[f"peak of {name} / uncontrolled, training"] = float(training[:, at].max())
        figures[f"peak of {name} / uncontrolled, worst validation"] = float(validation[:, at].max())
    figures["peak input / bound, training"] = float(training[:, -1].max())
    figures["input at rest / bound"] = float(verdict.rest[verdict.kept])
    return figures


def _notes(best: Trial) -> tuple[str, ...]:
    verdict, problem, notes = best.verdict, best.loop.problem, []
    if problem.onset:
        notes.append(
            f"The excitation is quiet at first, so 'window' begins at {problem.onset:g} s."
        )
    if problem.strength > 1:
        notes.append(
            "The excitation is weak for these bounds, and no start succeeded on it. "
            f"The network was trained on {problem.strength:.3g} times as much."
        )
    if not verdict.meeting.any():
        reached = verdict.training[..., verdict.kept].max(axis=0)
        wishes = zip([*problem.judged, "effort"], reached, verdict.aims, strict=True)
        missed = [f"{name} at {got:.3g}, not {aim:g}" for name, got, aim in wishes if got > aim]
        notes.append(
            f"No start meets all the aims on this excitation. The kept one has {'; '.join(missed)}."
        )
    worst = verdict.validation[:, :-1, verdict.kept].max(axis=0)
    return tuple(notes) + tuple(
        f"On one validation record, the peak of {name} is {ratio:.3g} times that without control."
        for name, ratio in zip(problem.judged, worst, strict=True)
        if ratio >= 1
    )


def _charts(best: Trial) -> dict[str, Any]:
    verdict, epochs = best.verdict, np.arange(len(best.costs)) + 1
    costs = {
        "kept start": (epochs, best.costs[:, verdict.kept]),
        "median of the successful": (epochs, np.median(best.costs[:, verdict.succeeded], axis=1)),
    }
    order = np.argsort(verdict.scores)[: verdict.succeeded.sum()]
    ratios = {
        name: (np.arange(len(order)) + 1, verdict.validation[:, at, order].mean(axis=0))
        for at, name in enumerate(best.loop.problem.judged)
    }
    return {
        "Cost": curves(costs, "epoch", "mean cost", log=True),
        "Successful starts on the validation records": curves(
            ratios, "rank", "mean peak / uncontrolled"
        ),
    }
