"""What others chose right after a run of items like the user's own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.signals.base import Corpus, Signal, damped, sample_of

_ENTRIES = 1_000_000  # read for each list; it bounds a list's time
_POPULARITY_DISCOUNT = 0.25


@stored("context_signal")
@dataclass(frozen=True, eq=False)
class Contexts(Signal):
    """Every entry of the training histories votes for its item, by how well what came just before
    it matches the user's items. Votes are fourth powers, so several shared items in a row count
    for far more than the same items apart, which is all that a table of pairs can see.
    """

    others: Histories
    sequential: bool

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        return cls(sample_of(corpus.histories, _ENTRIES), corpus.sequential)

    def scores(self, histories: Histories) -> dict[str, Array]:
        if not self.sequential:
            return {"context": self._votes(histories, histories.chosen, 0.85)}
        return {
            "context": self._votes(histories, histories.recent(0.9), 0.85),
            "context_short": self._votes(histories, histories.recent(0.65), 0.6),
        }

    def _votes(self, histories: Histories, weights: Array, decay: float) -> Array:
        from ratinglab.kernels.sequences import match_contexts

        queries = np.zeros((histories.n_items, len(histories)), np.float32)
        queries[histories.rows.indices, histories.user] = weights
        votes, rows = np.zeros_like(queries), self.others.rows
        match_contexts(rows.indptr, rows.indices, queries, decay, votes)
        votes *= damped(self.others.item_counts, _POPULARITY_DISCOUNT)[:, None]
        roots: Array = np.sqrt(np.sqrt(votes.T, order="C"))
        return roots
