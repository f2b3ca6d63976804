"""What users with the same attributes chose."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array, sum_by
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.feature_rows import intraclass_correlation
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.signals.base import Corpus, Signal
from ratinglab.scoring.ranking.sparse import as_rows, as_scipy, sparse_product


@stored("demographic_signal")
@dataclass(frozen=True, eq=False)
class Demographics(Signal):
    """How far each item's share of the likes in a user's groups lies from its share overall.

    A group counts by its size, and by how much the groups of its column differ. Those of a column
    of noise do not, and it adds nothing.
    """

    shares: Array  # of each item, overall, with a root mean square of 1
    group_shares: SparseRows  # features x items, times `trust`
    trust: Array  # per feature, from 0 to 1

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        histories, features = corpus.histories, corpus.user_features
        assert features is not None
        likes = histories.preference.clip(0)
        likes = likes / sum_by(histories.user, len(histories), likes).clip(1e-9)[histories.user]
        vectors = as_scipy(histories.positive(likes), histories.n_items)
        groups = as_scipy(features.rows, features.width).T.tocsr()
        sizes, per_member = groups.sum(axis=1), np.zeros(features.width)
        for block in features.blocks:
            correlation = intraclass_correlation(groups[block], vectors)
            per_member[block] = correlation / (1 + (sizes[block] - 1).clip(0) * correlation)
        shares = vectors.mean(axis=0)
        unit = np.sqrt(np.square(shares).mean())
        table = (groups.multiply(per_member[:, None] / unit) @ vectors).tocsr()
        return cls((shares / unit).astype(np.float32), as_rows(table), per_member * sizes)

    def scores(self, histories: Histories) -> dict[str, Array]:
        features = histories.user_features
        assert features is not None
        scores = sparse_product(features, self.group_shares, histories.n_items)
        trust = sum_by(features.rows, len(features), features.values * self.trust[features.indices])
        scores -= trust.astype(np.float32)[:, None] * self.shares
        return {"demographics": scores}

    def lifts(self, histories: Histories) -> Array:
        """The factor by which each user's attributes change each item's share."""
        lifts: Array = 1 + self.scores(histories)["demographics"] / self.shares.clip(1e-9)
        return lifts
