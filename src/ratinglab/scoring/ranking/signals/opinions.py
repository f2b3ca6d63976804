"""Whether a user would like an item, apart from whether they would come across it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored
from ratinglab.linalg.subspace import right_singular_vectors
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_matrix import ItemMatrix, LowRank
from ratinglab.scoring.ranking.signals.base import Corpus, Signal

_RANK = 16
_ITEM_SHRINKAGE, _USER_SHRINKAGE = 10, 3  # in rows, of the two effects


@stored("opinion_signal")
@dataclass(frozen=True, eq=False)
class Opinions(Signal):
    """A truncated SVD of the preferences, less the items' and the users' effects."""

    weights: ItemMatrix
    item_effect: Array

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        histories = corpus.histories
        effect = histories.item_means(histories.preference - 1, _ITEM_SHRINKAGE)
        scale = (histories.item_counts + 2 * _ITEM_SHRINKAGE) ** -0.25
        weights = histories.rows.counts[histories.user] ** -0.25 * scale[histories.rows.indices]
        matrix = histories.weighted(weights * _residuals(histories, effect))
        vectors = right_singular_vectors(matrix, len(scale), _RANK, corpus.seed, corpus.threads)
        return cls(ItemMatrix(low_rank=LowRank.of(vectors, scale, scale)), effect)

    def scores(self, histories: Histories) -> dict[str, Array]:
        return {"opinions": self.weights.scores(histories, _residuals(histories, self.item_effect))}


def _residuals(histories: Histories, item_effect: Array) -> Array:
    left = histories.preference - 1 - item_effect[histories.rows.indices]
    counts = histories.rows.counts
    user_effect = histories.user_means(left) * counts / (counts + _USER_SHRINKAGE)
    residuals: Array = (left - user_effect[histories.user]).astype(np.float32)
    return residuals
