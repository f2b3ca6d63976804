"""What each user has had, in order, and how much they liked it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ratinglab.arrays import Array, order_in_time, stable_order, sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored

# A rating is a dislike in this part of the way from the lowest rating to the mean one. That is one
# star of five, or up to two points of ten; two stars still tell what somebody tends to choose.
_DISLIKED = 1 / 3
_FORGOTTEN = 1e-3  # a recency weight below this changes no list, and is not worth adding


@stored("preference_scale")
@dataclass(frozen=True)
class PreferenceScale:
    """Turns ratings or click weights into preferences: 1 is typical, and below 0 is a dislike."""

    clicks: bool
    neutral: float  # the value whose preference is 0
    typical: float  # the value whose preference is 1; for clicks, a value is log(1 + weight)

    @classmethod
    def of(cls, train: Ratings) -> Self:
        """The scale of these ratings. Shifting or stretching ratings changes no preference."""
        if train.clicks:
            return cls(True, 0.0, float(np.log1p(train.rating).mean(dtype=np.float64)))
        low, high = train.scale
        if low == high:
            return cls(False, low - 1, low)
        return cls(False, low + _DISLIKED * (train.mean - low), train.mean)

    def __call__(self, rating: Array) -> Array:
        """Each rating's preference."""
        value = np.log1p(rating) if self.clicks else rating
        preference: Array = (value - np.float64(self.neutral)) / (self.typical - self.neutral)
        return preference.astype(np.float32)


@stored("histories")
@dataclass(frozen=True, eq=False)
class Histories:
    """Each user's items, the oldest first, with a preference for each."""

    rows: SparseRows
    scale: PreferenceScale
    n_items: int
    timestamp: Array | None = None  # of each entry
    user_features: SparseRows | None = None  # from their attributes

    @classmethod
    def of(cls, ratings: Ratings, scale: PreferenceScale | None = None) -> Self:
        """The histories of these rows. Rows at one time, or without times, keep their order."""
        scale = scale or PreferenceScale.of(ratings)
        if ratings.timestamp is None:
            order, timestamp = stable_order(ratings.user), None
        else:
            order = order_in_time(ratings.user, ratings.timestamp)
            timestamp = ratings.timestamp[order]
        items = ratings.item[order].astype(np.int32, copy=False)
        rows = SparseRows.from_counts(ratings.user_counts, items, scale(ratings.rating[order]))
        return cls(rows, scale, len(ratings.items), timestamp)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def preference(self) -> Array:
        """The preference of each entry."""
        return self.rows.values

    @cached_property
    def chosen(self) -> Array:
        """1 for each entry, whatever its preference, but 0 for a dislike."""
        return (self.preference > 0).astype(np.float32)

    @cached_property
    def user(self) -> Array:
        """The user of each entry."""
        return self.rows.rows

    @cached_property
    def age(self) -> Array:
        """How many entries follow each entry in its history."""
        last = np.repeat((self.rows.indptr[1:] - 1).astype(np.int32), self.rows.counts)
        age: Array = last - np.arange(len(last), dtype=np.int32)
        return age

    @cached_property
    def item_counts(self) -> Array:
        """Entries per item."""
        return sum_by(self.rows.indices, self.n_items)

    def recent(self, decay: float) -> Array:
        """`chosen`, times `decay` for each later entry."""
        weights: Array = self.chosen * np.float32(decay) ** self.age.astype(np.float32)
        weights[weights < _FORGOTTEN] = 0
        return weights

    def user_means(self, values: Array, weights: Array | None = None) -> Array:
        """Each user's mean of `values`, of which each entry has one; 0 without entries."""
        totals = np.bincount(self.user, values if weights is None else values * weights, len(self))
        means: Array = totals / np.bincount(self.user, weights, len(self)).clip(1e-9)
        return means

    def item_means(self, values: Array, shrinkage: float) -> Array:
        """Each item's mean of `values`, as if it had `shrinkage` more entries at the mean."""
        totals = sum_by(self.rows.indices, self.n_items, values)
        means: Array = (totals + shrinkage * totals.sum() / len(values)) / (
            self.item_counts + shrinkage
        )
        return means.astype(np.float32)

    def take(self, users: Array) -> Self:
        """These users' histories. User -1 has none."""
        timestamp = None if self.timestamp is None else self.timestamp[self.rows.entries(users)]
        features = None if self.user_features is None else self.user_features.take(users)
        return replace(
            self, rows=self.rows.take(users), timestamp=timestamp, user_features=features
        )

    def weighted(self, weights: Array) -> SparseRows:
        """A users x items matrix with one of `weights` for each entry."""
        return replace(self.rows, data=weights.astype(np.float32, copy=False))

    def positive(self, weights: Array) -> SparseRows:
        """`weighted`, without the entries whose weight is not above 0."""
        weights = weights.astype(np.float32, copy=False)
        kept = weights > 0
        indptr = np.append(0, np.cumsum(kept))[self.rows.indptr]
        return SparseRows(indptr, self.rows.indices[kept], weights[kept])
