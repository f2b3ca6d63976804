"""Adding new rows to a fitted model without a retrain."""

from dataclasses import replace
from typing import Any

import numpy as np

from ratinglab.data.ratings import Ratings, concatenate
from ratinglab.data.recoding import also_in, recoded
from ratinglab.io.collect import merge_repeats
from ratinglab.memory import require_memory
from ratinglab.recommender.history import History, join_rows, latest_time, same_pair
from ratinglab.recommender.scorer import Scorer

_ROW_BYTES = 100  # for each row, old or new: measured at 65 for als to 95 for biases
_WHOLE_DATA = 0.9  # of the known pairs: an export may have lost a few users since the fit


def update(
    scorer: Scorer, trained: History, held_out: History | None, data: Ratings
) -> tuple[Scorer, Ratings, History | None]:
    """The scorer after learning from `data`, all that it has learnt from, and what stays held out.

    The held-out rows of the users in `data` join too, or their histories would have a gap.
    """
    require_memory(_ROW_BYTES * (len(trained) + len(data)), "the update", "use a larger machine")
    users, items = scorer.users.extended(data.users), scorer.items.extended(data.items)
    now = latest_time(trained, held_out)
    old, added = trained.ratings(), [data]
    if held_out is not None:
        held = held_out.ratings()
        theirs = (data.users.find(held.users) >= 0)[held.user]
        added.insert(0, held.take(theirs).compact())
        items = items.extended(added[0].items)
        held_out = None if theirs.all() else History.of(held.take(~theirs).compact())
    ratings, n_old = replace(old, users=users, items=items), len(old)
    # Data with nearly every known pair is the whole data again, and its clicks are totals.
    more_clicks = old.clicks and also_in(old, data).mean() < _WHOLE_DATA
    for rows in added:
        rows = recoded(rows, users, items)
        if rows.clicks:
            rows = _merge_clicks(_later_than(rows, ratings) if more_clicks else rows)
        ratings, replaced = join_rows(ratings, rows, now, add_weights=more_clicks)
        n_old -= int(np.count_nonzero(replaced < n_old))
    catalogue, attributes = scorer.catalogue, scorer.user_attributes
    if data.catalogue is not None:
        catalogue = catalogue.updated(data.catalogue) if catalogue else data.catalogue
    if (described := data.user_attributes) is not None:
        attributes = attributes.updated(described) if attributes else described
    ratings = replace(ratings, catalogue=catalogue, user_attributes=attributes)
    predictor = scorer.predictor
    if n_old < len(ratings):
        predictor = predictor.update(ratings, np.arange(len(ratings)) >= n_old)
    return Scorer(predictor, users, items, catalogue, scorer.bounds, attributes), ratings, held_out


def with_unrated(known: History | None, new: Ratings | None) -> History | None:
    """The pairs without a rating, with the new ones."""
    if new is None:
        return known
    return History.of(new if known is None else concatenate([known.ratings(), new]))


def _later_than(clicks: Ratings, known: Ratings) -> Ratings:
    """The clicks that came after their pair's last known one. The others have been counted."""
    if clicks.timestamp is None or known.timestamp is None:
        return clicks
    row = same_pair(known, clicks)
    return clicks.take((row < 0) | (clicks.timestamp > known.timestamp[row]))


def _merge_clicks(clicks: Ratings) -> Ratings:
    columns: dict[str, Any] = {"user": clicks.user, "item": clicks.item, "rating": clicks.rating}
    if clicks.timestamp is not None:
        columns["timestamp"] = clicks.timestamp
    merge_repeats(columns, clicks=True)
    return replace(clicks, **columns)
