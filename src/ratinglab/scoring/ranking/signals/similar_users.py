"""What the users with the most similar histories liked."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.signals.base import Corpus, Signal, damped, sample_of
from ratinglab.scoring.ranking.sparse import sparse_product

_NEIGHBOURS = 100
_POWER = 3  # of the similarity, so that the nearest users decide
_ENTRIES = 1_500_000  # searched for each list; it bounds a list's time


@stored("similar_users_signal")
@dataclass(frozen=True, eq=False)
class SimilarUsers(Signal):
    """User-based nearest neighbours. A user who finds themselves only scores what they have."""

    others: Histories

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        return cls(sample_of(corpus.histories, _ENTRIES))

    def scores(self, histories: Histories) -> dict[str, Array]:
        from ratinglab.kernels.item_weights import largest_products

        count, others = len(histories), self.others
        nearest = np.zeros((count, _NEIGHBOURS), np.int32)
        similarity = np.zeros((count, _NEIGHBOURS), np.float32)
        largest_products(
            histories.positive(histories.chosen).arrays,
            np.arange(count, dtype=np.int32),
            np.full(count, -1, np.int32),
            self._users_by_item.arrays,
            self._user_scale,
            nearest,
            similarity,
        )
        similarity /= np.sqrt(histories.rows.counts.clip(1), dtype=np.float32)[:, None]
        votes = (similarity**_POWER).ravel()
        voters = SparseRows(np.arange(count + 1) * _NEIGHBOURS, nearest.ravel(), votes)
        return {"similar_users": sparse_product(voters, self._items_by_user, others.n_items)}

    @cached_property
    def _user_scale(self) -> Array:
        scale: Array = self.others.rows.counts.clip(1).astype(np.float32) ** -0.5
        return scale

    @cached_property
    def _users_by_item(self) -> SparseRows:
        others = self.others
        rarity = damped(others.item_counts, 0.5)[others.rows.indices]
        return others.positive(others.chosen * rarity).transposed(others.n_items)

    @cached_property
    def _items_by_user(self) -> SparseRows:
        others = self.others
        return others.weighted(others.preference * others.rows.counts[others.user] ** -0.25)
