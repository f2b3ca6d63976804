"""Scoring two models of different splits on the held-out rows that neither was fitted on."""

from dataclasses import replace

from ratinglab.data.ratings import Ratings
from ratinglab.data.splits import Holdout
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.lists import ListTask, affordable_users, list_table, relevant_rows
from ratinglab.evaluation.metrics import Metric
from ratinglab.evaluation.predictions import predict_holdout
from ratinglab.recommender.fitted import Fitted

# With fewer, chance decides between two good models: an RMSE on 500 rows is off by about 3%.
_FEWEST_ROWS, _FEWEST_USERS = 500, 50


class NotComparableError(RatinglabError):
    """The two models have too little to be judged on."""


def score_both(
    champion: Fitted, challenger: Fitted, metric: Metric, list_length: int
) -> tuple[list[float], str]:
    """The two scores, and what they rest on in words."""
    models = champion, challenger
    if metric.table == "predictions" and champion.ranks:
        raise NotComparableError(f"it is a ranking model, which has no {metric.label}")
    rows = _unseen_rows(champion, challenger)
    if metric.table == "predictions":
        _require(len(rows), _FEWEST_ROWS, "held-out rows")
        scores = [metric.score(predict_holdout(model.scorer, Holdout(rows))) for model in models]
        return scores, f"{len(rows):,} held-out rows that neither was fitted on"
    task = ListTask(relevant_rows(rows, challenger.trained.ratings().mean))
    task = task.sample(min(map(affordable_users, models)), seed=0)
    _require(len(task.relevant.users), _FEWEST_USERS, "users with relevant held-out rows")
    # Neither may list what the other was fitted on, since such a row can be no hit.
    scores = [
        metric.score(list_table(model, replace(task, excluded=(other.trained,)), list_length))
        for model, other in (models, models[::-1])
    ]
    return scores, f"{len(task.relevant.users):,} users' held-out rows that neither was fitted on"


def _unseen_rows(champion: Fitted, challenger: Fitted) -> Ratings:
    if challenger.held_out is None:
        raise NotComparableError("the challenger has no held-out rows left, as after refit=all")
    held = challenger.held_out.ratings()
    seen = champion.trained.holds(held)
    shared = seen.sum() + champion.trained.holds(challenger.trained.ratings()).sum()
    if shared < min(len(champion.trained), len(challenger.trained)) / 2:
        raise NotComparableError("it was fitted on other data: most of their rows differ")
    return held.take(~seen)


def _require(count: int, fewest: int, what: str) -> None:
    if count < fewest:
        raise NotComparableError(f"only {count:,} {what} are new to both, and {fewest} are needed")
