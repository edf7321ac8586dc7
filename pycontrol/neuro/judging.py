"""Which starts succeed, and which of them is kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import casadi
import numpy as np
from numpy.typing import NDArray

from plantloop.control.neuro.emulator import MARGINAL
from plantloop.control.neuro.folding import Fold, by_groups, highest
from plantloop.control.neuro.loop import Loop
from plantloop.control.neuro.problem import Record
from plantloop.control.objective import Array

_NEWTON_STEPS = 30


@dataclass(frozen=True, eq=False)
class Verdict:
    """How all starts did. Ratios are peaks with control over those without.

    `training` and `validation` are indexed by record, judged signal and start. After the judged
    signals comes the peak input, as a share of half its span. What was not tried is NaN.
    """

    training: Array
    validation: Array
    stable: NDArray[np.bool_]
    rest: Array  # the largest input of each start once all is still, as such a share
    aims: Array  # for the training ratios, and the peak input

    @property
    def calming(self) -> NDArray[np.bool_]:
        """Whether a start lowers every judged peak on every training record."""
        return np.asarray((self.training[:, :-1] < 1).all(axis=(0, 1)))

    @property
    def succeeded(self) -> NDArray[np.bool_]:
        """Whether it is also stable, and lowers each peak on the validation records' average."""
        return np.asarray(self.stable & (self.validation[:, :-1].mean(axis=0) < 1).all(axis=0))

    @property
    def scores(self) -> Array:
        """The mean of all validation ratios and input shares; infinite without success."""
        return np.where(self.succeeded, self.validation.mean(axis=(0, 1)), np.inf)

    @property
    def meeting(self) -> NDArray[np.bool_]:
        """Whether a start succeeds, and meets the aims on every training record."""
        met = (self.training <= self.aims[:, None]).all(axis=(0, 1))
        return np.asarray(self.succeeded & met)

    @property
    def kept(self) -> int:
        """The best score among the starts that meet the aims, or among all if none does."""
        meeting = self.meeting
        return int(np.where(meeting | ~meeting.any(), self.scores, np.inf).argmin())

    def why_none(self, judged: Sequence[str]) -> str:
        """Say at which hurdle the last starts fell."""
        if not np.isfinite(self.training).all(axis=(0, 1)).any():
            return "all of them diverged. Lower 'rate'"
        if self.calming.any() and not self.stable.any():
            return (
                f"the {self.calming.sum()} that calm the plant leave the loop unstable. "
                "Raise 'R', lower 'rate', or measure other signals"
            )
        tried = self.validation.mean(axis=0) if self.calming.any() else self.training.max(axis=0)
        ratios = np.nan_to_num(tried[:-1], nan=np.inf)
        best = ratios[:, ratios.max(axis=0).argmin()]
        return (
            f"even the best leaves the peak of {judged[int(best.argmax())]} at {best.max():.3g} "
            f"times that without control, in {'validation' if self.calming.any() else 'training'}. "
            "Raise 'R' or 'modes', weigh it in 'Q', measure other signals, "
            "or leave it out of 'judge'"
        )


def judge(loop: Loop, starts: Array) -> Verdict:
    """Run every start with its weights frozen. Each hurdle is tried only after the one before."""
    problem, count = loop.problem, starts.shape[1]
    peaks = casadi.SX.sym("peaks", loop.judged.numel())
    fold = Fold(
        casadi.vertcat(loop.w, peaks, loop.state),
        loop.sample,
        loop.constant,
        casadi.vertcat(loop.w, highest(peaks, loop.judged, loop.after), loop.after),
    )
    verdict = Verdict(
        _ratios(loop, fold, problem.training, starts),
        np.full((len(problem.validation), peaks.numel(), count), np.nan),
        np.zeros(count, np.bool_),
        np.full(count, np.nan),
        problem.aims,
    )
    resting = _resting(loop)
    for start in np.flatnonzero(verdict.calming):
        verdict.stable[start], verdict.rest[start] = _rest(resting, starts[:, start])
    if (stable := verdict.stable).any():
        verdict.validation[..., stable] = _ratios(loop, fold, problem.validation, starts[:, stable])
    return verdict


def _ratios(loop: Loop, fold: Fold, records: Sequence[Record], starts: Array) -> Array:
    size, groups = loop.judged.numel(), loop.problem.judged.values()

    def peaks(w: Array) -> Array:
        return np.vstack([fold(w, record.excitation)[len(w) :][:size] for record in records])

    uncontrolled = [
        [*(max(record.peaks[name] for name in names) for names in groups), 1] for record in records
    ]
    controlled = by_groups(peaks, starts).reshape(len(records), size, -1)
    return np.asarray(controlled / np.array(uncontrolled)[..., None])


def _resting(loop: Loop) -> casadi.Function:
    """(state, w) → the next state without excitation, its Jacobian, and the input's share."""
    given = casadi.vertcat(loop.sample, loop.constant.symbol)
    values = casadi.SX(np.append(np.zeros(loop.sample.numel()), loop.constant.values))
    after, share = casadi.substitute([loop.after, loop.judged[-1]], [given], [values])
    slopes = casadi.jacobian(after, loop.state)
    return casadi.Function("resting", [loop.state, loop.w], [after, slopes, share])


def _rest(resting: casadi.Function, w: Array) -> tuple[bool, float]:
    """Find by Newton's method where the loop rests, and tell whether it is stable there."""
    state = np.zeros(resting.size1_in(0))
    for _ in range(_NEWTON_STEPS):
        after, slopes, share = (result.full() for result in resting(state, w))
        if not np.isfinite(slopes).all() or not np.isfinite(after).all():
            break
        miss = after[:, 0] - state
        if np.abs(miss).max() <= 1e-9 * np.abs(state).max():
            return bool(np.abs(np.linalg.eigvals(slopes)).max() <= MARGINAL), share.item()
        state = state + np.linalg.lstsq(np.eye(len(state)) - slopes, miss)[0]
    return False, np.nan
