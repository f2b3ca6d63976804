"""Moving rows between id tables, and matching their pairs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ratinglab.arrays import Array
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import Pairs, Ratings


def pair_keys(pairs: Pairs, n_items: int) -> Array:
    """One number for each distinct pair."""
    keys: Array = np.multiply(pairs.user, n_items, dtype=np.int64)
    keys += pairs.item
    return keys


def recode(codes: Array, source: Ids, target: Ids) -> Array:
    """Codes of `source` as codes of `target`, or -1."""
    if source is target:
        return codes.astype(np.int32, copy=False)
    if len(codes) >= len(source):
        return target.find(source).take(codes)
    distinct, position = np.unique(codes, return_inverse=True)  # look up only what is asked
    return target.find(source.take(distinct)).take(position)


def recoded(ratings: Ratings, users: Ids, items: Ids) -> Ratings:
    """The rows whose ids are in these tables, under their codes."""
    user, item = (
        recode(ratings.user, ratings.users, users),
        recode(ratings.item, ratings.items, items),
    )
    return replace(ratings, user=user, item=item, users=users, items=items).take(
        (user >= 0) & (item >= 0)
    )


def spelt_like(ratings: Ratings, users: Ids, items: Ids) -> Ratings:
    """The rows, with the leading zeros that their ids have in these tables."""
    user_ids, user = ratings.users.spelt_like(users)
    respelt = replace(ratings, user=user[ratings.user], users=user_ids)
    if ratings.items is not items:
        item_ids, item = ratings.items.spelt_like(items)
        respelt = replace(respelt, item=item[ratings.item], items=item_ids)
    if ratings.unrated is None:
        return respelt
    return replace(respelt, unrated=spelt_like(ratings.unrated, users, items))


def also_in(ratings: Ratings, other: Ratings) -> Array:
    """Whether each row's pair is among `other`'s too."""
    width = len(ratings.items)
    theirs = pair_keys(recoded(other, ratings.users, ratings.items), width)
    shared: Array = pd.Series(pair_keys(ratings, width)).isin(theirs).to_numpy()
    return shared
