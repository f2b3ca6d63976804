"""Adding new rows to a fitted model without a retrain."""

from dataclasses import replace

import numpy as np

from ratinglab.data.ratings import Ratings, concatenate
from ratinglab.data.recoding import under
from ratinglab.recommender.history import History, add_rows, latest_time
from ratinglab.recommender.scorer import Scorer


def update(
    scorer: Scorer, trained: History, held_out: History | None, data: Ratings
) -> tuple[Scorer, Ratings, History | None]:
    """The scorer after learning from `data`, all that it has learnt from, and what stays held out.

    The held-out rows of the users in `data` join too, or their histories would have a gap.
    """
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
    # Data that holds every known pair is the whole data again, and its clicks are totals.
    whole = len(data) >= len(old) and trained.holds(data).sum() == len(old)
    more_clicks = old.clicks and not whole
    for rows in added:
        ratings, replaced = add_rows(
            ratings, under(rows, users, items), now, add_weights=more_clicks
        )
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
