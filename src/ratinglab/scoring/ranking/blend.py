"""The form that `ranker` ends in: signals pick candidates, and a learnt blend orders them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratinglab.arrays import Array, chunks
from ratinglab.data.attributes import Attributes
from ratinglab.data.catalogue import Catalogue
from ratinglab.data.ratings import Ratings
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.memory import require_memory
from ratinglab.scoring.leave_out import falls_without
from ratinglab.scoring.ranking.base import CatalogueScorer
from ratinglab.scoring.ranking.encoding import Encoding
from ratinglab.scoring.ranking.feature_rows import FeatureRows
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_regression import EaseWeights
from ratinglab.scoring.ranking.popularity import Popularity
from ratinglab.scoring.ranking.reranker import Reranker
from ratinglab.scoring.ranking.retrieval import USERS_AT_ONCE, Retrieval, retrieval_bytes
from ratinglab.scoring.ranking.signals.content import Content
from ratinglab.scoring.ranking.signals.demographics import Demographics
from ratinglab.scoring.ranking.signals.regression import Regression

# The rows that `contributions` tries: for each item those with most weight, and the last ones.
_STRONGEST_ROWS, _LAST_ROWS = 4, 12


@stored("blend")
@dataclass(frozen=True, eq=False)
class Blend(CatalogueScorer):
    """A user's candidates share a score of 1 by the softmax of their logits.

    Any other item scores 0 or less: its simple sum, minus that of the last candidate. Somebody
    without a history gets each item's share of the popularity among users with their attributes.
    """

    requirements = ("numba",)

    encoding: Encoding
    histories: Histories
    retrieval: Retrieval
    reranker: Reranker
    popularity: Popularity
    unrated: SparseRows | None = None  # the features of items that were appended without rows

    @property
    def n_items(self) -> int:
        return self.histories.n_items + len(self.unrated or ())

    def scores(self, users: Array) -> Array:
        histories = self.histories.take(users)
        scores = np.empty((len(users), self.n_items), np.float32)
        has_rows = histories.rows.counts > 0
        for group, score in ((has_rows, self._reranked), (~has_rows, self._popular)):
            rows = np.flatnonzero(group)
            for part in chunks(len(rows), USERS_AT_ONCE):
                scores[rows[part]] = score(histories.take(rows[part]))
        return scores

    def fold_in(self, ratings: Ratings) -> Self:
        histories = replace(self.encoding.histories(ratings), n_items=self.histories.n_items)
        return replace(self, histories=histories)

    def contributions(self, history: Ratings, items: Array) -> Array | None:
        """Exact for the rows that are likely to matter most, and 0 for the rest."""
        weights = self._ease.contributions(self.histories, history, items)
        strongest = np.argsort(-weights, axis=1)[:, :_STRONGEST_ROWS]
        times = np.zeros(len(history)) if history.timestamp is None else history.timestamp
        tried = np.union1d(strongest, np.argsort(times, kind="stable")[-_LAST_ROWS:])
        return falls_without(self.fold_in, history, tried, items)

    def update(self, ratings: Ratings, new: Array) -> Self:
        require_memory(retrieval_bytes(ratings), "updating ranker", "use a larger machine")
        corpus = self.encoding.corpus(ratings, threads=0)
        return replace(
            self,
            histories=corpus.histories,
            retrieval=self.retrieval.update(corpus),
            popularity=self.popularity.update(ratings, new),
            unrated=None,
        )

    def with_items(self, new: Catalogue) -> Self | None:
        if (features := self.encoding.item_features(new)) is None:
            return None
        rows = features.rows if self.unrated is None else _stacked(self.unrated, features.rows)
        return replace(self, unrated=rows)

    def with_users(self, new: Attributes) -> Self | None:
        old = self.histories
        if old.user_features is None:
            return None
        rows = replace(old.rows, indptr=np.pad(old.rows.indptr, (0, len(new.ids)), "edge"))
        features = _stacked(old.user_features, FeatureRows.of(self.encoding.users, new).rows)
        return replace(self, histories=replace(old, rows=rows, user_features=features))

    def similarity(self, item: int) -> Array:
        weights: Array = self._ease.rows(np.array([item]), self.n_items)[0]
        return weights

    @property
    def _ease(self) -> EaseWeights:
        regression = self.retrieval.signal(Regression)
        assert regression is not None
        return regression.smooth

    def _popular(self, histories: Histories) -> Array:
        totals = self.popularity.totals
        scores = np.tile(totals / np.abs(totals).sum(), (len(histories), 1))
        if demographics := self.retrieval.signal(Demographics):
            scores += scores.clip(0) * (demographics.lifts(histories) - 1)
        return scores if self.unrated is None else np.hstack([scores, self._imputed(scores)])

    def _reranked(self, histories: Histories) -> Array:
        found = self.retrieval.shortlist(histories)
        shares = self.reranker.shares(found.features.stacked(), found.unseen, histories.rows.counts)
        scores = found.simple_sum
        sums = np.take_along_axis(scores, found.candidates, axis=1)
        if self.unrated is not None:
            # The user's own items stand with the best or the worst, and the rest by their sums.
            values = scores.copy()
            best = sums[histories.user, 0] * histories.preference.clip(-1, 1)
            values[histories.user, histories.rows.indices] = best
            unrated = _placed(self._imputed(values), sums, shares)
        scores -= sums[:, -1:]
        np.put_along_axis(scores, found.candidates, shares, axis=1)
        return scores if self.unrated is None else np.hstack([scores, unrated])

    def _imputed(self, values: Array) -> Array:
        content = self.retrieval.signal(Content)
        assert content is not None and self.unrated is not None
        return content.impute(values, self.unrated)


def _placed(new_sums: Array, sums: Array, shares: Array) -> Array:
    """Further items' scores: one whose sum would make it the nth candidate gets the nth share."""
    scores: Array = new_sums - sums[:, -1:]
    for user, among in enumerate(scores > 0):
        rising = sums[user, ::-1], np.sort(shares[user])
        scores[user, among] = np.interp(new_sums[user, among], *rising)
    return scores


def _stacked(first: SparseRows, second: SparseRows) -> SparseRows:
    return SparseRows.from_counts(
        np.append(first.counts, second.counts),
        np.append(first.indices, second.indices),
        np.append(first.values, second.values),
    )
