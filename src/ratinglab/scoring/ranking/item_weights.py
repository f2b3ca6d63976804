"""The form that `ease` ends in: a history times a matrix of item weights."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratinglab.arrays import Array, sum_by
from ratinglab.data.ratings import Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.base import CatalogueScorer
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_regression import EaseWeights

_POPULARITY = 1e-3  # the most popular item's head start: enough to order what no history reaches


@stored("item_weights")
@dataclass(frozen=True, eq=False)
class ItemWeights(CatalogueScorer):
    """score[u, j] = the sum over u's items i of preference[u, i] weights[i, j], + prior[j]."""

    requirements = ("numba",)

    histories: Histories
    weights: EaseWeights
    prior: Array

    @classmethod
    def of(cls, histories: Histories, weights: EaseWeights) -> Self:
        """With a prior from the histories' popularity."""
        totals = sum_by(histories.rows.indices, histories.n_items, histories.preference)
        return cls(
            histories, weights, (_POPULARITY * totals / np.abs(totals).max()).astype(np.float32)
        )

    @property
    def n_items(self) -> int:
        return len(self.prior)

    def scores(self, users: Array) -> Array:
        histories = self.histories.take(users)
        scores = self.weights.scores(histories, histories.preference)
        scores += self.prior
        return scores

    def fold_in(self, ratings: Ratings) -> Self:
        return replace(self, histories=Histories.of(ratings, self.histories.scale))

    def contributions(self, history: Ratings, items: Array) -> Array:
        return self.weights.contributions(self.histories, history, items)

    def update(self, ratings: Ratings, new: Array) -> Self:
        histories = Histories.of(ratings, self.histories.scale)
        return self.of(histories, self.weights.update(histories, histories.preference))

    def similarity(self, item: int) -> Array:
        weights: Array = self.weights.rows(np.array([item]), self.n_items)[0]
        return weights
