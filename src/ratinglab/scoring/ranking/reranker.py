"""The second stage of `ranker`: the learnt blend of a candidate's features."""

from dataclasses import dataclass

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.trees import Trees

SIMPLE_SUM_WEIGHT = 2.0  # of the first feature, where nothing has been learnt
_LOWEST_LOGIT = -60  # below the best; a share stays above 0 in float32


@stored("reranker")
@dataclass(frozen=True, eq=False)
class Reranker:
    """A weighted sum of the first features, plus trees on all of them."""

    weights: Array
    trees: Trees | None = None
    short_history: int = 1  # it has learnt from few histories with fewer rows than this

    def logits(self, rows: Array) -> Array:
        """One for each row of features."""
        logits: Array = np.einsum("ij,j->i", rows[:, : len(self.weights)], self.weights)
        return logits if self.trees is None else logits + self.trees.predict(rows)

    def shares(self, features: Array, eligible: Array, counts: Array) -> Array:
        """The softmax over each user's eligible candidates, from users x candidates x features.

        The fewer rows a user has beside a `short_history`, the more the simple sum decides.
        """
        logits = self.logits(features.reshape(-1, features.shape[2])).reshape(eligible.shape)
        trust = (counts / self.short_history).clip(max=1).astype(np.float32)[:, None]
        logits = trust * logits + (1 - trust) * SIMPLE_SUM_WEIGHT * features[:, :, 0]
        logits[~eligible] = logits.min() + _LOWEST_LOGIT
        odds = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(_LOWEST_LOGIT))
        shares: Array = odds / odds.sum(axis=1, keepdims=True)
        return shares
