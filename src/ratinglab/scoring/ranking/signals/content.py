"""Items with the attributes that a user's items have."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.feature_rows import intraclass_correlation
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.signals.base import Corpus, Signal
from ratinglab.scoring.ranking.sparse import as_scipy, nonzero_rows, sparse_product

_MAX_CORRELATION = 0.9  # a user who has kept to one brand may yet try another
_SHRINKAGE = 2  # items at the overall mean that a feature's mean starts with


@stored("content_signal")
@dataclass(frozen=True, eq=False)
class Content(Signal):
    """Naive Bayes: the logarithm of how much more often the user chooses a feature than others do.

    Each column has a Dirichlet prior, whose strength follows from how much users differ in that
    column. For a column of noise they do not differ, and it adds nothing.
    """

    features: SparseRows  # a row per item
    evidence: Array  # of one row with each feature: 1 / the feature's count in the prior

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        histories, features = corpus.histories, corpus.item_features
        assert features is not None
        likes = histories.preference * histories.rows.counts[histories.user] ** -0.5
        groups = as_scipy(histories.positive(likes), histories.n_items)
        vectors = as_scipy(features.rows, features.width)
        evidence = groups.sum() / (groups.sum(axis=0) @ vectors + 1)
        for block in features.blocks:
            correlation = min(intraclass_correlation(groups, vectors[:, block]), _MAX_CORRELATION)
            evidence[block] *= correlation / (1 - correlation)
        return cls(features.rows, evidence.astype(np.float32))

    def scores(self, histories: Histories) -> dict[str, Array]:
        counts = sparse_product(histories.rows, self.features, len(self.evidence))
        lifts = nonzero_rows(np.log1p(counts.clip(0) * self.evidence))
        scores = sparse_product(lifts, self._items_by_feature, histories.n_items)
        scores -= scores.mean(axis=1, keepdims=True)
        return {"content": scores}

    def impute(self, values: Array, unrated: SparseRows) -> Array:
        """Values for items with these features, from those of the rated items that share them."""
        mean, width = values.mean(axis=1, keepdims=True), len(self.evidence)
        sizes = np.bincount(self.features.indices, self.features.values, width) + _SHRINKAGE
        effects = sparse_product(nonzero_rows(values - mean), self.features, width) / sizes
        imputed: Array = sparse_product(
            nonzero_rows(effects), unrated.transposed(width), len(unrated)
        )
        imputed += mean
        return imputed

    @cached_property
    def _items_by_feature(self) -> SparseRows:
        return self.features.transposed(len(self.evidence))
