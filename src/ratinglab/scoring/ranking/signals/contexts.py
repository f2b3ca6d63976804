"""What others chose right after a run of items like the user's own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratinglab.arrays import Array
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.signals.base import Corpus, Signal, sample_of

_ENTRIES = 1_000_000  # read for each list; it bounds a list's time
# Of the short, the middle and the long match; chosen on the next item and on the next tenth.
_QUERY_DECAYS = 0.55, 0.88, 0.97
_CONTEXT_DECAYS = np.array([0.75, 0.87, 0.97], np.float32)


@stored("context_signal")
@dataclass(frozen=True, eq=False)
class Contexts(Signal):
    """Every entry of the training histories votes for its item, by how well what came before it
    matches the user's items. A vote multiplies a near and a far match, so several shared items in a
    row count for far more than the same items apart, which is all that a table of pairs can see.
    """

    others: Histories
    sequential: bool

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        return cls(sample_of(corpus.histories, _ENTRIES), corpus.sequential)

    def scores(self, histories: Histories) -> dict[str, Array]:
        from ratinglab.kernels.sequences import match_contexts, match_one_context

        queries = np.zeros((histories.n_items, len(_QUERY_DECAYS), len(histories)), np.float32)
        for span, decay in enumerate(_QUERY_DECAYS):
            weights = histories.recent(decay) if self.sequential else histories.chosen
            queries[histories.rows.indices, span, histories.user] = weights
        votes, rows = np.zeros((histories.n_items, 2, len(histories)), np.float32), self.others.rows
        match = match_one_context if len(histories) == 1 else match_contexts
        match(rows.indptr, rows.indices, queries, _CONTEXT_DECAYS, votes)
        short, middle = np.sqrt(votes.transpose(1, 2, 0), order="C")
        return {"context_short": short, "context": middle}
