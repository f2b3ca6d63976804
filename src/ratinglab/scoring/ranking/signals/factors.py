"""The leading singular directions: broad tastes, which reach items that share no user."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored
from ratinglab.linalg.subspace import right_singular_vectors
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_matrix import ItemMatrix, LowRank
from ratinglab.scoring.ranking.signals.base import Corpus, Signal, damped

_RANK_PER_ROOT_ITEM, _MAX_RANK = 2.0, 400  # about 120 for MovieLens 1M
_COMPARED = 64  # of a history's items, at most, with each candidate


def factor_rank(n_items: int) -> int:
    """The finer of the two ranks."""
    return min(int(_RANK_PER_ROOT_ITEM * np.sqrt(n_items)), _MAX_RANK)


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
        rank = factor_rank(items)
        vectors = right_singular_vectors(
            histories.weighted(edges), items, rank, corpus.seed, corpus.threads
        )
        fine, coarse = (
            ItemMatrix(low_rank=LowRank.of(vectors[:, :size].copy(), rarity, 1 / rarity))
            for size in (rank, rank // 4 + 1)
        )
        return cls(fine, coarse, corpus.sequential)

    def scores(self, histories: Histories) -> dict[str, Array]:
        return {
            "factors": self.fine.scores(histories, histories.chosen),
            "factors_coarse": self.coarse.scores(histories, histories.chosen),
        }

    def candidate_features(self, histories: Histories, candidates: Array) -> dict[str, Array]:
        from ratinglab.kernels.ranker import cosines_to_history

        if self.sequential:
            compared = histories.age < _COMPARED
        else:
            compared = histories.age % (histories.rows.counts // _COMPARED + 1)[histories.user] == 0
        own = histories.positive(histories.chosen * compared)
        largest, powers, total = out = np.zeros((3, *candidates.shape), np.float32)
        cosines_to_history(own.arrays, candidates, self._unit_vectors, out)
        return {
            "cosine_largest": largest,
            "cosine_strong": np.log(np.sqrt(powers) + 0.1),
            "cosine_mean": total / own.counts.clip(1)[:, None],
            "factor_length": np.log(self._lengths[candidates]),
        }

    @cached_property
    def _lengths(self) -> Array:
        assert self.fine.low_rank is not None
        lengths: Array = np.linalg.norm(self.fine.low_rank.factors, axis=1).clip(1e-3)
        return lengths

    @cached_property
    def _unit_vectors(self) -> Array:
        assert self.fine.low_rank is not None
        vectors: Array = self.fine.low_rank.factors / self._lengths[:, None]
        return vectors
