"""A whole training, and what is stored and told of it."""

import json
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from plantloop.components import component
from plantloop.control.sac.training import Training
from plantloop.control.sac.trials import Score
from plantloop.control.training.files import plain
from plantloop.control.training.recipe import Learned
from plantloop.control.training.report import curves
from plantloop.control.training.session import Session
from plantloop.faults import blaming
from plantloop.recipe import Context
from plantloop.results.plots.style import Figure

if TYPE_CHECKING:
    from plantloop.control.sac.recipe import SAC

_DOING = "Learning"


def train(keys: SAC, context: Context, session: Session) -> Learned:
    with blaming("'baseline'"):
        rival = None if keys.baseline is None else component({**_period(keys), **keys.baseline})
    with ExitStack() as resources:
        training = Training(keys, context.scenario, context.name, context.rng(), resources)
        # First, so that a fault in it costs no training.
        baseline = training.baseline(rival)
        total = training.episodes

        def show(number: int, part: float) -> None:
            session.show(_DOING, (number + part) / total)

        for number in session.steps(_DOING, total, training.kept()):
            training.episode(number, partial(show, number))
            session.status = f"episode {number + 1} of {total}"
            if training.history:
                median, rival_score = np.median(training.history[-1][1]), baseline[0].cost[0]
                session.status += f", score {median:.4g} (baseline {rival_score:.4g})"
        return _learned(training, training.test(), *baseline)


def _period(keys: SAC) -> dict[str, float]:
    return {"period": keys.period} if keys.period else {}


def _learned(training: Training, test: Score, rival_validation: Score, rival: Score) -> Learned:
    keys, best, counts = training.keys, training.best, training.counts
    kept = min(range(keys.seeds), key=lambda seed: best[seed]["rank"])
    episodes, scores = map(np.array, zip(*training.history, strict=True))
    figures: dict[str, float | str] = {
        "Test score": float(test.cost[kept]),
        "Test score of the baseline": float(rival.cost[0]),
        "Test score, median seed": float(np.median(test.cost)),
        "Test score, worst seed": float(test.cost.max()),
        "Policy kept": f"seed {kept + 1}, episode {best[kept]['episode']}",
        "Training episodes, all seeds": counts["begun"],
        "Failed training episodes": counts["failed"],
        "Failed test episodes": round(test.failed[kept] * keys.test_episodes),
    }
    notes = []
    if counts["failed"]:
        notes.append(f"The last failure in training: {counts['cause']}")
    for who, share in (("The policy", test.failed[kept]), ("The baseline", rival.failed[0])):
        if share:
            left_out = ", and its score leaves out what they lost" * (not training.priced)
            notes.append(f"{who} fails in {share:.0%} of the test episodes{left_out}.")
    if np.allclose(test.cost, [each["rank"][1] for each in best], rtol=1e-12, atol=0):
        notes.append(
            "All episodes are alike, so the test score says nothing of other starts or loads. "
            "Add 'vary' or a random source."
        )
    if keys.baseline is None and test.ranks()[kept] >= rival.ranks()[0]:
        notes.append(
            "The policy is no better than doing nothing. Try more 'episodes', narrower 'bounds', "
            "or a 'period' and 'discount' with which an action's effect shows within "
            f"{1 / (1 - keys.discount):.0f} steps."
        )
    details = {
        "episodes": episodes,
        "validation": scores.T,
        "test": test.cost,
        "baseline": {"validation": rival_validation.cost[0], "test": rival.cost[0]},
        "validation_seeds": training.validation_seeds,
        "test_seeds": training.test_seeds,
    }
    details = json.loads(json.dumps(details, default=plain))  # as they will be read back
    chart = {"The score on the validation episodes, without exploration": _chart(details)}
    return Learned(best[kept]["policy"], details, figures, tuple(notes), chart)


def _chart(details: dict[str, Any]) -> Figure:
    episodes, level = details["episodes"], details["baseline"]["validation"]
    lines = {f"seed {n}": (episodes, scores) for n, scores in enumerate(details["validation"], 1)}
    lines["baseline"] = ([0, episodes[-1]], [level, level])
    positive = min(np.min(details["validation"]), level) > 0
    chart = curves(lines, "episodes", "score, mean over the steps", log=bool(positive))
    chart["data"][-1]["line"] = {"color": "#28313d", "dash": "dash"}
    return chart
