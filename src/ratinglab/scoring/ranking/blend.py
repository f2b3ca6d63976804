"""The form that `ranker` ends in: signals pick candidates, and a learnt blend orders them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.ratings import Ratings
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.base import CatalogueScorer
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.popularity import Popularity
from ratinglab.scoring.ranking.retrieval import USERS_AT_ONCE, Retrieval
from ratinglab.scoring.ranking.signals.regression import Regression
from ratinglab.scoring.ranking.trees import Trees


@stored("reranker")
@dataclass(frozen=True, eq=False)
class Reranker:
    """A weighted sum of the first features, plus trees on all of them."""

    weights: Array
    trees: Trees | None = None

    def logits(self, rows: Array) -> Array:
        """One for each row of features."""
        logits: Array = np.einsum("ij,j->i", rows[:, : len(self.weights)], self.weights)
        return logits if self.trees is None else logits + self.trees.predict(rows)


@stored("blend")
@dataclass(frozen=True, eq=False)
class Blend(CatalogueScorer):
    """A user's candidates share a score of 1 by the softmax of their logits.

    Any other item scores 0 or less: its simple sum, minus that of the last candidate. Somebody
    without a history gets each item's share of the popularity.
    """

    requirements = ("numba",)

    histories: Histories
    retrieval: Retrieval
    reranker: Reranker
    popularity: Popularity

    @property
    def n_items(self) -> int:
        return self.histories.n_items

    def scores(self, users: Array) -> Array:
        histories = self.histories.take(users)
        scores = np.empty((len(users), self.n_items), np.float32)
        known, totals = np.flatnonzero(histories.rows.counts), self.popularity.totals
        scores[histories.rows.counts == 0] = totals / np.abs(totals).sum()
        for part in chunks(len(known), USERS_AT_ONCE):
            scores[known[part]] = self._reranked(histories.take(known[part]))
        return scores

    def fold_in(self, ratings: Ratings) -> Self:
        return replace(self, histories=Histories.of(ratings, self.histories.scale))

    def similarity(self, item: int) -> Array:
        regression = next(s for s in self.retrieval.signals if isinstance(s, Regression))
        weights: Array = regression.smooth.rows(np.array([item]), self.n_items)[0]
        return weights

    def _reranked(self, histories: Histories) -> Array:
        found = self.retrieval.shortlist(histories)
        features, scores = found.features.stacked(), found.simple_sum
        logits = self.reranker.logits(features.reshape(-1, features.shape[2]))
        logits = logits.reshape(found.candidates.shape)
        odds = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-60))
        scores -= np.take_along_axis(scores, found.candidates[:, -1:], axis=1)
        np.put_along_axis(scores, found.candidates, odds / odds.sum(axis=1, keepdims=True), axis=1)
        return scores
