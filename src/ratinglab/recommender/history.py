"""What each user has had: rows grouped by user, so that one user's are quick to find."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ratinglab.arrays import Array, look_up
from ratinglab.data.ids import Ids
from ratinglab.data.ratings import NO_TIME, Pairs, Ratings
from ratinglab.data.recoding import pair_keys, recode
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.errors import RatinglabError


@stored("history")
@dataclass(frozen=True, eq=False)
class History:
    """Ratings in as few bytes as they allow. Each user's keep the order of the data."""

    users: Ids
    items: Ids
    rows: SparseRows  # a user's items, with the ratings as data; format 1 kept no ratings
    timestamp: Array | None = None
    clicks: bool = False

    @classmethod
    def of(cls, ratings: Ratings) -> "History":
        """The history of the users of `ratings`."""
        position = np.arange(len(ratings), dtype=np.int32)
        by_user = SparseRows.group(ratings.user, len(ratings.users), position)
        del position
        order, timestamp = by_user.indices, ratings.timestamp
        item = ratings.item.astype(np.min_scalar_type(len(ratings.items)))[order]
        rows = SparseRows(by_user.indptr, item, _narrow_ratings(ratings.rating)[order])
        if timestamp is not None:
            timestamp = _narrow_times(timestamp)[order]
        return cls(ratings.users, ratings.items, rows, timestamp, ratings.clicks)

    def __len__(self) -> int:
        return len(self.rows.indices)

    @cached_property
    def latest(self) -> int:
        """The time of the last row."""
        return 0 if self.timestamp is None else int(self.timestamp.max(initial=0))

    def pairs(self, users: Ids, items: Ids) -> Pairs:
        """What these users have had of these items, under the codes of the two tables."""
        theirs = self.rows.take(self.users.find(users))
        item = recode(theirs.indices, self.items, items)
        return Pairs(theirs.rows, item).take(item >= 0)

    def ratings(self, users: Ids | None = None) -> Ratings:
        """The rows of these users (by default, of all), under the codes of `users`."""
        if self.rows.data is None:
            raise RatinglabError("this model was saved without its ratings: fit it again")
        users = self.users if users is None else users
        codes = self.users.find(users)
        entries = slice(None) if users is self.users else self.rows.entries(codes)
        return Ratings(
            np.repeat(np.arange(len(users), dtype=np.int32), look_up(self.rows.counts, codes)),
            self.rows.indices[entries].astype(np.int32),
            None if self.timestamp is None else self.timestamp[entries].astype(np.int64),
            rating=self.rows.data[entries].astype(np.float32),
            users=users,
            items=self.items,
            clicks=self.clicks,
        )


def latest_time(*histories: History | None) -> int:
    """The time of the last row in any of these; 0 without timestamps."""
    return max(history.latest for history in histories if history is not None)


def join_rows(old: Ratings, new: Ratings, now: int, *, add_weights: bool) -> tuple[Ratings, Array]:
    """`old` and then `new`, each pair once, and the rows of `old` that were replaced.

    Both have the same id tables. New rows without timestamps are taken to be from `now`. A later
    rating replaces an earlier one, unless it is to add to a click's weight.
    """
    match = same_pair(old, new)
    again, stale, times = match >= 0, np.zeros(len(new), bool), None
    if old.timestamp is not None:
        stated = np.full(len(new), NO_TIME) if new.timestamp is None else new.timestamp
        times = np.where(stated == NO_TIME, now, stated)
        later_by = times - look_up(old.timestamp, match)
        corrects = (later_by == 0) & (new.rating != look_up(old.rating, match)) & (not add_weights)
        stale = again & (stated != NO_TIME) & (later_by <= 0) & ~corrects
    rating = new.rating + look_up(old.rating, match) if add_weights else new.rating
    replaced = match[again & ~stale]
    kept = np.ones(len(old), bool)
    kept[replaced] = False
    added = replace(new, rating=rating, timestamp=times).take(~stale)
    names = ["user", "item", "rating"] + ([] if times is None else ["timestamp"])
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(old, name)[kept], getattr(added, name)]) for name in names
    }
    return replace(old, **columns), replaced


def same_pair(old: Ratings, new: Ratings) -> Array:
    """For each new row, the old row of the same pair, or -1."""
    rows = np.flatnonzero(new.user_counts[old.user])
    keys = pair_keys(old.take(rows), len(old.items))
    order = np.argsort(keys)
    wanted = pair_keys(new, len(old.items))
    at = np.searchsorted(keys[order], wanted)
    found = np.append(keys[order], -1)[at] == wanted
    return np.where(found, np.append(rows[order], -1)[at], -1)


def _narrow_ratings(ratings: Array) -> Array:
    if max(ratings.max(initial=0), -ratings.min(initial=0)) > np.finfo(np.float16).max:
        return ratings
    narrow = ratings.astype(np.float16)
    return narrow if np.array_equal(narrow, ratings) else ratings


def _narrow_times(times: Array) -> Array:
    fits = times.min(initial=0) >= 0 and times.max(initial=0) < 2**32
    return times.astype(np.uint32) if fits else times
