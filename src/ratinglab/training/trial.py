"""One trial: a fit on the inner cut, stopped early if it falls behind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ratinglab.data.splits import Split
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.lists import ListTask, list_table
from ratinglab.evaluation.metrics import Metric, find_metric
from ratinglab.evaluation.predictions import predict_holdout
from ratinglab.models.base import FitLog, Model
from ratinglab.recommender.fitted import Fitted
from ratinglab.recommender.scorer import Scorer
from ratinglab.scoring.base import Predictor
from ratinglab.scoring.terms import Terms
from ratinglab.settings.options import RunKeys
from ratinglab.training.prepare import PreparedData
from ratinglab.training.timing import timed_fits

CHECKPOINTS = 5  # evenly spaced scores per trial; the last is the final one
_LIST_USERS = 3_000  # whose lists score a trial: the same for all trials, so the noise cancels
_EARLY_ROWS = 100_000  # likewise, enough held-out ratings for the checkpoints before the last


@dataclass(frozen=True)
class Trial:
    """A finished trial. It is plain data, since it is stored as JSON to resume from."""

    number: int
    params: dict[str, Any]
    state: Literal["complete", "pruned", "failed"]
    steps: list[int]
    scores: list[float]  # the metric on the inner cut, at each of `steps`
    seconds: float
    error: str = ""
    sampled: bool = False  # it ran on a sample, so its scores compare only with those of its like


def best_of(trials: list[Trial], metric: Metric) -> Trial:
    """The complete trial with the best score; of equals, the first."""
    complete = [trial for trial in trials if trial.state == "complete"]
    if not complete:
        raise RatinglabError(f"every trial failed: {trials[-1].error}")
    return min(complete, key=lambda trial: metric.loss(trial.scores[-1]))


def rounded(value: Any) -> Any:
    """A key's value as a trial takes it: short enough to read and to type."""
    return float(f"{value:.3g}") if isinstance(value, float) else value


class Journal:
    """Remembers finished trials, so that a search can be resumed. This one forgets them."""

    def done(self, fold: int) -> Mapping[int, Trial]:
        """The fold's finished trials, by number."""
        return {}

    def add(self, fold: int, trial: Trial) -> None:
        """Remember a trial that has just finished."""


_Score = Callable[[Scorer], float]


class _Pruned(Exception):
    pass


def run_trial(
    prepared: PreparedData,
    model: Model,
    keys: RunKeys,
    fold: int,
    number: int,
    params: dict[str, Any],
    to_beat: list[float],
    sampled: bool,
) -> Trial:
    """Fit `model` with `params`. `to_beat` is the worst score allowed at each checkpoint."""
    inner = prepared.inner_sample(fold) if sampled else prepared.inner(fold)
    metric = find_metric(keys.metric, keys.list_length)
    early_score, final_score = _scoring(model, inner, metric, keys.list_length)
    steps: list[int] = []
    scores: list[float] = []
    last_step = 0

    def record(step: int, predictor: Predictor, score: _Score) -> None:
        scores.append(score(Scorer.of(predictor, inner.train, model.clip)))
        steps.append(step)

    def watch(step: int, total: int, so_far: Callable[[], Predictor] | None) -> None:
        nonlocal last_step
        last_step = total
        if so_far and step < total and step * CHECKPOINTS >= (len(scores) + 1) * total:
            record(step, so_far(), early_score)
            # The first checkpoint is too early to judge by.
            judged = 1 < len(scores) < len(to_beat)
            if judged and metric.loss(scores[-1]) > metric.loss(to_beat[len(scores) - 1]):
                raise _Pruned

    times: dict[str, float] = {}
    state: Literal["complete", "pruned", "failed"] = "complete"
    message = ""
    with timed_fits(times, "trial", model, inner.train):
        try:
            candidate = model.with_values(**params)
            candidate.check(inner.train)
            predictor = candidate.fit(inner.train, FitLog(watch))
            record(last_step, predictor, final_score)
        except _Pruned:
            state = "pruned"
        except RatinglabError as error:  # such as a learning rate that diverges
            state, message = "failed", str(error)
    return Trial(number, params, state, steps, scores, times["trial_seconds"], message, sampled)


def _scoring(model: Model, inner: Split, metric: Metric, list_length: int) -> tuple[_Score, _Score]:
    """How to score a fit on the inner cut: at the early checkpoints, and at its end."""
    if metric.table == "predictions":
        held = inner.holdouts["inner"]
        every = max(len(held.ratings) // _EARLY_ROWS, 1)
        some = replace(held, ratings=held.ratings.take(np.arange(0, len(held.ratings), every)))
        return (
            lambda scorer: metric.score(predict_holdout(scorer, some)),
            lambda scorer: metric.score(predict_holdout(scorer, held)),
        )
    task = ListTask.of(inner, "inner").sample(_LIST_USERS, model.seed)
    if not len(task.relevant):
        raise RatinglabError(f"the inner cut has no relevant rows to search on by {metric.label}")

    # The histories are the same at every checkpoint.
    blank = Fitted.of(model.name, {}, Scorer.of(Terms(0.0), inner.train, False), inner.train)

    def score(scorer: Scorer) -> float:
        return metric.score(list_table(replace(blank, scorer=scorer), task, list_length))

    return score, score
