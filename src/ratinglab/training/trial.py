"""One trial: a fit on the inner cut, stopped early if it falls behind."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ratinglab.errors import RatinglabError
from ratinglab.evaluation.metrics import rmse, score_holdout
from ratinglab.models.base import FitLog, Model
from ratinglab.recommender.scorer import Scorer
from ratinglab.scoring.base import Predictor
from ratinglab.training.prepare import PreparedData

CHECKPOINTS = 5  # evenly spaced scores per trial; the last is the final one


@dataclass(frozen=True)
class Trial:
    """A finished trial. It is plain data, since it is stored as JSON to resume from."""

    number: int
    params: dict[str, Any]
    state: Literal["complete", "pruned", "failed"]
    steps: list[int]
    scores: list[float]  # the inner RMSE at each of `steps`
    seconds: float
    error: str = ""


class Journal:
    """Remembers finished trials, so that a search can be resumed. This one forgets them."""

    def done(self, fold: int) -> Mapping[int, Trial]:
        """The fold's finished trials, by number."""
        return {}

    def add(self, fold: int, trial: Trial) -> None:
        """Remember a trial that has just finished."""


class _Pruned(Exception):
    pass


def run_trial(
    prepared: PreparedData,
    model: Model,
    fold: int,
    number: int,
    params: dict[str, Any],
    to_beat: list[float],
) -> Trial:
    """Fit `model` with `params`. `to_beat` is the worst score allowed at each checkpoint."""
    inner = prepared.inner(fold)
    held = inner.holdouts["inner"]
    steps: list[int] = []
    scores: list[float] = []
    last_step = 0

    def record(step: int, predictor: Predictor) -> None:
        scored = score_holdout(Scorer.of(predictor, inner.train, model.clip), held)
        steps.append(step)
        scores.append(rmse(scored["prediction"] - held.ratings.rating))

    def watch(step: int, total: int, so_far: Callable[[], Predictor] | None) -> None:
        nonlocal last_step
        last_step = total
        if so_far and step < total and step * CHECKPOINTS >= (len(scores) + 1) * total:
            record(step, so_far())
            # The first checkpoint is too early to judge by.
            if 1 < len(scores) < len(to_beat) and scores[-1] > to_beat[len(scores) - 1]:
                raise _Pruned

    start = time.perf_counter()
    state: Literal["complete", "pruned", "failed"] = "complete"
    message = ""
    try:
        candidate = model.with_values(**params)
        candidate.check(inner.train)
        predictor = candidate.fit(inner.train, FitLog(watch))
        record(last_step, predictor)
    except _Pruned:
        state = "pruned"
    except RatinglabError as error:  # such as a learning rate that diverges
        state, message = "failed", str(error)
    return Trial(number, params, state, steps, scores, time.perf_counter() - start, message)
