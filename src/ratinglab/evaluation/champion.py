"""Scoring two models of different splits on the held-out rows that neither was fitted on."""

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.ratings import Ratings
from ratinglab.data.recoding import pair_keys
from ratinglab.data.splits import Holdout
from ratinglab.errors import RatinglabError
from ratinglab.evaluation.lists import (
    ListTask,
    affordable_users,
    batches_of,
    list_table,
    relevant_rows,
)
from ratinglab.evaluation.metrics import Metric
from ratinglab.evaluation.predictions import predict_holdout
from ratinglab.recommender.fitted import Fitted
from ratinglab.recommender.history import History

# With fewer, chance decides between two good models: an RMSE on 500 rows is off by about 3%.
_FEWEST_ROWS, _FEWEST_USERS = 500, 50
_REVEALED = 20  # the most rows that a new user shows, as by default under split=users
_SCALE_SLACK = 0.25  # of the scale: two samples of one need not reach the same ends


def score_both(
    champion: Fitted, winner: Fitted, metric: Metric, list_length: int
) -> tuple[float, float, str]:
    """The two scores, and what they rest on in words. An error says why there are none."""
    if metric.table == "predictions" and champion.ranks:
        raise RatinglabError(f"it is a ranking model, which has no {metric.label}")
    held = _reveal_new_users(_unseen_rows(champion, winner), winner)
    if metric.table == "predictions":
        _require(len(held.ratings), _FEWEST_ROWS, "held-out rows")
        old, new = (metric.score(_predictions(model, held)) for model in (champion, winner))
        return old, new, f"{len(held.ratings):,} held-out rows that neither was fitted on"
    relevant = relevant_rows(held.ratings, float(winner.trained.rows.values.mean(dtype=np.float64)))
    most = min(affordable_users(champion), affordable_users(winner))
    # Neither lists what either was fitted on, since such a row can be no hit.
    task = ListTask(relevant, held.revealed, (champion.trained, winner.trained))
    task = task.sample(most, seed=0)
    users = len(task.relevant.users)
    _require(users, _FEWEST_USERS, "users with relevant held-out rows")
    old, new = (metric.score(list_table(model, task, list_length)) for model in (champion, winner))
    return old, new, f"{users:,} users' held-out rows that neither was fitted on"


def _unseen_rows(champion: Fitted, winner: Fitted) -> Ratings:
    if winner.held_out is None:
        raise RatinglabError("the winner has no held-out rows left, as after refit=all")
    held = winner.held_out.ratings()
    seen = _pairs_in(winner.held_out, champion.trained)
    shared = seen.sum() + _pairs_in(winner.trained, champion.trained).sum()
    if shared < min(len(champion.trained), len(winner.trained)) / 2:
        raise RatinglabError("it was fitted on other data: most of their rows differ")
    gap = np.abs(np.subtract(champion.scale, winner.scale)).max()
    if not held.clicks and gap > _SCALE_SLACK * np.ptp(champion.scale):
        raise RatinglabError("it was fitted on another scale of ratings")
    return held.take(~seen)


def _pairs_in(history: History, other: History) -> Array:
    """Whether each of `history.ratings()` is a pair of `other` too, in bounded memory."""
    found = []
    for _, users in batches_of(history.users):
        rows = history.ratings(users)
        theirs = pair_keys(other.pairs(users, rows.items), len(rows.items))
        found.append(pd.Series(pair_keys(rows, len(rows.items))).isin(theirs).to_numpy())
    return np.concatenate(found)


def _reveal_new_users(rows: Ratings, winner: Fitted) -> Holdout:
    """Users whom the winner's fit did not see show their first rows, and are scored on the rest."""
    is_new = (winner.scorer.users.find(rows.users) < 0)[rows.user]
    if not is_new.any():
        return Holdout(rows)
    by_user = pd.Series(np.zeros(len(rows)) if rows.timestamp is None else rows.timestamp)
    place = by_user.groupby(rows.user).rank(method="first").to_numpy()
    shown = is_new & (place <= np.minimum(rows.user_counts // 2, _REVEALED)[rows.user])
    return Holdout(rows.take(~shown), rows.take(shown))


def _predictions(model: Fitted, held: Holdout) -> dict[str, Array]:
    scored = predict_holdout(model.scorer, Holdout(held.ratings))
    if held.revealed is not None:
        folded = predict_holdout(model.scorer, held)["prediction"]
        is_new = ~scored["known_user"] & (held.revealed.user_counts[held.ratings.user] > 0)
        scored["prediction"] = np.where(is_new, folded, scored["prediction"])
    return scored


def _require(count: int, fewest: int, what: str) -> None:
    if count < fewest:
        raise RatinglabError(f"only {count:,} {what} are new to both, and {fewest} are needed")
