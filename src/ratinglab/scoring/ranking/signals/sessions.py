"""Item weights among items that are chosen at about the same point of a history."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ratinglab.arrays import Array, ranges
from ratinglab.data.sparse_rows import SparseRows
from ratinglab.data.stored import stored
from ratinglab.scoring.ranking.histories import Histories
from ratinglab.scoring.ranking.item_regression import EaseWeights, ItemRegression
from ratinglab.scoring.ranking.signals.base import Corpus, Signal

_REGRESSION = ItemRegression(100.0, 1.0, 0.0, 70)
_LENGTH, _STRIDE = 16, 8  # of the windows, in entries
_DECAY = 0.8


@stored("session_signal")
@dataclass(frozen=True, eq=False)
class Sessions(Signal):
    """EASE, with overlapping windows of the histories in the place of users."""

    weights: EaseWeights
    sequential: bool

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        windows = _windows(corpus.histories)
        weights = _REGRESSION.fit(windows, windows.chosen, "sparse", corpus.threads)
        return cls(weights, corpus.sequential)

    def update(self, corpus: Corpus) -> Self:
        windows = _windows(corpus.histories)
        return replace(self, weights=self.weights.update(windows, windows.chosen))

    def scores(self, histories: Histories) -> dict[str, Array]:
        scores = {"sessions": self.weights.scores(histories, histories.chosen)}
        if self.sequential:
            scores["sessions_recent"] = self.weights.scores(histories, histories.recent(_DECAY))
        return scores


def _windows(histories: Histories) -> Histories:
    rows = histories.rows
    count = np.ceil((rows.counts - _LENGTH).clip(0) / _STRIDE).astype(np.int64) + 1
    stop = np.repeat(rows.indptr[1:], count) - _STRIDE * ranges(np.zeros_like(count), count)
    start = np.maximum(stop - _LENGTH, np.repeat(rows.indptr[:-1], count))
    entries = ranges(start, stop - start)
    windows = SparseRows.from_counts(stop - start, rows.indices[entries], rows.values[entries])
    return Histories(windows, histories.scale, histories.n_items)
