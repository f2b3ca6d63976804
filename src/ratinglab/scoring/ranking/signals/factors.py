"""The leading singular directions: broad tastes, which reach items that share no user."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored
from ratinglab.linalg.subspace import right_singular_vectors
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_matrix import ItemMatrix, LowRank
from ratinglab.scoring.ranking.signals.base import Corpus, Signal, damped

_RANK_PER_ROOT_ITEM, _MAX_RANK = 1.5, 256  # about 90 for MovieLens 1M
_DECAY = 0.8


@stored("factor_signal")
@dataclass(frozen=True, eq=False)
class Factors(Signal):
    """The low-pass filter of the degree-normalised graph (GF-CF, Shen et al. 2021), two ranks."""

    fine: ItemMatrix
    coarse: ItemMatrix
    sequential: bool

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        histories = corpus.histories
        rarity, items = damped(histories.item_counts, 0.5), histories.n_items
        edges = histories.rows.counts[histories.user] ** -0.5 * rarity[histories.rows.indices]
        rank = min(int(_RANK_PER_ROOT_ITEM * np.sqrt(items)), _MAX_RANK)
        vectors = right_singular_vectors(
            histories.weighted(edges), items, rank, corpus.seed, corpus.threads
        )
        fine, coarse = (
            ItemMatrix(low_rank=LowRank.of(vectors[:, :size].copy(), rarity, 1 / rarity))
            for size in (rank, rank // 4 + 1)
        )
        return cls(fine, coarse, corpus.sequential)

    def scores(self, histories: Histories) -> dict[str, Array]:
        scores = {
            "factors": self.fine.scores(histories, histories.chosen),
            "factors_coarse": self.coarse.scores(histories, histories.chosen),
        }
        if self.sequential:
            scores["factors_recent"] = self.fine.scores(histories, histories.recent(_DECAY))
        return scores
