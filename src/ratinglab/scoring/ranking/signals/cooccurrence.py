"""The strongest single links between a user's items and another, where `graph` adds up all."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored
from ratinglab.linalg.item_ridge import Interactions
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_matrix import ItemMatrix
from ratinglab.scoring.ranking.signals.base import Corpus, Signal, damped

_NEIGHBOURS = 150


@stored("cooccurrence_signal")
@dataclass(frozen=True, eq=False)
class Cooccurrence(Signal):
    """The users that two items share, as a part of either's users. Squares favour strong links."""

    shared: ItemMatrix
    per_user: Array  # 1 / each item's users

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        histories = corpus.histories
        per_user, items = damped(histories.item_counts, 1), np.arange(histories.n_items)
        chosen = Interactions(histories.positive(histories.chosen), len(items))
        scale = np.sqrt(per_user)
        columns, values = chosen.nearest(items, _NEIGHBOURS, scale, corpus.threads)
        return cls(ItemMatrix.of_largest(columns, values / scale[columns]), per_user)

    def scores(self, histories: Histories) -> dict[str, Array]:
        weights = histories.chosen * self.per_user[histories.rows.indices]
        forward, cosine = (self._squares.scores(histories, w) for w in (weights**2, weights))
        backward = self.shared.scores(histories, histories.chosen)
        cosine *= self.per_user
        backward *= self.per_user
        return {
            "link_forward": np.sqrt(forward, out=forward),
            "link_cosine": np.sqrt(cosine, out=cosine),
            "link_backward": backward,
        }

    @cached_property
    def _squares(self) -> ItemMatrix:
        assert self.shared.sparse is not None
        return ItemMatrix(sparse=replace(self.shared.sparse, data=self.shared.sparse.values**2))
