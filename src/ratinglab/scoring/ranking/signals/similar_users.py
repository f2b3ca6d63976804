"""What the users with the most similar histories liked."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_matrix import sparse_product
from ratinglab.scoring.ranking.signals.base import Corpus, Signal, damped, sample_of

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
        query = histories.weighted(histories.chosen)
        similarity = sparse_product(query, self._users_by_item, len(self.others))
        size = min(_NEIGHBOURS, len(self.others))
        nearest = np.sort(np.argpartition(similarity, -size, axis=1)[:, -size:], axis=1)
        votes = np.take_along_axis(similarity, nearest, axis=1)
        votes /= np.sqrt(histories.rows.counts.clip(1), dtype=np.float32)[:, None]
        voters = SparseRows(
            np.arange(len(votes) + 1) * size,
            nearest.astype(np.int32).ravel(),
            votes.ravel() ** _POWER,
        )
        return {"similar_users": sparse_product(voters, self._items_by_user, histories.n_items)}

    @cached_property
    def _users_by_item(self) -> SparseRows:
        others = self.others
        rarity = damped(others.item_counts, 0.5)[others.rows.indices]
        weights = others.chosen * rarity * others.rows.counts[others.user] ** -0.5
        return others.positive(weights).transposed(others.n_items)

    @cached_property
    def _items_by_user(self) -> SparseRows:
        others = self.others
        return others.weighted(others.preference * others.rows.counts[others.user] ** -0.25)
